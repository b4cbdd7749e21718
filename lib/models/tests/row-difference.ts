import type { Cell, Table } from '../../database/database.js';
import { counted } from '../../files/text/counted.js';
import { str } from '../../jinja/index.js';
import { readCell } from '../../project/context/result-table.js';

const MOST_ROWS_SHOWN = 10;

/**
 * How the actual rows differ from the expected ones, if they do. The first column is true for an actual row.
 * As in dbt, order does not count and repeats do, and values are equal if they print alike: 1.50 is not 1.5.
 */
export function describeDifference({ columns: [, ...columns], rows }: Table): string | undefined {
  const surplus = new Map<string, number>();
  for (const [isActual, ...cells] of rows) {
    const row = columns.map(({ name, type }, at) => `${name}: ${shown(cells[at] ?? null, type)}`).join(', ');
    surplus.set(row, (surplus.get(row) ?? 0) + (isActual?.startsWith('t') ? 1 : -1));
  }
  const listed = (label: string, sign: number): string[] => {
    const found = [...surplus].filter(([, count]) => count * sign > 0);
    const lines = found
      .slice(0, MOST_ROWS_SHOWN)
      .map(([row, count]) => `  ${label} {${row}}${count * sign > 1 ? `, ${count * sign} times` : ''}`);
    const more = found.length - lines.length;
    return more > 0 ? [...lines, `  and ${counted(more, 'more row')}`] : lines;
  };
  const lines = [...listed('missing:   ', -1), ...listed('unexpected:', 1)];
  return lines.length > 0 ? ['the rows differ from those expected.', ...lines].join('\n') : undefined;
}

function shown(cell: Cell, type: string): string {
  if (cell === null) return 'null';
  if (!/^jsonb?$/.test(type)) return /^(?:-?[\d.]+|true|false)$/.test(cell) ? cell : JSON.stringify(cell);
  return JSON.stringify(str(readCell(cell, type)));
}
