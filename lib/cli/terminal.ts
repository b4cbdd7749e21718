/** The process, as far as the CLI knows it. */
export interface Terminal {
  readonly cwd: string;
  readonly env: Readonly<Record<string, string | undefined>>;
  /** Whether a person reads stderr, and can answer a question. */
  readonly interactive: boolean;
  readonly color: boolean;
  /** Aborts at the first Ctrl-C, which then no longer ends the process, and says what the command is `doing` about it. */
  readonly interrupted: (doing?: 'Cancelling' | 'Stopping') => AbortSignal;
  /** Registers what to do before a signal ends the process. */
  readonly beforeExit?: ((cleanUp: () => Promise<void>) => void) | undefined;
  /** Puts a question to the person, if there is one. */
  readonly ask?: ((question: string) => Promise<string>) | undefined;
  out(text: string): void;
  /** Waits until the reader of stdout has taken what was written. */
  readonly flushed?: (() => Promise<void>) | undefined;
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
