/** What a run does so that the next can read by row age. `compare/fresh-rows` is that read. */
import { type Sql, sql } from '../../database/sql.js';
import { beginRead, distrustRead, keepRead, READING } from '../../ledger/source-reads.js';
import { named, type Step, when } from '../../ledger/steps.js';
import { CHANGES } from '../changes-table.js';
import type { SnapshotRun } from '../snapshot-run.js';

/** Why this snapshot, as it is written and configured, is never read by row age. */
export function objectionToRowAge({ node, rowAge, capture }: SnapshotRun): string | undefined {
  const { onDuplicateKey, watermark } = node.snapshot;
  if (capture || (node.snapshot.capture && !rowAge)) return 'its changes are to be captured';
  if (!rowAge) return 'this is no run on the live source';
  if (watermark) return 'the watermark asks for a full pass';
  // Deleting one of a key's rows can make another its newest.
  if (onDuplicateKey === 'latest' || onDuplicateKey === 'history') return `on_duplicate_key is ${onDuplicateKey}`;
  return rowAge.never ?? undefined;
}

/** Comes just before the source is read, in any way. */
export function beginReading(snapshot: SnapshotRun, { byAge }: { readonly byAge: boolean }): Step[] {
  const { table, rowAge } = snapshot;
  if (!rowAge || objectionToRowAge(snapshot)) return [];
  return named(
    'lock the source, and note what a read by row age rests on',
    beginRead(table.identity.id, rowAge.expressions, byAge),
  );
}

/** A key that was left out may stop being a duplicate without any fresh row. */
export function distrustDuplicates(snapshot: SnapshotRun): Step[] {
  if (snapshot.node.snapshot.onDuplicateKey !== 'skip' || objectionToRowAge(snapshot)) return [];
  const hasDuplicates = sql`exists (select from ${CHANGES} where annals_copies > 1)`;
  return named('have the next run read everything, if keys are repeated', when(hasDuplicates, [distrustRead()]));
}

/** A run that changes the columns or the configuration may have compared by other rules than the next one will. */
export function keepReading(snapshot: SnapshotRun): Step[] {
  const { table, claim, keepsShape } = snapshot;
  if (objectionToRowAge(snapshot) || (claim.exists && !keepsShape)) return [];
  return named('let the next run go on from this read', keepRead(table.identity.id, liveKeys(snapshot)));
}

function liveKeys({ node, table }: SnapshotRun): Sql {
  if (node.snapshot.hardDeletes === 'ignore') return sql`null`;
  return sql`coalesce(
    (${READING}->>'liveKeys')::bigint + (
      select count(*) filter (where annals_change in ('new', 'revived')) - count(*) filter (where annals_change = 'gone')
      from ${CHANGES}
    ),
    (select count(*) from ${table.name} where ${table.isCurrentAndNotDeleted})
  )`;
}
