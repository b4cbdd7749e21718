import { json, sql } from '../../database/sql.js';
import type { NodeContext } from '../../engine/context.js';
import type { Ending } from '../../engine/execute.js';
import { selectColumns } from '../../engine/replace.js';
import { AnnalsError } from '../../errors.js';
import { isInQuery, withInQuery } from '../../history/columns.js';
import { closedBy, HistoryTable, openedBy } from '../../history/history-table.js';
import { batchOf, knownAt } from '../../history/known-at.js';
import { writeBatch } from '../../history/write-batch.js';
import { type Batch, type History, lastStandingBatch, loadHistory, type Shape } from '../../ledger/batches.js';
import { versionsThatRead } from '../../ledger/snapshots.js';
import { named, note, refuseIf, run, type Step, warn, warnIf } from '../../ledger/steps.js';
import type { SnapshotNode } from '../../project/manifest.js';
import { shapeOn } from '../definition.js';
import { dropIndexes } from '../write/indexes.js';
import { maintain } from './maintenance.js';

/** Takes back the last batch that still stands, as a new batch. The rows that go are kept in `annals.superseded`. */
export function undoSnapshot(node: SnapshotNode, context: NodeContext): Promise<Ending> {
  return maintain('undo', node, context, async (claim, { target }) => {
    const outside = `${node.name} was changed outside annals since its last run. Run annals snapshot first, to record that.`;
    if (!target.history || claim.operations.length > 0) throw new AnnalsError('not_adopted', outside);
    const history = await loadHistory(context.database, target.history);
    const undone = await lastStanding(context, history);
    const before = undone.number - 1;
    const table = new HistoryTable(claim.table, shapeAfterUndo(history, before));
    const keepsKey = table.shape.key.join() === history.last.key.join();
    const refusal = refuseIf(
      'not_adopted',
      sql`select ${outside} from ${table.name} where ${table.isUnadopted} limit 1`,
    );
    return [
      ...named('check that nothing was written outside annals', refusal),
      ...(keepsKey ? [] : dropIndexes(table, target.indexes)),
      ...writeBatch(table, {
        kind: 'undo',
        operations: [{ op: 'undo', batch: undone.number }],
        rows: restoreRows(table, history, before),
      }),
      ...named(
        'say what was taken back',
        note('undone', sql`select ${json(undone.number)}`),
        warn(
          'undone',
          `Batch ${undone.number} of ${node.name}, from ${undone.clock}, was taken back. The next run compares the source anew.`,
        ),
        warnIf('versions_read_batch', {
          before: 'These report versions read the batch, and stay as they were recorded: ',
          items: versionsThatRead(history.id, undone.number),
          after: '.',
        }),
      ),
    ];
  });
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

/** Undoing again goes further back. A batch that only changed the configuration has nothing to take back. */
async function lastStanding({ database }: NodeContext, history: History): Promise<Batch> {
  const { name } = history;
  const last = await lastStandingBatch(database, history);
  if (!last) throw new AnnalsError('nothing_to_undo', `Every batch of ${name} has been taken back already.`);
  // What dbt wrote before us is many runs in one batch, and taking back a repair would bring the damage back.
  if (last.kind === 'run' || (last.kind === 'adopted' && last.number > 1)) return last;
  throw new AnnalsError(
    'nothing_to_undo',
    `The last batch of ${name} is number ${last.number} (${last.kind}), which cannot be taken back.`,
  );
}

/** The columns stay. The configuration goes back, so that the next run amends again what the undone one amended. */
function shapeAfterUndo(history: History, before: number): Shape {
  const { columns, key, marker, config } = history.last;
  if (before === 0) return { columns, key, marker, config };
  const then = batchOf(history, before);
  const wasInQuery = (id: number): boolean => then.columns.some((column) => column.id === id && isInQuery(column));
  const asThen = columns.map((column) => withInQuery(column, wasInQuery(column.id)));
  return { ...shapeOn(asThen, then), marker };
}
