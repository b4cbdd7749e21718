import { ident, join, raw, type Sql, sql } from '../../database/sql.js';
import { hasZone, isMoment } from '../../history/conversions.js';
import { closedBy, HistoryTable, openedBy } from '../../history/history-table.js';
import type { TableRecord } from '../../ledger/batches.js';
import { withoutErased } from '../../ledger/later-erasures.js';
import { insertLineage, isFirstReplayable, type Lineage, lineagesQuery } from '../../ledger/report-lineages.js';
import { approvedVersionsQuery, versionsQuery } from '../../ledger/report-versions.js';
import { insertFingerprints, insertVersions } from '../../ledger/report-writes.js';
import type { Run } from '../../ledger/runs.js';
import { named, note, run, type Step, warn, warnIf, when } from '../../ledger/steps.js';
import { keepUpload } from '../../ledger/uploads.js';
import { snapshotsReadBy } from '../lineage.js';
import { keepComparisonsSteps, keptRestatementsQuery } from '../read/restated.js';
import { LABEL_TIME } from '../read/written-times.js';
import { dataMayDiffer } from './period-causes.js';
import type { RowsTable } from './rows-table.js';
import { storeRows } from './staging.js';

const MOST_EVENTS = 200;
const PERIODS_SHOWN = 5;

/** What made the versions that a run records. */
interface VersionOrigin {
  readonly run: Run;
  readonly lineage: Lineage;
  readonly logicHash: string;
  readonly snapshots: readonly TableRecord[];
}

/** Appends a version of each period that `annals_checked` calls changed, with what made it. */
export function recordVersionsSteps(rows: RowsTable, origin: VersionOrigin): Step[] {
  const { table, config } = rows;
  const { id } = table.identity;
  const isNew = sql`(changed or ${config.keep === 'every_run'})`;
  const uploads = origin.lineage.steps.flatMap((step) => (step.type === 'seed' ? step.upload : []));
  const newRows = sql`
    pg_temp.annals_staged as staged
    join (select period, coalesce(highest, 0) + 1 as version from pg_temp.annals_checked where ${isNew}) as versions
      on versions.period = staged.annals_period`;
  const fingerprints = sql`
    select period, case when changed then coalesce(highest, 0) + 1 else version end as version, fingerprint
    from pg_temp.annals_checked
    where fingerprint is not null and ${config.keep !== 'every_run'}`;

  const hasNew = sql`exists (select from pg_temp.annals_checked where ${isNew})`;
  const untracked = new Set(origin.lineage.steps.flatMap((step) => ('untracked' in step && step.untracked) || []));

  return [
    ...named(
      'warn of inputs that were not tracked',
      [...untracked].map((why) =>
        warn('not_tracked', `No version of ${table.identity.name} from this run can be replayed. ${why}`),
      ),
    ),
    ...named(
      'record what the unchanged versions can be replayed from',
      when(sql`not ${hasNew} and ${isFirstReplayable(id, origin.lineage, origin.logicHash)}`, [
        ...uploads.map(keepUpload),
        run(insertLineage(id, origin.lineage, origin.logicHash), { batchCounts: ['versions'] }),
      ]),
    ),
    ...when(hasNew, [
      ...named('keep the rows of the seeds', uploads.map(keepUpload)),
      ...named('record the lineage', run(insertLineage(id, origin.lineage, origin.logicHash))),
      ...named(
        'record the new versions',
        run(insertVersions(id, newVersions(rows, origin, isNew)), { batchCounts: ['versions'] }),
      ),
      ...named('store their rows', storeRows(rows, newRows)),
    ]),
    ...keepComparisonsSteps(table),
    ...when(hasNew, named('note the events, and warn of restatements', eventSteps(rows, origin.run))),
    ...named('record the fingerprints', run(insertFingerprints(id, origin.run.id, fingerprints))),
  ];
}

