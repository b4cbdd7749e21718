/** One workbook with all that an auditor asks of a period: who approved what, the rows, and why they changed. */
import type { z } from 'zod';
import type { Row } from '../../../database/database.js';
import type { Version } from '../../../ledger/report-versions.js';
import { listOfNames } from '../../../reports/approvals/wording.js';
import { searchNotes } from '../../../reports/causes/describe-causes.js';
import { periodName } from '../../../reports/read/periods.js';
import { loadStoredVersion } from '../../../reports/read/provenance.js';
import { relevantLogicChanges } from '../../../reports/replay/explain.js';
import { logicChanges } from '../../../reports/replay/logic-changes.js';
import { type FileRows, rowsInMemory } from '../../frame/downloads.js';
import { periodTitle, timeText, utcTime } from '../../frame/format.js';
import { definePage, type Page } from '../../frame/page.js';
import { type NamedRows, sheetsThatFit, workbookOf } from '../../frame/workbook.js';
import { STATUS_NAMES } from '../reports/standing-parts.js';
import { statusOf } from '../reports/standings.js';
import { decidersOf, unverifiedSentence } from '../reports/unverified.js';
import { causesFile } from './causes-table.js';
import { changesFile, loadPair } from './changes-table.js';
import type { Explained } from './explanations.js';
import { logicFile, withEveryLine } from './logic-diff.js';
import { type OpenPeriod, openPeriod, PERIOD_ROUTE, type PeriodRequest, pairOf, pairQuery } from './open-period.js';
import { readWhy, type Why } from './read-why.js';
import { rowsFile } from './rows-table.js';
import { amountsOfColumn } from './split.js';
import { splitFile } from './split-table.js';
import { readTotals, type Total } from './totals.js';
import { trailFile } from './trail.js';
import { whyRecorded } from './version-words.js';

type Request = PeriodRequest<z.infer<typeof pairQuery>>;

interface Comparison {
  readonly sheets: readonly NamedRows[];
  readonly notes: readonly string[];
  /** Absent if the changes could not be split. */
  readonly explained?: Explained;
}

const STATE_WORDS = { approved: 'Approved', signed: 'Partly signed', rejected: 'Rejected', unsigned: null };

export const workbookPage: Page = definePage({
  route: `${PERIOD_ROUTE}/workbook/download`,
  query: pairQuery,
  async load(request) {
    const open = await openPeriod(request);
    const { session, report, period, states } = open;
    const { from, to } = pairOf(open, request.query);
    const shown = open.versions.filter((version) => [from, to, open.approved].includes(version));
    const comparison = from && (await compare(request, open, [from, to]));
    const totals = await readTotals(open, shown);

    const wanted: NamedRows[] = [
      ['Versions', versionsFile(open)],
      ['Trail', trailFile(states.trailOf(period.values))],
    ];
    if (totals.length > 0) wanted.push(['Totals', totalsFile(totals, shown, comparison?.explained)]);
    wanted.push(...(comparison?.sheets ?? []));
    for (const version of shown) {
      wanted.push([
        `Rows of version ${version.version}`,
        rowsFile(open, await loadStoredVersion(session, report, version)),
      ]);
    }
    const { sheets, leftOut } = await sheetsThatFit(wanted);

    const summary: Row[] = [
      ...standingRows(request, open),
      ...(from ? [['Compared', `Version ${from.version} with version ${to.version}`]] : []),
      ...(comparison?.notes ?? []).map((text) => ['Note', text]),
      ...leftOut.map((name) => ['Left out', `“${name}” is too large for this workbook. Download it from its page.`]),
      ['Digest', 'A code that is calculated from a version’s rows. A signature holds only for rows with that code.'],
      ['Downloaded', `${timeText(new Date().toISOString(), request.timezone)} (${request.timezone})`],
    ];
    const first = { name: 'Summary', header: ['item', 'value'], types: ['text', 'text'], rows: summary };
    return workbookOf([report.name, periodName(period.values, request.timezone), 'audit'], [first, ...sheets]);
  },
  render: (download) => download,
});

