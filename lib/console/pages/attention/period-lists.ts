/** The periods of all reports that have one status: the first few on the first page, and all on a page of their own. */
import { z } from 'zod';
import { counted } from '../../../files/text/counted.js';
import { isZero } from '../../decimal.js';
import { figure, percentChange, periodTitle, signed, time } from '../../frame/format.js';
import { type Content, html } from '../../frame/html.js';
import { listOf } from '../../frame/list.js';
import { definePage, type Page, type PageRequest } from '../../frame/page.js';
import { emptyState } from '../../frame/parts.js';
import { listTable, type TableColumn, type TableSpec } from '../../frame/table.js';
import { periodLink, problemNotices, problemsOf, signOffOf } from '../reports/standing-parts.js';
import { type ReportStandings, readAllStandings, STATUSES, type Standing, withStatus } from '../reports/standings.js';

export const PERIOD_LISTS = {
  restated: { title: 'Restated', meaning: 'These have changed since they were approved.' },
  waiting: { title: 'Awaiting approval', meaning: 'These have no approved version.' },
  rejected: {
    title: 'Rejected changes',
    meaning:
      'The approved version stays the correct one. If the figures change again, the period needs a new decision.',
  },
  immaterial: { title: 'Immaterial changes', meaning: 'These have changed by less than their report’s threshold.' },
} as const;

export type ListedStatus = keyof typeof PERIOD_LISTS;

const LISTED_STATUSES = STATUSES.filter((status) => status !== 'approved');

export const periodListPages: readonly Page[] = LISTED_STATUSES.map((status) =>
  definePage({
    route: periodListPath(status),
    query: z.object({}),
    load: ({ session }) => readAllStandings(session),
    render(reports, request) {
      const list = listOf(request, periodsWith(reports, status), {
        sorts: { report: ({ report }) => report.name, recorded: ({ recordedAt }) => recordedAt },
        searched: ({ report, values }) => `${report.name} ${periodTitle(values, request.timezone)}`,
      });
      return {
        title: PERIOD_LISTS[status].title,
        subtitle: PERIOD_LISTS[status].meaning,
        parents: [{ name: 'Attention', href: request.link('/') }],
        body: [problemNotices(reports), listTable(request, list, periodsTable(request, status))],
        problems: problemsOf(reports),
      };
    },
  }),
);

export function periodListPath(status: ListedStatus): string {
  return `/attention/${status}`;
}

/** Each report's newest period first, and then each one's next, so that a long report does not push the others out. */
export function periodsWith(reports: readonly ReportStandings[], status: ListedStatus): Standing[] {
  return reports
    .flatMap(({ periods }) => withStatus(periods, status).map((period, place) => ({ period, place })))
    .sort((one, other) => one.place - other.place)
    .map(({ period }) => period);
}

export function periodsTable(request: PageRequest, status: ListedStatus): TableSpec<Standing> {
  const moved: TableColumn<Standing> = { heading: 'What moved', cell: whatMoved };
  return {
    name: PERIOD_LISTS[status].title,
    stacks: true,
    columns: [
      { heading: 'Period', cell: (period) => periodLink(request, period) },
      { heading: 'Report', sort: 'report', cell: ({ report }) => report.name },
      ...(status === 'waiting' ? [] : [moved]),
      { heading: 'Sign-off', cell: (period) => signOffOf(period, request.timezone) },
      { heading: 'Last recorded', sort: 'recorded', cell: ({ recordedAt }) => time(recordedAt, request.timezone) },
    ],
    empty: emptyState('There are none'),
  };
}

function whatMoved({ restatement }: Standing): Content {
  if (!restatement) return undefined;
  const { figures, rows } = restatement;
  const moves = figures
    .filter(({ change }) => !isZero(change))
    .map(({ column, approved, change }) => {
      const share = percentChange(change, approved);
      return html`<span>${column}</span><b>${figure(change, signed)}</b><data class="absent">${share}</data>`;
    });
  const counts = (['changed', 'added', 'removed'] as const)
    .filter((kind) => rows[kind] > 0)
    .map((kind) => `${counted(rows[kind], 'row')} ${kind}`)
    .join(', ');
  return moves.length > 0 ? html`<div class="moves">${moves}</div><small>${counts}</small>` : counts;
}
