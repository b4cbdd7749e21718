import { refuseFootnote } from '../table/footnote.js';
import type { DecimalMark } from '../table/settings.js';
import type { Table } from '../table/table.js';
import { type CellType, cellTypeOf, isNumberType } from './cell-type.js';
import type { Cell, FileColumn } from './column.js';
import { readMoment } from './dates.js';
import { certainMark, type NumberColumn, withNumbers } from './decimal-marks.js';
import { holdsDates, inferNumbers, inferOthers, type TypedCells, warnOfText } from './infer-type.js';
import { type KnownType, readNumbers, readOthers } from './known-types.js';
import { findLossyNumber } from './numbers.js';

/** How to read one column of a file. Without a type, it gets the first of dbt's types that fits all its cells. */
export interface WantedColumn extends Partial<KnownType> {
  readonly name: string;
}

export interface TypedTable {
  readonly columns: { name: string; type: string }[];
  /** Text that PostgreSQL casts to the column's type. */
  readonly rows: Cell[][];
  /** Those whose type `wasInferred`, and in which a number loses what its cell says, as with `0100` or `10%`. */
  readonly lossyColumns: readonly LossyColumn[];
}

export interface LossyColumn extends FileColumn {
  readonly numbers: readonly Cell[];
}

const NULL_IN_ANY_CASE = /^\s*(?:null\s*)?$/i;
/** `Null` may be somebody's name. */
const NULL_IN_TEXT = /^\s*(?:(?:null|NULL)\s*)?$/;
const EMPTY = /^$/;

/**
 * Reads each cell as its column's type, or refuses the file. `wanted` is in the order of the header. To save memory, the
 * values take the place of the table's own cells. A time with an offset is converted to `timezone`.
 */
export function typeCells(table: Table, wanted: readonly WantedColumn[], timezone: string): TypedTable {
  refuseFootnote(table);
  const types = wanted.map(({ type, base = type }) => (base === undefined ? undefined : cellTypeOf(base)));
  const columnAt = (index: number, nulls: RegExp): FileColumn => ({
    table,
    name: wanted[index]?.name ?? '',
    cells: table.rows.map((row) => orNull(row[index] ?? '', nulls)),
    storedFractions: table.storedFractions?.[index],
  });
  const numberColumns = types.map((type, index) =>
    !type || isNumberType(type) ? withNumbers(columnAt(index, NULL_IN_ANY_CASE), type !== undefined) : undefined,
  );
  const seen = new Set(numberColumns.flatMap((column) => (column ? certainMark(column) : [])));

  const typeColumn = (want: WantedColumn, index: number): TypedCells => {
    const [type, numbers] = [types[index], numberColumns[index]];
    if (want.type === undefined || !type) {
      const asText = (): FileColumn => columnAt(index, NULL_IN_TEXT);
      return infer(numbers ?? withNumbers(asText(), false), asText, want.wasInferred ?? false, seen, timezone);
    }
    const known = { ...want, type: want.type };
    const cells =
      numbers && isNumberType(type)
        ? readNumbers(numbers, type, known, seen)
        : readOthers(columnAt(index, nullsOf(table, type, known)), type, known, timezone);
    return { type: want.type, cells };
  };

  const rows: Cell[][] = table.rows;
  const lossyColumns: LossyColumn[] = [];
  const columns = wanted.map((want, index) => {
    const { type, cells } = typeColumn(want, index);
    const written = want.wasInferred && isNumberType(cellTypeOf(type)) && numberColumns[index];
    if (written && findLossyNumber(written.cells, cells, { codes: true }) >= 0) {
      lossyColumns.push({ ...written, numbers: cells });
    }
    numberColumns[index] = undefined;
    rows.forEach((row, place) => {
      row[index] = cells[place] ?? null;
    });
    return { name: want.name, type };
  });
  return { columns, rows, lossyColumns };
}

function infer(
  column: NumberColumn,
  asText: () => FileColumn,
  wasNumber: boolean,
  seen: ReadonlySet<DecimalMark>,
  timezone: string,
): TypedCells {
  const hasValues = ({ cells }: FileColumn): boolean => cells.some((cell) => cell !== null);
  const mayHaveType = hasValues(column) || !hasValues(asText());
  const typed = mayHaveType && (inferNumbers(column, seen, wasNumber) ?? inferOthers(column, timezone));
  if (typed) return typed;
  // To dbt, dates in other forms are text, and models may rely on that.
  const { use, dateOrder } = column.table.options;
  if ((use !== 'seed' || dateOrder) && holdsDates(column)) {
    const hasTime = (cell: Cell): boolean =>
      Boolean((readMoment(cell ?? '', 'dmy') ?? readMoment(cell ?? '', 'mdy'))?.time);
    const type = column.cells.some(hasTime) ? 'timestamp without time zone' : 'date';
    return { type, cells: readOthers(column, cellTypeOf(type), { type, wasInferred: true }, timezone) };
  }
  if (use === 'seed') warnOfText(column);
  return { type: 'text', cells: asText().cells };
}

/** A transfer copies text as it is, so there only an empty cell is NULL. */
function nullsOf({ options }: Table, { kind }: CellType, { type, base = type }: KnownType): RegExp {
  if (kind !== 'text' && kind !== 'other') return NULL_IN_ANY_CASE;
  return options.use === 'transfer' && (kind === 'text' || /^(?:jsonb?|citext)$/.test(base)) ? EMPTY : NULL_IN_TEXT;
}

function orNull(cell: string, nulls: RegExp): Cell {
  // Most cells are ruled out by their first character, which is much quicker than the pattern.
  const first = cell.charAt(0);
  const mayBeNull = first <= ' ' || first > '~' || first === 'n' || first === 'N';
  return mayBeNull && nulls.test(cell) ? null : cell;
}
