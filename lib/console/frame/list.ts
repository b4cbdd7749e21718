/** Reads one page of a long list, sorted and filtered as the address says. `table.ts` shows it. */
import { z } from 'zod';
import type { ReadOptions } from '../../database/database.js';
import { anyOf, join, raw, type Sql, sql } from '../../database/sql.js';
import { readJson } from '../../ledger/json-queries.js';
import { type PageRequest, parseQuery } from './page.js';

const ROWS_SERVED = 50;
/** A file has more, since a site has no filter but the browser's. */
const ROWS_IN_A_FILE = 500;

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
}

/** All but `rows` are expressions over its columns, which they may also reach as `listed`. */
export interface ListQuery<Item> extends ListOptions {
  readonly rows: Sql;
  /** The JSON of one item. It is worked out only for the rows of the page. */
  readonly item: Sql;
  readonly schema: z.ZodType<Item>;
  /** The usual order, which also settles ties. It must leave none itself. */
  readonly order: Sql;
  /** By the name that a column of the table gives as its `sort`. */
  readonly sorts?: Readonly<Record<string, Sql>>;
  /** The filter keeps the rows that have its text in one of these, in any letter case. */
  readonly searched?: readonly Sql[];
  /** The number of `rows`, if it is known without counting. */
  readonly total?: number;
  readonly options?: ReadOptions;
}

export async function readList<Item>(request: PageRequest, query: ListQuery<Item>): Promise<List<Item>> {
  const { database } = request.session;
  const { rows, item, schema, sorts = {}, searched = [], options } = query;
  const wanted = stateOf(request, query, Object.keys(sorts));
  const isFiltered = wanted.q !== '' && searched.length > 0;
  const matches = searched.map((text) => sql`strpos(lower((${text})::text collate "default"), lower(${wanted.q})) > 0`);
  const kept = sql`(${rows}) as listed where ${isFiltered ? anyOf(matches) : true}`;
  const [total = 0] =
    query.total === undefined || isFiltered
      ? await readJson(database, sql`select to_jsonb(count(*)) from ${kept}`, z.number(), options)
      : [query.total];

  const state = withinTotal(wanted, total);
  const sort = state.sort === undefined ? undefined : sorts[state.sort];
  const order = join([...(sort ? [sql`${sort} ${raw(state.order)} nulls last`] : []), query.order]);
  const page = sql`
    select ${item}
    from (select * from ${kept} order by ${order} limit ${state.pageSize} offset ${firstIndex(state)}) as listed
    order by ${order}`;
  const items = total === 0 ? [] : await readJson(database, page, schema, options);
  return { ...state, items, total, canFilter: searched.length > 0 };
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
  const text = wanted.q.toLowerCase();
  const kept = all.filter((item) => !searched || !text || searched(item).toLowerCase().includes(text));
  const keyOf = wanted.sort === undefined ? undefined : sorts[wanted.sort];
  if (keyOf) kept.sort((one, other) => compareKeys(keyOf(one), keyOf(other), wanted.order === 'asc' ? 1 : -1));
  const state = withinTotal(wanted, kept.length);
  const items = kept.slice(firstIndex(state), firstIndex(state) + state.pageSize);
  return { ...state, items, total: kept.length, canFilter: searched !== undefined };
}

export function firstIndex({ page, pageSize }: ListState): number {
  return (page - 1) * pageSize;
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
