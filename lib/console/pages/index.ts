import type { Page } from '../frame/page.js';
import { PERIOD_PAGES } from './period/index.js';
import { SNAPSHOT_PAGES } from './snapshot/index.js';

/** Every page and download. The first whose route fits an address answers it. */
export const PAGES: readonly Page[] = [...PERIOD_PAGES, ...SNAPSHOT_PAGES];
