import { onTestFinished } from 'vitest';
import { main } from '../../lib/cli/main.js';
import type { Database } from '../../lib/database/database.js';

/** `annals serve` in this process, on a free port, until `stop` or the end of the test. */
export async function startServe(
  { root, database }: { root: string; database?: Database },
  { argv = [], env = {} }: { argv?: string[]; env?: Record<string, string> } = {},
) {
  const interruption = new AbortController();
  let log = '';
  let announce: (text: string) => void;
  const announced = new Promise<string>((resolve) => {
    announce = resolve;
  });
  const terminal = {
    cwd: root,
    env: { HOME: root, ...env },
    interactive: false,
    color: false,
    interrupted: () => interruption.signal,
    out: (text: string) => announce(text),
    err(text: string) {
      log += text;
    },
  };
  const ended = main(['serve', '--port', '0', '--json', ...argv], terminal, database && { database });
  const stop = () => {
    interruption.abort();
    return ended;
  };
  onTestFinished(async () => void (await stop()));
  const { url, error } = JSON.parse(await announced);
  if (error) throw new Error(error.message);
  return { url: url as string, origin: new URL(url).origin, log: () => log, stop };
}
