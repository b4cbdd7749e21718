import type { Database, Row } from '../database/database.js';
import { CANONICAL_SETTINGS } from '../database/settings.js';
import { join, raw, type Sql, sql } from '../database/sql.js';
import { indexOfRole } from '../history/columns.js';
import { supersededBy, writtenBy } from '../history/known-at.js';
import { ownColumnsOf } from '../history/operations.js';
import { type Batch, type History, thisBatch } from '../ledger/batches.js';
import type { Change } from './format/layout.js';

const SETTINGS = { ...CANONICAL_SETTINGS, work_mem: '128MB', jit: 'off' };

/** Part `slice`, from 0, of the rows to which a batch did `change`. */
export interface Slice {
  readonly change: Change;
  readonly slice: number;
  readonly slices: number;
}

/**
 * The rows of a slice as its files hold them, a page at a time. They are cut and sorted by their values alone.
 * There are none if the table got another batch after `history` was loaded.
 */
export async function* readSlice(
  { database, stop }: { readonly database: Database; readonly stop: AbortSignal | undefined },
  history: History,
  batch: Batch,
  slice: Slice,
): AsyncGenerator<readonly Row[]> {
  for await (const { rows } of database.read(sliceQuery(history, batch, slice).text, { settings: SETTINGS })) {
    stop?.throwIfAborted();
    yield rows;
  }
}

export async function hasNewerBatch(database: Database, history: History): Promise<boolean> {
  return (await database.query(sql`select 'yes' where not ${isLatest(history)}`)).length > 0;
}

function isLatest({ id, last }: History): Sql {
  return sql`${thisBatch({ id })} = ${last.number + 1}`;
}

function sliceQuery(history: History, { number, columns }: Batch, { change, slice, slices }: Slice): Sql {
  const rows = change === 'superseded' ? supersededBy(history, number) : writtenBy(history, number, change);
  const width = columns.length + ownColumnsOf(history).length;
  const names = Array.from({ length: width }, (_, index) => raw(`cell_${index}`));
  const identity = names[indexOfRole(columns, 'scd_id')] ?? sql`row(${join(names)})`;
  const hash = sql`hashtext(coalesce(${identity}::text, '') collate "C") & 2147483647`;
  return sql`
    select ${join(names.map((name) => sql`${name}::text collate "C"`))}, ${String(number)}::text
    from (${rows}) as changed (${join(names)})
    where ${isLatest(history)} and ${slices === 1 ? true : sql`(${hash}) % ${slices} = ${slice}`}
    order by ${join(names.map((_, index) => sql`${index + 1}`))}`;
}
