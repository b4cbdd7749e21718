import { ident, join, qualified, raw, type Sql, sql } from '../../database/sql.js';
import type { Subject } from './subject.js';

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
  readonly of: 'count' | 'repeats' | 'min' | 'max' | 'avg' | 'sum';
  readonly value: Sql;
  readonly authored: boolean;
}

/** PostgreSQL allows 1664 columns in a query. */
const MOST_IN_SCAN = 1000;

/** Gathers what the rules of one table measure, so that they share scans. Each method gives a measure's id. */
export class Measures {
  /** The rows under the table's own name, for a `from`. */
  readonly table: Sql;
  readonly #aggregates = new Map<string, Aggregate>();
  readonly #queries: Scan[] = [];

  constructor({ relation, rows }: Subject) {
    this.table = sql`${rows ? sql`(${rows})` : qualified(relation)} as ${ident(relation.name)}`;
  }

  aggregate(of: Aggregate['of'], value: Sql, authored = false): string {
    const key = `${of} ${value.text}`;
    const aggregate = this.#aggregates.get(key) ?? { id: this.#nextId(), of, value, authored };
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
        shared.push({ ...this.#scanOf(some), parts: some.map((aggregate) => this.#scanOf([aggregate])) });
      }
    }
    return [...shared, ...this.#queries];
  }

  #nextId(): string {
    return `m${this.#aggregates.size + this.#queries.length}`;
  }

  /** With `repeats` among them the rows are named twice, so PostgreSQL keeps them instead of scanning again. */
  #scanOf(aggregates: readonly Aggregate[]): Scan {
    const results = aggregates.map(({ id, of }) => {
      const value = raw(id);
      if (of !== 'repeats') return sql`${raw(of)}(${value})::text`;
      return sql`(
        select count(*) from (
          select from annals_rows where num_nulls(${value}) = 0 group by ${value} having count(*) > 1
        ) as repeated
      )::text`;
    });
    const ids = aggregates.map(({ id }) => id);
    const query = sql`
      with annals_rows as (select ${join(aggregates.map(({ id, value }) => sql`${value} as ${raw(id)}`))} from ${this.table})
      select jsonb_object(${`{${ids.join()}}`}::text[], array[${join(results)}]) from annals_rows group by ()`;
    return { ids, authored: aggregates.some(({ authored }) => authored), sql: query.text };
  }
}
