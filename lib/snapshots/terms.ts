import { ident, join, quoteIdent, raw, type Sql, sql } from '../database/sql.js';
import { columnsIn, findColumn, isColumnName } from '../engine/expressions.js';
import type { HistoryColumn } from '../ledger/batches.js';
import type { DescribedColumn } from '../ledger/describe.js';

/** A key part, a checked value or `updated_at`: an expression that is evaluated on source and stored rows alike. */
export interface Term {
  /** As the ledger keeps it; a plain column is quoted. */
  readonly text: string;
  readonly value: Sql;
  /** The value in a form that has a true equality. */
  readonly comparable: Sql;
  readonly type: string;
  readonly columns: readonly HistoryColumn[];
}

export type TermType = Pick<DescribedColumn, 'type' | 'comparable'>;

export function columnTerm(column: HistoryColumn, described: readonly DescribedColumn[]): Term {
  const comparable =
    described.find(({ type, base }) => type === column.type || base === column.type)?.comparable ?? true;
  return term(quoteIdent(column.name), ident(column.name), { type: column.type, comparable }, [column]);
}

export function expressionTerm(text: string, type: TermType, columns: readonly HistoryColumn[]): Term {
  // The line break ends a comment that the expression may have.
  return term(text, raw(text.includes('--') ? `(${text}\n)` : `(${text})`), type, columnsIn(text, columns));
}

/** A term of an earlier batch, on the columns as they are now. Nothing if one that it needs is not among them. */
export function earlierTerm(
  text: string,
  then: readonly HistoryColumn[],
  now: readonly HistoryColumn[],
  described: readonly DescribedColumn[],
): Term | undefined {
  if (isColumnName(text)) {
    const column = now.find(({ id }) => id === findColumn(text, then)?.id);
    return column && columnTerm(column, described);
  }
  const intact = columnsIn(text, then).every(({ id, name }) => now.some((one) => one.id === id && one.name === name));
  return intact ? expressionTerm(text, { type: 'text', comparable: true }, now) : undefined;
}

function term(text: string, value: Sql, { type, comparable }: TermType, columns: readonly HistoryColumn[]): Term {
  const asType = type.startsWith('json') ? type.replace('json', 'jsonb') : 'text';
  return { text, value, comparable: comparable ? value : sql`${value}::${raw(asType)}`, type, columns };
}

/** The columns that carry a key's parts through the staged tables. */
export function keyColumns(key: readonly Term[], alias?: string): Sql[] {
  return key.map((_, index) => raw(`${alias ? `${alias}.` : ''}annals_key_${index + 1}`));
}

export function selectKey(key: readonly Term[]): Sql {
  return join(key.map(({ comparable }, index) => sql`${comparable} as annals_key_${index + 1}`));
}

/**
 * A key's parts as joins and indexes take them. A part of several may be NULL; arrays count NULLs as equal and
 * can be hashed, whereas `is not distinct from` makes a join quadratic.
 */
export function joinable(parts: readonly Sql[]): readonly Sql[] {
  return parts.length === 1 ? parts : parts.map((part) => sql`array[${part}]`);
}

export function sameKey(left: readonly Sql[], right: readonly Sql[]): Sql {
  return sql`(${join(joinable(left))}) = (${join(joinable(right))})`;
}

/** True of a stored row that has the key of the staged row `alias`. The key's indexes serve it. */
export function hasKeyOf(key: readonly Term[], alias: string): Sql {
  return sameKey(
    key.map(({ comparable }) => comparable),
    keyColumns(key, alias),
  );
}

export function isKeyless(parts: readonly Sql[]): Sql {
  return sql`num_nonnulls(${join(parts)}) = 0`;
}

export function keyName(key: readonly Term[]): string {
  return key.map(({ text }) => text.replace(/^"([a-z_][a-z0-9_]*)"$/, '$1')).join(', ');
}

/** A key's value, for a message. */
export function keyText(parts: readonly Sql[]): Sql {
  const text = sql`concat_ws(', ', ${join(parts.map((part) => sql`coalesce(left(${part}::text, 80), 'null')`))}) collate "default"`;
  return parts.length === 1 ? text : sql`'(' || ${text} || ')'`;
}

/** A query of one message that lists the first of the texts that `items` selects as `item`; NULL if there are none. */
export function listing(before: string, items: Sql, after: string): Sql {
  return sql`
    select ${before} || string_agg(item, ', ' order by item)
      || case when max(total) > count(*) then format(' and %s more', max(total) - count(*)) else '' end || ${after}
    from (select item, count(*) over () as total from (${items}) as items order by item limit 10) as shown`;
}
