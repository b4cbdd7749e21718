import { counted } from '../../../files/text/counted.js';
import type { Version } from '../../../ledger/report-versions.js';
import { loadStoredVersion } from '../../../reports/read/provenance.js';
import { downloadLinks } from '../../frame/downloads.js';
import { getForm } from '../../frame/forms.js';
import { type Content, html } from '../../frame/html.js';
import { definePage, type Page } from '../../frame/page.js';
import { section } from '../../frame/parts.js';
import { slowPart } from '../../frame/slow-part.js';
import {
  type Changes,
  type ChangesFilter,
  changesFilter,
  changesSection,
  loadPair,
  readChanges,
} from './changes-table.js';
import { figureTiles } from './figure-tiles.js';
import { periodHeading } from './heading.js';
import {
  type OpenPeriod,
  openPeriod,
  PERIOD_ROUTE,
  type PeriodRequest,
  pairOf,
  pairQuery,
  queryOfPair,
} from './open-period.js';
import { readRows, rowsTable } from './rows-table.js';
import { signOffSection } from './sign-off.js';
import { standingNotice } from './standing.js';
import { readTotals } from './totals.js';
import { versionField } from './version-words.js';

/** Of both versions. More are compared once the page is there. */
const MOST_ROWS_AT_ONCE = 40_000;

/** What moved between two versions and why, and the form that signs the later one. A first version shows its rows. */
export const reviewPage: Page = definePage({
  route: PERIOD_ROUTE,
  query: pairQuery.extend(changesFilter.shape),
  async load(request) {
    const open = await openPeriod(request);
    const { from, to } = pairOf(open, request.query);
    const isQuick = from && from.rows + to.rows <= MOST_ROWS_AT_ONCE;
    return {
      open,
      from,
      to,
      totals: await readTotals(open, from ? [from, to] : [to]),
      changes: isQuick ? await readChanges(request, open, await loadPair(open, [from, to])) : undefined,
      rows: from ? undefined : await readRows(request, open, await loadStoredVersion(open.session, open.report, to)),
    };
  },
  render({ open, from, to, totals, changes, rows }, request) {
    const chooser = html`
      ${versionField('Compare', 'from', open, from ?? to)}${versionField('with', 'to', open, to)}<button>Compare</button>`;
    const downloads = downloadLinks(request, `${open.path}/rows`, { version: to.version });
    const heading = periodHeading(request, open, 'review', { from, to });
    const toSignOff = html`<a class="button" href="#sign-off">Go to sign-off</a>`;
    return {
      ...heading,
      actions: request.viewer?.maySign(open.report.name) ? [heading.actions, toSignOff] : heading.actions,
      body: [
        standingNotice(request, open),
        open.versions.length > 1 && getForm(request, open.path, {}, chooser),
        figureTiles(totals, from, to),
        from && comparison(request, open, [from, to], changes),
        rows && section(`${counted(to.rows, 'row')} in version ${to.version}`, rowsTable(request, rows), downloads),
        signOffSection(request, open, to),
      ],
    };
  },
});

function comparison(
  request: PeriodRequest<ChangesFilter>,
  open: OpenPeriod,
  [from, to]: readonly [Version, Version],
  changes: Changes | undefined,
): Content {
  // A served page names both versions, since a run may add one before a part is fetched.
  const query = request.viewer ? { from: from.version, to: to.version } : queryOfPair(open, from, to);
  const differ = changes ? changes.counts.length > 0 : from.digest !== to.digest;
  return [
    changes
      ? changesSection(request, open, changes)
      : slowPart(request, 'See what changed', `${open.path}/changes`, query),
    differ && slowPart(request, 'See why it changed: data, logic and source rows', `${open.path}/why`, query),
  ];
}
