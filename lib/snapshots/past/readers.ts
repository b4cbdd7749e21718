import { type Sql, sql } from '../../database/sql.js';
import type { NodeContext } from '../../engine/context.js';
import type { TableIdentity } from '../../ledger/batches.js';
import { named, type Step, warnIf } from '../../ledger/steps.js';
import { takenBackReads } from '../../ledger/taken-back.js';

/** Names the nodes that keep rows which the snapshot has just taken back. Tables and views are right after their next run. */
export function warnOfReaders({ project, scope }: NodeContext, { id, name }: TableIdentity): Step[] {
  const keepers = Object.values(project.manifest.nodes).flatMap((node) =>
    node.kind === 'snapshot' || (node.kind === 'model' && node.materialized === 'incremental') ? node : [],
  );
  const readers = (condition: Sql): Sql => sql`
    select name as item from (${takenBackReads(scope.id, keepers)}) as reads
    where table_id = ${id}::uuid and ${condition}`;
  return named(
    'name the nodes that took in the rows',
    warnIf('rows_taken_back', {
      before: `These incremental models took in rows that ${name} no longer has: `,
      items: readers(sql`not is_history`),
      after: '. They fail until they are rebuilt with --full-refresh.',
    }),
    warnIf('history_read_rows', {
      before: `These snapshots and history models took in rows that ${name} no longer has, and keep what they recorded: `,
      items: readers(sql`is_history`),
      after: '.',
    }),
  );
}
