/** Checks many versions at once: those of one batch share a rerun. */
import { z } from 'zod';
import { SqlError } from '../../database/database.js';
import { join, sql } from '../../database/sql.js';
import { AnnalsError } from '../../errors.js';
import { HistoryTable } from '../../history/history-table.js';
import type { TableRecord } from '../../ledger/batches.js';
import { readJson } from '../../ledger/json-queries.js';
import type { Version } from '../../ledger/report-versions.js';
import { isOfPeriod } from '../approvals/trail.js';
import { digestOf } from '../digest.js';
import { listPeriods } from '../read/periods.js';
import { loadReplayable } from '../read/provenance.js';
import { configOf, type ReportSession } from '../report-table.js';
import { replay, rerunRows, widenedForRerun } from './replay.js';
import { planRerun } from './rerun.js';

/** Each is a subquery of one statement. */
const PERIODS_AT_ONCE = 200;

/** Those of one batch's versions that do not replay to their own rows. It throws if the logic fails on the data. */
export async function versionsNotReproduced(
  session: ReportSession,
  report: TableRecord,
  versions: readonly Version[],
): Promise<Version[]> {
  const [first] = versions;
  if (!first) return [];
  const provenance = await loadReplayable(session, report, first);
  const rerun = await planRerun(session, report, provenance, provenance);
  if ('obstacles' in rerun) return [...versions];

  const periods = await listPeriods(session, report);
  const columns = widenedForRerun(new HistoryTable(report, provenance.batch).queryColumns, rerun);
  const compared = columns.filter(({ name }) => !configOf(provenance.batch).ignore.includes(name));
  const reproduced = new Set<string>();
  for (let start = 0; start < versions.length; start += PERIODS_AT_ONCE) {
    const digests = versions
      .slice(start, start + PERIODS_AT_ONCE)
      .flatMap((version) => periods.filter(({ values }) => isOfPeriod(version, values)))
      .map((period) => {
        const rows = rerunRows({ session, report, period }, rerun, columns);
        return sql`select to_jsonb(${JSON.stringify(period.values)} || ${digestOf('replayed', compared)}) from (${rows}) as replayed`;
      });
    for (const found of await readJson(session.database, join(digests, ' union all '), z.string(), rerun))
      reproduced.add(found);
  }

  const failed: Version[] = [];
  for (const version of versions.filter(({ period, digest }) => !reproduced.has(JSON.stringify(period) + digest))) {
    if (!(await reproducesAlone(session, report, version))) failed.push(version);
  }
  return failed;
}

/** This also passes floats that differ in their last digits. */
async function reproducesAlone(
  session: ReportSession,
  report: TableRecord,
  { period, version }: Version,
): Promise<boolean> {
  try {
    const request = { report: report.name, period, logicOf: String(version), dataOf: String(version) };
    return (await replay(session, request)).reproduces !== null;
  } catch (error) {
    if (error instanceof AnnalsError && !(error instanceof SqlError) && error.code === 'not_replayable') return false;
    throw error;
  }
}
