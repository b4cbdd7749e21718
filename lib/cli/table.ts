import stringWidth from 'string-width';
import type { Row } from '../database/database.js';
import { type Paint, printable } from './terminal.js';

const NULL = '∅';
const NUMBER = /^[-+]?\d+(\.\d+)?$/;

/** Rows under a header, in aligned columns. NULL is shown apart from any text. */
export function formatTable(header: readonly string[], rows: readonly Row[], paint: Paint): string {
  const oneLine = (text: string): string => printable(text).replaceAll('\n', '\\n').replaceAll('\t', '\\t');
  const cells = rows.map((row) => row.map((cell) => (cell === null ? null : oneLine(cell))));
  const columns = header.map((name, index) => ({
    width: cells.reduce((widest, row) => Math.max(widest, stringWidth(row[index] ?? NULL)), stringWidth(oneLine(name))),
    numeric: cells.length > 0 && cells.every((row) => NUMBER.test(row[index] ?? '0')),
  }));
  const line = (row: Row, style?: 'bold'): string =>
    columns
      .map(({ width, numeric }, index) => {
        const cell = row[index] ?? null;
        const padding = ' '.repeat(width - stringWidth(cell ?? NULL));
        const text = cell === null ? paint('dim', NULL) : style ? paint(style, cell) : cell;
        return numeric ? padding + text : text + padding;
      })
      .join('  ')
      .trimEnd();
  const rule = paint('dim', columns.map(({ width }) => '─'.repeat(width)).join('  '));
  return [line(header.map(oneLine), 'bold'), rule, ...cells.map((row) => line(row))].join('\n');
}
