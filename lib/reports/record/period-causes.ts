/**
 * When both the logic and the inputs have changed since a period's last version, only a rerun can tell which of them moved
 * that period. The plan finds such periods, and asks for a new plan that runs their earlier logic on today's data.
 */
import { z } from 'zod';
import { dollarQuoted, ident, join, json, lines, raw, type Sql, sql } from '../../database/sql.js';
import type { NodeContext } from '../../engine/context.js';
import { widened } from '../../history/conversions.js';
import type { TableRecord } from '../../ledger/batches.js';
import { hasWritesSince, type Lineage, lineagesQuery, readOtherHistory } from '../../ledger/report-lineages.js';
import { readVersions } from '../../ledger/report-versions.js';
import { expect, named, run, type Step } from '../../ledger/steps.js';
import { cell } from '../digest.js';
import { differingGroups, floatFigures } from '../float-noise.js';
import { logicHashOf, snapshotsReadBy, type TracedLineage } from '../lineage.js';
import { spellPeriod } from '../read/periods.js';
import { loadProvenance } from '../read/provenance.js';
import { rerunValue, widenedForRerun } from '../replay/replay.js';
import { planRerun, RERUN_ROWS, type Rerun } from '../replay/rerun.js';
import { stepView } from '../replay/step-views.js';
import { comparedColumns, periodColumns } from '../report-table.js';
import type { RowsTable } from './rows-table.js';

/** Each costs a run of the report's SQL. */
const MOST_EARLIER_LOGICS = 10;

const earlierLogicSchema = z.object({ logicHash: z.string(), period: z.string(), version: z.number() });
const foundSchema = z.object({ earlierLogics: z.array(earlierLogicSchema) });

/** With one of the versions that it made. */
type EarlierLogic = z.infer<typeof earlierLogicSchema>;

/** Lasts from one plan of a report's node to the next. */
export class PeriodCauses {
  #earlierLogics: readonly EarlierLogic[] | undefined;

  constructor(private readonly context: NodeContext) {}

  /** False if another step found it. */
  useFound(found: unknown): boolean {
    const parsed = foundSchema.safeParse(found);
    if (parsed.success) this.#earlierLogics = parsed.data.earlierLogics;
    return parsed.success;
  }

