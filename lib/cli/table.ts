import stringWidth from 'string-width';
import type { Cell, Row } from '../database/database.js';
import { type Paint, printable } from './terminal.js';

const NULL = '∅';
export const NUMBER = /^[-+]?\d+(\.\d+)?$/;

/** Rows under a header, in aligned columns. NULL is shown apart from any text. */
export function formatTable(header: readonly string[], rows: readonly Row[], paint: Paint): string {
  const { heading, line } = tableLayout(header, rows, paint);
  return [heading, ...rows.map(line)].join('\n');
}

/** Columns that fit these rows. A cell that is wider than `widest` runs past its column. */
export function tableLayout(
  header: readonly string[],
  rows: readonly Row[],
  paint: Paint,
  widest = Number.POSITIVE_INFINITY,
): { heading: string; line: (row: Row) => string } {
  const oneLine = (text: string): string => printable(text).replaceAll('\n', '\\n').replaceAll('\t', '\\t');
  const widthOf = (text: string): number => (text.length > 4 * widest ? widest : Math.min(widest, stringWidth(text)));
  const columns = header.map((name, index) => ({
    width: rows.reduce((most, row) => Math.max(most, widthOf(oneLine(row[index] ?? NULL))), widthOf(oneLine(name))),
    numeric: rows.length > 0 && rows.every((row) => NUMBER.test(row[index] ?? '0')),
  }));
  const line = (row: Row, style?: 'bold'): string =>
    columns
      .map(({ width, numeric }, index) => {
        const value = row[index] ?? null;
        const cell = oneLine(value ?? NULL);
        const padding = ' '.repeat(Math.max(0, width - widthOf(cell)));
        const text = value === null ? paint('dim', NULL) : style ? paint(style, cell) : cell;
        return numeric ? padding + text : text + padding;
      })
      .join('  ')
      .trimEnd();
  const rule = paint('dim', columns.map(({ width }) => '─'.repeat(width)).join('  '));
  return { heading: `${line(header, 'bold')}\n${rule}`, line: (row) => line(row) };
}

/** A change, with its plus sign. */
export function signed(amount: string): string {
  return /^[\d.]*[1-9]/.test(amount) ? `+${amount}` : amount;
}

/** The cells `from data` and `from logic` of a change. Where it is no number, they say only which had a part in it. */
export function splitCells(cause: string | null, data: Cell = null, logic: Cell = null): string[] {
  const cell = (amount: Cell, name: string): string => {
    if (amount !== null) return signed(amount);
    return cause === name || cause === 'both' ? 'yes' : '';
  };
  return [cell(data, 'data'), cell(logic, 'logic')];
}
