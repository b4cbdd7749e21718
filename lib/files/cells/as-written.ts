import type { CellType } from './cell-type.js';
import type { Cell } from './column.js';

const WHOLE = /^ *[-+]?\d+ *$/;
const DECIMAL = /^ *[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)? *$/i;
const ISO_MOMENT = /^ *\d{4}-\d\d?-\d\d?(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)?( ?(?:Z|UTC|[-+]\d\d(?::?\d\d)?))?)? *$/;

/**
 * The checked `values` of a column that a seed declares, with each cell as it is written where PostgreSQL reads that the
 * same. A seed's cells are part of a report's logic, so respelling them would pass for a change of it.
 */
export function asWritten(cells: readonly Cell[], values: readonly Cell[], type: CellType): readonly Cell[] {
  const isPlain = plainTest(type, cells);
  return values.map((value, row) => {
    const cell = cells[row] ?? null;
    return cell !== value && cell !== null && isPlain(cell) ? cell : value;
  });
}

function plainTest(type: CellType, cells: readonly Cell[]): (cell: string) => boolean {
  switch (type.kind) {
    case 'integer':
    case 'float':
    case 'numeric': {
      const pattern = type.kind === 'integer' ? WHOLE : DECIMAL;
      return cells.some((cell) => cell?.includes(',')) ? () => false : (cell) => pattern.test(cell);
    }
    case 'date':
      return (cell) => ISO_MOMENT.test(cell);
    case 'timestamp':
      return (cell) => {
        const match = ISO_MOMENT.exec(cell);
        return match !== null && (type.hasZone || match[1] === undefined);
      };
    default:
      return (cell) => /^[ -~]+$/.test(cell);
  }
}
