import { invalidCsv, isBlank, parseLeniently, type Records } from './records.js';

const DELIMITERS = [',', ';', '\t', '|'];
const SAMPLE_CHARACTERS = 64 * 1024;
const SAMPLE_ROWS = 200;
const MAX_TITLE_ROWS = 10;

/** The delimiter under which the most rows are as wide as the header; a comma for a single column. */
export function detectDelimiter(text: string, file: string): string {
  const start = Math.max(0, text.search(/\S/));
  const sample = text
    .slice(0, start + SAMPLE_CHARACTERS)
    .split('\n')
    .filter((line) => line !== '')
    .slice(0, SAMPLE_ROWS)
    .join('\n');
  const trials = DELIMITERS.map((delimiter) => {
    const { cells } = parseLeniently(sample, delimiter);
    const rows = cells.filter((row) => !row.every(isBlank));
    const first = rows[0] ?? [];
    // A first row of one word names a single column, whatever the values below it hold.
    const titled =
      countFilled(first) === 1 &&
      (first.length > 1 || !/^[\p{L}\p{N}_]+$/u.test(first[0] ?? '') || hasBlankSecondLine(text));
    const header = titled ? (rows[countTitles(rows)] ?? first) : first;
    const fullWidthRows = rows.filter((row) => row.length === header.length).length;
    return { delimiter, width: header.length, fullWidthRows };
  });
  const [best, second] = trials
    .filter(({ width }) => width > 1)
    .sort((a, b) => b.fullWidthRows - a.fullWidthRows || b.width - a.width);
  if (best && second?.delimiter === ';' && best.fullWidthRows === second.fullWidthRows && best.width === second.width) {
    throw invalidCsv(
      'Commas and semicolons both split this file evenly. Set the delimiter, or add a first line "sep=;" or "sep=,".',
      file,
      1,
    );
  }
  return best?.delimiter ?? ',';
}

/** How many of the first non-blank rows are lone cells above something that looks like a header. */
export function countTitles(rows: readonly (readonly string[])[]): number {
  const index = rows.slice(0, MAX_TITLE_ROWS + 1).findIndex((row) => countFilled(row) > 1);
  const names = rows[index]?.filter((cell) => !isBlank(cell)) ?? [];
  const isHeader = names.some((name) => /\p{L}/u.test(name)) && new Set(names).size === names.length;
  return isHeader ? index : 0;
}

/** A lone cell above the table may also be the name of a single column, unless it stands apart, is padded or is a # comment. */
export function dropTitles(records: Records, file: string, warnings: string[]): Records {
  const { cells, lines } = records;
  const count = countTitles(cells);
  if (count === 0) return records;
  const width = cells[count]?.length ?? 0;
  const following = cells.slice(count, count + 20);
  const fullWidthRows = following.filter((row) => row.length === width).length;
  if (fullWidthRows < 2 || fullWidthRows <= following.length / 2) return records;
  const headerLine = lines[count] ?? 0;
  const padded = cells.slice(0, count).every((row) => row.length > 1 || row[0]?.startsWith('# '));
  const hasBlankLineAbove = headerLine > (lines[count - 1] ?? 0) + 1;
  const holdsNumber = cells[count]?.some((cell) => /^[-+\d.,\s]*\d\s*$/.test(cell.slice(0, 50)));
  if (padded && !hasBlankLineAbove && holdsNumber) return records;
  if (!padded && !hasBlankLineAbove) {
    throw invalidCsv(
      `This line has one cell, but line ${headerLine} has ${width}. If it is a title, remove it: the first line must ` +
        'name the columns. If the file has one column, quote the values that hold the delimiter.',
      file,
      lines[0],
    );
  }
  warnings.push(`${file}: The columns are named on line ${headerLine}. The title above it was left out.`);
  return { cells: cells.slice(count), lines: lines.slice(count) };
}

function hasBlankSecondLine(text: string): boolean {
  return /^\s*[^\n]+\n[ \t,;|]*\n/.test(text.slice(0, SAMPLE_CHARACTERS).trimStart());
}

function countFilled(row: readonly string[]): number {
  return row.filter((cell) => !isBlank(cell)).length;
}