  /** They follow the steps that make `annals_candidates`, so that a new plan wastes little. */
  askingSteps({ table }: RowsTable, { lineage, logicHash }: TracedLineage): Step[] {
    if (this.#earlierLogics || hasLiveInput(lineage)) return [];
    const newestOfEach = sql`
      select distinct on (logic_hash) logic_hash as "logicHash", period, version, batch
      from pg_temp.annals_candidates join (${lineagesQuery(table.identity.id)}) as earlier using (batch)
      where logic_hash <> ${logicHash} and ${dataMayDiffer(lineage, raw('earlier.lineage'))}
      order by logic_hash, batch desc`;
    const found = sql`(
      select jsonb_build_object('earlierLogics', jsonb_agg(newest))
      from (select * from (${newestOfEach}) as logics order by batch desc limit ${MOST_EARLIER_LOGICS}) as newest
    )`;
    return named('check that no earlier logic must run again', expect(sql`not exists (${newestOfEach})`, found));
  }

  /** They follow the steps that make `annals_checked`, and set its `single_cause` where data or logic moved a period alone. */
  async rerunSteps(rows: RowsTable, report: TableRecord | null, now: TracedLineage): Promise<Step[]> {
    const steps: Step[] = [];
    for (const earlier of this.#earlierLogics ?? []) {
      const rerun = report && (await this.#planRerun(rows, report, earlier, now));
      if (rerun) steps.push(run(rerun));
    }
    return named("run earlier logic on today's data, to find each version's cause", steps);
  }

  async #planRerun(
    rows: RowsTable,
    report: TableRecord,
    earlier: EarlierLogic,
    now: TracedLineage,
  ): Promise<Sql | undefined> {
    const versions = await readVersions(this.context.database, report.id, rows.config.timezone, earlier.period);
    const version = versions.find((one) => one.version === earlier.version);
    const logic = version && (await loadProvenance(this.context, report, version));
    if (!logic?.lineage || hasLiveInput(now.lineage)) return undefined;
    const next = { lineage: now.lineage, version: { version: 0 }, batch: { number: 0, committedAt: 'infinity' } };
    const rerun = await planRerun(this.context, report, logic, next);
    if ('obstacles' in rerun) return undefined;
    // An edit of a tracked model, or of one before it, would pass for new data.
    const mayBeData = logicHashOf(logic.lineage, now.behindTracking) === earlier.logicHash;
    return takenBack(rerun, logic.lineage, causesQuery(rows, rerun, earlier.logicHash, mayBeData));
  }
}

/** Whether a snapshot that both lineages read had rows written in between, or is in another history now. Other inputs may always differ. */
export function dataMayDiffer(lineage: Lineage, earlier: Sql): Sql {
  if (hasLiveInput(lineage)) return sql`true`;
  const batches = Object.fromEntries([...snapshotsReadBy(lineage)].map(([table, { batch }]) => [table, batch]));
  return sql`(${hasWritesSince(earlier, batches)} or ${readOtherHistory(earlier, [...snapshotsReadBy(lineage).values()])})`;
}

function hasLiveInput({ steps }: Lineage): boolean {
  return steps.some((step) => step.type === 'live' || (step.type === 'model' && step.incremental));
}

/** A block that keeps only the query's causes. Earlier logic that fails on today's data must not cost the version. */
function takenBack(rerun: Rerun, { steps }: Lineage, causes: Sql): Sql {
  const statements = [
    sql`set local lc_monetary to default`.text,
    sql`select annals.use_settings(${json(rerun.settings)})`.text,
    // The plan may have views of its own under these names.
    sql`drop view if exists ${join(steps.map((_, index) => stepView(index)))} cascade`.text,
    ...rerun.setupWithMarkers,
  ];
  const block = sql`
    declare
      causes jsonb;
    begin
      begin
        ${lines(statements.map((statement) => sql`execute ${dollarQuoted(statement)};`))}
        execute ${dollarQuoted(causes.text)} into causes;
        raise sqlstate 'AN000';
      exception
        when lock_not_available then raise;
        when others then null;
      end;
      update pg_temp.annals_checked set single_cause = causes->>period where causes ? period;
    end`;
  return sql`do ${dollarQuoted(block.text)}`;
}

/** One object, by period: `data` where the earlier logic gives the new rows, and `logic` where it still gives the old. */
function causesQuery({ table, incoming, config }: RowsTable, rerun: Rerun, logicHash: string, mayBeData: boolean): Sql {
  const stored = comparedColumns(table.shape);
  const columns = widenedForRerun(stored, rerun);
  const floats = floatFigures(columns, [...incoming, ...rerun.columns], config);
  const kept = stored.map(({ name, type }, index) => {
    const retype = { from: type, to: columns[index]?.type ?? type, timezone: config.timezone };
    return sql`${widened(cell('kept', name), retype)} as ${ident(name)}`;
  });
  const before = sql`
    select annals_period as annals_group, ${join(kept)} from ${table.name} as kept
    where (annals_period, annals_version) in (select period, version from wanted)`;
  const after = sql`
    select annals_period as annals_group, ${join(kept)} from pg_temp.annals_staged as kept
    where annals_period in (select period from wanted)`;
  const spelling = spellPeriod(widenedForRerun(periodColumns(table.shape), rerun), ({ name }) => cell('spelt', name));
  const between = sql`
    select wanted.period as annals_group, ${join(columns.map(({ name }) => cell('spelt', name)))}
    from (
      select ${join(columns.map((column) => sql`${rerunValue(rerun, column)} as ${ident(column.name)}`))}
      from ${RERUN_ROWS} as rerun
    ) as spelt
    left join pg_temp.annals_names as names on names.spelling = ${spelling}
    join wanted on wanted.period = coalesce(names.period, ${spelling})`;
  const differsFrom = (rows: Sql): Sql => differingGroups(raw('table middle'), rows, columns, floats);
  return sql`
    with wanted as materialized (
      select period, version
      from pg_temp.annals_checked join (${lineagesQuery(table.identity.id)}) as earlier using (batch)
      where changed and logic_hash = ${logicHash}
    ),
    middle as materialized (${between})
    select jsonb_object_agg(period, case when by_logic.annals_group is null then 'data' else 'logic' end)
    from wanted
    left join (${differsFrom(before)}) as by_data on by_data.annals_group = period
    left join (${differsFrom(after)}) as by_logic on by_logic.annals_group = period
    where (by_data.annals_group is null) <> (by_logic.annals_group is null)
      and (by_data.annals_group is null or ${mayBeData})`;
}
