import { z } from 'zod';
import { counted } from '../../../files/text/counted.js';
import { type Explanation, relevantLogicChanges } from '../../../reports/replay/explain.js';
import { logicChanges } from '../../../reports/replay/logic-changes.js';
import { isDecimal, isZero } from '../../decimal.js';
import { downloadLinks } from '../../frame/downloads.js';
import { grouped } from '../../frame/format.js';
import { type Content, html } from '../../frame/html.js';
import { definePage, linkWith, type Page } from '../../frame/page.js';
import { collapsible, command, note, notice, section } from '../../frame/parts.js';
import { causesTable } from './causes-table.js';
import type { Explained } from './explanations.js';
import { partHeading } from './heading.js';
import { logicDiffs, withEveryLine } from './logic-diff.js';
import { keptToRow } from './one-row.js';
import { type OpenPeriod, openPeriod, PERIOD_ROUTE, type PeriodRequest } from './open-period.js';
import { MOST_EXPLAINED_ROWS, readWhy, type Why, whyQuery } from './read-why.js';
import { amountsOfColumn } from './split.js';
import { splitTable } from './split-table.js';
import { readTotals, type Total } from './totals.js';
import { waterfallChart } from './waterfall-chart.js';

/** These tables also stand on the review page, above its sign-off. */
const LINES_SERVED = 20;

/** Why the figures moved: data against logic, the source rows, and the SQL's diff. It reruns the logic, and may be slow. */
export const whyPage: Page = definePage({
  route: `${PERIOD_ROUTE}/why`,
  query: whyQuery.extend({ row: z.string().optional() }),
  sitePages: 500,
  async load(request) {
    const open = await openPeriod(request);
    const why = await readWhy(request, open);
    const [from, to] = why.pair;
    const { row } = request.query;
    const whole = typeof why.outcome === 'object' && 'explanation' in why.outcome ? why.outcome : undefined;
    const logic = whole ? relevantLogicChanges(whole.explanation) : await logicChanges(open, from, to);
    return {
      open,
      why,
      explained: whole && row !== undefined ? keptToRow(whole, row) : whole,
      logic: await withEveryLine(open, why.pair, logic),
      // The totals are those of all rows.
      totals: row === undefined ? await readTotals(open, [from.version, to.version]) : [],
    };
  },
  render({ open, why, explained, logic, totals }, request) {
    const [{ version: from }, { version: to }] = why.pair;
    const { row } = request.query;
    const title = `Why ${row ?? 'it'} changed from version ${from.version} to ${to.version}`;
    const isSplit = explained?.explanation.obstacles.length === 0;
    return {
      ...partHeading(request, open, from, to),
      refreshSeconds: why.outcome === 'under_way' ? 1 : undefined,
      body: [
        row !== undefined &&
          note(html`This is one row’s part. <a href="${linkWith(request, { row: undefined })}">See all rows</a>`),
        isSplit
          ? [
              section(
                title,
                split(request, explained, totals),
                lineDownloads(request, open, 'split', explained.lines.length),
              ),
              sourceRows(request, open, why, explained.explanation),
            ]
          : section(title, whyNotSplit(request, why)),
        logic.length > 0 &&
          section('What changed in the logic', [
            note(
              'These are the report’s formulas, as the data team wrote them. A line with - was removed, and one with + was added.',
            ),
            logicDiffs(request, logic),
          ]),
      ],
    };
  },
});

function lineDownloads(request: PeriodRequest, open: OpenPeriod, name: string, count: number): Content {
  const { from, to, search } = request.address.query;
  return count > 0 && downloadLinks(request, `${open.path}/${name}`, { from, to, search });
}

