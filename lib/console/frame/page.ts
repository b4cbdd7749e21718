/** What a page is. It knows no HTTP library: the server and `annals site` both reach it through `answer.ts`. */
import type { z } from 'zod';
import type { ReadOptions } from '../../database/database.js';
import { CANONICAL_SETTINGS } from '../../database/settings.js';
import { UsageError } from '../../errors.js';
import type { ReportSession } from '../../reports/report-table.js';
import type { Address, QueryValues } from './address.js';
import type { Content } from './html.js';

export interface Viewer {
  readonly name: string;
  /** Whether the viewer's decisions are recorded as verified. */
  readonly verified: boolean;
  readonly canSignOut: boolean;
  maySign(report: string): boolean;
  /** With it a form counts once, and shows that it is from one of our pages. */
  newFormKey(): string;
}

/** What the server, or the writer of a site, gives every page. */
export interface PageContext {
  /** Its login may be one that cannot write. */
  readonly session: ReportSession;
  /** Absent in a written site, which has no forms, downloads, sorting or filters. */
  readonly viewer: Viewer | undefined;
  /**
   * The one way to link: a URL when served, and a file's name in a site, which then gets that page too.
   * A page that `isNeeded` is written whatever its route's `sitePages`.
   */
  link(path: string, query?: QueryValues, options?: { readonly isNeeded: boolean }): string;
  /** Stands above the page, such as the outcome of a form. */
  readonly notice?: Content;
}

type ParamNames<Route> = Route extends `${string}:${infer Name}/${infer Rest}`
  ? Name | ParamNames<Rest>
  : Route extends `${string}:${infer Name}`
    ? Name
    : never;

export interface PageRequest<Route extends string = string, Query = unknown> extends PageContext {
  readonly address: Address;
  /** The route's `:name` segments, decoded. */
  readonly params: Readonly<Record<ParamNames<Route>, string>>;
  readonly query: Query;
  readonly timezone: string;
}

/** A page's own content. The layout goes around it. */
export interface View {
  readonly title: string;
  /** The pages above this one, from the top. */
  readonly parents?: readonly { readonly name: string; readonly href: string }[];
  /** Beside the title, such as a badge. */
  readonly status?: Content;
  readonly subtitle?: Content;
  /** At the right of the title: buttons and downloads. */
  readonly actions?: Content;
  /** Between the title and the body, such as tabs. Unlike the body, it is left out where the page is a slow part. */
  readonly lead?: Content;
  readonly body: Content;
  /** The browser loads a served page again after this long. */
  readonly refreshSeconds?: number | undefined;
  /** What could not be read. `annals site` warns of each, and fails. */
  readonly problems?: readonly string[];
}

export interface Download {
  readonly fileName: string;
  readonly mediaType: string;
  readonly bytes: Uint8Array;
}

export interface Page {
  /** Such as `/reports/:report`. */
  readonly route: string;
  /**
   * How many pages of this route `annals site` writes. Without it, an address that has no query is always written, and
   * the others get a default. A link to a page that is not written leads to one that says so.
   */
  readonly sitePages?: number | undefined;
  answer(context: PageContext, address: Address, params: Readonly<Record<string, string>>): Promise<View | Download>;
}

interface PageDefinition<Route extends string, Query, Data> extends Pick<Page, 'sitePages'> {
  readonly route: Route;
  /** A list reads its own part of the query. */
  readonly query: z.ZodType<Query>;
  /** Makes all the queries. */
  load(request: PageRequest<Route, Query>): Promise<Data>;
  render(data: Data, request: PageRequest<Route, Query>): View | Download;
}

export function definePage<Route extends string, Query, Data>(definition: PageDefinition<Route, Query, Data>): Page {
  return {
    route: definition.route,
    sitePages: definition.sitePages,
    async answer(context, address, params) {
      const request: PageRequest<Route, Query> = {
        ...context,
        address,
        params: params as PageRequest<Route>['params'],
        query: parseQuery(definition.query, address.query),
        timezone: context.session.project.manifest.timezone,
      };
      return definition.render(await definition.load(request), request);
    },
  };
}

export function parseQuery<Query>(schema: z.ZodType<Query>, values: QueryValues): Query {
  const parsed = schema.safeParse(values);
  if (parsed.success) return parsed.data;
  const faults = parsed.error.issues.map(({ path, message }) => `${path.join('.')}: ${message}`);
  throw new UsageError('invalid_address', `The address has a value that this page cannot use (${faults.join('; ')}).`);
}

/** For a page's queries of rows. Compiling one takes longer than it saves. */
export function pageOptions(timezone: string): ReadOptions {
  return { settings: { ...CANONICAL_SETTINGS, TimeZone: timezone, jit: 'off', work_mem: '64MB' } };
}

/** A link to the same page, with some of its query changed. */
export function linkWith({ link, address }: PageRequest, changes: QueryValues): string {
  return link(address.path, { ...address.query, ...changes });
}
