/** What stands above each page of a period: its title, its status and the tabs. */
import { counted } from '../../../files/text/counted.js';
import { reportPath } from '../../../history/console-paths.js';
import type { Version } from '../../../ledger/report-versions.js';
import { periodTitle, time } from '../../frame/format.js';
import { html } from '../../frame/html.js';
import type { View } from '../../frame/page.js';
import { tabs } from '../../frame/parts.js';
import { type OpenPeriod, type PeriodRequest, pairOf, queryOfPair } from './open-period.js';
import { standingBadge } from './standing.js';

export function parentsOf({ link }: PeriodRequest, { report }: OpenPeriod): NonNullable<View['parents']> {
  return [
    { name: 'Reports', href: link('/reports') },
    { name: report.name, href: link(reportPath(report.name)) },
  ];
}

/** The tabs keep the versions that are `shown`. */
export function periodHeading(
  request: PeriodRequest,
  open: OpenPeriod,
  current: 'review' | 'rows' | 'trail',
  shown: { readonly from?: Version | undefined; readonly to: Version } = { to: open.latest },
): Omit<View, 'body'> {
  const { link, timezone } = request;
  const { path, latest, versions } = open;
  const pair = queryOfPair(open, shown.from ?? pairOf(open, { to: shown.to.version }).from, shown.to);
  return {
    title: periodTitle(open.period.values, timezone),
    parents: parentsOf(request, open),
    status: standingBadge(open),
    subtitle: html`${counted(versions.length, 'version')}, last recorded on ${time(latest.recordedAt, timezone)}`,
    actions:
      request.viewer &&
      html`<a class="button" href="${link(`${path}/workbook/download`, { ...pair, to: shown.to.version })}">Workbook for an auditor</a>`,
    lead: tabs('Pages of this period', [
      { label: 'Review', href: link(path, pair), isCurrent: current === 'review' },
      { label: 'Rows', href: link(`${path}/rows`, { version: pair.to }), isCurrent: current === 'rows' },
      { label: 'Versions and trail', href: link(`${path}/trail`), isCurrent: current === 'trail' },
    ]),
  };
}

/** Of a page that is also shown as a part of the review. */
export function partHeading(request: PeriodRequest, open: OpenPeriod, from: Version, to: Version): Omit<View, 'body'> {
  const back = request.link(open.path, queryOfPair(open, from, to));
  return {
    ...periodHeading(request, open, 'review', { from, to }),
    actions: html`<a class="button" href="${back}">Back to the review</a>`,
  };
}
