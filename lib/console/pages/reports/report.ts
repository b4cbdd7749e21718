import { z } from 'zod';
import { counted } from '../../../files/text/counted.js';
import { reportPath } from '../../../history/console-paths.js';
import { configOf, findReport } from '../../../reports/report-table.js';
import { isZero } from '../../decimal.js';
import { figure, grouped, periodTitle, signed, time } from '../../frame/format.js';
import { type Content, html } from '../../frame/html.js';
import { listOf } from '../../frame/list.js';
import { definePage, linkWith, type Page, type PageRequest } from '../../frame/page.js';
import { emptyState, note, tabs } from '../../frame/parts.js';
import { listTable, type TableColumn } from '../../frame/table.js';
import { type Headlines, readHeadlines } from './headlines.js';
import { periodLink, STATUS_NAMES, signOffOf, statusBadge } from './standing-parts.js';
import { readStandings, STATUSES, type Standing, withStatus } from './standings.js';

/** A served page adds up this many rows unless it is asked for more. */
const MOST_ROWS_SUMMED = 250_000;

export const reportPage: Page = definePage({
  route: '/reports/:report',
  // The pages of this list lead to those of the periods.
  sitePages: Number.POSITIVE_INFINITY,
  query: z.object({ show: z.enum(STATUSES).optional(), totals: z.literal('all').optional() }),
  async load(request) {
    const { session, params, query, viewer } = request;
    const report = await findReport(session, params.report);
    const all = await readStandings(session, report);
    const places = new Map(all.map((period, index) => [period, index]));
    const list = listOf(request, query.show ? withStatus(all, query.show) : all, {
      sorts: {
        period: (period) => -(places.get(period) ?? 0),
        status: ({ status }) => STATUSES.indexOf(status),
        recorded: ({ recordedAt }) => recordedAt,
      },
      searched: ({ values }) => periodTitle(values, request.timezone),
    });
    const mostRows = viewer && !query.totals ? MOST_ROWS_SUMMED : Number.POSITIVE_INFINITY;
    const headlines = await readHeadlines(session.database, report, { all, shown: list.items, mostRows });
    return { report, all, list, headlines };
  },
  render({ report, all, list, headlines }, request) {
    const path = reportPath(report.name);
    const { show } = request.query;
    const statusTabs = STATUSES.flatMap((status) => {
      const { length } = withStatus(all, status);
      const tab = { label: STATUS_NAMES[status], count: grouped(length), isCurrent: show === status };
      return length > 0 || tab.isCurrent ? { ...tab, href: request.link(path, { show: status }) } : [];
    });
    const { period } = configOf(report.last);
    const hasFigures = headlines.names.length > 0;
    const unsummed = hasFigures ? list.items.length - headlines.totals.size : 0;
    return {
      title: report.name,
      parents: [{ name: 'Reports', href: request.link('/reports') }],
      subtitle: period.length > 0 && `${counted(all.length, 'period')}, by ${period.join(', ')}.`,
      lead: tabs('Periods to show', [
        { label: 'All', href: request.link(path), count: grouped(all.length), isCurrent: !show },
        ...statusTabs,
      ]),
      body: [
        listTable(request, list, {
          name: `Periods of ${report.name}`,
          stacks: true,
          columns: columnsOf(request, headlines),
          empty: emptyState(show ? 'No period has this status' : 'The report has had no rows yet'),
        }),
        unsummed > 0 &&
          note(
            html`<a href="${linkWith(request, { totals: 'all' })}">Add up the other ${counted(unsummed, 'period')}</a>, which takes longer.`,
          ),
        list.total > 0 &&
          note(
            hasFigures
              ? 'Figures are the totals of each period’s latest version. Under each is its change since the approval.'
              : html`No totals are shown. The data team can choose the columns to add up, with the report’s setting <code>figures</code>.`,
          ),
      ],
    };
  },
});

function columnsOf(request: PageRequest, { names, totals }: Headlines): TableColumn<Standing>[] {
  const totalOf = ({ id, restatement }: Standing, name: string, index: number): Content => {
    const total = totals.get(id)?.[index];
    const change = restatement?.figures.find(({ column }) => column === name)?.change;
    return [
      total === undefined ? html`<span class="absent">not added up</span>` : figure(total),
      change !== undefined && !isZero(change) && html`<small>${figure(change, signed)}</small>`,
    ];
  };
  return [
    { heading: 'Period', sort: 'period', cell: (period) => periodLink(request, period) },
    { heading: 'Status', sort: 'status', cell: ({ status }) => statusBadge(status) },
    ...names.map((name, index) => ({
      heading: name,
      isFigure: true,
      cell: (period: Standing) => totalOf(period, name, index),
    })),
    { heading: 'Sign-off', cell: (period) => signOffOf(period, request.timezone) },
    {
      heading: 'Last recorded',
      sort: 'recorded',
      cell: ({ recordedAt, versionCount }) =>
        html`${time(recordedAt, request.timezone)}<small>${counted(versionCount, 'version')}</small>`,
    },
  ];
}
