import { anyOf, ident, join, raw, type Sql, sql } from '../../database/sql.js';
import type { ContractObject, LogicalType, Property } from '../../project/contract.js';
import { plainName, TEXTS } from '../types.js';
import type { TableColumn } from './columns.js';
import { integerRange, STRING_FORMATS } from './formats.js';
import { isBeyond, isNull, matches, numberOf, textOf, type Value } from './values.js';

/** What one row can break by itself: `required`, a null in the key, an option. */
interface RowConstraint {
  /** Such as `score.maximum`. */
  readonly rule: string;
  /** Such as `maximum`. */
  readonly check: string;
  /** Such as `at most 1`. */
  readonly expected: string;
  /** It holds for a column of any type. */
  readonly anyType?: boolean;
  /** True for a value that breaks it. Absent when it is not checked. */
  readonly isViolated?: ((value: Value) => Sql) | undefined;
}

const JSON_FORMS: Readonly<Record<LogicalType, readonly [jsonType: string, sqlType: string]>> = {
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

export function rowConstraintsOf(
  object: ContractObject,
  property: Property,
  column: TableColumn | undefined,
): RowConstraint[] {
  const path = property.column;
  const checks = [
    ...(property.required ? ['required'] : []),
    ...(object.primaryKey.includes(path) ? ['primaryKey'] : []),
  ];
  const isJsonArray = property.logicalType === 'array' && column?.kind === 'plain';
  return [
    ...checks.map((check) => ({ rule: `${path}.${check}`, check, expected: 'set', anyType: true, isViolated: isNull })),
    ...(isJsonArray ? [jsonType(path, 'array', 'jsonType')] : []),
    ...optionConstraints(path, property),
    ...nestedConstraints(path, property, 1),
  ];
}

function optionConstraints(path: string, { options, logicalType }: Property): RowConstraint[] {
  const constraints: RowConstraint[] = [];
  const add = (check: keyof typeof options, words: string, isViolated: (value: Value, given: string) => Sql): void => {
    const given = options[check];
    if (given === undefined || given === false) return;
    const expected = words.replace('…', () => [given].flat().join(', '));
    const rule = `${path}.${check === 'required' ? 'requiredKeys' : check}`;
    constraints.push({ rule, check, expected, isViolated: (value) => isViolated(value, String(given)) });
  };
  const zone = options.defaultTimezone;
  add('minimum', 'at least …', (value, bound) => isBeyond(value, '<', bound, zone));
  add('maximum', 'at most …', (value, bound) => isBeyond(value, '>', bound, zone));
  add('exclusiveMinimum', 'above …', (value, bound) => isBeyond(value, '<=', bound, zone));
  add('exclusiveMaximum', 'below …', (value, bound) => isBeyond(value, '>=', bound, zone));
  add('multipleOf', 'a multiple of …', (value, step) => sql`${numberOf(value)} % ${step}::numeric <> 0`);
  add('minLength', 'at least … long', (value, least) => sql`char_length(${textOf(value)}) < ${least}::numeric`);
  add('maxLength', 'at most … long', (value, most) => sql`char_length(${textOf(value)}) > ${most}::numeric`);
  add('pattern', 'like …', (value, pattern) => sql`not ${matches(value, pattern)}`);
  add('minItems', 'at least … items long', (value, least) => sql`${itemCount(value)} < ${least}::numeric`);
  add('maxItems', 'at most … items long', (value, most) => sql`${itemCount(value)} > ${most}::numeric`);
  add('uniqueItems', 'free of repeated items', (value) => {
    return sql`(select count(item) > count(distinct item) from (${itemsOf(value)}) as annals_items (item))`;
  });
  add('minProperties', 'an object of at least … keys', (value, least) => sql`${keyCount(value)} < ${least}::numeric`);
  add('maxProperties', 'an object of at most … keys', (value, most) => sql`${keyCount(value)} > ${most}::numeric`);
  add('required', 'an object with the keys …', (value) => {
    const keys = join((options.required ?? []).map((key) => sql`${key}`));
    return sql`(jsonb_typeof(${jsonOf(value)}) <> 'object' or not jsonb_exists_all(${jsonOf(value)}, array[${keys}]))`;
  });
  const { format } = options;
  // The format of a date says how it is written, which a typed column has no part in.
  if (format !== undefined && logicalType !== 'date' && !logicalType?.startsWith('time')) {
    const isViolated = formatTest(format, logicalType);
    constraints.push({ rule: `${path}.format`, check: 'format', expected: `in the format ${format}`, isViolated });
  }
  return constraints;
}

function formatTest(format: string, logicalType: LogicalType | undefined): RowConstraint['isViolated'] {
  const range = logicalType === 'integer' ? integerRange(format) : undefined;
  if (range) return (value) => anyOf([isBeyond(value, '<', range[0]), isBeyond(value, '>', range[1])]);
  const pattern = STRING_FORMATS.get(format);
  if (pattern === undefined) return undefined;
  return (value) => (TEXTS.includes(plainName(value.type)) ? sql`not ${matches(value, pattern, true)}` : sql`false`);
}

/** Items and fields are checked as JSON, whatever holds them. */
function nestedConstraints(path: string, { items, properties }: Property, depth: number): RowConstraint[] {
  const alias = ident(`annals_items_${depth}`);
  const inItems = (isViolated: (value: Value) => Sql, value: Value): Sql =>
    sql`exists (select from (${itemsOf(value)}) as ${alias} (item) where ${isViolated(jsonValue(sql`${alias}.item`))})`;
  return [
    ...(items ? jsonConstraints(`${path}[]`, items, depth).map((constraint) => within(constraint, inItems)) : []),
    ...properties.flatMap((field) =>
      jsonConstraints(`${path}.${field.column}`, field, depth).map((constraint) =>
        within(constraint, (isViolated, value) => {
          const member = jsonValue(sql`nullif(${jsonOf(value)} -> ${field.column}::text, 'null')`);
          return sql`(${jsonOf(value)} is not null and ${isViolated(member)})`;
        }),
      ),
    ),
  ];
}

function jsonConstraints(path: string, property: Property, depth: number): RowConstraint[] {
  const { logicalType, required } = property;
  const [form, base] = JSON_FORMS[logicalType ?? 'object'];
  const typed = ({ sql: json }: Value): Value => ({
    sql: sql`(case when jsonb_typeof(${json}) = ${form} then ${json} #>> '{}' end)::${raw(base)}`,
    type: { base, kind: 'plain' },
  });
  return [
    ...(required ? [{ rule: `${path}.required`, check: 'required', expected: 'set', isViolated: isNull }] : []),
    ...(logicalType ? [jsonType(path, logicalType, 'type')] : []),
    ...optionConstraints(path, property).map((constraint) =>
      within(constraint, (isViolated, value) => isViolated(typed(value))),
    ),
    ...nestedConstraints(path, property, depth + 1),
  ];
}

function jsonType(path: string, logicalType: LogicalType, check: string): RowConstraint {
  const isViolated = (value: Value): Sql => sql`
    case jsonb_typeof(${jsonOf(value)})
      when ${JSON_FORMS[logicalType][0]} then ${logicalType === 'integer' ? sql`${jsonOf(value)}::numeric % 1 <> 0` : false}
      else ${jsonOf(value)} is not null
    end`;
  return { rule: `${path}.${check}`, check, expected: `of the type ${logicalType}`, isViolated };
}

function within(
  constraint: RowConstraint,
  wrap: (isViolated: (value: Value) => Sql, value: Value) => Sql,
): RowConstraint {
  const { isViolated } = constraint;
  return { ...constraint, isViolated: isViolated && ((value) => wrap(isViolated, value)) };
}

function jsonValue(json: Sql): Value {
  return { sql: json, type: { base: 'jsonb', kind: 'plain' } };
}

/** JSON's null counts as no value. */
function jsonOf(value: Value): Sql {
  return sql`nullif(to_jsonb(${value.sql}), 'null')`;
}

function jsonIfType(value: Value, form: 'array' | 'object'): Sql {
  return sql`case when jsonb_typeof(${jsonOf(value)}) = ${form} then ${jsonOf(value)} end`;
}

function itemsOf(value: Value): Sql {
  return value.type.kind === 'array'
    ? sql`select to_jsonb(unnest(${value.sql}))`
    : sql`select nullif(jsonb_array_elements(${jsonIfType(value, 'array')}), 'null')`;
}

function itemCount(value: Value): Sql {
  return value.type.kind === 'array'
    ? sql`cardinality(${value.sql})`
    : sql`jsonb_array_length(${jsonIfType(value, 'array')})`;
}

/** A value that is not an object counts as having no keys. */
function keyCount(value: Value): Sql {
  return sql`case when ${jsonOf(value)} is not null then (select count(*) from jsonb_object_keys(${jsonIfType(value, 'object')})) end`;
}
