import type { Column } from '../database/database.js';
import { ident, join, nothing, raw, type Sql, sql } from '../database/sql.js';
import { family, isNumber } from '../history/column-types.js';
import { isMoment } from '../history/conversions.js';

// The SQL here must run under CANONICAL_SETTINGS. docs/reports.md specifies the digest for other readers.

const LONGEST_CHAIN = 16;

type Spelling = (value: Sql, type: string) => Sql;

/** An aggregate: the digest of the rows called `alias`, over these columns. Its array limits a period to about 25 million rows. */
export function digestOf(alias: string, columns: readonly Column[]): Sql {
  return aggregate(alias, columns, (value) => sql`${value}::text`);
}

/** An aggregate that is equal for rows of equal values, however their types spell them: 1.5 is 1.50. */
export function valuesDigestOf(alias: string, columns: readonly Column[], only?: Sql): Sql {
  return aggregate(alias, columns, valueText, only);
}

/** One text for all values of a type that are equal. */
export function valueText(value: Sql, type: string): Sql {
  if (family(type) === 'numeric') return sql`trim_scale(${value})::text`;
  if (isNumber(type)) return sql`(${value} + 0::${raw(type)})::text`;
  return type === 'json' ? sql`${value}::jsonb::text` : sql`${value}::text`;
}

export function cell(alias: string, name: string): Sql {
  return sql`${raw(alias)}.${ident(name)}`;
}

/** Numbers and times sort by value, and all else by its text, since not every type has an order. */
export function sortKey(alias: string, { name, type }: Column): Sql {
  return isNumber(type) || isMoment(type) ? cell(alias, name) : sql`${cell(alias, name)}::text`;
}

function aggregate(alias: string, columns: readonly Column[], spell: Spelling, only?: Sql): Sql {
  const pairs = columns
    .map((column) => ({ ...column, label: Buffer.from(`${column.name}\0`) }))
    .sort((one, other) => Buffer.compare(one.label, other.label))
    .map(({ name, type, label }) => {
      const text = sql`convert_to(${spell(cell(alias, name), type)}, 'UTF8')`;
      return sql`coalesce(${`\\x${label.toString('hex')}`}::bytea || ${text} || ${'\\x00'}::bytea, '')`;
    });
  const hashes = sql`array_agg(sha256(${concatenated([sql`''::bytea`, ...pairs])}))`;
  return sql`annals.digest(${hashes}${only ? sql` filter (where ${only})` : nothing})`;
}

/** In halves, since a chain of hundreds of operators overflows the embedded database's stack. */
function concatenated(parts: readonly Sql[]): Sql {
  if (parts.length <= LONGEST_CHAIN) return join(parts, ' || ');
  const middle = Math.ceil(parts.length / 2);
  return sql`(${concatenated(parts.slice(0, middle))}) || (${concatenated(parts.slice(middle))})`;
}