function newVersions({ table, config }: RowsTable, origin: VersionOrigin, isNew: Sql): Sql {
  const clock = sql`${origin.run.clock}::timestamptz`;
  const labelTime = sql`coalesce(${newestChange(origin, config.timezone)}, ${clock} at time zone ${config.timezone})`;
  const lineages = lineagesQuery(table.identity.id);
  return sql`
    select period, coalesce(highest, 0) + 1 as version, ${clock} as recorded_at,
      this.logic_number || ' - ' || to_char(${labelTime}, ${LABEL_TIME}) as label,
      case
        when version is null or not changed then null
        when before.logic_number = this.logic_number then 'data'
        when single_cause is not null then single_cause
        when before.lineage is null or ${dataMayDiffer(origin.lineage, raw('before.lineage'))} then 'both'
        else 'logic'
      end as cause,
      digest, row_count, '[]'::jsonb as confirmed_at
    from pg_temp.annals_checked as checked
    join (${lineages}) as this on this.batch = ${table.batch}
    left join (${lineages}) as before on before.batch = checked.batch
    where ${isNew}`;
}

/** The events for the handler to publish, restatements first, and a warning of those. An immaterial one is only noted. */
function eventSteps({ table, config }: RowsTable, { scopeId }: Run): Step[] {
  const { id, name } = table.identity;
  const recorded = sql`
    select period, versions.version, versions.cause
    from pg_temp.annals_checked as checked
    join (${versionsQuery(id)}) as versions using (period)
    where versions.batch = ${table.batch} and checked.changed`;
  // A period that is back at its approved figures is neither restated nor in need of an approval.
  const announced = sql`
    create temp table annals_announced as
    select annals.period_name(period) as period, annals.local_period_name(period, ${config.timezone}) as local_name,
      versions.version, versions.cause, approved.version as approved, material
    from (${recorded}) as versions
    left join (${approvedVersionsQuery(id)}) as approved using (period)
    left join (${keptRestatementsQuery(table)}) as restated using (period)
    where approved.version is null or material is not null`;
  const changed = sql`(select * from pg_temp.annals_announced where material is not false) as announced`;
  return [
    run(announced),
    note('versions', sql`select to_jsonb(count(*)) from (${recorded}) as recorded`),
    note(
      'events',
      sql`
        select coalesce(jsonb_agg(jsonb_build_object(
          'type', case when approved is null then 'awaiting_approval' else 'restated' end,
          'report', ${name}::text, 'period', left(${withoutErased(scopeId, raw('period'))}, 200),
          'version', version, 'cause', cause
        )), '[]')
        from (select * from ${changed} order by approved is null, period limit ${MOST_EVENTS}) as events`,
    ),
    note('immaterial', sql`select to_jsonb(nullif(count(*), 0)) from pg_temp.annals_announced where not material`),
    warnIf(
      'restated',
      sql`
        select ${`${name} was restated after its approval: `}
          || string_agg(format('%s has a new version %s (cause: %s), and version %s stays the correct one',
            local_name, version, cause, approved), '; ')
          || case when max(total) > ${PERIODS_SHOWN} then format('; and %s more', max(total) - ${PERIODS_SHOWN}) else '' end
          || '. See why with annals explain.'
        from (
          select *, count(*) over () as total from ${changed} where approved is not null order by period limit ${PERIODS_SHOWN}
        ) as restated`,
    ),
  ];
}

/** The local time of the newest change in the snapshots as they were read, or NULL. */
function newestChange({ lineage, snapshots }: VersionOrigin, timezone: string): Sql {
  const read = snapshotsReadBy(lineage);
  const times = snapshots.flatMap((snapshot) => {
    const batch = read.get(snapshot.id)?.batch;
    if (batch === undefined) return [];
    const table = HistoryTable.of(snapshot);
    const bounds = [
      { ...table.column('valid_from'), writtenBy: openedBy },
      { ...table.column('valid_to'), writtenBy: closedBy },
    ]
      .filter(({ type }) => isMoment(type))
      .map(({ name, type, writtenBy }) => {
        const newest = sql`max(${ident(name)}) filter (where ${writtenBy} <= ${batch} and isfinite(${ident(name)}))`;
        return hasZone(type) ? sql`${newest} at time zone ${timezone}` : sql`(${newest})::timestamp`;
      });
    return bounds.length > 0 ? sql`(select greatest(${join(bounds)}) from ${table.name})` : [];
  });
  return sql`greatest(${join([...times, sql`null::timestamp`])})`;
}
