/** Writes the console's pages as files that open from disk. */
import { join } from 'node:path';
import type { ReportSession } from '../../reports/report-table.js';
import { collectPages } from './collect-pages.js';
import { INDEX_FILE } from './file-names.js';
import { inspectFolder, publish } from './site-folder.js';

interface WrittenSite {
  /** The path of the page to open first. */
  readonly index: string;
  readonly pages: readonly string[];
  readonly bytes: number;
  /** Stale pages of an earlier site. */
  readonly removed: number;
  /** Pages past the limits of a site. */
  readonly leftOut: number;
  /** What could not be read. */
  readonly warnings: readonly string[];
}

export async function writeSite(session: ReportSession, folder: string): Promise<WrittenSite> {
  // A wrong folder is refused before the slow part.
  await inspectFolder(folder);
  const { documents, leftOut, warnings } = await collectPages(session);
  const { bytes, removed } = await publish(folder, documents);
  return { index: join(folder, INDEX_FILE), pages: [...documents.keys()], bytes, removed, leftOut, warnings };
}
