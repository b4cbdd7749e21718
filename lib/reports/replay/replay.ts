import { z } from 'zod';
import type { Cell, Column, Row } from '../../database/database.js';
import { ident, join, json, qualified, raw, type Sql, sql } from '../../database/sql.js';
import { AnnalsError } from '../../errors.js';
import { widerType } from '../../history/column-types.js';
import { widened } from '../../history/conversions.js';
import { HistoryTable } from '../../history/history-table.js';
import { readJson } from '../../ledger/json-queries.js';
import type { Version } from '../../ledger/report-versions.js';
import { cell, digestOf, sortKey } from '../digest.js';
import { floatFigures, groupsEqualButForNoise } from '../float-noise.js';
import { findReportPeriod, type PeriodName, periodName, type ReportPeriod, spellPeriod } from '../read/periods.js';
import { loadReplayable, type Provenance } from '../read/provenance.js';
import { findVersion, listVersions } from '../read/versions.js';
import { configOf, periodColumns, type ReportSession } from '../report-table.js';
import { describeObstacles, notReproduced } from './obstacles.js';
import { planRerun, RERUN_ROWS, type Rerun, type RerunPlan } from './rerun.js';

export interface ReplayRequest {
  readonly report: string;
  /** Absent for a whole-table report. */
  readonly period?: PeriodName | undefined;
  /** Each a version's number, time or label, `latest` or `approved`. */
  readonly logicOf: string;
  readonly dataOf: string;
}

export interface Replay {
  readonly report: string;
  readonly period: readonly Cell[];
  readonly logicOf: number;
  readonly dataOf: number;
  /** The version that has these rows: it has their digest, unless floats differ in their last digits. */
  readonly reproduces: number | null;
  readonly digest: string;
  /** It reproduces that version with another digest, since floats differ in their last digits. */
  readonly hasFloatNoise: boolean;
  readonly columns: readonly string[];
  readonly rows: readonly Readonly<Record<string, Cell>>[];
}

/** Runs the logic of one version on the data of another, from history alone. It refuses where the result might not be exact. */
export async function replay(session: ReportSession, request: ReplayRequest): Promise<Replay> {
  const reportPeriod = await findReportPeriod(session, request.report, request.period);
  const { report, period } = reportPeriod;
  const logic = await loadReplayable(session, report, await findVersion(session, report, period, request.logicOf));
  const data = await loadReplayable(session, report, await findVersion(session, report, period, request.dataOf));
  const isOwn = logic.version.version === data.version.version;

  const ofData = await planRerun(session, report, data, data);
  const rerun = isOwn ? ofData : await planVerifiedRerun(reportPeriod, logic, data, ofData);
  if ('obstacles' in rerun) {
    const what = `${report.name} for ${periodName(period.values, session.project.manifest.timezone)} cannot be replayed exactly.`;
    throw new AnnalsError('not_replayable', `${what}\n\n${describeObstacles(rerun.obstacles)}`);
  }
  const { digest, columns, rows } = await evaluate(reportPeriod, logic, rerun, true);
  const versions = [data.version, logic.version, ...(isOwn ? [] : await listVersions(session, report, period))];
  const reproduces = await versionWithRows(reportPeriod, logic, rerun, digest, versions);
  return {
    report: report.name,
    period: period.values,
    logicOf: logic.version.version,
    dataOf: data.version.version,
    reproduces,
    digest,
    hasFloatNoise: reproduces !== null && !versions.some((version) => version.digest === digest),
    columns,
    rows: rows.map((row) => Object.fromEntries(columns.map((name, index) => [name, row[index] ?? null]))),
  };
}

/**
 * Plans one version's logic on another's data, once each of the two has reproduced its own digest. That check also
 * finds data that an erasure has changed. `ofData` is the plan of `data` on its own logic: if that has obstacles,
 * the data is used unchecked.
 */
export async function planVerifiedRerun(
  reportPeriod: ReportPeriod,
  logic: Provenance,
  data: Provenance,
  ofData: RerunPlan,
): Promise<RerunPlan> {
  const { session, report } = reportPeriod;
  const ofLogic = await planRerun(session, report, logic, logic);
  if ('obstacles' in ofLogic) return ofLogic;
  for (const [source, plan] of [
    [logic, ofLogic],
    [data, ofData],
  ] as const) {
    if ('obstacles' in plan) continue;
    const { digest } = await evaluate(reportPeriod, source, plan, false);
    const reproduced = await versionWithRows(reportPeriod, source, plan, digest, [source.version]);
    if (reproduced === null) return { obstacles: [notReproduced(report.name, source.version.version)] };
  }
  return planRerun(session, report, logic, data);
}

