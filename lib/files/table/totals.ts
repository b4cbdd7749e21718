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
/** Notes or other totals may follow the row. */
const LAST_ROWS = 5;
/** A spreadsheet adds the exact values, and saves the rounded ones. */
const ROUNDING = 0.005;

/** Refuses a row of totals at the top or the end of the table, unless `total_row` says what to do with it. */
export function withoutTotals(table: Table): Table {
  const { rows, lines, header, options } = table;
  if (options.totalRow === 'keep') return table;
  const totals = findTotals(rows);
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
function findTotals(rows: readonly Row[]): Set<number> {
  const candidates = Array.from({ length: Math.min(LAST_ROWS, rows.length) }, (_, back) => rows.length - 1 - back);
  for (const index of [...candidates, 0]) {
    const row = rows[index] ?? [];
    const others = (): Row[] => rows.filter((other) => other !== row);
    if (!hasLabel(row)) {
      if (index === rows.length - 1 && isUnlabelledTotal(row, others())) return new Set([index]);
    } else if (holdsSum(row, others())) return new Set([index]);
    else {
      const details = rows.filter((other) => !hasLabel(other));
      if (holdsSum(row, details)) return new Set([index, ...rows.flatMap((other, at) => (hasLabel(other) ? at : []))]);
    }
  }
  return new Set();
}

function hasLabel(row: Row): boolean {
  return row.some((cell) => LABEL.test(cell));
}

/** Beside a single row, a shared value such as a year would pass for a sum, so all the numbers must be the same. */
function holdsSum(row: Row, others: readonly Row[]): boolean {
  const columns = [...row.keys()].filter((column) => /\d/.test(row[column] ?? '') && !LABEL.test(row[column] ?? ''));
  const sums = columns.filter((column) => isSum(row, others, column, 1));
  return sums.length > 0 && (others.length > 1 || sums.length === columns.length);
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