function split(request: PeriodRequest, { explanation, lines }: Explained, totals: readonly Total[]): Content {
  if (lines.length === 0) return note('The two versions have the same values.');
  const ends = [`Version ${explanation.from.version}`, `Version ${explanation.to.version}`] as const;
  const charts = totals.flatMap(({ name, of }) => {
    const [from, to] = [of(explanation.from) ?? '0', of(explanation.to) ?? '0'];
    if (!isDecimal(from) || !isDecimal(to)) return [];
    const amounts = amountsOfColumn(lines, name);
    return isZero(amounts.data) && isZero(amounts.logic) ? [] : waterfallChart({ name, from, to, ...amounts }, ends);
  });
  const table = html`<div class="dense">${splitTable(request, lines, request.viewer && LINES_SERVED)}</div>`;
  const isInUse = Object.keys(request.address.query).some((name) => name.startsWith('split_'));
  return [
    note(
      html`<b>From data</b> is the effect of changes in the source rows, under the formulas of version ${explanation.from.version}. <b>From logic</b> is the effect of changes in the formulas.`,
    ),
    charts.length > 0
      ? [
          html`<div class="cards waterfalls">${charts}</div>`,
          collapsible('Data against logic, row by row', table, isInUse),
        ]
      : table,
  ];
}

function sourceRows(request: PeriodRequest, open: OpenPeriod, why: Why, { causes, search }: Explanation): Content {
  if (!search || search.changedRows + causes.length === 0) return undefined;
  const inputs = why.pair.flatMap(({ snapshots }) => [...snapshots.values()]);
  const moved = `moved this ${request.address.query.row === undefined ? 'period' : 'row'}`;
  const found = causes.length === 0 ? `None of them ${moved}` : `These ${moved}, the largest first`;
  const further =
    request.viewer && request.address.query.search === undefined
      ? furtherLink(request, why, 'Search further')
      : html`The data team can search further with ${command('annals explain --max-seconds N --max-reruns N')}.`;
  const body = [
    search.changedRows > 0 &&
      note(`${counted(search.changedRows, 'source row')} changed between the two versions. ${found}.`),
    search.pastBudget &&
      notice(
        'info',
        html`<b>The search stopped early.</b> Rows that it had not told apart are given as groups, and some columns may be missing. The effects still add up. ${further}`,
      ),
    causes.length > 0 && causesTable(request, causes, inputs, request.viewer && LINES_SERVED),
    causes.length > 1 &&
      note(
        'Where rows interact, as a price and a quantity do, their shares depend on the order in which they were applied.',
      ),
    !search.rowByRow && note('Not every row was tried alone, so rows that cancel each other may be missing.'),
  ];
  return section('The source rows behind it', body, lineDownloads(request, open, 'causes', causes.length));
}

function whyNotSplit(request: PeriodRequest, why: Why): Content {
  const { outcome } = why;
  if (outcome === 'under_way') {
    return notice(
      'info',
      html`<b>This is still being worked out.</b> <a href="${linkWith(request, {})}">Wait for it</a>`,
    );
  }
  if (outcome === 'unasked') {
    return notice(
      'info',
      html`This calculates the report again from many rows, which takes a while. ${furtherLink(request, why, 'Work it out')}`,
    );
  }
  const cannot = html`<b>The changes cannot be split into data and logic${outcome === 'too_large' && ' here'}.</b>`;
  if (outcome === 'too_large') {
    return notice(
      'info',
      html`${cannot} Over ${grouped(MOST_EXPLAINED_ROWS)} rows differ. The review lists them all, and the data team can split them with ${command('annals explain')}.`,
    );
  }
  if ('failure' in outcome)
    return notice('bad', html`${cannot} The rerun failed: <span class="message">${outcome.failure}</span>`);
  const { obstacles } = outcome.explanation;
  const fixes = [...new Set(obstacles.flatMap(({ fix }) => fix ?? []))];
  return [
    notice('info', html`${cannot}${obstacles.map(({ message }) => html` ${message}`)}`),
    fixes.length > 0 &&
      collapsible(
        'For the data team',
        fixes.map((fix) => html`<pre>${fix}</pre>`),
      ),
  ];
}

function furtherLink(request: PeriodRequest, { blocksOthers }: Why, label: string): Content {
  const href = linkWith(request, { search: 'further', cause_page: undefined });
  return html`<a href="${href}">${label}</a>${blocksOthers && ' (the other pages wait meanwhile)'}`;
}
