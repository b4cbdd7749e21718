import { createInterface } from 'node:readline';

/** The process, as far as the CLI knows it. */
export interface Terminal {
  readonly cwd: string;
  readonly env: Readonly<Record<string, string | undefined>>;
  /** Whether a person reads stderr, and can answer a question. */
  readonly interactive: boolean;
  readonly color: boolean;
  /** Aborts at the first Ctrl-C. */
  readonly interrupted: () => AbortSignal;
  /** Puts a question to the person, if there is one. */
  readonly ask?: ((question: string) => Promise<string>) | undefined;
  out(text: string): void;
  err(text: string): void;
}

const CODES = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, cyan: 36 };

export type Paint = (style: keyof typeof CODES, text: string) => string;

export function painter(color: boolean): Paint {
  return (style, text) => (color && text ? `\u001b[${CODES[style]}m${text}\u001b[0m` : text);
}

/** Users' text may hold control characters, which a terminal would obey. Line breaks and tabs stay. */
export function printable(text: string): string {
  return text.replace(/[^\P{Cc}\n\t]/gu, (character) => `\\x${character.charCodeAt(0).toString(16).padStart(2, '0')}`);
}

/** Ctrl-C and Ctrl-D give the empty answer. */
function ask(question: string): Promise<string> {
  const lines = createInterface({ input: process.stdin, output: process.stderr });
  return new Promise<string>((resolve) => {
    lines.once('close', () => resolve(''));
    lines.question(question, resolve);
  }).finally(() => lines.close());
}

export function processTerminal(): Terminal {
  const { env, stdin, stdout, stderr } = process;
  let interruption: AbortController | undefined;
  return {
    cwd: process.cwd(),
    env,
    interactive: Boolean(stdin.isTTY && stderr.isTTY),
    ask: stdin.isTTY && stderr.isTTY ? ask : undefined,
    color: Boolean(stdout.isTTY) && !env.NO_COLOR && env.TERM !== 'dumb',
    interrupted: () => {
      if (!interruption) {
        interruption = new AbortController();
        process.once('SIGINT', () => {
          stderr.write('Cancelling. Press Ctrl-C again to leave at once.\n');
          interruption?.abort();
        });
      }
      return interruption.signal;
    },
    out: (text) => void stdout.write(text),
    err: (text) => void stderr.write(text),
  };
}
