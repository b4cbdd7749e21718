import { ident, join, json, qualified, raw, type Sql, sql } from '../../database/sql.js';
import { hasZone, isMoment } from '../../history/conversions.js';
import { CLOSED_BY, OPENED_BY, type TableRecord, thisBatch } from '../../ledger/batches.js';
import type { Run } from '../../ledger/runs.js';
import { note, run, type Step, warnIf, when } from '../../ledger/steps.js';
import { keepUpload } from '../../ledger/uploads.js';
import { cell } from '../digest.js';
import { dataOf, type Lineage } from '../lineage.js';
import { LABEL_TIME } from '../read/written-times.js';
import { modelColumns } from '../report-table.js';
import type { RowsTable } from './rows-table.js';

const MOST_EVENTS = 200;
const PERIODS_SHOWN = 5;

export interface Origin {
  readonly run: Run;
  readonly lineage: Lineage;
  readonly logicHash: string;
  readonly snapshots: readonly TableRecord[];
}

/** Appends a version of each period that `annals_checked` calls changed, with what made it. */
export function recordVersionsSteps(rows: RowsTable, origin: Origin): Step[] {
  const { table, config } = rows;
  const id = sql`${table.id}::uuid`;
  const isNew = sql`(changed or ${config.keep === 'every_run'})`;
  const clock = sql`${origin.run.clock}::timestamptz`;
  const labelTime = sql`coalesce(${newestChange(origin, config.timezone)}, ${clock} at time zone ${config.timezone})`;
  const uploads = origin.lineage.steps.flatMap((step) => (step.type === 'seed' ? step.upload : []));

  const recording = [
    ...uploads.map(keepUpload),
    run(sql`
      insert into annals.report_lineages (table_id, batch, logic_number, logic_hash, lineage)
      select ${id}, ${thisBatch(table)},
        coalesce(min(logic_number) filter (where logic_hash = ${origin.logicHash}), max(logic_number) + 1, 1),
        ${origin.logicHash}, ${json(origin.lineage)}
      from annals.report_lineages
      where table_id = ${id}`),
    run(
      sql`
        insert into annals.report_versions (
          table_id, batch, period, version, recorded_at, label, cause, digest, row_count, confirmed_at
        )
        select ${id}, this.batch, period, coalesce(highest, 0) + 1, ${clock},
          this.logic_number || ' - ' || to_char(${labelTime}, ${LABEL_TIME}),
          case
            when version is null or not changed then null
            when before.logic_number = this.logic_number then 'data'
            when before.lineage is null or ${dataMayDiffer(origin.lineage, raw('before.lineage'))} then 'both'
            else 'logic'
          end,
          digest, row_count, '[]'
        from pg_temp.annals_checked as checked
        join annals.report_lineages as this on (this.table_id, this.batch) = (${id}, ${thisBatch(table)})
        left join annals.report_lineages as before on (before.table_id, before.batch) = (${id}, checked.batch)
        where ${isNew}`,
      { batchCounts: ['versions'] },
    ),
    storeRows(
      rows,
      sql`
        pg_temp.annals_staged as staged
        join (select period, coalesce(highest, 0) + 1 as version from pg_temp.annals_checked where ${isNew}) as versions
          on versions.period = staged.annals_period`,
    ),
    ...announcements(rows),
  ];

  return [
    ...when(sql`exists (select from pg_temp.annals_checked where ${isNew})`, recording),
    run(sql`
      insert into annals.report_fingerprints (table_id, period, version, fingerprint, run_id)
      select ${id}, period, case when changed then coalesce(highest, 0) + 1 else version end, fingerprint,
        ${origin.run.id}::uuid
      from pg_temp.annals_checked
      where fingerprint is not null and ${config.keep !== 'every_run'}
      on conflict do nothing`),
  ];
}

