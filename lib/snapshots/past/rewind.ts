/** An undo of the last batches: the table becomes what it was before them. It is always exact. */
import { sql } from '../../database/sql.js';
import { selectColumns } from '../../engine/replace.js';
import { isInQuery, withInQuery } from '../../history/columns.js';
import { closedBy, HistoryTable, openedBy } from '../../history/history-table.js';
import { batchOf, changesAfter, knownAt } from '../../history/known-at.js';
import { writeBatch } from '../../history/write-batch.js';
import type { History, Shape } from '../../ledger/batches.js';
import { named, run, type Step } from '../../ledger/steps.js';
import { shapeOn } from '../definition.js';
import { dropIndexes } from '../write/indexes.js';

/** False if going back to before this batch would bring back rows that an undo in the middle has since removed. */
export function canRewind(history: History, batch: number): boolean {
  return changesAfter(history, batch).every(({ operations }) =>
    operations.every((one) => one.op !== 'withdraw' || one.since === null),
  );
}

/** `batches` are all that stand from the lowest of them on. */
export function rewind(history: History, batches: readonly number[], indexes: readonly string[]): Step[] {
  const before = Math.min(...batches) - 1;
  const table = new HistoryTable(history, shapeAfterUndo(history, before > 0 ? batchOf(history, before) : undefined));
  const keepsKey = table.shape.key.join() === history.last.key.join();
  return [
    ...(keepsKey ? [] : dropIndexes(table, indexes)),
    ...writeBatch(table, {
      kind: 'undo',
      operations: batches.map((batch) => ({ op: 'undo', batch })),
      rows: restoreRows(table, history, before),
    }),
  ];
}

/** The columns stay. The configuration goes back to `then`, so that the next run amends again what the undone one amended. */
export function shapeAfterUndo({ last }: History, then: Shape | undefined): Shape {
  const { columns, key, marker, config } = last;
  if (!then) return { columns, key, marker, config };
  const wasInQuery = (id: number): boolean => then.columns.some((column) => column.id === id && isInQuery(column));
  const asThen = columns.map((column) => withInQuery(column, wasInQuery(column.id)));
  return { ...shapeOn(asThen, then), marker };
}

/** Makes the table's rows what they were when `batch` had committed. */
function restoreRows(table: HistoryTable, history: History, batch: number): Step[] {
  const columns = selectColumns(table.shape.columns);
  const isTouched = sql`(${openedBy} > ${batch} or ${closedBy} > ${batch})`;
  const find = sql`
    create temp table annals_restored as
    select *
    from (
      ${knownAt(history, batch, { shapeOf: history.last.number, ownColumns: true })}
    ) as known
    where not exists (
      select from ${table.name} as stored
      where (stored.${table.scdId}, stored.${openedBy}) = (known.${table.scdId}, known.${openedBy})
        and (stored.${closedBy} is null or stored.${closedBy} <= ${batch})
    )`;
  const insert = sql`
    insert into ${table.name} (${columns}, ${openedBy}, ${closedBy})
    select ${columns}, ${table.batch}, case when ${closedBy} is not null then ${table.batch} end
    from pg_temp.annals_restored`;
  return [
    ...named('find the rows as they were before the batch', run(find)),
    ...named(
      'supersede the rows that were written since',
      table.supersede(sql`${table.name} as stored where ${isTouched}`),
      run(sql`delete from ${table.name} where ${isTouched}`, { entryCounts: ['closed'] }),
    ),
    ...named('put the earlier rows back', run(insert, { batchCounts: ['opened'], entryCounts: ['opened'] })),
  ];
}
