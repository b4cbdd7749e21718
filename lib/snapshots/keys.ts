/** A snapshot's key, in SQL and in messages. */
import { join, raw, type Sql, sql } from '../database/sql.js';
import type { Term } from './terms.js';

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
  const side = (parts: readonly Sql[]): Sql => (parts.length === 1 ? join(parts) : sql`(${join(joinable(parts))})`);
  return sql`${side(left)} = ${side(right)}`;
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
  const texts = join(parts.map((part) => sql`coalesce(left(${part}::text, 80), 'null')`));
  if (parts.length === 1) return sql`${texts} collate "default"`;
  return sql`'(' || concat_ws(', ', ${texts}) collate "default" || ')'`;
}
