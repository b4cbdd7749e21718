import type { Cell } from '../../database/database.js';
import { unicodeEscape } from '../../files/text/unicode-escape.js';

const INVISIBLE = /[\p{C}\p{Zl}\p{Zp}]|[^\S ]/gu;

/** A command line for a POSIX shell, in which each word stays one word and nothing expands. */
export function commandLine(...words: readonly string[]): string {
  const quoted = words.map((word) => (/^[\w.:/-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`));
  return ['annals', ...quoted].join(' ');
}

/** The argument that names a period: none for a whole-table report, and JSON wherever plain text could be misread. */
export function periodWords(values: readonly Cell[]): string[] {
  const [only] = values;
  if (only === undefined) return [];
  if (values.length === 1 && only !== null && /^[^-[]/.test(only) && only.search(INVISIBLE) < 0) return [only];
  return [JSON.stringify(values).replace(INVISIBLE, unicodeEscape)];
}
