import { z } from 'zod';
import type { Cell } from '../../../database/database.js';
import { UsageError } from '../../../errors.js';
import { counted } from '../../../files/text/counted.js';
import { periodOfSegment, periodPath } from '../../../history/console-paths.js';
import { MOST_RECORDS_AT_ONCE } from '../../../stores/approvals/approval-store.js';
import { isZero } from '../../decimal.js';
import { figure, periodTitle, signed, time } from '../../frame/format.js';
import { type Content, html } from '../../frame/html.js';
import { listOf } from '../../frame/list.js';
import { definePage, type Page, type PageRequest } from '../../frame/page.js';
import { note } from '../../frame/parts.js';
import { listTable } from '../../frame/table.js';
import { decisionButton, decisionForm, hasSigned, subjectOf } from '../period/decision-form.js';
import { readHeadlines } from '../reports/headlines.js';
import { problemNotices, signOffOf, statusBadge } from '../reports/standing-parts.js';
import { readAllStandings, type Standing } from '../reports/standings.js';
import { closesOf } from './closes.js';
import { closeBadge, describeProgress, openPeriods } from './closes-page.js';

/** Of one report. A larger period shows its number of rows. */
const MOST_SUMMED_ROWS = 250_000;

type Figures = readonly (readonly [name: string, total: Cell])[];

/** One period in every report that has it, and the form that signs their latest versions in one act. */
export const closePage: Page = definePage({
  route: '/close/:period',
  sitePages: 500,
  query: z.object({}),
  async load(request) {
    const reports = await readAllStandings(request.session);
    const wanted = JSON.stringify(periodOfSegment(request.params.period));
    const close = closesOf(reports, request.timezone).find(({ values }) => JSON.stringify(values) === wanted);
    if (!close) throw new UsageError('unknown_period', 'No report has this period.');
    const list = listOf(request, close.periods, { pageSize: MOST_RECORDS_AT_ONCE });

    const figures = new Map<Standing, Figures>();
    for (const { report } of reports) {
      const shown = list.items.filter((period) => period.report === report);
      if (shown.length === 0) continue;
      const wanted = { all: shown, shown, mostRows: MOST_SUMMED_ROWS };
      const { names, totals } = await readHeadlines(request.session.database, report, wanted);
      for (const period of shown) {
        figures.set(period, totals.get(period.id)?.map((total, index) => [names[index] ?? '', total]) ?? []);
      }
    }
    return { reports, close, list, figures };
  },
  render({ reports, close, list, figures }, request) {
    const table = listTable(request, list, {
      name: 'Reports',
      stacks: true,
      columns: [
        { heading: 'Report', cell: (period) => reportCell(request, period) },
        { heading: 'Status', cell: ({ status }) => statusBadge(status) },
        {
          heading: 'Latest version',
          cell: ({ report, values, latest, recordedAt }) =>
            html`<a href="${request.link(periodPath(report.name, values))}">Review version ${latest}</a><small>${time(recordedAt, request.timezone)}</small>`,
        },
        { heading: 'Figures', isFigure: true, cell: (period) => figuresCell(period, figures.get(period) ?? []) },
        { heading: 'Sign-off', cell: (period) => signOffOf(period, request.timezone) },
      ],
    });
    const terms = note('You sign the version shown of each ticked report. If one cannot be signed, none is.');
    const body = list.items.some((period) => canSign(request, period))
      ? decisionForm(request, [table, terms], decisionButton('approve', 'Sign the ticked reports'))
      : [table, request.viewer && openPeriods(close).length > 0 && note('None of these waits for your signature.')];
    return {
      title: close.title,
      parents: [{ name: 'Close', href: request.link('/close') }],
      status: closeBadge(close),
      subtitle: `${describeProgress(close)} approved`,
      body: [problemNotices(reports), body],
    };
  },
});

function canSign(request: PageRequest, { report, status, latestState }: Standing): boolean {
  return (
    status !== 'approved' &&
    request.viewer?.maySign(report.name) === true &&
    !hasSigned(request, report.name, latestState)
  );
}

/** What was rejected, or changed by too little to matter, is signed only on purpose. */
function reportCell(request: PageRequest, period: Standing): Content {
  const { report, values, latest, digest, status, latestState } = period;
  const name = html`<span>${report.name}${values.length > 0 && html`<small>${periodTitle(values, request.timezone)}</small>`}</span>`;
  if (!canSign(request, period)) return [name, request.viewer && status !== 'approved' && whyNot(request, period)];
  const subject = subjectOf(report.name, { period: [...values], version: latest, digest });
  const isTicked = status !== 'immaterial' && latestState.status !== 'rejected';
  return html`<label class="pick"><input type="checkbox" name="subject" value="${subject}"${isTicked && html` checked`}>${name}</label>`;
}

function whyNot({ viewer }: PageRequest, { report }: Standing): Content {
  return html`<small>${viewer?.maySign(report.name) ? 'You have signed' : 'Not yours to sign'}</small>`;
}

function figuresCell({ rows, restatement }: Standing, figures: Figures): Content {
  if (figures.length === 0) return counted(rows, 'row');
  return figures.map(([name, total]) => {
    const change = restatement?.figures.find(({ column }) => column === name)?.change;
    const since = change && !isZero(change) && html`<small>${figure(change, signed)} since the approval</small>`;
    return html`<div><span class="absent">${name}</span> ${figure(total)}${since}</div>`;
  });
}
