/**
 * Shows the history as static web pages. `gather/` reads what the pages show, within `limits`; `render/` turns that
 * into HTML without any query; and `site-folder` puts the files in place.
 */
import { join } from 'node:path';
import type { ReportSession } from '../reports/report-table.js';
import { gatherSite } from './gather/site-data.js';
import { OVERVIEW_FILE } from './render/file-names.js';
import { renderSite } from './render/render-site.js';
import { inspectFolder, publish } from './site-folder.js';

interface WrittenSite {
  /** The path of the page to open first. */
  readonly index: string;
  readonly pages: readonly string[];
  readonly bytes: number;
  /** Stale pages of an earlier site. */
  readonly removed: number;
  /** One for each report or snapshot that could not be read. */
  readonly warnings: readonly string[];
}

export async function writeSite(session: ReportSession, folder: string): Promise<WrittenSite> {
  // A wrong folder is refused before the slow part.
  await inspectFolder(folder);
  const site = await gatherSite(session);
  const pages = renderSite(site);
  return {
    index: join(folder, OVERVIEW_FILE),
    pages: [...pages.keys()],
    bytes: [...pages.values()].reduce((sum, text) => sum + Buffer.byteLength(text), 0),
    removed: await publish(folder, pages),
    warnings: [...site.reports, ...site.snapshots].flatMap(({ table, content }) =>
      'problem' in content ? `The ${table.kind} ${table.name} could not be read: ${content.problem}` : [],
    ),
  };
}
