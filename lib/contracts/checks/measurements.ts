import { splitStatements } from '../../database/split-statements.js';
import { anyOf, ident, join, qualified, quoteIdent, raw, type Sql, sql } from '../../database/sql.js';
import { didYouMean } from '../../files/text/suggest.js';
import type { Check, MetricCheck, OtherTable, ReferenceCheck, SameRowCountCheck } from '../../project/contract.js';
import { relationNamed } from '../find-table.js';
import { ZERO } from '../ranges.js';
import type { CheckedTable } from './checked-table.js';
import type { TableColumn } from './columns.js';
import { fillPlaceholders } from './placeholders.js';
import type { Measures } from './scans.js';
import {
  CannotRun,
  comparable,
  instantOf,
  inValidFormat,
  isInvalid,
  isMissing,
  isNull,
  numberOf,
  textOf,
  type Value,
} from './values.js';
import type { Measurement } from './verdict.js';

/** What a rule is compiled against. */
export interface RuleContext {
  readonly checked: CheckedTable;
  /** The table itself, where `checked` has a row for each value inside one of its columns. */
  readonly whole?: CheckedTable;
  readonly measures: Measures;
  readonly clock: Sql;
  /** Of the property that the rule is declared on. */
  readonly column?: string | undefined;
}

const LONGEST_SAMPLE = 200;

const NOUNS = {
  nullValues: 'nulls',
  missingValues: 'missing values',
  invalidValues: 'invalid values',
  duplicateValues: 'repeated values',
};

const OF_LENGTHS = { minLength: 'min', maxLength: 'max', avgLength: 'avg' } as const;

function isKeyOf<T extends object>(owner: T, key: string): key is string & keyof T {
  return key in owner;
}

export function columnNamed({ checked }: RuleContext, name: string): Value & { readonly type: TableColumn } {
  if (!checked.columns) throw new CannotRun('Not run, because the table is missing.');
  const column = checked.columns.find((candidate) => candidate.name === name);
  if (column) return { sql: sql`${ident(checked.relation.name)}.${ident(name)}`, type: column };
  const names = checked.columns.map((candidate) => candidate.name);
  throw new CannotRun(`Not run, because the column ${name} is missing.${didYouMean(name, names)}`);
}

/** Counts the rows that meet a condition, and names some by their key, or else by `columns`. */
export function countViolations(
  context: RuleContext,
  condition: Sql,
  columns: readonly string[],
  authored = false,
): Pick<Measurement, 'measure' | 'samples'> {
  return {
    measure: context.measures.count(condition, authored),
    samples: samplesOf(context, condition, columns, authored),
  };
}

