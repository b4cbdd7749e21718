/** Reads one page of a long list, sorted and filtered as the address says. `table.ts` shows it. */
import { z } from 'zod';
import type { ReadOptions } from '../../database/database.js';
import { anyOf, join, raw, type Sql, sql } from '../../database/sql.js';
import { readJson } from '../../ledger/json-queries.js';
import { type PageRequest, pageOptions, parseQuery } from './page.js';

const ROWS_SERVED = 50;
/** A file has more, since a site has no filter but the browser's. */
const ROWS_IN_A_FILE = 500;

/** A list that a site must have whole gets longer files, since each is a query of all its rows. */
const WHOLE_LIST = { files: 20, mostRows: 500_000 };

const EARLY_PAGES = 20;

/** A filter counts as rare if it keeps at most `matches` of the first `rows`. */
const RARE = { rows: 2000, matches: 100 };

const stateSchema = z.object({
  page: z.coerce.number().int().min(1).max(1e9).default(1),
  sort: z.string().optional(),
  order: z.enum(['asc', 'desc']).default('asc'),
  q: z.string().trim().max(200).default(''),
});

interface ListOptions {
  /** Goes before `page`, `sort`, `order` and `q` in the address, where a page has several lists. */
  readonly prefix?: string;
  readonly pageSize?: number;
}

type ListState = z.infer<typeof stateSchema> & Required<ListOptions>;

export interface List<Item> extends ListState {
  readonly items: readonly Item[];
  /** Of all pages, after the filter. */
  readonly total: number;
  readonly canFilter: boolean;
  /** Whether a site has all its pages. */
  readonly isNeeded?: boolean;
}

/** All but `rows` are expressions over its columns, which they may also reach as `listed`. */
export interface ListQuery<Item> extends ListOptions {
  readonly rows: Sql;
  /** The JSON of one item. It is worked out only for the rows of the page. */
  readonly item: Sql;
  readonly schema: z.ZodType<Item>;
  /** The usual order, which also settles ties. It must leave none itself. */
  readonly order: Sql;
  /** The opposite of `order`. With it, the last pages are read from the end. */
  readonly backwards?: Sql;
  /** By the name that a column of the table gives as its `sort`. */
  readonly sorts?: Readonly<Record<string, Sql>>;
  /** The filter keeps the rows that have its text in one of these, in any letter case. */
  readonly searched?: readonly Sql[];
  /** The number of `rows`, if it is known without counting. */
  readonly total?: number;
  /** A site then has all its pages, unless the list is huge. */
  readonly isNeeded?: boolean;
  /** Whether the first of `rows` come without reading them all, so that a filter can be tried on those. */
  readonly canSample?: boolean;
  readonly options?: ReadOptions;
}

export async function readList<Item>(request: PageRequest, query: ListQuery<Item>): Promise<List<Item>> {
  const { database } = request.session;
  const { rows, item, schema, sorts = {}, searched = [], options = pageOptions('UTC') } = query;
  const wanted = stateOf(request, query, Object.keys(sorts));
  const isFiltered = wanted.q !== '' && searched.length > 0;
  const matches = searched.flatMap((text) => spellingsOf(wanted.q).map((part) => contains(text, part)));
  const kept = sql`(${rows}) as listed where ${isFiltered ? anyOf(matches) : true}`;
  const sort = wanted.sort === undefined ? undefined : sorts[wanted.sort];
  const order = join([...(sort ? [sql`${sort} ${raw(wanted.order)} nulls last`] : []), query.order]);
  const read = (chosen: Sql, limit: number, offset: number): Promise<Item[]> => {
    const page = sql`
      select ${item}
      from (select * from ${kept} order by ${chosen} limit ${limit} offset ${offset}) as listed
      order by ${order}`;
    return readJson(database, page, schema, options);
  };

  if (isFiltered && query.canSample) {
    const sample = sql`
      select to_jsonb(count(*)) from (select * from (${rows}) as listed limit ${RARE.rows}) as listed where ${anyOf(matches)}`;
    const [found = 0] = await readJson(database, sample, z.number(), options);
    if (found <= RARE.matches)
      return readInOneScan(request, { ...query, rows: sql`select * from ${kept}`, order, options }, wanted);
  }

  // Each may read the whole table, so an early page is read while the rows are counted.
  const [[total = 0], early] = await Promise.all([
    query.total === undefined || isFiltered
      ? readJson(database, sql`select to_jsonb(count(*)) from ${kept}`, z.number(), options)
      : [query.total],
    request.viewer && wanted.page <= EARLY_PAGES ? read(order, wanted.pageSize, firstIndex(wanted)) : undefined,
  ]);
  const isNeeded = !request.viewer && query.isNeeded === true && total <= WHOLE_LIST.mostRows;
  const pageSize = Math.max(wanted.pageSize, isNeeded ? Math.ceil(total / WHOLE_LIST.files) : 0);
  const state = withinTotal({ ...wanted, pageSize }, total);
  const list = { ...state, total, isNeeded, canFilter: searched.length > 0 };
  if (early && state.page === wanted.page) return { ...list, items: early };

  const before = firstIndex(state);
  const after = Math.max(total - before - pageSize, 0);
  if (!query.backwards || before <= after) return { ...list, items: await read(order, pageSize, before) };
  const opposite = sort ? [sql`${sort} ${raw(wanted.order === 'asc' ? 'desc' : 'asc')} nulls first`] : [];
  return { ...list, items: await read(join([...opposite, query.backwards]), total - before - after, after) };
}