function standingRows({ timezone }: Request, open: OpenPeriod): Row[] {
  const { session, report, period, states, approved, latest, restatement } = open;
  const approval = states.approvalOf(period.values);
  const rows = [
    ['Project', session.project.manifest.project],
    ['Report', report.name],
    ['Period', periodTitle(period.values, timezone)],
    ['Status', STATUS_NAMES[statusOf(approved !== undefined, restatement, states.of(latest))]],
    ['Latest version', `${latest.version}`],
    ['Approved version', approved ? `${approved.version}` : 'None'],
  ];
  if (!approved || !approval) return rows;
  const state = states.of(approved);
  return [
    ...rows,
    ['Approved by', listOfNames(state.signers)],
    ['Approved on', `${timeText(approval.at, timezone)} (${timezone})`],
    ['Signatures required', `${state.quorum}`],
    ['Names', unverifiedSentence(decidersOf(state)) ?? 'Each name is verified by a login.'],
  ];
}

async function compare(request: Request, open: OpenPeriod, pair: readonly [Version, Version]): Promise<Comparison> {
  if (pair[0].digest === pair[1].digest) return { sheets: [], notes: ['The two versions have the same values.'] };

  const changes: NamedRows = ['Changes', changesFile(open, await loadPair(open, pair))];
  const usual = await readWhy(request, open);
  const { outcome, pair: provenances } =
    usual.outcome === 'unasked'
      ? await readWhy({ ...request, query: { ...request.query, search: 'further' } }, open)
      : usual;
  const explained = typeof outcome === 'object' && 'explanation' in outcome ? outcome : undefined;
  const logic = explained ? relevantLogicChanges(explained.explanation) : await logicChanges(open, ...provenances);
  const formulas: NamedRows[] =
    logic.length > 0 ? [['Changed formulas', logicFile(await withEveryLine(open, provenances, logic))]] : [];
  if (!explained || explained.explanation.obstacles.length > 0) {
    return { sheets: [changes, ...formulas], notes: [whyNotSplit(outcome)] };
  }
  const { explanation, lines } = explained;
  return {
    explained,
    sheets: [
      changes,
      ['Data and logic', splitFile(lines)],
      ['Source rows', causesFile(explanation.causes)],
      ...formulas,
    ],
    notes: [
      '“From data” is the effect of changes in the source rows. “From logic” is that of changes in the formulas.',
      ...searchNotes(explanation),
    ],
  };
}

function whyNotSplit(outcome: Why['outcome']): string {
  return outcome === 'under_way'
    ? 'The causes of the changes were still being worked out. Download the workbook again in a minute.'
    : 'The changes could not be split into data and logic. The period’s page says why.';
}

function versionsFile({ versions, states }: OpenPeriod): FileRows {
  return rowsInMemory(
    [
      { name: 'version', type: 'integer' },
      { name: 'status', type: 'text' },
      { name: 'recorded (UTC)', type: 'timestamp without time zone' },
      { name: 'why', type: 'text' },
      { name: 'rows', type: 'bigint' },
      { name: 'digest', type: 'text' },
      { name: 'label', type: 'text' },
    ],
    versions.map((one) => [
      `${one.version}`,
      STATE_WORDS[states.of(one).status],
      utcTime(one.recordedAt),
      whyRecorded(one),
      `${one.rows}`,
      one.digest,
      one.label,
    ]),
  );
}

function totalsFile(
  totals: readonly Total[],
  versions: readonly Version[],
  explained: Explained | undefined,
): FileRows {
  const parts = explained ? ['change', 'from data', 'from logic'] : [];
  const amounts = [...versions.map(({ version }) => `version ${version}`), ...parts];
  return rowsInMemory(
    [{ name: 'figure', type: 'text' }, ...amounts.map((name) => ({ name, type: 'numeric' }))],
    totals.map(({ name, of }) => {
      const split = explained && amountsOfColumn(explained.lines, name);
      return [name, ...versions.map(of), ...(split ? [split.change, split.data, split.logic] : [])];
    }),
  );
}
