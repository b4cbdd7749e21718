import { raw, type Sql, sql } from '../../database/sql.js';
import { isMoment } from '../../history/conversions.js';
import { closedBy, HistoryTable, openedBy } from '../../history/history-table.js';
import { writeBatch } from '../../history/write-batch.js';
import { clocksAhead } from '../../ledger/clocks.js';
import { named, run, type Step, warnIf, when } from '../../ledger/steps.js';
import { shapeOn } from '../definition.js';
import type { SnapshotRun } from '../snapshot-run.js';
import { adoptRows, isOpenEnded } from './adoption.js';

/**
 * Release 0.1.0 took an `--at` up to a day ahead. A version cannot start before the one that it follows, so until that
 * time each change would be misdated. A repair gives those boundaries the time at which their run really started.
 */
export function redateClocksAhead({ node, table: planned, claim, clock }: SnapshotRun): Step[] {
  const { last } = claim;
  if (!last || last.clock <= clock || last.clock <= last.committedAt) return [];
  const table = new HistoryTable(claim.table, shapeOn(claim.columns, last));
  const { name, validFrom, validTo, updatedAt } = table;
  if (!isMoment(table.timeType)) return [];

  const type = raw(table.timeType);
  const redated = (time: Sql): Sql =>
    sql`coalesce((select min(started_at)::${type} from pg_temp.annals_ahead where clock::${type} = stored.${time}), stored.${time})`;
  const moves = sql`(${redated(validFrom)}, ${redated(validTo)}) is distinct from (${validFrom}, ${validTo})`;
  // A row's own `updated_at` may lie between the two times.
  const keepsOrder = sql`not exists (select from ${name} as stored where ${moves} and ${redated(validTo)} < ${redated(validFrom)})`;
  const update = sql`
    update ${name} as stored
    set ${validFrom} = ${redated(validFrom)}, ${validTo} = ${redated(validTo)}, ${updatedAt} = ${redated(updatedAt)},
      ${openedBy} = null, ${closedBy} = null
    where ${moves}`;
  const message = sql`
    select format('%s rows of %s were dated by an --at in the future, and now have the real time of their run. The originals are in annals.superseded.',
      count(*), ${node.name}::text)
    from ${name} as stored where ${moves} having count(*) > 0`;
  const rows = named(
    'give rows that were dated ahead the real time of their run',
    run(sql`create temp table annals_ahead as ${clocksAhead(table.identity.id, clock)}`),
    when(keepsOrder, [
      warnIf('repaired', message),
      table.supersede(sql`${name} as stored where ${moves}`),
      run(update),
    ]),
    adoptRows(table, isOpenEnded(table, planned.shape.marker)),
  );
  return writeBatch(table, { kind: 'repair', rows });
}