/** The rerun's rows of one period, as `columns`: those that it lacks are NULL. Their types must hold its values. */
export function rerunRows({ report, period }: ReportPeriod, rerun: Rerun, columns: readonly Column[]): Sql {
  const converted = (column: Column): Sql => rerunValue(rerun, column);
  const stored = periodColumns(report.last);
  const own = stored.map((column) => rerun.columns.find(({ name }) => name === column.name) ?? column);
  // Old logic gives the period's text as it was first recorded, or else, in today's types, as the stored rows have it.
  const spellings = [period.values, period.spellings.map(([present]) => present ?? null)];
  const matches = [own, widenedForRerun(stored, rerun)].map(
    (typed) => sql`(${spellPeriod(typed, converted)})::jsonb in (${join(spellings.map(json))})`,
  );
  return sql`
    select ${join(columns.map((column) => sql`${converted(column)} as ${ident(column.name)}`))}
    from ${RERUN_ROWS} as rerun
    where ${join([...new Set(matches.map(({ text }) => text))].map(raw), ' or ')}`;
}

/** The value of a row called `rerun` in a column's type, or NULL if the rerun lacks the column. */
export function rerunValue({ columns, timezone }: Rerun, { name, type }: Column): Sql {
  const from = columns.find((column) => column.name === name)?.type;
  return from === undefined ? sql`null::${raw(type)}` : widened(cell('rerun', name), { from, to: type, timezone });
}

/** Stored columns, each in a type that also holds the rerun's values. */
export function widenedForRerun(columns: readonly Column[], rerun: Pick<Rerun, 'columns'>): Column[] {
  return columns.map(({ name, type }) => ({
    name,
    type: widerType(type, rerun.columns.find((column) => column.name === name)?.type ?? type),
  }));
}

/** The first of `versions` that a run would find unchanged by the rerun's rows. One that has their digest goes first. */
async function versionWithRows(
  reportPeriod: ReportPeriod,
  { batch }: Provenance,
  rerun: Rerun,
  digest: string,
  versions: readonly Version[],
): Promise<number | null> {
  const exact = versions.find((version) => version.digest === digest);
  const { session, report, period } = reportPeriod;
  const config = configOf(batch);
  const stored = HistoryTable.of(report).dataColumns.filter(({ name }) => !config.ignore.includes(name));
  const columns = widenedForRerun(stored, rerun);
  const floats = floatFigures(columns, rerun.columns, config);
  if (exact || floats.size === 0) return exact?.version ?? null;

  const numbers = [...new Set(versions.map(({ version }) => version))];
  const isWanted = sql`annals_period = ${period.id} and annals_version in (${join(numbers.map((number) => sql`${number}`))})`;
  const converted = stored.map(({ name, type }, index) => {
    const value = widened(cell('stored', name), {
      from: type,
      to: columns[index]?.type ?? type,
      timezone: rerun.timezone,
    });
    return sql`${value} as ${ident(name)}`;
  });
  const recorded = sql`
    select annals_version as annals_group, ${join(converted)} from ${qualified(report.relation)} as stored where ${isWanted}`;
  const replayed = sql`
    select annals_group, replayed.*
    from (${rerunRows(reportPeriod, rerun, columns)}) as replayed,
      (select distinct annals_version from ${qualified(report.relation)} where ${isWanted}) as wanted(annals_group)`;
  const query = sql`select to_jsonb(annals_group) from (${groupsEqualButForNoise(recorded, replayed, columns, floats)}) as equal`;
  const equal = await readJson(session.database, query, z.number(), rerun);
  return numbers.find((number) => equal.includes(number)) ?? null;
}

async function evaluate(
  reportPeriod: ReportPeriod,
  { batch }: Provenance,
  rerun: Rerun,
  withRows: boolean,
): Promise<{ digest: string; columns: string[]; rows: Row[] }> {
  const { rowKey, ignore } = configOf(batch);
  const columns = widenedForRerun(new HistoryTable(reportPeriod.report, batch).queryColumns, rerun);
  const compared = columns.filter(({ name }) => !ignore.includes(name));
  const order = [...columns.filter(({ name }) => rowKey.includes(name)), ...columns].map((column) =>
    sortKey('replayed', column),
  );
  // The digest is the first row, so that the logic runs once.
  const query = sql`
    with replayed as (${rerunRows(reportPeriod, rerun, columns)})
    select cells from (
      select 0 as place, jsonb_build_array(${digestOf('replayed', compared)}) as cells from replayed
      union all
      select row_number() over (order by ${join(order)}),
        to_jsonb(array[${join(columns.map(({ name }) => sql`${cell('replayed', name)}::text`))}])
      from replayed
      where ${withRows}
    ) as answer
    order by place`;
  const [[digest] = [], ...rows] = await readJson(
    reportPeriod.session.database,
    query,
    z.array(z.string().nullable()),
    rerun,
  );
  return { digest: digest ?? '', columns: columns.map(({ name }) => name), rows };
}
