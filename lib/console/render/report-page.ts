import { counted } from '../../files/text/counted.js';
import type { TableRecord } from '../../ledger/batches.js';
import { type Content, html } from '../frame/html.js';
import { hasDetail, type PeriodSummary, type Report } from '../gather/reports.js';
import type { SiteData } from '../gather/site-data.js';
import type { Unreadable } from '../gather/unreadable.js';
import { LIMITS } from '../limits.js';
import { commandLine } from './commands.js';
import { periodFile } from './file-names.js';
import { clipped, grouped, keyName, time } from './format.js';
import type { Page } from './layout.js';
import { badge, callout, leftOut, note, omittedNote, seeCommand, table, tiles } from './parts.js';
import { figureOrNoRow } from './trend-chart.js';

const STATUS_BADGES = {
  approved: badge('good', '✓ approved'),
  restated: badge('warn', 'restated'),
  awaiting: badge('plain', 'awaiting approval'),
};

export function reportPage({ manifest }: SiteData, report: TableRecord, { periods }: Report): Page {
  const count = (wanted: PeriodSummary['status']): string =>
    grouped(periods.filter(({ status }) => status === wanted).length);
  const shown = periods.filter((period, index) => index < LIMITS.listedPeriods || hasDetail(period));
  const withoutPage = shown.filter((period) => !hasDetail(period)).length;
  const listing = seeCommand(commandLine('versions', report.name));
  const body = [
    periodsTable(report, shown, manifest.timezone),
    withoutPage > 0 &&
      leftOut(
        html`the pages of ${counted(withoutPage, 'period')} with no newer version or approval than the others. ${listing}`,
      ),
    omittedNote({ shown, total: periods.length }, 'periods, the oldest', listing),
  ];
  return {
    title: report.name,
    category: `Report · ${counted(periods.length, 'period')}`,
    summary: tiles([
      ['Restated', count('restated'), 'changed since their approval'],
      ['Awaiting approval', count('awaiting'), 'have no approved version'],
      ['Approved', count('approved'), 'and unchanged since'],
    ]),
    sections: [{ id: 'periods', title: 'Periods', body }],
  };
}

export function unreadablePage({ name, kind }: TableRecord, { problem }: Unreadable): Page {
  return {
    title: name,
    category: kind === 'report' ? 'Report' : 'Snapshot',
    summary: unreadable({ problem }),
    sections: [],
  };
}

export function unreadable({ problem }: Unreadable): Content {
  return callout('bad', html`<b>It could not be read.</b> ${clipped(problem, 1000)}. ${seeCommand('annals doctor')}`);
}

export function periodTitle({ period }: PeriodSummary): string {
  return period.values.length === 0 ? 'The whole report' : keyName(period.values);
}

/** Where each period stands, with the report's first figure as it was approved and as it is. */
export function periodsTable(report: TableRecord, periods: readonly PeriodSummary[], timezone: string): Content {
  if (periods.length === 0) return note('It has had no rows yet.');
  const details = periods.filter(hasDetail);
  const first = details[0]?.series.figures.shown[0];
  const isSum = details.some(({ charted }) => charted.some(({ rows }) => rows > 1));
  const rows = periods.map((summary) => {
    const { period, status, versionCount, recordedAt, approval, latest } = summary;
    const sumIn = (version: number | undefined): Content =>
      hasDetail(summary) && version !== undefined && figureOrNoRow(summary.series.sums.get(version)?.[0]);
    return [
      hasDetail(summary)
        ? html`<a href="${periodFile(report, period)}">${periodTitle(summary)}</a>`
        : periodTitle(summary),
      STATUS_BADGES[status],
      ...(first === undefined ? [] : [sumIn(approval?.version), sumIn(latest)]),
      grouped(versionCount),
      time(recordedAt, timezone),
    ];
  });
  const sums =
    first === undefined
      ? []
      : ['Approved', 'Latest'].map((which) => ({ figures: `${which} ${isSum ? 'sum of ' : ''}${first}` }));
  return table(
    `Periods of ${report.name}`,
    ['Period', 'Status', ...sums, { figures: 'Versions' }, 'Last recorded'],
    rows,
  );
}