export function measureMetric(context: RuleContext, check: MetricCheck): Measurement {
  const { measures, checked, clock } = context;
  const { metric, columns, values, must, should } = check;
  const authored = check.filter !== undefined;
  const scope = scopeOf(context, check.filter);
  const all = columns.map((name) => columnNamed(context, name));
  const [value] = all;
  const total = (): string => measures.count(scope, authored);
  if (metric === 'rowCount' || !value) return { must, should, what: 'The number of rows', measure: total() };
  const inScope = (expression: Sql, condition = sql`true`): Sql =>
    sql`case when ${scope} and ${condition} then ${expression} end`;

  if (metric === 'freshness') {
    const zone = checked.object.properties.find(({ column }) => column === value.type.name)?.options.defaultTimezone;
    const age = sql`extract(epoch from ${clock}) - extract(epoch from ${instantOf(value, zone)})`;
    const ifNull = { outcome: must ? 'fail' : 'warn', message: `No row has a time in ${value.type.name}.` } as const;
    const measure = measures.aggregate('min', inScope(age), authored);
    return { must, should, what: `The age of the newest ${value.type.name}`, unit: ' s', measure, ifNull };
  }
  if (!isKeyOf(NOUNS, metric)) {
    const isUsable = sql`not ${anyOf([isMissing(value, values), isInvalid(value, values)])}`;
    const described = { must, should, what: `${metric}(${value.type.name})` };
    if (metric === 'validCount')
      return { ...described, measure: measures.count(sql`${scope} and ${isUsable}`, authored) };
    if (isKeyOf(OF_LENGTHS, metric)) {
      const length = inScope(sql`char_length(${textOf(value)})`, isUsable);
      return { ...described, measure: measures.aggregate(OF_LENGTHS[metric], length, authored) };
    }
    const number = inScope(numberOf(inValidFormat(value, values)), isUsable);
    if (metric !== 'percentile') return { ...described, measure: measures.aggregate(metric, number, authored) };
    const percentile = sql`percentile_disc(${check.fraction ?? null}::float8) within group (order by ${number})`;
    return { ...described, measure: measures.query(sql`select ${percentile} from ${measures.table}`, authored) };
  }

  const what = `The ${check.percent ? 'share' : 'number'} of ${NOUNS[metric]} in ${columns.join(', ')}`;
  const counted = { must, should, what, whole: check.percent ? total() : undefined };
  if (metric !== 'duplicateValues') {
    const isViolated = metric === 'invalidValues' ? isInvalid(value, values) : isMissing(value, values);
    return { ...counted, ...countViolations(context, sql`${scope} and ${isViolated}`, columns, authored) };
  }
  const parts = all.map(comparable);
  const hasNoMissingPart = sql`not ${anyOf(all.map((part) => isMissing(part, values)))}`;
  const key = inScope(parts.length > 1 ? sql`row(${join(parts)})` : join(parts), hasNoMissingPart);
  const query = sql`
    select ${sample(parts)} from ${measures.table} where ${scope} and ${hasNoMissingPart}
    group by ${join(parts)} having count(*) > 1`;
  const allowsNone = (must ?? should)?.max === '0' && !(must ?? should)?.negated;
  const hash = allowsNone ? inScope(sql`hash_record_extended(row(${join(parts)}), 0)`, hasNoMissingPart) : undefined;
  return {
    ...counted,
    measure: measures.aggregate('repeats', key, authored, hash),
    samples: { columns, query, authored },
  };
}

/** A join of its own: inside the shared scan, each row would search the parent. */
export function measureOrphans(
  context: RuleContext,
  { columns, parent, partlyNullIsOrphan, isForbidden, filter }: ReferenceCheck,
): Measurement {
  const { measures, whole } = context;
  const keys = columns.map((name) => columnNamed(context, name));
  const matching = keys.map((key, at) => {
    // JSON holds a uuid or a label as text.
    const cast = raw(whole && key.type.base === 'text' ? '::text' : '');
    return sql`annals_parent.${ident(parent.columns[at] ?? '')}${cast} = ${key.sql}`;
  });
  const hasParent = sql`exists (select from ${rowsOf(context, parent)} as annals_parent where ${join(matching, ' and ')})`;
  const isViolated = sql`
    ${scopeOf(context, filter)} and not (${join(keys.map(isNull), partlyNullIsOrphan ? ' and ' : ' or ')})
    and ${isForbidden ? hasParent : sql`not ${hasParent}`}`;
  const authored = filter !== undefined;
  return {
    must: ZERO,
    what: `The number of rows ${isForbidden ? 'with a match' : 'without a parent'} in ${parent.table}`,
    measure: measures.query(sql`select count(*) from ${measures.table} where ${isViolated}`, authored),
    samples: samplesOf(context, isViolated, columns, authored),
  };
}

export function measureRowCountDifference(context: RuleContext, { parent, filter }: SameRowCountCheck): Measurement {
  const difference = sql`
    select count(*) - (select count(*) from ${rowsOf(context, parent)} as annals_parent)
    from ${context.measures.table} where ${scopeOf(context, filter)}`;
  const measure = context.measures.query(difference, filter !== undefined);
  return { must: ZERO, what: `The number of rows, less that of ${parent.table},`, measure };
}

