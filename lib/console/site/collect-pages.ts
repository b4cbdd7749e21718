/**
 * Finds the pages of a site by following their links, from the first page on. Each page has its own queries, so a run
 * that commits meanwhile may show on some pages and not on others.
 */
import type { ReportSession } from '../../reports/report-table.js';
import { answer, pageAt } from '../answer.js';
import { type Address, addressOf } from '../frame/address.js';
import { html } from '../frame/html.js';
import { layOut } from '../frame/layout.js';
import type { Page, PageContext, View } from '../frame/page.js';
import { command, emptyState, note } from '../frame/parts.js';
import { SLOW_PART } from '../frame/slow-part.js';
import { fileOf, INDEX_FILE, UNWRITTEN_FILE } from './file-names.js';

/** For each route, of its addresses that have a query, such as the later pages of a list. */
const DEFAULT_PAGES = 200;
/** For the limited pages of each route. Only a very large history takes so long. */
const MOST_SECONDS = 60;

const UNWRITTEN_ADVICE = html`The history is too large for a site to have every page. ${command('annals serve')} shows it.`;
const UNWRITTEN: View = { title: 'Not in this site', body: emptyState('This page was left out', UNWRITTEN_ADVICE) };

export interface CollectedPages {
  /** By file name. A document is made when it is written, since each repeats the style sheet. */
  readonly documents: ReadonlyMap<string, () => string>;
  /** How many pages were linked to, and left out. */
  readonly leftOut: number;
  readonly warnings: readonly string[];
}

export async function collectPages(session: ReportSession): Promise<CollectedPages> {
  const linked = new Map([[INDEX_FILE, addressOf('/')]]);
  const needed = new Set<string>();
  const waiting = new Map(linked);
  const context: PageContext = {
    session,
    viewer: undefined,
    link(path, query, options) {
      const address = addressOf(path, query);
      const file = fileOf(address);
      if (!linked.has(file) || (options?.isNeeded && !needed.has(file))) waiting.set(file, address);
      if (options?.isNeeded) needed.add(file);
      linked.set(file, address);
      return file;
    },
  };

  const written = new Map<string, { address: Address; view: View }>();
  const warnings = new Set<string>();
  const spentOn = new Map<Page, { pages: number; seconds: number }>();
  // The loop also visits what is linked while it runs. A page that was left out comes again if it turns out to be needed.
  for (const [file, address] of waiting) {
    waiting.delete(file);
    const page = pageAt(address);
    if (!page || written.has(file)) continue;
    const mostPages = needed.has(file) ? Number.POSITIVE_INFINITY : mostPagesLike(page, address);
    const isLimited = Number.isFinite(mostPages);
    const { pages, seconds } = spentOn.get(page) ?? { pages: 0, seconds: 0 };
    if (isLimited && (pages >= mostPages || seconds >= MOST_SECONDS)) continue;
    const startedAt = performance.now();
    const answered = await answer(context, address);
    if (isLimited) spentOn.set(page, { pages: pages + 1, seconds: seconds + (performance.now() - startedAt) / 1000 });
    if (!('view' in answered)) continue;
    written.set(file, { address, view: answered.view });
    for (const problem of answered.view.problems ?? []) warnings.add(problem);
  }

  const leftOut = linked.size - written.size;
  if (leftOut > 0) written.set(UNWRITTEN_FILE, { address: addressOf(''), view: UNWRITTEN });
  const bodyOf = (file: string): string =>
    html`${written.get(file)?.view.body ?? note(html`<b>A part was left out.</b> ${UNWRITTEN_ADVICE}`)}`.text;
  // Users' text has no bare quotes or angle brackets by now, so these find only our own markup.
  const documentOf = (address: Address, view: View): string =>
    layOut(context, address, view)
      .replace(SLOW_PART, (_, file: string) => bodyOf(file))
      .replace(/ href="([\w-]+\.html)/g, (link, file: string) =>
        written.has(file) ? link : ` href="${UNWRITTEN_FILE}`,
      );
  const documents = [...written].map(([file, { address, view }]) => [file, () => documentOf(address, view)] as const);
  return { documents: new Map(documents), leftOut, warnings: [...warnings] };
}

function mostPagesLike({ sitePages }: Page, { query }: Address): number {
  return sitePages ?? (Object.keys(query).length > 0 ? DEFAULT_PAGES : Number.POSITIVE_INFINITY);
}
