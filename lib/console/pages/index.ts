import type { Page } from '../frame/page.js';

/** Every page and download. The first whose route fits an address answers it. */
export const PAGES: readonly Page[] = [];
