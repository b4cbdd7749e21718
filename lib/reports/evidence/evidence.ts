import { appendFile, mkdir, writeFile } from 'node:fs/promises';
import { join as joinPath } from 'node:path';
import { z } from 'zod';
import type { Cell, Column, Database } from '../../database/database.js';
import { CANONICAL_SETTINGS } from '../../database/settings.js';
import { join, sql } from '../../database/sql.js';
import { AnnalsError } from '../../errors.js';
import { csvLine, writeCsv } from '../../files/csv/export.js';
import { HistoryTable } from '../../history/history-table.js';
import { batchOf, knownAt } from '../../history/known-at.js';
import { withEarlierLabels } from '../../history/renamed-labels.js';
import { ledgerApprovals } from '../../ledger/approvals.js';
import { type History, loadHistory } from '../../ledger/batches.js';
import { readJson } from '../../ledger/json-queries.js';
import type { Version } from '../../ledger/report-versions.js';
import { type Approval, parseApprovalChain } from '../../stores/approvals/approval-event.js';
import type { ApprovalStore } from '../../stores/approvals/approval-store.js';
import { currentApprovals, isOfPeriod } from '../approvals/trail.js';
import type { SearchControls } from '../causes/budget.js';
import { cell, digestOf } from '../digest.js';
import { listPeriods, type Period, periodName, type ReportPeriod } from '../read/periods.js';
import { loadProvenance, type Provenance } from '../read/provenance.js';
import { listVersions } from '../read/versions.js';
import { textOfStep } from '../replay/logic-changes.js';
import { comparedColumns, configOf, findReport, type ReportSession, timezoneOf } from '../report-table.js';
import { writeBridge } from './bridge.js';
import { choosePeriods } from './choose-periods.js';
import { BOM, CHECK_SCRIPT, INDEX_CHECK_SCRIPT, INDEX_README, README } from './fixed-files.js';
import { inNewFolder, refuseIfInterrupted } from './new-folder.js';

interface EvidenceRequest {
  readonly report: string;
  /** Periods, or ranges of them. None stands for all. */
  readonly periods: readonly string[];
  /** An absolute path. */
  readonly folder: string;
  readonly signal: AbortSignal;
  /** Of each bridge's search for causes. */
  readonly search?: SearchControls | undefined;
}

/** A step in the making of a version: a model or seed with its file, a snapshot with its batch, or a live relation. */
interface EvidenceInput {
  readonly kind: string;
  readonly name: string;
  readonly file?: string;
  readonly batch?: number;
}

interface EvidenceVersion extends Omit<Version, 'period' | 'localTime'> {
  readonly columns: readonly Column[];
  readonly ignore: readonly string[];
  readonly inputs: readonly EvidenceInput[];
  /** The version from which its bridge starts. Null for the first, and for one with the rows of the one before. */
  readonly bridgeFrom: number | null;
}

/** What evidence.json holds. */
interface Evidence {
  readonly format: 2;
  readonly project: string;
  readonly report: string;
  readonly period: readonly Cell[];
  readonly versions: readonly EvidenceVersion[];
  /** The hash of the last event in the report's log. */
  readonly approvalsHead: string | null;
  /** The links of the chain that are about other periods, without their content. */
  readonly otherEvents: readonly Pick<Approval, 'sequence' | 'previous' | 'hash'>[];
}

/** What evidence.json holds in a folder of several periods. Each of those has a whole folder of its own. */
interface EvidenceIndex extends Pick<Evidence, 'format' | 'project' | 'report'> {
  readonly periods: readonly { readonly period: readonly Cell[]; readonly folder: string; readonly versions: number }[];
}

type ApprovalLog = Awaited<ReturnType<ApprovalStore['list']>>;

/** Writes a folder from which an auditor can check periods' versions and approvals without annals. */
export async function writeEvidence(
  session: ReportSession,
  request: EvidenceRequest,
): Promise<Evidence | EvidenceIndex> {
  const { database, scope } = session;
  const report = await findReport(session, request.report);
  const { periods, isSeveral } = choosePeriods(report, await listPeriods(session, report), request.periods);
  // Read in this order, so that whatever is written meanwhile, each event finds its version and each version its batch.
  const log = await ledgerApprovals(database).list({ scope: scope.id, report: report.name }, 1);

  return inNewFolder(request, async (folder) => {
    const [only] = periods;
    if (only && !isSeveral) return writePeriod({ session, report, period: only }, log, { ...request, folder });
    const written: EvidenceIndex['periods'][number][] = [];
    for (const [index, period] of periods.entries()) {
      const name = numberedName(index, periodName(period.values, session.project.manifest.timezone));
      await mkdir(joinPath(folder, name));
      const { versions } = await writePeriod({ session, report, period }, log, {
        ...request,
        folder: joinPath(folder, name),
      });
      written.push({ period: period.values, folder: name, versions: versions.length });
    }
    const index: EvidenceIndex = { format: 2, project: scope.project, report: report.name, periods: written };
    await writeFiles(folder, index, { 'README.md': INDEX_README, 'check.py': INDEX_CHECK_SCRIPT });
    return index;
  });
}

