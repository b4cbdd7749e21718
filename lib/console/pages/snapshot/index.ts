import type { Page } from '../../frame/page.js';
import { columnsPage } from './columns-page.js';
import { keyPage } from './key-page.js';
import { snapshotPage } from './overview-page.js';
import { snapshotDownload, snapshotRowsPage } from './rows-page.js';
import { snapshotsPage } from './snapshots-page.js';

export const SNAPSHOT_PAGES: readonly Page[] = [
  snapshotsPage,
  snapshotPage,
  columnsPage,
  snapshotRowsPage,
  snapshotDownload,
  keyPage,
];
