import type { TableColumn } from '../contracts/checks/columns.js';
import { raw, type Sql, sql } from '../database/sql.js';
import { refuseIf, type Step } from '../ledger/steps.js';

/** A cast can round or cut a value silently. Comparing in the widest type of its family shows whether it did. */
const FAMILIES: readonly (readonly [RegExp, string])[] = [
  [/^(smallint|integer|bigint|numeric|real|double precision)\b/, 'numeric'],
  [/^(date|timestamp)\b/, 'timestamptz'],
  [/^time\b/, 'timetz'],
  [/^interval\b/, 'interval'],
  [/^(character varying|name|"char")(?!\w)/, 'text'],
  [/^character\b/, 'bpchar'],
  [/^bit\b/, 'varbit'],
];

/** Anything else, such as 01/02/2026 or `today`, could mean several days. */
const ISO_DATE = String.raw`^\s*(\d{4,}-\d\d-\d\d|-?infinity)`;

/** A value's text as a column's type. */
export function converted(text: Sql, { type, base }: TableColumn): Sql {
  // 1.00 is a whole number, though no integer type reads it.
  return sql`${text}${raw(/^(smallint|integer|bigint)$/.test(base) ? '::numeric' : '')}::${raw(type)}`;
}

/** Fails on the first row whose text the column cannot hold exactly. */
export function refuseInexact(rows: Sql, text: Sql, column: TableColumn): Step {
  const fix = /^(date|timestamp)\b/.test(column.base) ? 'Write it in ISO 8601 (2026-01-31)' : 'Correct the value';
  return refuseIf(
    'invalid_row',
    sql`
      select format(
        'The value %L of %s does not fit the type %s exactly. %s, or choose a type that holds it.',
        left(${text}, 200), ${column.name}::text, ${column.type}::text, ${fix}::text
      )
      from ${rows}
      where ${text} is not null and (${wouldChange(text, column)})
      limit 1`,
  );
}

export function wouldChange(text: Sql, column: TableColumn): Sql {
  const value = converted(text, column);
  const [, widest] = FAMILIES.find(([family]) => family.test((column.element ?? column).base)) ?? [];
  // The cast itself fails on what it cannot read.
  if (!widest) return sql`${value}::text is null`;
  const exact = raw(column.kind === 'array' ? `${widest}[]` : widest);
  const differs = sql`${value}::text::${exact} <> ${text}::${exact}`;
  return exact.text === 'timestamptz' ? sql`${text} !~ ${ISO_DATE} or ${differs}` : differs;
}
