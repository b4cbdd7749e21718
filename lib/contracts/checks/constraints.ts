import { anyOf, ident, join, type Sql, sql } from '../../database/sql.js';
import type { ContractObject, LogicalType, Property } from '../../project/contract.js';
import { plainName } from '../types.js';
import type { TableColumn } from './columns.js';
import {
  datePattern,
  FLOAT_LIMITS,
  formatProblem,
  integerRange,
  isoPattern,
  isTemporal,
  OPEN_FORMATS,
  STRING_FORMATS,
} from './formats.js';
import { fieldOf, JSON_FORMS, jsonIfType, jsonOf, jsonValue, typedValue, valuesAt } from './nested-values.js';
import { CannotRun, isBeyond, isNull, matches, numberOf, textOf, type Value } from './values.js';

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
  /** True for a value that breaks it. */
  readonly isViolated: (value: Value) => Sql;
}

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
  const shape = shapeOf(property) ?? (property.logicalType === 'array' ? 'array' : undefined);
  const isShapeOfType = column === undefined || column.kind === (shape === 'array' ? 'array' : 'composite');
  return [
    ...checks.map((check) => ({ rule: `${path}.${check}`, check, expected: 'set', anyType: true, isViolated: isNull })),
    ...(shape && !isShapeOfType ? [jsonType(path, shape, 'jsonType')] : []),
    ...optionConstraints(path, property),
    ...nestedConstraints(path, property, 1),
  ];
}

/** What a value must be for the rules inside it to apply. A value of another shape would pass them all. */
function shapeOf({ items, keys, values, properties }: Property): 'array' | 'object' | undefined {
  if (items) return 'array';
  return keys || values || properties.length > 0 ? 'object' : undefined;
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
    return sql`(select count(item) > count(distinct item) from (${valuesAt(value, 'items')}) as annals_items (item))`;
  });
  add('minProperties', 'an object of at least … keys', (value, least) => sql`${keyCount(value)} < ${least}::numeric`);
  add('maxProperties', 'an object of at most … keys', (value, most) => sql`${keyCount(value)} > ${most}::numeric`);
  add('required', 'an object with the keys …', (value) => {
    const keys = join((options.required ?? []).map((key) => sql`${key}`));
    return sql`(jsonb_typeof(${jsonOf(value)}) <> 'object' or not jsonb_exists_all(${jsonOf(value)}, array[${keys}]))`;
  });
  const { format } = options;
  // The format of a date says how it is written, which a typed column has no part in.
  if (format !== undefined && !isTemporal(logicalType) && !OPEN_FORMATS.includes(format)) {
    add('format', 'in the format …', (value) => breaksFormat(value, format, logicalType));
  }
  return constraints;
}

function breaksFormat(value: Value, format: string, logicalType: LogicalType | undefined): Sql {
  const problem = formatProblem(format, logicalType, false);
  if (problem) throw new CannotRun(problem);
  const range = integerRange(format);
  if (range) return anyOf([isBeyond(value, '<', range[0]), isBeyond(value, '>', range[1])]);
  const largest = FLOAT_LIMITS.get(format);
  if (largest)
    return sql`(abs(${numberOf(value)}) > ${largest}::numeric and abs(${numberOf(value)}) < 'Infinity'::numeric)`;
  const name = plainName(value.type);
  if (name === 'bytea' && format === 'byte') return sql`false`;
  const isAddress = name === 'inet' || name === 'cidr';
  const text = isAddress ? { ...value, sql: sql`host(${value.sql})`, type: { ...value.type, base: 'text' } } : value;
  return sql`not ${matches(text, STRING_FORMATS.get(format) ?? '', true)}`;
}

function nestedConstraints(path: string, property: Property, depth: number): RowConstraint[] {
  const alias = ident(`annals_items_${depth}`);
  const inEach = (['items', 'keys', 'values'] as const).flatMap((step) => {
    const part = property[step];
    if (!part) return [];
    return jsonConstraints(step === 'items' ? `${path}[]` : `${path}{${step}}`, part, depth).map((constraint) =>
      within(constraint, (isViolated, value) => {
        const values = valuesAt(value, step, part.logicalType);
        return sql`exists (select from (${values}) as ${alias} (item) where ${isViolated(jsonValue(sql`${alias}.item`))})`;
      }),
    );
  });
  const inFields = property.properties.flatMap((field) =>
    jsonConstraints(`${path}.${field.column}`, field, depth).map((constraint) =>
      within(constraint, (isViolated, value) => {
        return sql`(${jsonOf(value)} is not null and ${isViolated(fieldOf(value, field.column))})`;
      }),
    ),
  );
  return [...inEach, ...inFields];
}

function jsonConstraints(path: string, property: Property, depth: number): RowConstraint[] {
  const { logicalType = shapeOf(property), required } = property;
  return [
    ...(required ? [{ rule: `${path}.required`, check: 'required', expected: 'set', isViolated: isNull }] : []),
    ...(logicalType ? [jsonType(path, logicalType, 'type')] : []),
    ...(logicalType && isTemporal(logicalType) ? [writtenTime(path, logicalType, property)] : []),
    ...optionConstraints(path, property).map((constraint) =>
      within(constraint, (isViolated, value) => isViolated(optionValue(value, property))),
    ),
    ...nestedConstraints(path, property, depth + 1),
  ];
}

/** In JSON a date or a time is a text, which must be written as one. */
function writtenTime(path: string, logicalType: LogicalType, { options, anyTime }: Property): RowConstraint {
  const { format, timezone } = options;
  const types: LogicalType[] = anyTime ? ['date', 'timestamp', 'time'] : [logicalType];
  const isViolated = (value: Value): Sql => {
    const pattern =
      format === undefined
        ? types.map((type) => isoPattern(type, timezone)).join('|')
        : (STRING_FORMATS.get(format) ?? datePattern(format));
    if (pattern === undefined) throw new CannotRun(formatProblem(format ?? '', logicalType, true));
    return sql`not ${matches(typedValue(value, 'string'), pattern, true)}`;
  };
  const zone = timezone === undefined ? '' : ` ${timezone ? 'with' : 'without'} a time zone`;
  const expected = format === undefined ? `a ${logicalType} in ISO 8601${zone}` : `in the format ${format}`;
  return { rule: `${path}.format`, check: 'format', expected, isViolated };
}

function optionValue(value: Value, { logicalType, options: { format } }: Property): Value {
  // PostgreSQL would guess the order of day and month.
  if (isTemporal(logicalType) && format !== undefined && !/^(yyyy-MM-dd|HH:mm|date|time)/i.test(format)) {
    throw new CannotRun(`Bounds cannot be checked on a ${logicalType} in the format ${format}. Write a SQL rule.`);
  }
  return typedValue(value, logicalType);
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
  return { ...constraint, isViolated: (value) => wrap(constraint.isViolated, value) };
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
