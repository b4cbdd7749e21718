import { z } from 'zod';
import type { Version } from '../../../ledger/report-versions.js';
import { ACTION_WORDS } from '../../../reports/approvals/wording.js';
import { downloadLinks } from '../../frame/downloads.js';
import { figure, grouped, time } from '../../frame/format.js';
import { type Content, html } from '../../frame/html.js';
import { type List, listOf } from '../../frame/list.js';
import { definePage, type Page } from '../../frame/page.js';
import { emptyState, note, section } from '../../frame/parts.js';
import { listFilter, listTable, pager } from '../../frame/table.js';
import { periodHeading } from './heading.js';
import { type OpenPeriod, openPeriod, PERIOD_ROUTE, type PeriodRequest } from './open-period.js';
import { standingNotice, versionBadge } from './standing.js';
import { readTotals, type Total } from './totals.js';
import { eventItem } from './trail.js';
import { trendChart } from './trend-chart.js';
import { whyRecorded } from './version-words.js';

/** Each is summed, and a chart has room for no more. */
const VERSIONS_ON_A_PAGE = 12;

/** A period's versions with their figures, and every decision on them. */
export const trailPage: Page = definePage({
  route: `${PERIOD_ROUTE}/trail`,
  query: z.object({}),
  async load(request) {
    const open = await openPeriod(request);
    const versions = listOf(request, open.versions.toReversed(), { pageSize: VERSIONS_ON_A_PAGE });
    const events = listOf(request, open.states.trailOf(open.period.values).toReversed(), {
      prefix: 'trail_',
      searched: ({ by, action, version, comment }) =>
        `${by} ${ACTION_WORDS[action]} version ${version} ${comment ?? ''}`,
    });
    return { open, versions, events, totals: await readTotals(open, versions.items) };
  },
  render({ open, versions, events, totals }, request) {
    const charted = versions.items.toReversed();
    const charts = totals.map(({ name, of }) =>
      trendChart(
        name,
        charted.map((version) => ({ version, value: of(version) })),
      ),
    );
    const hasEvents = events.total > 0 || events.q !== '';
    const trail = [
      listFilter(request, events, 'Trail'),
      events.total === 0
        ? emptyState(hasEvents ? `Nothing matches “${events.q}”` : 'Nobody has decided on a version yet')
        : html`<div class="card"><ol class="timeline" reversed>${events.items.map((event) => eventItem(event, request.timezone))}</ol></div>`,
      pager(request, events, 'Trail'),
    ];
    return {
      ...periodHeading(request, open, 'trail'),
      body: [
        standingNotice(request, open),
        section('Versions', [
          charts.length > 0 &&
            charted.length > 1 && [note('Each chart has its own scale.'), html`<div class="cards">${charts}</div>`],
          versionsTable(request, open, versions, totals),
          note('A digest is a code that is calculated from a version’s rows. Other rows give another code.'),
        ]),
        section('Trail', trail, hasEvents && downloadLinks(request, `${open.path}/trail`)),
      ],
    };
  },
});

function versionsTable(
  request: PeriodRequest,
  open: OpenPeriod,
  list: List<Version>,
  totals: readonly Total[],
): Content {
  const linkTo = (path: string, name: string, version: Version): string =>
    request.link(path, { [name]: version === open.latest ? undefined : version.version });
  return listTable(request, list, {
    name: 'Versions',
    stacks: true,
    columns: [
      {
        heading: 'Version',
        cell: (one) =>
          html`<a href="${linkTo(open.path, 'to', one)}">Version ${one.version}</a> ${versionBadge(open, one)}`,
      },
      { heading: 'Recorded', cell: ({ recordedAt }) => time(recordedAt, request.timezone) },
      { heading: 'Why', cell: whyRecorded },
      ...totals.map(({ name, of }) => ({ heading: name, isFigure: true, cell: (one: Version) => figure(of(one)) })),
      {
        heading: 'Rows',
        isFigure: true,
        cell: (one) => html`<a href="${linkTo(`${open.path}/rows`, 'version', one)}">${grouped(one.rows)}</a>`,
      },
      {
        heading: 'Digest',
        cell: ({ digest }) => html`<code title="${digest}">${digest.slice(0, 12)}</code>`,
      },
    ],
  });
}
