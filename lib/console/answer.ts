/** From an address to a page, for the server and for `annals site`. */
import { ConnectionError } from '../database/database.js';
import { AnnalsError, UsageError } from '../errors.js';
import { secretsOf } from '../project/secrets/secrets.js';
import { type Address, addressOf, matchRoute, type QueryValues, urlOf } from './frame/address.js';
import { html } from './frame/html.js';
import { layOut } from './frame/layout.js';
import type { Download, Page, PageContext, View } from './frame/page.js';
import { notice } from './frame/parts.js';
import { PAGES } from './pages/index.js';

export interface PageAnswer {
  readonly status: 200 | 400 | 404 | 500;
  /** The whole document. */
  readonly html: string;
  readonly view: View;
  /** What it tells of, unless its status is 200. */
  readonly error?: AnnalsError;
}

/** A served page's `link`. */
export function servedLink(path: string, query?: QueryValues): string {
  return urlOf(addressOf(path, query));
}

export function pageAt({ path }: Address): Page | undefined {
  return PAGES.find(({ route }) => matchRoute(route, path));
}

/** A fault that a user can act on becomes a page. A lost connection, and a fault of annals itself, are thrown. */
export async function answer(context: PageContext, address: Address): Promise<PageAnswer | Download> {
  const page = pageAt(address);
  try {
    // PostgreSQL holds no text with a NUL, so such an address names nothing.
    if (!page || urlOf(address).includes('%00')) {
      throw new UsageError('unknown_page', 'There is no page at this address.');
    }
    const view = await page.answer(context, address, matchRoute(page.route, address.path) ?? {});
    return 'bytes' in view ? view : { status: 200, html: layOut(context, address, view), view };
  } catch (error) {
    if (!(error instanceof AnnalsError) || error instanceof ConnectionError) throw error;
    return errorAnswer(context, address, error);
  }
}

function errorAnswer(context: PageContext, address: Address, error: AnnalsError): PageAnswer {
  const isMissing = error.code.startsWith('unknown_') || error.code === 'no_versions';
  const status = isMissing ? 404 : error instanceof UsageError ? 400 : 500;
  const message = secretsOf(context.session.project).hide(error.message);
  const view = {
    title: { 400: 'This cannot be shown', 404: 'Not found', 500: 'This could not be read' }[status],
    body: notice(status === 500 ? 'bad' : 'warn', html`<span class="message">${message}</span>`),
    problems: [`${urlOf(address)} could not be read: ${message}`],
  };
  return { status, html: layOut(context, address, view), view, error };
}
