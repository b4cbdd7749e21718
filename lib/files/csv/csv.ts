/**
 * Reads CSV. `text.ts` decodes the bytes, `records.ts` splits them, `layout.ts` finds the delimiter and title rows,
 * and this file fits the rows to the header. `export.ts` writes CSV.
 */
import { AnnalsError } from '../../errors.js';
import { countTitles, detectDelimiter, dropTitles } from './layout.js';
import { countOf, invalidCsv, isBlank, type Records, splitRecords } from './records.js';
import { readText } from './text.js';

export interface CsvOptions {
  readonly file: string;
  /** Absent: a comma, semicolon, tab or pipe, whichever the file uses. */
  readonly delimiter?: string;
  /** For a row that is not as wide as the header. `pad` fills a short row and cuts a long one. Default: `error`. */
  readonly ragged?: 'error' | 'pad' | 'skip';
  /** Whether a row without any value can be data, as in a seed. */
  readonly nullRows?: boolean;
}

export interface Csv {
  readonly header: string[];
  /** Each as wide as the header. */
  readonly rows: string[][];
  readonly delimiter: string;
  /** Whether the delimiter came from the file and not from the options. */
  readonly detected: boolean;
  readonly warnings: string[];
  /** The line on which `rows[rowIndex]` starts. */
  lineOf(rowIndex: number): number;
}

const MAX_LINES = 5_000_000;
const MAX_CELLS = 20_000_000;
const LINES_SHOWN = 5;

