import { resolveColumns, type TableColumn } from '../../contracts/checks/columns.js';
import { isBadValueState, SqlError } from '../../database/database.js';
import { json, sql } from '../../database/sql.js';
import { cellTypeOf } from '../../files/cells/cell-type.js';
import type { Cell } from '../../files/cells/column.js';
import { misfit } from '../../files/cells/known-types.js';
import { type TypedTable, typeCells, type WantedColumn } from '../../files/cells/type-cells.js';
import type { Table } from '../../files/table/table.js';
import { jsonOrUndefined } from '../../files/text/json.js';
import type { NodeContext } from '../context.js';
import { wouldChange } from '../exact-casts.js';

/** Escaped twice, this still fits a request of the Data API. */
const BATCH_CHARACTERS = 300_000;
const UUID = /^[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}$/i;

/** `typeCells`, with the database's help for domains and for types that only it can read, such as an enum. */
export async function typeFile(
  context: NodeContext,
  table: Table,
  wanted: readonly WantedColumn[],
): Promise<TypedTable> {
  const resolved: (TableColumn | undefined)[] = [];
  for (const column of wanted) resolved.push(await resolveUnfamiliar(context, column));
  const withBases = wanted.map((column, index) => {
    const found = resolved[index];
    return { ...column, base: found?.kind === 'enum' ? 'text' : found?.base };
  });
  const typed = typeCells(table, withBases, context.project.manifest.timezone);
  for (const [index, column] of resolved.entries()) {
    if (!column || (cellTypeOf(column.base).kind !== 'other' && column.base === column.type)) continue;
    const cells = typed.rows.map((row) => row[index] ?? null);
    const value = await findMisfit(context, column, cells);
    if (value === undefined) continue;
    throw misfit({ table, name: column.name, cells }, cells.indexOf(value), { ...wanted[index], type: column.type });
  }
  return typed;
}

/** Nothing for a type that `typeCells` reads, or that does not exist yet: a pre-hook may make it. */
async function resolveUnfamiliar(context: NodeContext, { name, type }: WantedColumn): Promise<TableColumn | undefined> {
  if (type === undefined || cellTypeOf(type).kind !== 'other') return undefined;
  const formatted = await formattedType(context, type);
  return formatted === undefined ? undefined : (await resolveColumns(context.database, [{ name, type: formatted }]))[0];
}

/** A type as `format_type` spells it. Nothing if PostgreSQL does not know it. */
export async function formattedType({ database, settings }: NodeContext, type: string): Promise<string | undefined> {
  if (!/^[\w ."]+(\([\d, ]+\))?[\w ]*(\[\])*$/.test(type)) return undefined;
  try {
    const query = `select cast(null as ${type}) where false`;
    const { columns } = await database.execute([query], { settings, readOnly: true });
    return columns[0]?.type;
  } catch (error) {
    if (error instanceof SqlError && /^(42|22|3F)/.test(error.fields.sqlState ?? '')) return undefined;
    throw error;
  }
}

/** The first value that the type refuses or would change. The database does not say which, so a batch is halved. */
async function findMisfit(
  context: NodeContext,
  column: TableColumn,
  cells: readonly Cell[],
): Promise<string | undefined> {
  const search = async (values: readonly string[]): Promise<string | undefined> => {
    if (await allFit(context, column, values)) return undefined;
    if (values.length === 1) return values[0];
    const middle = Math.ceil(values.length / 2);
    return (await search(values.slice(0, middle))) ?? search(values.slice(middle));
  };
  const batch = new Set<string>();
  let characters = 0;
  for (const cell of cells) {
    // A longer value is left to the load, which refuses it without naming its line.
    if (cell === null || cell.length > BATCH_CHARACTERS || batch.has(cell) || surelyFits(column, cell)) continue;
    if (characters + cell.length > BATCH_CHARACTERS) {
      const found = await search([...batch]);
      if (found !== undefined) return found;
      batch.clear();
      characters = 0;
    }
    batch.add(cell);
    characters += cell.length + 3;
  }
  return batch.size === 0 ? undefined : search([...batch]);
}

/** Saves sending a large column to the database twice. */
function surelyFits({ type }: TableColumn, cell: string): boolean {
  if (type === 'uuid') return UUID.test(cell);
  return (type === 'json' || type === 'jsonb') && !cell.includes('\\u') && jsonOrUndefined(cell) !== undefined;
}

async function allFit(
  { database, settings }: NodeContext,
  column: TableColumn,
  values: readonly string[],
): Promise<boolean> {
  const query = sql`select count(*) from jsonb_array_elements_text(${json(values)}) where ${wouldChange(sql`value`, column)}`;
  try {
    const { rows } = await database.execute([query.text], { settings, readOnly: true });
    return rows[0]?.[0] === '0';
  } catch (error) {
    if (error instanceof SqlError && isBadValueState(error.fields.sqlState)) return false;
    throw error;
  }
}
