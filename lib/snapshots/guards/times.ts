import { type Sql, sql } from '../../database/sql.js';
import { isMoment } from '../../history/conversions.js';
import { named, type Step, warnIf } from '../../ledger/steps.js';
import { CHANGES } from '../changes-table.js';
import { keyColumns, keyText } from '../keys.js';
import type { SnapshotRun } from '../snapshot-run.js';

/** Times under which the timestamp strategy misses changes, as it does in dbt. */
export function warnOfTimes({ node, table, rules, clock }: SnapshotRun): Step[] {
  if (!rules.time) return [];
  const warnOfKeys = (code: string, what: string, condition: Sql): Step =>
    warnIf(code, {
      before: `In ${node.name}, updated_at is ${what} for these keys: `,
      items: sql`
        select ${keyText(keyColumns(rules.key))} as item
        from ${CHANGES}
        where ${condition}`,
      after: '. Changes to them are missed until it passes that time, unless meta.annals.also_check is set.',
    });
  const isAhead = sql`annals_at > ${clock}::timestamptz + interval '1 day'`;
  return named(
    'warn of times that hide changes',
    // In a log, such a row takes its place among the versions.
    node.snapshot.onDuplicateKey === 'history'
      ? []
      : warnOfKeys('updated_at_backwards', 'earlier than the one already recorded', sql`annals_change = 'behind'`),
    isMoment(table.timeType) ? warnOfKeys('updated_at_ahead', 'more than a day ahead of the clock', isAhead) : [],
  );
}
