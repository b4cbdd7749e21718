import { sql } from '../../database/sql.js';
import { closedBy } from '../../history/history-table.js';
import { named, run, type Step } from '../../ledger/steps.js';
import { respellingsIn } from '../compare/rules.js';
import { clockAs } from '../meta-columns.js';
import type { SnapshotRun } from '../snapshot-run.js';

/** No configuration says how a tracked input's rows match under another key, so they all end and begin again. */
export function closeRowsOfOldKey({ node, table, rules, clock }: SnapshotRun): Step[] {
  if (!node.tracks || !(rules.keyChanged || respellingsIn(rules.key, rules).length > 0)) return [];
  const close = sql`
    update ${table.name}
    set ${table.validTo} = greatest(${clockAs(table.timeType, clock)}, ${table.validFrom}), ${closedBy} = ${table.batch}
    where ${table.isCurrent}`;
  return named('close the rows of the earlier key', run(close, { batchCounts: ['closed'], entryCounts: ['closed'] }));
}