function rowsOf({ checked, whole = checked }: RuleContext, { table, node }: OtherTable): Sql {
  const { relation, rows, nodes, object } = whole;
  if (table === object.table || (node !== undefined && node === object.node)) {
    return rows ? sql`(${rows})` : qualified(relation);
  }
  return qualified((node === undefined ? undefined : nodes?.[node]?.relation) ?? relationNamed(table, relation.schema));
}

export function measureQuery(
  context: RuleContext,
  { query, must, should }: Extract<Check, { kind: 'sql' }>,
): Measurement {
  const value = sql`
    select case
      when count(*) = 0 then 'no row'
      when count(*) > 1 then 'several rows'
      when min(width) is distinct from 1 then coalesce(min(width), 0) || ' columns, not one'
      when min(form) = 'number' then min(cell)
      when min(form) = 'boolean' then (min(cell) = 'true')::integer::text
      when min(form) <> 'null' then 'something other than a number or a boolean'
    end
    from (select to_json(annals_answer) from (${authoredQuery(context, query)}) as annals_answer limit 2) as answers (answer),
      lateral (select count(*), min(json_typeof(value)), min(value::text) from json_each(answer)) as cells (width, form, cell)`;
  return { must, should, what: "The query's value", measure: context.measures.query(value, true) };
}

export function measureFailedRows(context: RuleContext, check: Extract<Check, { kind: 'failedRows' }>): Measurement {
  const counted = { must: check.must, should: check.should, what: 'The number of failed rows' };
  if (check.query === undefined) {
    const fails = sql`${scopeOf(context, check.filter)} and ${scopeOf(context, check.condition)}`;
    return { ...counted, ...countViolations(context, fails, [], true) };
  }
  const failed = sql`(${authoredQuery(context, check.query)}) as annals_failed`;
  const samples = {
    columns: ['row'],
    query: sql`select ${sample([raw('annals_failed')])} from ${failed}`,
    authored: true,
  };
  return { ...counted, measure: context.measures.query(sql`select count(*) from ${failed}`, true), samples };
}

function samplesOf(
  context: RuleContext,
  condition: Sql,
  own: readonly string[],
  authored: boolean,
): Measurement['samples'] {
  const { object, columns: found = [] } = context.checked;
  const hasKey = object.primaryKey.every((name) => found.some((column) => column.name === name));
  const columns = [...new Set([...(hasKey ? object.primaryKey : []), ...own])];
  if (columns.length === 0) return undefined;
  const values = columns.map((name) => columnNamed(context, name).sql);
  return { columns, authored, query: sql`select ${sample(values)} from ${context.measures.table} where ${condition}` };
}

function sample(values: readonly Sql[]): Sql {
  return sql`to_jsonb(array[${join(values.map((value) => sql`left(${value}::text, ${LONGEST_SAMPLE})`))}])`;
}

function scopeOf(context: RuleContext, condition: string | undefined): Sql {
  return condition === undefined
    ? sql`true`
    : sql`(${oneStatement(context, condition, qualified(context.checked.relation).text)})`;
}

/** Where only some rows are checked, they take the table's name. */
function authoredQuery(context: RuleContext, query: string): Sql {
  const { relation, rows } = context.checked;
  if (!rows) return oneStatement(context, query, qualified(relation).text);
  return sql`
    with ${ident(relation.name)} as not materialized (${rows})
    select * from (${oneStatement(context, query, quoteIdent(relation.name))}) as annals_authored`;
}

function oneStatement({ checked, column }: RuleContext, text: string, table: string): Sql {
  const [statement, another] = splitStatements(
    fillPlaceholders(text, { schema: checked.relation.schema, table, column }),
  );
  if (!statement || another) throw new CannotRun('Its SQL must be exactly one statement.');
  return raw(`${statement.text}\n`);
}
