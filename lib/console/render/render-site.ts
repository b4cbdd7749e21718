import { hasDetail } from '../gather/reports.js';
import type { SiteData } from '../gather/site-data.js';
import { OVERVIEW_FILE, periodFile, tableFile } from './file-names.js';
import { layOut, type Page } from './layout.js';
import { overviewPage } from './overview-page.js';
import { periodPage } from './period-page.js';
import { reportPage, unreadablePage } from './report-page.js';
import { snapshotPage } from './snapshot-page.js';

/** The text of every page, by file name. */
export function renderSite(site: SiteData): Map<string, string> {
  const files = new Map<string, string>();
  const add = (file: string, page: Page): void => void files.set(file, layOut(site, page));
  add(OVERVIEW_FILE, overviewPage(site));
  for (const { table, content } of site.reports) {
    add(tableFile(table), 'problem' in content ? unreadablePage(table, content) : reportPage(site, table, content));
    const details = 'periods' in content ? content.periods.filter(hasDetail) : [];
    for (const detail of details) add(periodFile(table, detail.period), periodPage(site, detail));
  }
  for (const { table, content } of site.snapshots) {
    add(tableFile(table), 'problem' in content ? unreadablePage(table, content) : snapshotPage(site, table, content));
  }
  return files;
}