/** Where few rows match, the count and the page would each scan the whole table. This keeps the matches for both. */
async function readInOneScan<Item>(
  { session }: PageRequest,
  { rows, item, schema, order, options }: ListQuery<Item>,
  wanted: ListState,
): Promise<List<Item>> {
  const lastPageStart = sql`(select greatest(count(*) - 1, 0) / ${wanted.pageSize} * ${wanted.pageSize} from matches)`;
  const page = sql`
    with matches as materialized (${rows})
    select jsonb_build_array((select count(*) from matches), ${item})
    from (
      select * from matches as listed
      order by ${order} limit ${wanted.pageSize} offset least(${firstIndex(wanted)}, ${lastPageStart})
    ) as listed
    order by ${order}`;
  const found = await readJson(session.database, page, z.tuple([z.number(), schema]), options);
  const total = found[0]?.[0] ?? 0;
  return { ...withinTotal(wanted, total), total, items: found.map(([, one]) => one), canFilter: true };
}

/** Folding the letter case is slow. A figure needs none, and an ASCII part needs only that of ASCII letters. */
function contains(text: Sql, part: string): Sql {
  if (/^[\d .,:+-]*$/.test(part)) return sql`strpos((${text})::text collate "C", ${part}) > 0`;
  const collation = raw(/^[ -~]*$/.test(part) ? '"C"' : '"default"');
  return sql`strpos(lower((${text})::text collate ${collation}), lower(${part} collate ${collation})) > 0`;
}

export interface ListRules<Item> extends ListOptions {
  /** Text sorts as people read it, with its digits as numbers. */
  readonly sorts?: Readonly<Record<string, (item: Item) => string | number | undefined>>;
  readonly searched?: (item: Item) => string;
}

const readingOrder = new Intl.Collator('en', { numeric: true });

/** The same for a list that is in memory already, in its usual order. */
export function listOf<Item>(request: PageRequest, all: readonly Item[], rules: ListRules<Item> = {}): List<Item> {
  const { sorts = {}, searched } = rules;
  const wanted = stateOf(request, rules, Object.keys(sorts));
  const texts = spellingsOf(wanted.q.toLowerCase());
  const matches = (text: string): boolean => texts.some((one) => text.includes(one));
  const kept = all.filter((item) => !searched || wanted.q === '' || matches(searched(item).toLowerCase()));
  const keyOf = wanted.sort === undefined ? undefined : sorts[wanted.sort];
  if (keyOf) kept.sort((one, other) => compareKeys(keyOf(one), keyOf(other), wanted.order === 'asc' ? 1 : -1));
  const state = withinTotal(wanted, kept.length);
  const items = kept.slice(firstIndex(state), firstIndex(state) + state.pageSize);
  return { ...state, items, total: kept.length, canFilter: searched !== undefined };
}

export function firstIndex({ page, pageSize }: ListState): number {
  return (page - 1) * pageSize;
}

/** A figure that was copied from a page has a plus sign and separators, which its value lacks. */
function spellingsOf(filter: string): string[] {
  const isFigure = /^[+-]?\d{1,3}(,\d{3})*(\.\d*)?$/.test(filter);
  return [...new Set([filter, isFigure ? filter.replace(/[+,]/g, '') : filter])];
}

function compareKeys(one: string | number | undefined, other: string | number | undefined, direction: number): number {
  if (one === undefined || other === undefined) return Number(one === undefined) - Number(other === undefined);
  const areNumbers = typeof one === 'number' && typeof other === 'number';
  return direction * (areNumbers ? one - other : readingOrder.compare(String(one), String(other)));
}

/** A sort that the list does not have is dropped: a link may be older than a change of columns. */
function stateOf({ address, viewer }: PageRequest, options: ListOptions, sorts: readonly string[]): ListState {
  const { prefix = '', pageSize = viewer ? ROWS_SERVED : ROWS_IN_A_FILE } = options;
  const values = Object.keys(stateSchema.shape).map((name) => [name, address.query[prefix + name]]);
  const state = parseQuery(stateSchema, Object.fromEntries(values));
  return { ...state, sort: sorts.find((name) => name === state.sort), prefix, pageSize };
}

function withinTotal(state: ListState, total: number): ListState {
  return { ...state, page: Math.min(state.page, Math.max(1, Math.ceil(total / state.pageSize))) };
}
