import { z } from 'zod';
import { reportPath } from '../../../history/console-paths.js';
import { declaredReports } from '../../../reports/report-table.js';
import { grouped, time } from '../../frame/format.js';
import { type Content, html } from '../../frame/html.js';
import { listOf } from '../../frame/list.js';
import { definePage, type Page } from '../../frame/page.js';
import { badge, emptyState, note } from '../../frame/parts.js';
import { listTable, type TableColumn } from '../../frame/table.js';
import { periodLink, problemNotices, problemsOf, STATUS_NAMES, statusBadge } from './standing-parts.js';
import { type ReportStandings, readAllStandings, type Status, withStatus } from './standings.js';

export const reportsPage: Page = definePage({
  route: '/reports',
  sitePages: Number.POSITIVE_INFINITY,
  query: z.object({}),
  load: ({ session }) => readAllStandings(session),
  render(reports, request) {
    const { link, timezone, session } = request;
    const list = listOf(request, reports, {
      sorts: {
        name: ({ report }) => report.name,
        restated: ({ periods }) => withStatus(periods, 'restated').length,
        waiting: ({ periods }) => withStatus(periods, 'waiting').length,
        periods: ({ periods }) => periods.length,
        changed: lastChange,
      },
      searched: ({ report }) => report.name,
    });
    const countOf = (status: Status): TableColumn<ReportStandings> => ({
      heading: STATUS_NAMES[status],
      sort: status,
      isFigure: true,
      cell: ({ periods }) => grouped(withStatus(periods, status).length),
    });
    const newest = ({ periods: [period], problem }: ReportStandings): Content =>
      period
        ? html`${periodLink(request, period)} ${statusBadge(period.status)}`
        : problem && badge('bad', 'Unreadable');
    const changed = (standings: ReportStandings): Content => {
      const at = lastChange(standings);
      return at && time(at, timezone);
    };
    const unbuilt = declaredReports(session.project.manifest)
      .filter(({ id }) => !reports.some(({ report }) => report.node === id))
      .map(({ name }) => name);
    return {
      title: 'Reports',
      subtitle: 'Each keeps every version of every period.',
      problems: problemsOf(reports),
      body: [
        problemNotices(reports),
        listTable(request, list, {
          name: 'Reports',
          stacks: true,
          columns: [
            {
              heading: 'Report',
              sort: 'name',
              cell: ({ report: { name } }) => html`<a href="${link(reportPath(name))}">${name}</a>`,
            },
            { heading: 'Newest period', cell: newest },
            countOf('restated'),
            countOf('waiting'),
            { heading: 'Periods', sort: 'periods', isFigure: true, cell: ({ periods }) => grouped(periods.length) },
            { heading: 'Last recorded', sort: 'changed', cell: changed },
          ],
          empty: emptyState(
            'There are no reports yet',
            'The data team sets them up in annals.yml. Each gets its first version in the next run.',
          ),
        }),
        unbuilt.length > 0 && note(`Not recorded yet: ${unbuilt.join(', ')}.`),
      ],
    };
  },
});

function lastChange({ periods }: ReportStandings): string | undefined {
  return periods
    .map(({ recordedAt }) => recordedAt)
    .sort()
    .at(-1);
}
