import type { Option } from 'commander';
import type { z } from 'zod';
import type { Invocation } from './invocation.js';

export const QUOTES_ADVICE = 'Put quotes around an argument that has spaces.';

/** For the help of the commands that take them. */
export const PERIOD_AND_VERSION_HELP = `
  Write a period as its value, with quotes if it has spaces. 2026-01 also stands for the first of that month, and
  "2026-01-31, EU" for a period of two columns. Leave it out for a report that has none. A version is its number, its
  label, latest, approved, or the time of a run that recorded it.`;

/** What a command has to say: `json` under `--json`, and `text` otherwise. Neither, if it has printed that itself. */
export interface Output {
  readonly json: unknown;
  readonly text: string;
  /** A node or a check failed: the exit status is 1. */
  readonly failed?: boolean;
}

export interface CommandSpec<Options = unknown> {
  /** The name and its arguments, as commander spells them: `approve <report> <period> [version]`. */
  readonly usage: string;
  readonly summary: string;
  /**
   * For the command's own help: its arguments, rules and limits, and any exit status of its own. Paragraphs are
   * separated by an empty line, and wrapped to the terminal.
   */
  readonly details: string;
  readonly example: string;
  /** Besides those that every command takes. */
  readonly flags?: readonly Option[];
  readonly options: z.ZodType<Options>;
  /** `args` are the command's arguments in order, variadic ones flattened. */
  run(invocation: Invocation, args: readonly string[], options: Options): Promise<Output>;
}

export function command<Options>(spec: CommandSpec<Options>): CommandSpec<Options> {
  return spec;
}
