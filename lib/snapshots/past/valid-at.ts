import { sessionSettings } from '../../database/settings.js';
import { type Sql, sql } from '../../database/sql.js';
import { hasZone, isMoment } from '../../history/conversions.js';
import { closedBy, type HistoryTable, openedBy } from '../../history/history-table.js';
import type { Session } from '../../history/session.js';
import { runBatchesBetween } from '../../ledger/snapshots.js';
import { recordedRulesSchema } from '../definition.js';

type Reader = Pick<Session, 'database'> & { readonly project: Pick<Session['project'], 'manifest'> };

/** No zone sets its clocks back by more. */
const NEAR = sql`interval '3 hours'`;

/** A query of those of `rows`, the versions of `table`, that were valid at `time`. */
export async function validAt(session: Reader, table: HistoryTable, rows: Sql, time: string): Promise<Sql> {
  const moment = sql`${time}::timestamptz`;
  const { validFrom, validTo } = table;
  const between = (start: Sql, end: Sql): Sql => sql`
    ${start} <= ${moment}
    and (${validTo} is null or ${validTo} = ${table.shape.marker} or ${end} > ${moment})
    and ${table.isNotDeleted}`;

  const isLocalTime = isMoment(table.timeType) && table.timeType !== 'date' && !hasZone(table.timeType);
  const setBack = isLocalTime ? await clocksSetBack(session, moment) : undefined;
  if (!setBack) {
    return sql`
      select * from (${rows}) as versions
      where ${between(sql`${validFrom}::timestamptz`, sql`${validTo}::timestamptz`)}`;
  }

  // A local time of the repeated hour is two moments, and PostgreSQL takes the later. The run that wrote it tells which.
  // A captured version is dated before its run, like one with an `updated_at`.
  const isDatedByClock = recordedRulesSchema.safeParse(table.shape.config).data?.updatedAt === null;
  const momentOf = (local: Sql, clock: Sql): Sql => {
    const later = sql`${local}::timestamptz`;
    const earlier = sql`(${later} - ${setBack})`;
    return sql`
      case
        when ${clock} is null or ${earlier}::timestamp <> ${local}::timestamp then ${later}
        when ${isDatedByClock} and ${local} >= ${clock}::timestamp then ${clock}
        when ${later} <= ${clock} then ${later}
        else ${earlier}
      end`;
  };
  return sql`
    select versions.*
    from (${rows}) as versions
    left join (${clocksOfVersions(table, moment)}) as clocks on annals_id = ${table.scdId}
    where ${between(momentOf(validFrom, sql`annals_opened_at`), momentOf(validTo, sql`annals_closed_at`))}`;
}

/** By how much the project's clocks go back near this moment, if they do. */
async function clocksSetBack({ database, project }: Reader, moment: Sql): Promise<Sql | undefined> {
  const query = sql`
    select extract(epoch from (${moment} - ${NEAR})::timestamp - (${moment} + ${NEAR})::timestamp + 2 * ${NEAR})::integer
    where isfinite(${moment})`;
  const settings = sessionSettings(project.manifest.timezone);
  const { rows } = await database.execute([query.text], { settings, readOnly: true });
  const seconds = Number(rows[0]?.[0] ?? 0);
  return seconds > 0 ? sql`make_interval(secs => ${seconds})` : undefined;
}

/** The clocks of the runs near this moment, by the id of each version that they opened or closed. */
function clocksOfVersions(table: HistoryTable, moment: Sql): Sql {
  const batches = runBatchesBetween(table.identity.id, sql`${moment} - ${NEAR}`, sql`${moment} + ${NEAR}`);
  const numbers = sql`any(array(select number from (${batches}) as batches))`;
  // An amendment gives a row a later number, and the superseded row keeps the first.
  const written = table.withSupersededRows({
    columns: [table.column('scd_id')],
    nameOf: () => sql`annals_id`,
    inTable: sql`${openedBy} = ${numbers} or ${closedBy} = ${numbers}`,
    inSuperseded: sql`(opened_by = ${numbers} or closed_by = ${numbers})`,
  });
  return sql`
    select annals_id, min(opener.clock) as annals_opened_at, min(closer.clock) as annals_closed_at
    from (${written}) as written
    left join (${batches}) as opener on opener.number = opened_by
    left join (${batches}) as closer on closer.number = closed_by
    group by annals_id`;
}