/** Reads a CSV file as people and spreadsheets save it. What cannot be read with certainty is a located error. */
export function readCsv(bytes: Uint8Array, options: CsvOptions): Csv {
  const { file } = options;
  const warnings: string[] = [];
  let text = readText(bytes, file, warnings);
  const declared = /^"?sep=([^\n"])"?[,;\t]*(?=\n|$)/i.exec(text);
  if (declared) text = text.slice(declared[0].length);
  const delimiter = options.delimiter ?? declared?.[1] ?? detectDelimiter(text, file);
  if (!/^[^"\r\n]+$/.test(delimiter)) throw invalidCsv(`${JSON.stringify(delimiter)} cannot be a delimiter.`, file);
  const lineCount = countOf(text, '\n');
  if (lineCount > MAX_LINES || lineCount + countOf(text, delimiter) > MAX_CELLS) {
    throw invalidCsv('The file is over the limit of 5 million lines or 20 million cells. Split it.', file);
  }

  const records = dropTitles(dropBlankRows(splitRecords(text, delimiter, file), options, warnings), file, warnings);
  const names = records.cells.shift();
  const headerLine = records.lines.shift();
  if (!names) throw invalidCsv('The file is empty. Its first line must name the columns.', file);
  const { cells, lines } = fitRows(records, names, options, warnings);
  const named = namedColumns(names, { cells, lines }, file, headerLine);
  const header = named.map((index) => names[index]?.trim() ?? '');
  const seen = new Set<string>();
  for (const name of header) {
    if (seen.has(name)) throw invalidCsv(`Two columns are named "${name}". Rename one.`, file, headerLine);
    seen.add(name);
  }
  if (named.some((index, position) => names[index] !== header[position])) {
    warnings.push(`${file}:${headerLine}: Spaces around the column names were left out.`);
  }
  const isBlankLineBelow = (lines[0] ?? 0) > (headerLine ?? 0) + 1;
  const looksLikeTitle = isBlankLineBelow || /^[#`]/.test(header[0] ?? '');
  if (
    header.length === 1 &&
    cells.length > 1 &&
    (looksLikeTitle || cells.every(([cell]) => /[;\t]/.test(cell ?? '')))
  ) {
    warnings.push(`${file}:${headerLine}: This was read as the name of a single column. If it is a title, remove it.`);
  }
  return {
    header,
    rows: cells.map((row) =>
      row.length === named.length && names.length === named.length ? row : named.map((index) => row[index] ?? ''),
    ),
    delimiter,
    detected: options.delimiter === undefined,
    warnings,
    lineOf: (rowIndex) => lines[rowIndex] ?? 1,
  };
}

/** A row of only delimiters is a spreadsheet's blank row, unless it stands amid data that is full of gaps. */
function dropBlankRows(records: Records, { file, nullRows }: CsvOptions, warnings: string[]): Records {
  const kept: Records = { cells: [], lines: [] };
  const [leftOut, nulls]: [number[], number[]] = [[], []];
  let isData: ((index: number) => boolean) | undefined;
  records.cells.forEach((row, index) => {
    const line = records.lines[index] ?? 0;
    if (row.every(isBlank)) {
      if (row.length === 1) return;
      isData ??= nullRows ? findRowsOfNulls(records.cells) : () => false;
      (isData(index) ? nulls : leftOut).push(line);
      if (!isData(index)) return;
    }
    kept.cells.push(row);
    kept.lines.push(line);
  });
  if (leftOut.length > 0) warnings.push(`${file}: Rows without any value were left out (${listLines(leftOut)}).`);
  if (nulls.length > 0) {
    warnings.push(`${file}: Rows without any value were kept, as other rows have gaps too (${listLines(nulls)}).`);
  }
  return kept;
}

function findRowsOfNulls(cells: Records['cells']): (index: number) => boolean {
  const filled = cells.filter((row) => !row.every(isBlank));
  const [names = [], ...rows] = filled.slice(countTitles(filled));
  const [header, last] = [cells.indexOf(names), cells.lastIndexOf(filled.at(-1) ?? [])];
  const hasGaps =
    names.filter((name, column) => !isBlank(name) && rows.some((row) => isBlank(row[column]))).length * 2 >=
    names.length;
  return (index) => hasGaps && header < index && index < last && cells[index]?.length === names.length;
}

function fitRows(
  records: Records,
  names: readonly string[],
  { file, ragged }: CsvOptions,
  warnings: string[],
): Records {
  const width = names.findLastIndex((name) => !isBlank(name)) + 1;
  // Some programs end every row with a delimiter. On only some rows, it may mean that a value holds an unquoted one.
  const [first = []] = records.cells;
  const hasTrailingDelimiters = records.cells.every(
    (row) => row.length === first.length && row.slice(width).every(isBlank),
  );
  const widest = hasTrailingDelimiters ? Math.max(first.length, names.length) : names.length;
  const kept: Records = { cells: [], lines: [] };
  const raggedLines: number[] = [];
  records.cells.forEach((row, index) => {
    const line = records.lines[index] ?? 0;
    if (row.length < width || row.length > widest) {
      if (ragged !== 'pad' && ragged !== 'skip') {
        const fix =
          row.length > width
            ? 'Quote a value that holds the delimiter, or remove the extra cells.'
            : 'Add the missing cells, even if empty.';
        const found = `${row.length} ${row.length === 1 ? 'cell' : 'cells'}`;
        throw new AnnalsError(
          'ragged_row',
          `The row on line ${line} has ${found}, but the header has ${width}. ${fix}`,
          { location: { file, line } },
        );
      }
      raggedLines.push(line);
      if (ragged === 'skip') return;
    }
    kept.cells.push(row);
    kept.lines.push(line);
  });
  if (raggedLines.length > 0) {
    const treatment = ragged === 'skip' ? 'left out' : 'padded or cut to fit';
    warnings.push(`${file}: Rows that do not have ${width} cells were ${treatment} (${listLines(raggedLines)}).`);
  }
  return kept;
}

/** The positions of the columns to keep: one without a name must be empty. */
function namedColumns(names: readonly string[], { cells, lines }: Records, file: string, line?: number): number[] {
  return names.flatMap((name, index) => {
    if (!isBlank(name)) return [index];
    const used = cells.findIndex((row) => !isBlank(row[index]));
    if (used < 0) return [];
    throw invalidCsv(
      `Column ${index + 1} has no name, but has a value on line ${lines[used]}. Name it or remove it.`,
      file,
      line,
    );
  });
}

function listLines(lines: readonly number[]): string {
  const more = lines.length > LINES_SHOWN ? ` and ${lines.length - LINES_SHOWN} more` : '';
  return `${lines.length === 1 ? 'line' : 'lines'} ${lines.slice(0, LINES_SHOWN).join(', ')}${more}`;
}
