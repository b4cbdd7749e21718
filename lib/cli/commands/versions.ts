import { resolve } from 'node:path';
import { Option } from 'commander';
import { z } from 'zod';
import type { Approval } from '../../approvals/approval-event.js';
import { type Database, SqlError } from '../../database/database.js';
import { type Relation, sql } from '../../database/sql.js';
import { UsageError } from '../../errors.js';
import { isOfPeriod, readTrail, standingApprovals } from '../../history/approvals/trail.js';
import { writeEvidence } from '../../history/reports/evidence.js';
import { listPeriods, periodName, pickPeriod } from '../../history/reports/periods.js';
import { declaredReports, findReport } from '../../history/reports/report-table.js';
import { causeOf, listVersions, type Version } from '../../history/reports/versions.js';
import { importVersions } from '../../nodes/report/import-versions.js';
import type { Manifest } from '../../project/manifest.js';
import { runTask } from '../../run/run-task.js';
import { counted } from '../../text/counted.js';
import { didYouMean } from '../../text/suggest.js';
import { command, type Output } from '../command.js';
import type { Invocation } from '../invocation.js';
import { runOutput, showProgress } from '../run-output.js';
import { formatTable } from '../table.js';
import { type Paint, printable } from '../terminal.js';

const options = z.object({
  import: z.string().optional(),
  time: z.string().optional(),
  evidence: z.string().min(1).optional(),
});

export const versionsCommand = command({
  usage: 'versions <report> [period]',
  summary: "List a report's versions and approvals",
  example: 'annals versions income "January 2022"',
  flags: [
    new Option('--evidence <dir>', "write a period's versions, SQL and approvals to a new folder, for an auditor"),
    new Option('--import <table>', 'take over the history in an append-only model, or in schema.table'),
    new Option('--time <column>', 'with --import: the column that tells its runs apart'),
  ],
  options,
  run(invocation, [report = '', period], given) {
    if (given.import === undefined && given.time === undefined) {
      if (given.evidence === undefined) return list(invocation, report, period);
      return giveEvidence(invocation, report, period ?? '', given.evidence);
    }
    if (given.import === undefined || given.time === undefined || (period ?? given.evidence) !== undefined) {
      throw new UsageError('bad_usage', 'To import, write: annals versions REPORT --import TABLE --time COLUMN');
    }
    return takeOver(invocation, report, given.import, given.time);
  },
});

async function list(invocation: Invocation, name: string, written: string | undefined): Promise<Output> {
  const session = await invocation.existingSession();
  const report = await findReport(session, name);
  const periods = await listPeriods(session, report);
  const period = written === undefined ? undefined : pickPeriod(report, periods, written);
  const places = new Map(periods.map(({ values }, index) => [JSON.stringify(values), index]));
  const placeOf = (version: Version): number => places.get(JSON.stringify(version.period)) ?? 0;
  const versions = (await listVersions(session, report, period)).sort((one, other) => placeOf(one) - placeOf(other));
  const trail = (await readTrail(session, name)).filter((event) => !period || isOfPeriod(event, period.values));

  const { paint } = invocation;
  const { timezone } = session.project.manifest;
  const text = [
    versions.length > 0 ? formatVersions(versions, trail, timezone, paint) : `${printable(name)} has had no rows yet.`,
    ...(period && trail.length > 0 ? [`${paint('bold', 'Approvals')}\n${formatTrail(trail, timezone, paint)}`] : []),
  ];
  return { json: { report: name, versions, approvals: trail }, text: text.join('\n\n') };
}

async function giveEvidence(invocation: Invocation, report: string, period: string, written: string): Promise<Output> {
  const { terminal } = invocation;
  const folder = resolve(terminal.cwd, written);
  const session = await invocation.existingSession();
  const evidence = await writeEvidence(session, { report, period, folder, signal: terminal.interrupted() });
  const subject = `${counted(evidence.versions.length, 'version')} of ${report} for ${periodName(evidence.period)}`;
  return {
    json: { folder, ...evidence },
    text: printable(`Wrote ${subject} to ${folder}. Its README.md says how to check them.`),
  };
}

function formatVersions(
  versions: readonly Version[],
  trail: readonly Approval[],
  timezone: string,
  paint: Paint,
): string {
  const standing = standingApprovals(trail);
  const rows = versions.map((version, index) => {
    const before = versions[index - 1];
    const after = versions[index + 1];
    const isFirst = !before || !isOfPeriod(before, version.period);
    const isLatest = !after || !isOfPeriod(after, version.period);
    const approval = standing.find((event) => isOfPeriod(event, version.period));
    const open = approval ? 'restated, not approved' : 'awaiting approval';
    return [
      isFirst ? periodName(version.period) : '',
      String(version.version),
      version.localTime,
      causeOf(version),
      String(version.rows),
      version.label,
      version.approved ? `approved by ${approval?.by}` : isLatest && approval?.digest !== version.digest ? open : '',
    ];
  });
  return formatTable(['period', 'version', `recorded (${timezone})`, 'cause', 'rows', 'label', 'status'], rows, paint);
}

function formatTrail(trail: readonly Approval[], timeZone: string, paint: Paint): string {
  const rows = trail.map(({ at, action, version, by, verified, comment }) => [
    new Date(at).toLocaleString('sv', { timeZone }),
    `${action === 'approve' ? 'approved' : 'revoked'} version ${version}`,
    verified ? by : `${by} (unverified)`,
    comment ?? '',
  ]);
  return formatTable(['when', 'what', 'by', 'comment'], rows, paint);
}

async function takeOver(invocation: Invocation, name: string, table: string, time: string): Promise<Output> {
  const project = await invocation.project();
  const { manifest } = project;
  const reports = declaredReports(manifest);
  const node = reports.find((report) => report.name === name);
  if (!node) {
    const hint =
      didYouMean(
        name,
        reports.map((report) => report.name),
      ) || ' Declare it there first.';
    throw new UsageError('unknown_report', `annals.yml has no report ${name}.${hint}`);
  }
  const stores = await invocation.stores();
  const relation = await relationNamed(stores.database, manifest, table);
  const request = { command: 'versions', request: { report: name, import: table, time }, at: await invocation.at() };
  const result = await runTask(project, stores, request, showProgress(invocation), (context) =>
    importVersions(node, { relation, time }, context),
  );
  return runOutput(invocation, result);
}

async function relationNamed(database: Database, { nodes, target }: Manifest, written: string): Promise<Relation> {
  const node = Object.values(nodes).find(({ name, kind }) => name === written && (kind === 'model' || kind === 'seed'));
  if (node) return node.relation;
  const parts = await database.query(sql`select unnest(parse_ident(${written}))`).catch((error: unknown) => {
    if (!(error instanceof SqlError)) throw error;
    throw new UsageError('bad_usage', `--import takes a model's name or schema.table, not "${written}".`);
  });
  return { schema: parts.at(-2)?.[0] ?? target.schema, name: parts.at(-1)?.[0] ?? written };
}
