import { main } from '../../lib/cli/main.js';
import type { Stores } from '../../lib/history/session.js';

interface Surroundings {
  readonly cwd: string;
  readonly env?: Record<string, string>;
  /** Without them, the CLI opens what its options name. */
  readonly stores?: Partial<Stores>;
  readonly interrupted?: () => AbortSignal;
}

/** The CLI in this process, as in a pipe. */
export function bareCli({ cwd, env = {}, stores, interrupted = () => new AbortController().signal }: Surroundings) {
  return async (...argv: string[]) => {
    let stdout = '';
    let stderr = '';
    const out = (text: string) => {
      stdout += text;
    };
    const err = (text: string) => {
      stderr += text;
    };
    const status = await main(argv, { cwd, env, interactive: false, color: false, interrupted, out, err }, stores);
    return { status, stdout, stderr, output: stdout + stderr };
  };
}
