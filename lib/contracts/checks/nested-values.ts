/** Values inside arrays and objects. They are checked as JSON, whatever holds them. */
import { ident, join, qualified, raw, type Sql, sql } from '../../database/sql.js';
import type { LogicalType, NestedPlace, NestedStep } from '../../project/contract.js';
import type { CheckedTable } from './checked-table.js';
import type { Value } from './values.js';

export const JSON_FORMS: Readonly<Record<LogicalType, readonly [jsonType: string, sqlType: string]>> = {
  string: ['string', 'text'],
  integer: ['number', 'numeric'],
  number: ['number', 'numeric'],
  boolean: ['boolean', 'boolean'],
  date: ['string', 'date'],
  timestamp: ['string', 'timestamp with time zone'],
  time: ['string', 'time without time zone'],
  object: ['object', 'jsonb'],
  array: ['array', 'jsonb'],
};

/** The table with one row for each value at a place inside `outer`, and that value as one more column. */
export function withNestedColumn(checked: CheckedTable, outer: Value, place: NestedPlace): CheckedTable {
  const { relation, rows, columns = [] } = checked;
  let inner = outer;
  const joins = place.steps.map((step, depth) => {
    const alias = ident(`annals_items_${depth}`);
    const values = valuesAt(inner, step, place.logicalType);
    inner = jsonValue(sql`${alias}.item`);
    return sql`cross join lateral (${values}) as ${alias} (item)`;
  });
  const value = typedValue(inner, place.logicalType);
  const table = ident(relation.name);
  return {
    ...checked,
    columns: [...columns, { ...value.type, name: place.name, type: value.type.base }],
    rows: sql`
      select ${table}.*, ${value.sql} as ${ident(place.name)}
      from ${rows ? sql`(${rows})` : qualified(relation)} as ${table} ${join(joins, ' ')}`,
  };
}

/** A query of the JSON values that one step leads to. `keyType` is the type that a map's keys should have. */
export function valuesAt(value: Value, step: NestedStep, keyType?: LogicalType): Sql {
  if (step === 'items') {
    return value.type.kind === 'array'
      ? sql`select nullif(to_jsonb(unnest(${value.sql})), 'null')`
      : sql`select nullif(jsonb_array_elements(${jsonIfType(value, 'array')}), 'null')`;
  }
  if (typeof step === 'object') return sql`select ${fieldOf(value, step.field).sql} where ${jsonOf(value)} is not null`;
  const entries = sql`jsonb_each(${jsonIfType(value, 'object')}) as annals_entries (annals_key, annals_value)`;
  if (step === 'values') return sql`select nullif(annals_value, 'null') from ${entries}`;
  // JSON writes every key as text.
  const isText = keyType === undefined || JSON_FORMS[keyType][0] === 'string';
  const isScalar = isText ? sql`false` : sql`annals_key ~ '^(-?(0|[1-9][0-9]*)([.][0-9]+)?|true|false)$'`;
  return sql`select case when ${isScalar} then annals_key::jsonb else to_jsonb(annals_key) end from ${entries}`;
}

export function fieldOf(value: Value, name: string): Value {
  return jsonValue(sql`nullif(${jsonOf(value)} -> ${name}::text, 'null')`);
}

/** Null where the JSON has another type, which a rule of its own reports. Without a type, it is the value's text. */
export function typedValue({ sql: json }: Value, logicalType: LogicalType | undefined): Value {
  if (logicalType === undefined) return { sql: sql`(${json} #>> '{}')`, type: { base: 'text', kind: 'plain' } };
  const [form, base] = JSON_FORMS[logicalType];
  return {
    sql: sql`(case when jsonb_typeof(${json}) = ${form} then ${json} #>> '{}' end)::${raw(base)}`,
    type: { base, kind: 'plain' },
  };
}

export function jsonValue(json: Sql): Value {
  return { sql: json, type: { base: 'jsonb', kind: 'plain' } };
}

/** JSON's null counts as no value. */
export function jsonOf(value: Value): Sql {
  return sql`nullif(to_jsonb(${value.sql}), 'null')`;
}

export function jsonIfType(value: Value, form: 'array' | 'object'): Sql {
  return sql`case when jsonb_typeof(${jsonOf(value)}) = ${form} then ${jsonOf(value)} end`;
}
