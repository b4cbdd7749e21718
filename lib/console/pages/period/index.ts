/**
 * The pages of one period. `review-page` compares two stored versions and takes signatures, and `why-page` reruns the
 * logic to explain the difference. All start from `open-period`.
 */
import type { Page } from '../../frame/page.js';
import { changesPage } from './changes-page.js';
import { downloadPages } from './download-pages.js';
import { reviewPage } from './review-page.js';
import { rowsPage } from './rows-page.js';
import { trailPage } from './trail-page.js';
import { whyPage } from './why-page.js';
import { workbookPage } from './workbook-page.js';

export const PERIOD_PAGES: readonly Page[] = [
  reviewPage,
  changesPage,
  rowsPage,
  whyPage,
  trailPage,
  workbookPage,
  ...downloadPages,
];