async function writePeriod(
  { session, report, period }: ReportPeriod,
  log: ApprovalLog,
  { folder, signal, search }: EvidenceRequest,
): Promise<Evidence> {
  const { database, scope } = session;
  const events = parseApprovalChain(log);
  const trail = events.filter((event) => isOfPeriod(event, period.values));
  const recorded = await listVersions(session, report, period);
  const history = await withEarlierLabels(
    database,
    await loadHistory(database, await findReport(session, report.name)),
  );
  const [approval] = currentApprovals(trail);

  const versions: EvidenceVersion[] = [];
  let before: Provenance | undefined;
  for (const version of recorded) {
    const { period: _period, localTime: _localTime, ...facts } = version;
    const provenance = await loadProvenance(session, history, version);
    const place = joinPath(folder, `version-${version.version}`);
    await mkdir(place);
    await writeRows(database, { history, period, version }, place, signal);
    const start = before?.version.digest === version.digest ? undefined : before;
    if (start)
      await writeBridge({ session, report: history, period }, [start, provenance], place, { ...search, signal });
    versions.push({
      ...facts,
      approved: approval?.version === version.version,
      columns: new HistoryTable(history, provenance.batch).dataColumns.map(({ name, type }) => ({ name, type })),
      ignore: configOf(provenance.batch).ignore,
      inputs: await writeLogic(session, provenance, place),
      bridgeFrom: start?.version.version ?? null,
    });
    before = provenance;
  }
  const evidence: Evidence = {
    format: 2,
    project: scope.project,
    report: report.name,
    period: period.values,
    versions,
    approvalsHead: log.at(-1)?.hash ?? null,
    otherEvents: events
      .filter((event) => !isOfPeriod(event, period.values))
      .map(({ sequence, previous, hash }) => ({ sequence, previous, hash })),
  };
  await writeFiles(folder, evidence, {
    'approvals.jsonl': trail.map(({ sequence }) => `${log[sequence - 1]?.body}\n`).join(''),
    'approvals.csv': BOM + trailCsv(trail),
    'README.md': README,
    'check.py': CHECK_SCRIPT,
  });
  return evidence;
}

async function writeFiles(
  folder: string,
  evidence: Evidence | EvidenceIndex,
  others: Record<string, string>,
): Promise<void> {
  const files = { 'evidence.json': `${JSON.stringify(evidence, null, 2)}\n`, ...others };
  for (const [name, content] of Object.entries(files)) await writeFile(joinPath(folder, name), content);
}

/** The number keeps the order, and keeps names apart on every file system. */
function numberedName(index: number, name: string): string {
  return `${String(index + 1).padStart(3, '0')}-${[...name.replace(/[^\p{L}\p{N}]/gu, '_')].slice(0, 60).join('')}`;
}

async function writeRows(
  database: Database,
  { history, period, version }: { history: History; period: Period; version: Version },
  folder: string,
  signal: AbortSignal,
): Promise<void> {
  const shape = batchOf(history, version.batch);
  const rows = sql`
    from (${knownAt(history, version.batch)}) as stored
    where annals_period = ${period.id} and annals_version = ${version.version}`;
  const digestQuery = sql`select to_jsonb(${digestOf('stored', comparedColumns(shape))}) ${rows}`;
  const [digest] = await readJson(database, digestQuery, z.string());
  if (digest !== version.digest) {
    throw new AnnalsError(
      'history_changed',
      `The stored rows of version ${version.version} of ${history.name} for ${periodName(period.values, timezoneOf(history))} no longer ` +
        'have its digest, so no evidence was written. Run annals verify.',
    );
  }

  const names = new HistoryTable(history, shape).dataColumns.map(({ name }) => name);
  const query = sql`
    select ${join(names.map((name) => sql`${cell('stored', name)}::text collate "C"`))} ${rows}
    order by ${join(names.map((_, index) => sql`${index + 1}`))}`;
  const jsonLine = (row: readonly Cell[]): string =>
    `${JSON.stringify(Object.fromEntries(names.map((name, index) => [name, row[index]])))}\n`;
  await writeFile(joinPath(folder, 'rows.csv'), BOM + csvLine(names));
  for await (const page of database.read(query.text, { settings: CANONICAL_SETTINGS })) {
    refuseIfInterrupted(signal);
    await appendFile(joinPath(folder, 'rows.jsonl'), page.rows.map(jsonLine).join(''));
    await appendFile(joinPath(folder, 'rows.csv'), page.rows.map(csvLine).join(''));
  }
}

async function writeLogic(session: ReportSession, provenance: Provenance, folder: string): Promise<EvidenceInput[]> {
  const inputs: EvidenceInput[] = [];
  for (const [index, step] of (provenance.lineage?.steps ?? []).entries()) {
    const input = { kind: step.type, name: step.name };
    if (step.type === 'snapshot' || step.type === 'live') {
      inputs.push(step.type === 'snapshot' ? { ...input, batch: step.batch } : input);
      continue;
    }
    const stem = numberedName(index, step.name);
    const file = `logic/${stem}.${step.type === 'seed' ? 'csv' : 'sql'}`;
    await mkdir(joinPath(folder, 'logic'), { recursive: true });
    await writeFile(joinPath(folder, file), await textOfStep(session, step, provenance));
    inputs.push({ ...input, file });
  }
  return inputs;
}

function trailCsv(trail: readonly Approval[]): string {
  const names = ['sequence', 'at', 'recordedAt', 'action', 'version', 'digest', 'by', 'verified', 'comment'] as const;
  return writeCsv(
    names,
    trail.map((event) => names.map((name) => event[name]?.toString() ?? null)),
  );
}
