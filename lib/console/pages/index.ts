import type { Page } from '../frame/page.js';
import { attentionPage } from './attention/attention.js';
import { periodListPages } from './attention/period-lists.js';
import { closePage } from './close/close-page.js';
import { closesPage } from './close/closes-page.js';
import { PERIOD_PAGES } from './period/index.js';
import { archivePage } from './project/archive.js';
import { contractsPage } from './project/contracts.js';
import { drawingPage, graphPage } from './project/graph.js';
import { jobsPage } from './project/jobs.js';
import { reportPage } from './reports/report.js';
import { reportsPage } from './reports/reports.js';
import { runPage } from './runs/run.js';
import { runsPage } from './runs/runs.js';
import { SNAPSHOT_PAGES } from './snapshot/index.js';

/** Every page and download. The first whose route fits an address answers it. */
export const PAGES: readonly Page[] = [
  attentionPage,
  ...periodListPages,
  reportsPage,
  reportPage,
  ...PERIOD_PAGES,
  closesPage,
  closePage,
  ...SNAPSHOT_PAGES,
  runsPage,
  runPage,
  jobsPage,
  contractsPage,
  archivePage,
  graphPage,
  drawingPage,
];