/** `from` is a from clause of rows called `staged`, each joined to its `versions.version`. */
export function storeRows({ table, shape }: RowsTable, from: Sql): Step {
  const names = ['annals_period', ...modelColumns(shape).map(({ name }) => name)];
  return run(
    sql`
      insert into ${qualified(table.relation)} (${join(names.map(ident))}, annals_version, ${ident(OPENED_BY)})
      select ${join(names.map((name) => cell('staged', name)))}, versions.version, ${thisBatch(table)}
      from ${from}`,
    { batchCounts: ['opened'], entryCounts: ['opened'] },
  );
}

/** The events for the handler to publish, restatements first, and a warning of those. */
function announcements({ table }: RowsTable): Step[] {
  const news = sql`(
    select annals.period_name(period) as period, versions.version, versions.cause, approved.version as approved
    from pg_temp.annals_checked as checked
    join annals.report_versions as versions using (period)
    left join annals.approved_versions as approved using (table_id, period)
    where table_id = ${table.id}::uuid and versions.batch = ${thisBatch(table)} and checked.changed
  ) as news`;
  return [
    note('versions', sql`select to_jsonb(count(*)) from ${news}`),
    note(
      'events',
      sql`
        select coalesce(jsonb_agg(jsonb_build_object(
          'type', case when approved is null then 'awaiting_approval' else 'restated' end,
          'report', ${table.name}::text, 'period', left(period, 200), 'version', version, 'cause', cause
        )), '[]')
        from (select * from ${news} order by approved is null, period limit ${MOST_EVENTS}) as events`,
    ),
    warnIf(
      'restated',
      sql`
        select ${`${table.name} was restated after its approval: `}
          || string_agg(format('%s has a new version %s (cause: %s), and version %s stays the correct one',
            period, version, cause, approved), '; ')
          || case when max(total) > ${PERIODS_SHOWN} then format('; and %s more', max(total) - ${PERIODS_SHOWN}) else '' end
          || '. See why with annals explain.'
        from (
          select *, count(*) over () as total from ${news} where approved is not null order by period limit ${PERIODS_SHOWN}
        ) as restated`,
    ),
  ];
}

/** The time of the newest change in the snapshots as they were read, on the clocks of `timezone`, or NULL. */
function newestChange({ lineage, snapshots }: Origin, timezone: string): Sql {
  const data = dataOf(lineage);
  const times = snapshots.flatMap(({ id, relation, last }) => {
    const batch = data.get(id)?.batch;
    if (batch === undefined) return [];
    const bounds = last.columns
      .filter(({ role, type }) => (role === 'valid_from' || role === 'valid_to') && isMoment(type))
      .map(({ name, type, role }) => {
        const knownBy = ident(role === 'valid_to' ? CLOSED_BY : OPENED_BY);
        const newest = sql`max(${ident(name)}) filter (where ${knownBy} <= ${batch} and isfinite(${ident(name)}))`;
        return hasZone(type) ? sql`${newest} at time zone ${timezone}` : sql`(${newest})::timestamp`;
      });
    return bounds.length > 0 ? sql`(select greatest(${join(bounds)}) from ${qualified(relation)})` : [];
  });
  return sql`greatest(${join([...times, sql`null::timestamp`])})`;
}

/** Whether a snapshot that both lineages read had rows written in between. Of other inputs nobody can tell. */
function dataMayDiffer(lineage: Lineage, earlier: Sql): Sql {
  if (lineage.steps.some((step) => step.type === 'live' || (step.type === 'model' && step.incremental)))
    return sql`true`;
  const batches = Object.fromEntries([...dataOf(lineage)].map(([table, { batch }]) => [table, batch]));
  return sql`exists (
    select
    from (
      select step->>'table' as history, max((step->>'batch')::integer) as batch
      from jsonb_array_elements(${earlier}->'steps') as step
      where step->>'type' = 'snapshot'
      group by 1
    ) as read
    join annals.batches as written on written.table_id = read.history::uuid
    where written.number > read.batch and written.number <= (${json(batches)}->>read.history)::integer
      and written.opened + written.closed + written.superseded > 0
  )`;
}
