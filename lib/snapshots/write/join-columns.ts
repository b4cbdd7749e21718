import { anyOf, ident, join, type Sql, sql } from '../../database/sql.js';
import { widened } from '../../history/conversions.js';
import type { ColumnJoin } from '../../history/evolution.js';
import { closedBy, HistoryTable, openedBy } from '../../history/history-table.js';
import { writeBatch } from '../../history/write-batch.js';
import { named, run, type Step, warn } from '../../ledger/steps.js';
import { wasNotRead } from '../compare/rules.js';
import { recordedRulesSchema } from '../definition.js';
import type { SnapshotRun } from '../snapshot-run.js';

/**
 * A rename that is declared when the table has both columns: rows from before the new column take the old one's value
 * in it. That is a batch of its own, after the run's, because it supersedes rows that the run may have written.
 */
export function joinColumns({ node, table: before, joins, timezone }: SnapshotRun): Step[] {
  const { identity, shape } = before;
  const done = recordedRulesSchema.parse(shape.config).joined ?? [];
  const pending = joins.filter(({ from, into }) => !done.some(([one, other]) => one === from.id && other === into.id));
  if (pending.length === 0) return [];
  const joined = [...done, ...pending.map(({ from, into }) => [from.id, into.id])];
  const table = new HistoryTable(identity, { ...shape, config: { ...shape.config, joined } });

  const takes = ({ from, into }: ColumnJoin): Sql =>
    sql`(${ident(into.name)} is null and ${ident(from.name)} is not null and ${wasNotRead(table, into)})`;
  const assignments = [...new Set(pending.map(({ into }) => into))].map((into) => {
    const cases = pending
      .filter((one) => one.into === into)
      .map((one) => {
        const value = widened(ident(one.from.name), { from: one.from.type, to: into.type, timezone });
        return sql`when ${takes(one)} then ${value}`;
      });
    return sql`${ident(into.name)} = case ${join(cases, ' ')} else ${ident(into.name)} end`;
  });
  const isJoined = anyOf(pending.map(takes));
  const update = sql`
    update ${table.name}
    set ${join(assignments)},
      ${openedBy} = ${table.batch}, ${closedBy} = case when ${closedBy} is not null then ${table.batch} end
    where ${isJoined}`;
  const rows = named(
    "give earlier rows the renamed column's values",
    table.supersede(sql`${table.name} as stored where ${isJoined}`),
    run(update, { batchCounts: ['opened'] }),
    pending.map(({ from, into }) =>
      warn('columns_joined', `In ${node.name}, ${into.name} now holds the history of ${from.name} too.`),
    ),
  );
  return writeBatch(table, {
    kind: 'run',
    operations: [{ op: 'configure', setting: 'joined', from: done, to: joined }],
    rows,
  });
}
