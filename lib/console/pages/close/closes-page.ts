import { z } from 'zod';
import { closePath } from '../../../history/console-paths.js';
import { grouped } from '../../frame/format.js';
import { type Content, html } from '../../frame/html.js';
import { listOf } from '../../frame/list.js';
import { definePage, type Page } from '../../frame/page.js';
import { emptyState } from '../../frame/parts.js';
import { listTable } from '../../frame/table.js';
import { problemNotices, problemsOf, statusBadge } from '../reports/standing-parts.js';
import { readAllStandings, STATUSES, withStatus } from '../reports/standings.js';
import { type Close, closesOf } from './closes.js';

/** How far each period has come, across all reports. */
export const closesPage: Page = definePage({
  route: '/close',
  query: z.object({}),
  load: ({ session }) => readAllStandings(session),
  render(reports, request) {
    const list = listOf(request, closesOf(reports, request.timezone), {
      searched: ({ title, values }) => `${title} ${values.join(' ')}`,
    });
    const table = listTable(request, list, {
      name: 'Periods',
      stacks: true,
      columns: [
        {
          heading: 'Period',
          cell: ({ title, values }) => html`<a href="${request.link(closePath(values))}">${title}</a>`,
        },
        { heading: 'Status', cell: closeBadge },
        { heading: 'Approved', cell: describeProgress },
        {
          heading: 'Still open',
          cell: (close) => [...new Set(openPeriods(close).map(({ report }) => report.name))].join(', '),
        },
      ],
      empty: emptyState('No report has a period yet'),
    });
    return {
      title: 'Close',
      subtitle: 'Each period across all reports. Open one to sign its reports together.',
      body: [problemNotices(reports), table],
      problems: problemsOf(reports),
    };
  },
});

/** That of its most urgent period. */
export function closeBadge({ periods }: Close): Content {
  return statusBadge(STATUSES.find((status) => withStatus(periods, status).length > 0) ?? 'approved');
}

export function describeProgress(close: Close): string {
  return `${grouped(close.periods.length - openPeriods(close).length)} of ${grouped(close.periods.length)}`;
}

export function openPeriods({ periods }: Close): Close['periods'] {
  return periods.filter(({ status }) => status === 'restated' || status === 'waiting');
}
