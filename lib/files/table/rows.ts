import { AnnalsError } from '../../errors.js';
import { invalidFile, isBlank, type ReadOptions, type Records, type Table } from './table.js';
import { countTitles, dropTitles } from './titles.js';

const LINES_SHOWN = 5;

/** Finds the header among a file's records, and fits the rows to it. */
export function tableOf(all: Records, delimiter: string | undefined, options: ReadOptions, warnings: string[]): Table {
  const { file } = options;
  const records = dropTitles(dropBlankRows(all, delimiter, options, warnings), file, warnings);
  const names = records.cells.shift();
  const headerLine = records.lines.shift() ?? 1;
  if (!names) throw invalidFile('The file is empty. Its first line must name the columns.', file);
  const { cells, lines } = fitRows(records, names, options, warnings);
  const named = namedColumns(names, { cells, lines }, file, headerLine);
  const header = named.map((index) => names[index]?.trim() ?? '');
  const seen = new Set<string>();
  for (const name of header) {
    if (seen.has(name)) throw invalidFile(`Two columns are named "${name}". Rename one.`, file, headerLine);
    seen.add(name);
  }
  if (named.some((index, position) => names[index] !== header[position])) {
    warnings.push(`${file}:${headerLine}: Spaces around the column names were left out.`);
  }
  const isBlankLineBelow = (lines[0] ?? 0) > headerLine + 1;
  const looksLikeTitle = isBlankLineBelow || /^[#`]/.test(header[0] ?? '');
  if (
    header.length === 1 &&
    cells.length > 1 &&
    (looksLikeTitle || cells.every(([cell]) => /[;\t]/.test(cell ?? '')))
  ) {
    warnings.push(`${file}:${headerLine}: This was read as the name of a single column. If it is a title, remove it.`);
  }
  return {
    options,
    header,
    headerLine,
    rows: cells.map((row) =>
      row.length === named.length && names.length === named.length ? row : named.map((index) => row[index] ?? ''),
    ),
    lines,
    storedFractions: all.storedFractions && named.map((index) => all.storedFractions?.[index]),
    delimiter,
    warnings,
  };
}

/** A row of only delimiters is a spreadsheet's blank row, unless it stands in a seed, amid data that is full of gaps. */
function dropBlankRows(
  records: Records,
  delimiter: string | undefined,
  { file, use }: ReadOptions,
  warnings: string[],
): Records {
  const kept: Records = { cells: [], lines: [] };
  const [leftOut, nulls]: [number[], number[]] = [[], []];
  let isData: ((index: number) => boolean) | undefined;
  records.cells.forEach((row, index) => {
    const line = records.lines[index] ?? 0;
    if (row.every(isBlank)) {
      if (row.length === 1 || delimiter === undefined) return;
      isData ??= use === 'seed' ? findRowsOfNulls(records.cells) : () => false;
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
  { file, ragged }: ReadOptions,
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
    throw invalidFile(
      `Column ${index + 1} has no name, but has a value on line ${lines[used]}. Name it or remove it. If this line stands above the header, remove the line.`,
      file,
      line,
    );
  });
}

function listLines(lines: readonly number[]): string {
  const more = lines.length > LINES_SHOWN ? ` and ${lines.length - LINES_SHOWN} more` : '';
  return `${lines.length === 1 ? 'line' : 'lines'} ${lines.slice(0, LINES_SHOWN).join(', ')}${more}`;
}
