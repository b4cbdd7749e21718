import { ident, join, qualified, raw, type Sql, sql } from '../../database/sql.js';
import type { Aggregate as AggregateName } from '../../project/contract.js';
import type { CheckedTable } from './checked-table.js';

/** A query of one jsonb object, from the id of each of its measures to its value as text. */
export interface Scan {
  readonly ids: readonly string[];
  readonly sql: string;
  /** It holds SQL of the contract's author. */
  readonly authored: boolean;
  /** The same measures one by one, for when the whole fails: one bad rule must not hide the others. */
  readonly parts?: readonly Scan[];
}

interface Aggregate {
  readonly id: string;
  /** `repeats` counts the values that occur more than once. Nulls never count. */
  readonly of: 'count' | 'repeats' | AggregateName;
  readonly value: Sql;
  readonly authored: boolean;
  /** Of `repeats` that a passing table has none of: a hash that is equal for equal values, and null for null. */
  readonly hash?: Sql | undefined;
}

/** PostgreSQL allows 1664 columns in a query, and a measure may take two. */
const MOST_IN_SCAN = 800;

/** Gathers what the rules of one table measure, so that they share scans. Each method gives a measure's id. */
export class Measures {
  /** The rows under the table's own name, for a `from`. */
  readonly table: Sql;
  readonly #aggregates = new Map<string, Aggregate>();
  readonly #queries: Scan[] = [];
  readonly #ofOtherRows = new Map<string, Measures>();

  constructor(
    { relation, rows }: CheckedTable,
    private readonly idPrefix = 'm',
  ) {
    this.table = sql`${rows ? sql`(${rows})` : qualified(relation)} as ${ident(relation.name)}`;
  }

  /** The measures of other rows, whose scans are given with these. */
  of(other: CheckedTable): Measures {
    const fresh = new Measures(other, `${this.idPrefix}${this.#ofOtherRows.size}_`);
    const measures = this.#ofOtherRows.get(fresh.table.text) ?? fresh;
    this.#ofOtherRows.set(measures.table.text, measures);
    return measures;
  }

  aggregate(of: Aggregate['of'], value: Sql, authored = false, hash?: Sql): string {
    const key = `${of} ${value.text} ${hash?.text}`;
    const aggregate = this.#aggregates.get(key) ?? { id: this.#nextId(), of, value, authored, hash };
    this.#aggregates.set(key, aggregate);
    return aggregate.id;
  }

  count(condition: Sql, authored = false): string {
    return this.aggregate('count', sql`case when ${condition} then 1 end`, authored);
  }

  /** A query of one value, which runs by itself. */
  query(query: Sql, authored: boolean): string {
    const id = this.#nextId();
    this.#queries.push({ ids: [id], authored, sql: sql`select jsonb_build_object(${id}, (${query})::text)`.text });
    return id;
  }

  get isEmpty(): boolean {
    return this.#aggregates.size === 0;
  }

  scans(): Scan[] {
    const shared: Scan[] = [];
    for (const authored of [false, true]) {
      const alike = [...this.#aggregates.values()].filter((aggregate) => aggregate.authored === authored);
      for (let start = 0; start < alike.length; start += MOST_IN_SCAN) {
        const some = alike.slice(start, start + MOST_IN_SCAN);
        shared.push({
          ...this.#scanOf(some),
          parts: some.map((aggregate) => this.#scanOf([{ ...aggregate, hash: undefined }])),
        });
      }
    }
    return [...shared, ...this.#queries, ...[...this.#ofOtherRows.values()].flatMap((other) => other.scans())];
  }

  #nextId(): string {
    return `${this.idPrefix}${this.#aggregates.size + this.#queries.length}`;
  }

  /**
   * Counting `repeats` names the rows twice, so PostgreSQL keeps them instead of scanning again. Distinct hashes show
   * in the same scan that there are none, and only a table that is about to fail is read again.
   */
  #scanOf(aggregates: readonly Aggregate[]): Scan {
    const isMaterialized = aggregates.some(({ of, hash }) => of === 'repeats' && !hash);
    const cells = aggregates.flatMap(({ id, value, hash }) => [
      sql`${value} as ${raw(id)}`,
      ...(hash ? [sql`${hash} as ${raw(id)}_hash`] : []),
    ]);
    const results = aggregates.map(({ id, of, hash }) => {
      const value = raw(id);
      if (of !== 'repeats') return sql`${raw(of)}(${value})::text`;
      const repeats = sql`(
        select count(*) from (
          select from annals_rows where num_nulls(${value}) = 0 group by ${value} having count(*) > 1
        ) as repeated
      )::text`;
      return hash
        ? sql`case when count(${value}) = count(distinct ${value}_hash) then '0' else ${repeats} end`
        : repeats;
    });
    const ids = aggregates.map(({ id }) => id);
    const query = sql`
      with annals_rows as ${raw(isMaterialized ? '' : 'not materialized')} (select ${join(cells)} from ${this.table})
      select jsonb_object(${`{${ids.join()}}`}::text[], array[${join(results)}]) from annals_rows group by ()`;
    return { ids, authored: aggregates.some(({ authored }) => authored), sql: query.text };
  }
}
