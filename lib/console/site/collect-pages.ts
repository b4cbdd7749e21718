/** Finds the pages of a site by following their links, from the first page on. */
import type { ReportSession } from '../../reports/report-table.js';
import { answer, pageAt } from '../answer.js';
import { type Address, addressOf } from '../frame/address.js';
import { html } from '../frame/html.js';
import { layOut } from '../frame/layout.js';
import type { Page, PageContext, View } from '../frame/page.js';
import { command, emptyState, note } from '../frame/parts.js';
import { SLOW_PART } from '../frame/slow-part.js';
import { fileOf, INDEX_FILE, UNWRITTEN_FILE } from './file-names.js';

/** For each route, over its addresses that have a query, such as the later pages of a list. */
const DEFAULT_SECONDS = 20;

const UNWRITTEN_ADVICE = html`It would have taken too long to write. ${command('annals serve')} shows it.`;
const UNWRITTEN: View = { title: 'Not in this site', body: emptyState('This page was left out', UNWRITTEN_ADVICE) };

export interface CollectedPages {
  /** By file name. A document is made when it is written, since each repeats the style sheet. */
  readonly documents: ReadonlyMap<string, () => string>;
  /** How many pages were linked to, and left out for lack of time. */
  readonly leftOut: number;
  readonly warnings: readonly string[];
}

export async function collectPages(session: ReportSession): Promise<CollectedPages> {
  const linked = new Map([[INDEX_FILE, addressOf('/')]]);
  const context: PageContext = {
    session,
    viewer: undefined,
    link(path, query) {
      const address = addressOf(path, query);
      const file = fileOf(address);
      linked.set(file, address);
      return file;
    },
  };

  const written = new Map<string, { address: Address; view: View }>();
  const warnings = new Set<string>();
  const secondsSpent = new Map<Page, number>();
  let leftOut = 0;
  // The loop also visits what is linked while it runs.
  for (const [file, address] of linked) {
    const page = pageAt(address);
    if (!page) continue;
    const seconds = page.siteSeconds ?? (Object.keys(address.query).length > 0 ? DEFAULT_SECONDS : undefined);
    const spent = secondsSpent.get(page) ?? 0;
    if (seconds !== undefined && spent >= seconds) {
      leftOut += 1;
      continue;
    }
    const startedAt = performance.now();
    const answered = await answer(context, address);
    if (seconds !== undefined) secondsSpent.set(page, spent + (performance.now() - startedAt) / 1000);
    if (!('view' in answered)) continue;
    written.set(file, { address, view: answered.view });
    for (const problem of answered.view.problems ?? []) warnings.add(problem);
  }

  if (linked.size > written.size) written.set(UNWRITTEN_FILE, { address: addressOf(''), view: UNWRITTEN });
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
