import type { Row } from '../../database/database.js';
import type { Session } from '../../history/session.js';
import type { TableRecord } from '../../ledger/batches.js';
import { listReports, type Version } from '../../ledger/report-versions.js';
import { type ApprovalStates, type Progress, progressOf, readApprovalStates } from '../../reports/approvals/states.js';
import { isOfPeriod } from '../../reports/approvals/trail.js';
import { ACTION_WORDS, listOfNames, whoMustSign } from '../../reports/approvals/wording.js';
import { inCalendarOrder } from '../../reports/read/calendar-order.js';
import type { Period } from '../../reports/read/periods.js';
import { listPeriods, periodName, pickPeriod } from '../../reports/read/periods.js';
import { type Restatement, readRestatements } from '../../reports/read/restated.js';
import { causeOf, listVersions } from '../../reports/read/versions.js';
import { findReport } from '../../reports/report-table.js';
import type { Approval } from '../../stores/approvals/approval-event.js';
import type { Output } from '../command.js';
import type { Invocation } from '../invocation.js';
import { fileOutput } from '../rows-file.js';
import { type CsvOptions, csvText } from '../rows-output.js';
import { formatTable } from '../table.js';
import { type Paint, printable } from '../terminal.js';

type RestatedPeriod = Restatement & { readonly period: Period['values'] };

interface Listing {
  readonly json: {
    report: string;
    versions: readonly Version[];
    approvals: readonly Approval[];
    restatements: readonly RestatedPeriod[];
    /** The versions that are rejected, or signed by too few. */
    openDecisions: readonly (Pick<Version, 'period' | 'version'> & Progress)[];
  };
  /** A row for each version, under {@link headerOf}. */
  readonly rows: readonly Row[];
}

/** Of one period, of one report, or with no name of every report. */
export async function showVersions(
  invocation: Invocation,
  [name, period]: readonly string[],
  csv: CsvOptions,
): Promise<Output> {
  const session = await invocation.existingSession();
  const reports =
    name === undefined ? await listReports(session.database, session.scope.id) : [await findReport(session, name)];
  const listings: Listing[] = [];
  for (const report of reports) listings.push(await listingOf(session, report, period));

  const { paint } = invocation;
  const { timezone } = session.project.manifest;
  const json = name === undefined ? { reports: listings.map((listing) => listing.json) } : listings[0]?.json;
  if (csv.csv || csv.out) {
    const rows = listings.flatMap((listing) => listing.rows.map((row) => [listing.json.report, ...row]));
    const names = ['report', ...headerOf(timezone)];
    if (!csv.out) return { json, text: csvText(names, rows, csv) };
    const columns = names.map((name) => ({ name, type: name === 'version' || name === 'rows' ? 'bigint' : 'text' }));
    return fileOutput(invocation.terminal, [{ columns, rows }], { ...csv, out: csv.out });
  }
  const parts = listings.flatMap(({ json: { report, versions, approvals }, rows }) => {
    if (rows.length === 0) return `${printable(report)} has had no rows yet.`;
    const title = name === undefined ? `${paint('bold', printable(report))}\n` : '';
    const periodShownOnce = rows.map((row, index) => (row[0] === rows[index - 1]?.[0] ? row.with(0, '') : row));
    const table = [
      title + formatTable(headerOf(timezone), periodShownOnce, paint),
      ...whyUntracked(versions, timezone),
    ].join('\n');
    if (period === undefined || approvals.length === 0) return table;
    return [table, `${paint('bold', 'Approvals')}\n${formatTrail(approvals, timezone, paint)}`];
  });
  return { json, text: parts.join('\n\n') || 'No report has versions yet. Declare one in annals.yml, and build.' };
}

async function listingOf(session: Session, report: TableRecord, written: string | undefined): Promise<Listing> {
  const periods = await listPeriods(session, report);
  const period = written === undefined ? undefined : pickPeriod(report, periods, written);
  const versions = await listVersions(session, report, period);
  const states = await readApprovalStates(session, report);
  const trail = period ? states.trailOf(period.values) : states.trail;
  const openDecisions = byPeriod(versions, periods)
    .map((one) => ({ period: one.period, version: one.version, ...progressOf(states.of(one)) }))
    .filter(({ status }) => status === 'signed' || status === 'rejected');
  const restatements = await readRestatements(session.database, report, period?.id);
  const restated = periods.flatMap(({ id, values }) => {
    const restatement = restatements.get(id);
    return restatement ? { period: values, ...restatement } : [];
  });
  return {
    json: {
      report: report.name,
      versions: byPeriod(versions, periods),
      approvals: trail,
      openDecisions,
      restatements: restated,
    },
    rows: rowsOf(
      byPeriod(versions, inCalendarOrder(periods) ?? periods),
      states,
      restated,
      session.project.manifest.timezone,
    ),
  };
}

function byPeriod(versions: readonly Version[], periods: readonly Period[]): Version[] {
  const places = new Map(periods.map(({ values }, index) => [JSON.stringify(values), index]));
  const placeOf = (version: Version): number => places.get(JSON.stringify(version.period)) ?? 0;
  return versions.toSorted((one, other) => placeOf(one) - placeOf(other));
}

function headerOf(timezone: string): string[] {
  return ['period', 'version', `recorded (${timezone})`, 'cause', 'rows', 'label', 'status'];
}

function rowsOf(
  versions: readonly Version[],
  states: ApprovalStates,
  restated: readonly RestatedPeriod[],
  timezone: string,
): Row[] {
  return versions.map((version, index) => {
    const after = versions[index + 1];
    const isLatest = !after || !isOfPeriod(after, version.period);
    const approval = states.approvalOf(version.period);
    const latestStatus = (): string => {
      if (!approval) return 'awaiting approval';
      const restatement = restated.find(({ period }) => isOfPeriod(version, period));
      if (!restatement) return `as version ${approval.version}`;
      return restatement.material ? 'restated, not approved' : 'restated, below materiality';
    };
    return [
      periodName(version.period, timezone),
      String(version.version),
      version.localTime,
      causeOf(version),
      String(version.rows),
      version.label,
      decidedStatus(states, version) ?? (isLatest ? latestStatus() : ''),
    ];
  });
}

function decidedStatus(states: ApprovalStates, version: Version): string | undefined {
  const state = states.of(version);
  if (state.rejection) return `rejected by ${state.rejection.by}`;
  if (state.status === 'signed') return `signed by ${listOfNames(state.signers)}, awaiting ${whoMustSign(state)}`;
  return state.status === 'approved' ? `approved by ${listOfNames(state.signers)}` : undefined;
}

function whyUntracked(versions: readonly Version[], timezone: string): string[] {
  return [...new Set(versions.flatMap(({ untracked = [] }) => untracked))].map((why) => {
    const [first = '', ...others] = versions
      .filter(({ untracked }) => untracked?.includes(why))
      .map(({ period, version }) => `${periodName(period, timezone)}, version ${version}`);
    return printable(`Not tracked (${first}${others.length > 0 ? `, and ${others.length} more` : ''}): ${why}`);
  });
}

function formatTrail(trail: readonly Approval[], timeZone: string, paint: Paint): string {
  const rows = trail.map(({ at, action, version, by, verified, comment }) => [
    new Date(at).toLocaleString('sv', { timeZone }),
    `${ACTION_WORDS[action]} version ${version}`,
    verified ? by : `${by} (unverified)`,
    comment ?? '',
  ]);
  return formatTable(['when', 'what', 'by', 'comment'], rows, paint);
}
