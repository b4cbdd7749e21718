import { UsageError } from '../errors.js';
import type { Terminal } from './terminal.js';

/** Shows what a command would do, and asks `Verb? [y/N]`. Where nobody can answer, it ends the command with that text. */
export async function confirmed(
  terminal: Terminal,
  paragraphs: readonly string[],
  verb: 'Erase' | 'Retire' = 'Erase',
): Promise<boolean> {
  const question = paragraphs.join('\n\n');
  if (!terminal.ask)
    throw new UsageError('confirmation_needed', `${question}\n\nNothing has changed yet. Add --yes to go ahead.`);
  return /^y(es)?$/i.test((await terminal.ask(`${question}\n\n${verb}? [y/N] `)).trim());
}
