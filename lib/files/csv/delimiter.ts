import { filledCells, invalidFile, isBlank } from '../table/table.js';
import { countTitles, hasPlainTitles, MAX_TITLE_ROWS } from '../table/titles.js';
import { parseLeniently } from './records.js';

const DELIMITERS = [',', ';', '\t', '|'];
const SAMPLE_CHARACTERS = 64 * 1024;
const SAMPLE_ROWS = 200;

/** A delimiter, and the row that would be the header with it. */
interface Trial {
  readonly delimiter: string;
  readonly header: readonly string[];
  readonly isFirstRow: boolean;
  readonly fullWidthRows: number;
}

/** The delimiter under which the most rows are as wide as the header; a comma for a single column. */
export function detectDelimiter(text: string, file: string): string {
  const [best, second] = rankDelimiters(text);
  if (best && second?.delimiter === ';' && compareTrials(best, second) === 0) {
    throw invalidFile(
      'Commas and semicolons both split this file evenly. Set the delimiter, or add a first line "sep=;" or "sep=,".',
      file,
      1,
    );
  }
  return best?.delimiter ?? ',';
}

/** A delimiter that the file does not use would make one column of all its columns. */
export function checkDelimiter(declared: string, text: string, file: string): string {
  const quoted = JSON.stringify(declared);
  if (!/^[^"\r\n]+$/.test(declared)) throw invalidFile(`${quoted} cannot be a delimiter.`, file);
  const trials = rankDelimiters(text);
  const [best] = trials;
  if (!best || !(best.isFirstRow || hasBlankSecondLine(text))) return declared;
  const isUsed = best.delimiter === declared || best.header.join(best.delimiter).includes(declared);
  if (isUsed || trials.some((trial) => trial.delimiter === declared && trial.isFirstRow)) return declared;
  throw invalidFile(
    `The delimiter is set to ${quoted}, but the file's columns are separated by ${JSON.stringify(best.delimiter)}. ` +
      'Correct the setting, or remove it.',
    file,
  );
}

/** Those that give several columns, the best first. */
function rankDelimiters(text: string): Trial[] {
  const start = Math.max(0, text.search(/\S/));
  const sample = text
    .slice(0, start + SAMPLE_CHARACTERS)
    .split('\n')
    .filter((line) => line !== '')
    .slice(0, SAMPLE_ROWS)
    .join('\n');
  return DELIMITERS.flatMap((delimiter) => {
    const rows = parseLeniently(sample, delimiter).cells.filter((row) => !row.every(isBlank));
    const trials = possibleHeaders(rows, text).map((header) => ({
      delimiter,
      header,
      isFirstRow: header === rows[0],
      fullWidthRows: rows.filter((row) => row.length === header.length).length,
    }));
    return trials
      .filter(({ header }) => header.length > 1)
      .sort(compareTrials)
      .slice(0, 1);
  }).sort(compareTrials);
}

function possibleHeaders(rows: readonly string[][], text: string): string[][] {
  const first = rows[0] ?? [];
  // A first row of one word names a single column, whatever the values below it hold, unless they show it to be a title.
  const isOneWord = first.length === 1 && /^[\p{L}\p{N}_]+$/u.test(first[0] ?? '');
  if (isOneWord && !hasBlankSecondLine(text) && !hasPlainTitles(rows)) return [first];
  const belowTitles = rows[countTitles(rows)] ?? first;
  const belowDetails = rows.slice(0, MAX_TITLE_ROWS + 1).find((row) => filledCells(row).length > 2);
  return belowDetails && belowTitles.length === 2 ? [belowTitles, belowDetails] : [belowTitles];
}

function compareTrials(one: Trial, other: Trial): number {
  return other.fullWidthRows - one.fullWidthRows || other.header.length - one.header.length;
}

function hasBlankSecondLine(text: string): boolean {
  return /^\s*[^\n]+\n[ \t,;|]*\n/.test(text.slice(0, SAMPLE_CHARACTERS).trimStart());
}
