import { counted } from '../../../files/text/counted.js';
import { loadStoredVersion } from '../../../reports/read/provenance.js';
import { getForm } from '../../frame/forms.js';
import { type Content, html } from '../../frame/html.js';
import { definePage, type Page } from '../../frame/page.js';
import { section } from '../../frame/parts.js';
import { slowPart } from '../../frame/slow-part.js';
import { type Changes, changesFilter, changesTable, readChanges } from './changes-table.js';
import { figureTiles } from './figure-tiles.js';
import { downloadLinks } from './files.js';
import {
  type OpenPeriod,
  openPeriod,
  PERIOD_ROUTE,
  type PeriodRequest,
  pairOf,
  pairQuery,
  periodHeading,
  queryOfPair,
} from './open-period.js';
import { readRows, rowsTable } from './rows-table.js';
import { signOffSection } from './sign-off.js';
import { standingNotice } from './standing.js';
import { readTotals } from './totals.js';
import { versionField } from './version-words.js';

/** What moved between two versions and why, and the form that signs the later one. A first version shows its rows. */
export const reviewPage: Page = definePage({
  route: PERIOD_ROUTE,
  query: pairQuery.extend(changesFilter.shape),
  async load(request) {
    const open = await openPeriod(request);
    const { session, report } = open;
    const { from, to } = pairOf(open, request.query);
    const later = await loadStoredVersion(session, report, to);
    const content = from
      ? await readChanges(request, open, [await loadStoredVersion(session, report, from), later])
      : await readRows(request, open, later);
    return { open, from, to, content, totals: await readTotals(open, from ? [from, to] : [to]) };
  },
  render({ open, from, to, content, totals }, request) {
    const chooser = html`
      ${versionField('Compare', 'from', open, from ?? to)}${versionField('with', 'to', open, to)}<button>Compare</button>`;
    const shown =
      'counts' in content
        ? [
            section(
              `What changed from version ${from?.version} to ${to.version}`,
              changesTable(request, open, content),
              downloadLinks(request, `${open.path}/changes`, { from: from?.version, to: to.version }),
            ),
            whySection(request, open, content),
          ]
        : section(
            `${counted(to.rows, 'row')} in version ${to.version}`,
            rowsTable(request, content),
            downloadLinks(request, `${open.path}/rows`, { version: to.version }),
          );
    return {
      ...periodHeading(request, open, 'review', { from, to }),
      actions: request.viewer?.maySign(open.report.name) && html`<a class="button" href="#sign-off">Go to sign-off</a>`,
      body: [
        standingNotice(request, open),
        open.versions.length > 1 && getForm(request, open.path, {}, chooser),
        figureTiles(totals, from, to),
        shown,
        signOffSection(request, open, to),
      ],
    };
  },
});

function whySection(request: PeriodRequest, open: OpenPeriod, { pair: [from, to], counts }: Changes): Content {
  const label = 'See the data and the logic behind these changes';
  // A served page pins both versions, since a run may add one before the explanation is fetched.
  const query = request.viewer
    ? { from: from.version.version, to: to.version.version }
    : queryOfPair(open, from.version, to.version);
  return counts.length > 0 && slowPart(request, label, `${open.path}/why`, query);
}
