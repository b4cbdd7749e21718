import { z } from 'zod';
import type { Cell, Column, Row } from '../../database/database.js';
import { ident, join, json, raw, type Sql, sql } from '../../database/sql.js';
import { AnnalsError } from '../../errors.js';
import { isNumber, widerType } from '../../history/column-types.js';
import { isMoment, widened } from '../../history/conversions.js';
import { HistoryTable } from '../../history/history-table.js';
import type { TableRecord } from '../../ledger/batches.js';
import { readJson } from '../../ledger/json-queries.js';
import { cell, digestOf } from '../digest.js';
import { findPeriod, type Period, type PeriodName, periodName, spellPeriod } from '../read/periods.js';
import { loadProvenance, type Provenance } from '../read/provenance.js';
import { findVersion, listVersions } from '../read/versions.js';
import { configOf, findReport, periodColumns, type ReportSession } from '../report-table.js';
import { describeObstacles, type Obstacle } from './obstacles.js';
import { planRerun, RERUN_ROWS, type Rerun } from './rerun.js';

export interface ReplayRequest {
  readonly report: string;
  /** Absent for a whole-table report. */
  readonly period?: PeriodName | undefined;
  /** Each a version's number, time or label. */
  readonly logicOf: string;
  readonly dataOf: string;
}

export interface Replay {
  readonly report: string;
  readonly period: readonly Cell[];
  readonly logicOf: number;
  readonly dataOf: number;
  /** The version that has the digest of these rows. */
  readonly reproduces: number | null;
  readonly digest: string;
  readonly columns: readonly string[];
  readonly rows: readonly Readonly<Record<string, Cell>>[];
}

/** One period of a report, with the session that reads it. */
export interface Subject {
  readonly session: ReportSession;
  readonly report: TableRecord;
  readonly period: Period;
}

/** Runs the logic of one version on the data of another, from history alone. What would be a guess is refused. */
export async function replay(session: ReportSession, request: ReplayRequest): Promise<Replay> {
  const report = await findReport(session, request.report);
  const period = await findPeriod(session, report, request.period ?? '');
  const subject = { session, report, period };
  const logic = await loadProvenance(session, report, await findVersion(session, report, period, request.logicOf));
  const data = await loadProvenance(session, report, await findVersion(session, report, period, request.dataOf));
  const isOwn = logic.version.version === data.version.version;

  const rerun = isOwn ? await planRerun(session, report, logic, data) : await provenRerun(subject, logic, data);
  if ('obstacles' in rerun) {
    const what = `${report.name} for ${periodName(period.values)} cannot be replayed exactly.`;
    throw new AnnalsError('not_replayable', `${what}\n\n${describeObstacles(rerun.obstacles)}`);
  }
  const { digest, columns, rows } = await evaluate(subject, logic, rerun, true);
  const versions = [data.version, logic.version, ...(isOwn ? [] : await listVersions(session, report, period))];
  return {
    report: report.name,
    period: period.values,
    logicOf: logic.version.version,
    dataOf: data.version.version,
    reproduces: versions.find((version) => version.digest === digest)?.version ?? null,
    digest,
    columns,
    rows: rows.map((row) => Object.fromEntries(columns.map((name, index) => [name, row[index] ?? null]))),
  };
}

/**
 * Logic is trusted on other data only once it has given its own version again. So is the data, where its own logic
 * can be run: after an erasure it is no longer what that version read.
 */
export async function provenRerun(
  subject: Subject,
  logic: Provenance,
  data: Provenance,
): Promise<Rerun | { obstacles: Obstacle[] }> {
  const { session, report } = subject;
  for (const source of [logic, data]) {
    const own = await planRerun(session, report, source, source);
    if ('obstacles' in own) {
      if (source === logic) return own;
    } else if ((await evaluate(subject, source, own, false)).digest !== source.version.digest) {
      return { obstacles: [notReproduced(report.name, source.version.version)] };
    }
  }
  return planRerun(session, report, logic, data);
}

export function notReproduced(report: string, version: number): Obstacle {
  return {
    code: 'not_reproduced',
    input: report,
    message:
      `The logic of version ${version} does not give its own digest on its own data. A hook or a person may have ` +
      'changed a table on the way, the SQL may depend on row order, or history was undone or erased.',
    fix: null,
  };
}

/** The rerun's rows of one period, as `columns`: those that it lacks are NULL. Their types must hold its values. */
export function rerunRows({ report, period }: Subject, rerun: Rerun, columns: readonly Column[]): Sql {
  const { timezone } = rerun;
  const converted = ({ name, type }: Column): Sql => {
    const from = rerun.columns.find((column) => column.name === name)?.type;
    return from === undefined ? sql`null::${raw(type)}` : widened(cell('rerun', name), { from, to: type, timezone });
  };
  const stored = periodColumns(report.last);
  const own = stored.map((column) => rerun.columns.find(({ name }) => name === column.name) ?? column);
  // Old logic spells the period as it was first spelt, or else as its stored rows do once it has their types.
  const spellings = [period.values, period.spellings.map(([present]) => present ?? null)];
  const matches = [own, holding(stored, rerun)].map(
    (typed) => sql`(${spellPeriod(typed, converted)})::jsonb in (${join(spellings.map(json))})`,
  );
  return sql`
    select ${join(columns.map((column) => sql`${converted(column)} as ${ident(column.name)}`))}
    from ${RERUN_ROWS} as rerun
    where ${join([...new Set(matches.map(({ text }) => text))].map(raw), ' or ')}`;
}

/** Stored columns, widened where later data makes the rerun's values outgrow them. */
export function holding(columns: readonly Column[], rerun: Pick<Rerun, 'columns'>): Column[] {
  return columns.map(({ name, type }) => ({
    name,
    type: widerType(type, rerun.columns.find((column) => column.name === name)?.type ?? type),
  }));
}

async function evaluate(
  subject: Subject,
  { batch }: Provenance,
  rerun: Rerun,
  withRows: boolean,
): Promise<{ digest: string; columns: string[]; rows: Row[] }> {
  const { rowKey, ignore } = configOf(batch);
  const columns = holding(new HistoryTable(subject.report, batch).queryColumns, rerun);
  const compared = columns.filter(({ name }) => !ignore.includes(name));
  const order = [...columns.filter(({ name }) => rowKey.includes(name)), ...columns].map(({ name, type }) =>
    isNumber(type) || isMoment(type) ? cell('replayed', name) : sql`${cell('replayed', name)}::text`,
  );
  // The digest is the first row, so that the logic runs once.
  const query = sql`
    with replayed as (${rerunRows(subject, rerun, columns)})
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
    subject.session.database,
    query,
    z.array(z.string().nullable()),
    rerun,
  );
  return { digest: digest ?? '', columns: columns.map(({ name }) => name), rows };
}
