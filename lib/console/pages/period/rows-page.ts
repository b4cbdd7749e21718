import { z } from 'zod';
import { counted } from '../../../files/text/counted.js';
import { loadStoredVersion } from '../../../reports/read/provenance.js';
import { downloadLinks } from '../../frame/downloads.js';
import { time } from '../../frame/format.js';
import { getForm } from '../../frame/forms.js';
import { html } from '../../frame/html.js';
import { definePage, type Page } from '../../frame/page.js';
import { note, section } from '../../frame/parts.js';
import { figureTiles } from './figure-tiles.js';
import { periodHeading } from './heading.js';
import { openPeriod, PERIOD_ROUTE, versionNumber, versionOf } from './open-period.js';
import { readRows, rowsTable } from './rows-table.js';
import { versionBadge } from './standing.js';
import { readTotals } from './totals.js';
import { versionField, whyRecorded } from './version-words.js';

/** All rows of any version. */
export const rowsPage: Page = definePage({
  route: `${PERIOD_ROUTE}/rows`,
  query: z.object({ version: versionNumber }),
  async load(request) {
    const open = await openPeriod(request);
    const version = versionOf(open, request.query.version);
    const rows = await readRows(request, open, await loadStoredVersion(open.session, open.report, version));
    return { open, version, rows, totals: await readTotals(open, [version]) };
  },
  render({ open, version, rows, totals }, request) {
    const path = `${open.path}/rows`;
    const chooser = html`${versionField('Version', 'version', open, version)}<button>Show</button>`;
    const recorded = html`${whyRecorded(version)}. Recorded on ${time(version.recordedAt, request.timezone)}.`;
    return {
      ...periodHeading(request, open, 'rows', { to: version }),
      body: [
        open.versions.length > 1 && getForm(request, path, {}, chooser),
        figureTiles(totals, undefined, version),
        section(
          `${counted(version.rows, 'row')} in version ${version.version}`,
          [note(html`${recorded} ${versionBadge(open, version)}`), rowsTable(request, rows)],
          downloadLinks(request, path, { version: version.version }),
        ),
      ],
    };
  },
});
