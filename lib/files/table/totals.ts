/** A row of totals fits its columns' types wherever its label stands in a text column, and would double every sum. */
import { AnnalsError } from '../../errors.js';
import { readKnownNumber } from '../cells/numbers.js';
import { howToSet } from './settings.js';
import { describeCell, filledCells, isBlank, locationOfRow, type Table } from './table.js';

type Row = readonly string[];

const WORD =
  '(?:grand |sub-?)?(?:totals?|totaal|totale|totalt|sum|summe|gesamt(?:summe|ergebnis)?|итого|合計|合计|总计)';
/** `Total`, `Total (EUR)`, `North total:`. */
const LABEL = new RegExp(String.raw`^\s*${WORD}(?:$|[\s:：(])|\s${WORD}[\s:：]*$`, 'i');
const BARE_LABEL = new RegExp(String.raw`^\s*${WORD}\s*(?:\(.*\))?[\s:：]*$`, 'i');
/** The header of numbers that name, order or flag rows. 10, 20 and 30 there are no sum. */
const NUMBERING = /^(?:is|has)[ _]|(?:^|[ _-])(?:id|key|code|no|nr|sort|order|rank|seq|sequence|flag)$/i;
/** Notes or other totals may follow the row. */
const LAST_ROWS = 5;
/** Each costs a pass over its group. */
const MOST_LABELS_IN_GROUP = 5;
/** A spreadsheet adds the exact values, and saves the rounded ones. */
const ROUNDING = 0.005;

/** Refuses a row of totals at the top or the end of the table, unless `total_row` says what to do with it. */
export function withoutTotals(table: Table): Table {
  const { rows, lines, header, options } = table;
  if (options.totalRow === 'keep') return table;
  const totals = findTotals(table);
  const [first] = totals;
  if (first === undefined) return table;
  if (options.totalRow === 'skip') {
    const isData = (_: unknown, index: number): boolean => !totals.has(index);
    return { ...table, rows: rows.filter(isData), lines: lines.filter(isData) };
  }
  const column = rows[first]?.findIndex((cell) => LABEL.test(cell)) ?? -1;
  const found =
    column < 0
      ? 'This row has no label, and holds the sums of the others.'
      : `${describeCell(rows[first]?.[column], header[column] ?? '')} marks a row of totals.`;
  const fix = `Remove the row, or ${howToSet(options.use, 'total_row', 'skip')} (keep if the row is data).`;
  throw new AnnalsError('invalid_row', `${found} Loaded, it would double each sum. ${fix}`, {
    location: locationOfRow(table, first),
  });
}

/** The row that holds the sums of the others, and then any subtotals. */
function findTotals({ rows, header }: Table): Set<number> {
  const figures = [...header.keys()].filter((column) => !NUMBERING.test(header[column] ?? ''));
  const candidates = Array.from({ length: Math.min(LAST_ROWS, rows.length) }, (_, back) => rows.length - 1 - back);
  // A row such as `Total Energies` is data, so every labelled row counts as a subtotal only when nothing else adds up.
  const kindsOfSubtotals = [
    (): Row[] => [],
    (): Row[] => sumsOfGroups(rows, figures),
    (): Row[] => rows.filter(hasLabel),
  ];
  for (const index of [...candidates, 0].filter((at) => hasLabel(rows[at] ?? []))) {
    const row = rows[index] ?? [];
    for (const subtotals of kindsOfSubtotals) {
      const totals = new Set([row, ...subtotals()]);
      const details = rows.filter((other) => !totals.has(other));
      if (!holdsSum(row, details, figures)) continue;
      return new Set([index, ...rows.flatMap((other, at) => (totals.has(other) ? at : []))]);
    }
  }
  const last = rows.at(-1);
  return new Set(last && isUnlabelledTotal(last, rows.slice(0, -1)) ? [rows.length - 1] : []);
}

/** The labelled rows that each hold the sum of the rows since the one before. */
function sumsOfGroups(rows: readonly Row[], figures: readonly number[]): Row[] {
  const subtotals: Row[] = [];
  let start = 0;
  for (const [index, row] of rows.entries()) {
    if (!hasLabel(row)) continue;
    const group = rows.slice(start, index);
    if (group.filter(hasLabel).length > MOST_LABELS_IN_GROUP) break;
    if (!figures.some((column) => isSum(row, group, column, 1))) continue;
    subtotals.push(row);
    start = index + 1;
  }
  return subtotals;
}

function hasLabel(row: Row): boolean {
  return row.some((cell) => LABEL.test(cell));
}

/**
 * One column's sum is enough, unless chance gives it often: a single digit, or the value of a single other row. Then the
 * label must be the bare word, and all the row's figures must be sums or be shared by every row, as a year is.
 */
function holdsSum(row: Row, others: readonly Row[], figures: readonly number[]): boolean {
  const columns = figures.filter((column) => /\d/.test(row[column] ?? '') && !LABEL.test(row[column] ?? ''));
  if (columns.some((column) => /\d.*\d/.test(row[column] ?? '') && isSum(row, others, column, 2))) return true;
  const sums = columns.filter((column) => isSum(row, others, column, 1));
  const isShared = (column: number): boolean => others.every((other) => other[column] === row[column]);
  return (
    sums.length > 0 &&
    row.some((cell) => BARE_LABEL.test(cell)) &&
    columns.every((column) => sums.includes(column) || isShared(column))
  );
}

/** Without a label the signs must be stronger: it alone has an empty first cell, and each value sums three or more. */
function isUnlabelledTotal(row: Row, others: readonly Row[]): boolean {
  if (!isBlank(row[0]) || filledCells(row).length === 0 || others.some(([cell]) => isBlank(cell))) return false;
  return row.every((cell, column) => isBlank(cell) || isSum(row, others, column, 3));
}

function isSum(row: Row, others: readonly Row[], column: number, fewestTerms: number): boolean {
  return (['.', ','] as const).some((mark) => {
    const numberIn = (cells: Row): number => Number(readKnownNumber(cells[column] ?? '', mark));
    const total = numberIn(row);
    if (!Number.isFinite(total)) return false;
    const terms = others.map(numberIn).filter((term) => Number.isFinite(term) && term !== 0);
    // The third row of a numbered list has the sum of the first two.
    if (terms.length < fewestTerms || [...terms, total].join() === '1,2,3') return false;
    const sum = terms.reduce((soFar, term) => soFar + term, 0);
    const floatError = terms.reduce((soFar, term) => soFar + Math.abs(term), 0) * 1e-12;
    return Math.abs(sum - total) <= Math.abs(total) * ROUNDING + floatError;
  });
}
