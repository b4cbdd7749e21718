import { didYouMean } from '../../files/text/suggest.js';
import {
  AGGREGATES,
  type Check,
  type MetricCheck,
  type Range,
  type Thresholds,
  type ValueTests,
} from '../../project/contract.js';
import { SODA_FORMATS } from '../checks/soda-formats.js';
import { compareValues, isDecimal, rangeOf, ZERO } from '../ranges.js';
import { isMapping, type Mapping, mappingOf, valueList } from './document.js';
import { secondsOf } from './durations.js';
import { unquoted } from './soda-sections.js';

/** A check that annals does not run. The message says why. */
export class Unsupported extends Error {}

export interface SodaScope {
  /** From a name in the check to its column. */
  readonly columnOf: (name: string) => string;
  /** The `where` of a table's filter. */
  readonly where?: string | undefined;
  /** What `configurations for` says is missing or valid in a column. */
  readonly configurationOf?: (column: string) => Mapping;
}

const METRICS = new Map<string, MetricCheck['metric']>([
  ['row_count', 'rowCount'],
  ...['count', 'percent'].flatMap((unit): [string, MetricCheck['metric']][] => [
    [`missing_${unit}`, 'missingValues'],
    [`invalid_${unit}`, 'invalidValues'],
    [`duplicate_${unit}`, 'duplicateValues'],
  ]),
  ['valid_count', 'validCount'],
  ['min_length', 'minLength'],
  ['max_length', 'maxLength'],
  ['avg_length', 'avgLength'],
  ...([...AGGREGATES, 'percentile', 'freshness'] as const).map((name): [string, typeof name] => [name, name]),
]);

/** They name a check or choose its samples, and play no part in its outcome. */
const IGNORED_KEYS = [
  'name',
  'identity',
  'attributes',
  'samples limit',
  'samples columns',
  'collect failed rows',
  'failed rows query',
];
const MISSING_KEYS = ['missing values', 'missing regex', 'missing format'];
const VALIDITY_KEYS = [
  ...['values', 'regex', 'format', 'min', 'max', 'length', 'min length', 'max length'].map((key) => `valid ${key}`),
  'invalid values',
  'invalid regex',
  'invalid format',
];
export const VALUE_KEYS = [...MISSING_KEYS, ...VALIDITY_KEYS, 'include null'];
const SCHEMA_KEYS = [
  'required column missing',
  'forbidden column present',
  'wrong column type',
  'wrong column index',
].map((key) => `when ${key}`);

const METRIC = /^(\w+)\s*(?:\(([^)]*)\))?\s*(.*)$/s;
const NAMES = String.raw`\([^)]*\)|"[^"]*"|[^\s()]+`;
const REFERENCE = new RegExp(
  String.raw`^values in\s*(${NAMES})\s*must (not )?exist in\s+(.+?)(?:\s+|(?=\())(${NAMES})$`,
);
const SAME_ROW_COUNT = /^row_count same as\s+("[^"]*"|\S+)$/;
const FRESHNESS_USING = /^freshness using\s+("[^"]*"|\S+)/;
const COMPARISON = /^(<=|>=|!=|<>|=|<|>)\s*(.+)$/;
const BETWEEN = /^((?:not\s+)?between)\s+([([]?)\s*(.+?)\s+and\s+(.+?)\s*([)\]]?)$/;

/** One line of SodaCL and the keys under it. A `schema` check gives one for `warn` and one for `fail`. */
export function sodaChecks(line: string, config: Mapping, scope: SodaScope): { check: Check; blocking: boolean }[] {
  if (line === 'schema') {
    allowOnly(config, ['warn', 'fail']);
    const levels = ['fail', 'warn'].filter((level) => level in config);
    if (levels.length === 0) throw new Unsupported('It has neither warn nor fail');
    return levels.map((level) => ({ check: schemaCheck(mappingOf(config[level]), scope), blocking: level === 'fail' }));
  }
  const conditions = [scope.where, textAt(config, 'filter')].filter((condition) => condition !== undefined);
  const filter = conditions.length > 1 ? conditions.map((one) => `(${one}\n)`).join(' and ') : conditions[0];
  const check = rowsCheck(line.replace(FRESHNESS_USING, 'freshness($1)'), config, scope, filter);
  return [{ check, blocking: !('should' in check) || check.must !== undefined }];
}

function rowsCheck(line: string, config: Mapping, scope: SodaScope, filter: string | undefined): Check {
  if (line === 'failed rows') {
    const [condition, query] = [textAt(config, 'fail condition'), textAt(config, 'fail query')];
    allowOnly(config, ['warn', 'fail', ...(query === undefined ? ['fail condition', 'filter'] : ['fail query'])]);
    if ((condition ?? query) === undefined) throw new Unsupported('It has no fail condition and no fail query');
    const limits = 'warn' in config || 'fail' in config ? thresholdsOf('', config, numberIn) : { must: ZERO };
    return { kind: 'failedRows', condition, query, filter, ...limits };
  }
  const [, own, not, table, parents] = REFERENCE.exec(line) ?? [];
  if (table !== undefined) {
    allowOnly(config, ['filter']);
    const [columns, parent] = [namesIn(own).map(scope.columnOf), { table: unquoted(table), columns: namesIn(parents) }];
    if (columns.length !== parent.columns.length) throw new Unsupported('Its two lists of columns differ in length');
    return {
      kind: 'reference',
      columns,
      parent,
      filter,
      partlyNullIsOrphan: true,
      isForbidden: not ? true : undefined,
    };
  }
  const [, other] = SAME_ROW_COUNT.exec(line) ?? [];
  if (other !== undefined) {
    allowOnly(config, ['filter']);
    return { kind: 'sameRowCount', parent: { table: unquoted(other), columns: [] }, filter };
  }
  const isOwnMetric = Object.keys(config).some(
    (key) => /\s(expression|query)$/.test(key) && !IGNORED_KEYS.includes(key),
  );
  return isOwnMetric ? ownMetricCheck(line, config, filter) : metricCheck(line, config, scope, filter);
}

/** A metric that the check defines by an aggregate expression or by a query. As in Soda, no filter applies to a query. */
function ownMetricCheck(line: string, config: Mapping, filter: string | undefined): Check {
  const [, name, , threshold = ''] = METRIC.exec(line) ?? [];
  const [expressionKey, queryKey] = [`${name} expression`, `${name} query`];
  allowOnly(config, ['warn', 'fail', ...(queryKey in config ? [queryKey] : [expressionKey, 'filter'])]);
  const where = filter === undefined ? '' : ` where ${filter}`;
  const query = textAt(config, queryKey) ?? `select ${textAt(config, expressionKey)}\nfrom {object}${where}`;
  return { kind: 'sql', query, ...thresholdsOf(threshold, config, (text) => numberIn(text.replace(/\s*%$/, ''))) };
}

function metricCheck(line: string, own: Mapping, scope: SodaScope, filter: string | undefined): Check {
  const [, name = line, list, threshold = ''] = METRIC.exec(line) ?? [];
  const metric = METRICS.get(name);
  if (/^(change|anomaly)\b/.test(line))
    throw new Unsupported('It needs earlier results, which Soda keeps in its cloud');
  if (!metric) {
    const fix = didYouMean(name, METRICS.keys()) || ` Define it with "${name} query" or "${name} expression"`;
    throw new Unsupported(`annals does not know ${name}.${fix}`);
  }
  const names = namesIn(list);
  const fraction = metric === 'percentile' ? fractionIn(names.pop()) : undefined;
  if (metric === 'freshness' && names[1] === 'NOW') names.pop();
  const columns = names.map(scope.columnOf);
  const fits = metric === 'duplicateValues' ? columns.length > 0 : columns.length === (metric === 'rowCount' ? 0 : 1);
  if (!fits) throw new Unsupported(`${name} cannot take ${columns.length} columns`);
  const takesValues = !['rowCount', 'duplicateValues', 'freshness'].includes(metric);
  const config = { ...(takesValues ? scope.configurationOf?.(columns[0] ?? '') : {}), ...own };
  allowOnly(config, ['filter', 'warn', 'fail', ...(takesValues ? VALUE_KEYS : [])]);
  if (metric === 'invalidValues' && !VALIDITY_KEYS.some((key) => key in config)) {
    throw new Unsupported('It does not say what is valid. Add valid values, valid format or valid regex');
  }
  const percent = name.endsWith('_percent');
  const amount = (text: string): string =>
    metric === 'freshness' ? durationIn(text) : numberIn(percent ? text.replace(/\s*%$/, '') : text);
  return {
    kind: 'metric',
    metric,
    columns,
    fraction,
    percent,
    filter,
    values: testsOf(config),
    ...thresholdsOf(threshold, config, amount),
  };
}

/** A threshold in the line says what is good; `warn` and `fail` say what is bad. */
function thresholdsOf(inline: string, config: Mapping, amount: (text: string) => string): Thresholds {
  const [must, should] = ['fail', 'warn'].map((level) => {
    const bad = textAt(config, level);
    const range = bad === undefined ? undefined : parseRange(bad.trim().replace(/^when\s*/, ''), amount);
    return range && { ...range, negated: !range.negated };
  });
  if (Boolean(inline) === Boolean(must ?? should)) throw new Unsupported('It needs a threshold, or else warn or fail');
  return inline ? { must: parseRange(inline, amount) } : { must, should };
}

function parseRange(text: string, amount: (text: string) => string): Range {
  const [, sign, value = ''] = COMPARISON.exec(text) ?? [];
  if (sign) return rangeOf(sign, amount(value));
  const [, words, opening, min = '', max = '', closing] = BETWEEN.exec(text) ?? [];
  if (!words) throw new Unsupported(`"${text}" is no threshold`);
  if (compareValues(amount(min), amount(max)) > 0) throw new Unsupported('Its range is reversed');
  return { ...rangeOf(words, amount(min), amount(max)), minOpen: opening === '(', maxOpen: closing === ')' };
}

function testsOf(config: Mapping): ValueTests {
  const list = (key: string): string[] | undefined => {
    const items = valueList(config[key]);
    if (key in config && !items) throw new Unsupported(`${key} must be a list`);
    return items;
  };
  const length = (key: string): string | undefined => {
    const given = textAt(config, 'valid length') ?? textAt(config, key);
    return given === undefined ? undefined : numberIn(given);
  };
  const format = (key: string): string | undefined => {
    const name = textAt(config, key);
    if (name === undefined || SODA_FORMATS.has(name)) return name;
    throw new Unsupported(`Soda has no format "${name}".${didYouMean(name, SODA_FORMATS.keys()) || ' Use a regex'}`);
  };
  if ('valid length' in config && ('valid min length' in config || 'valid max length' in config)) {
    throw new Unsupported('It has valid length beside a least or a greatest length. Keep one');
  }
  if (typeof (config['include null'] ?? false) !== 'boolean')
    throw new Unsupported('include null must be true or false');
  return {
    missingFormat: format('missing format'),
    validFormat: format('valid format'),
    invalidFormat: format('invalid format'),
    includesNull: config['include null'] === true || undefined,
    missingValues: list('missing values'),
    missingPattern: textAt(config, 'missing regex'),
    validValues: list('valid values'),
    validPattern: textAt(config, 'valid regex'),
    invalidValues: list('invalid values'),
    invalidPattern: textAt(config, 'invalid regex'),
    validMin: textAt(config, 'valid min'),
    validMax: textAt(config, 'valid max'),
    validMinLength: length('valid min length'),
    validMaxLength: length('valid max length'),
    nativePatterns: true,
  };
}

function schemaCheck(config: Mapping, { columnOf }: SodaScope): Check {
  allowOnly(config, SCHEMA_KEYS);
  const [required = [], forbidden = [], types = {}, positions = {}] = SCHEMA_KEYS.map((key) => config[key]);
  const [wanted, unwanted] = [valueList(required), valueList(forbidden)];
  if (!wanted || !unwanted || !isMapping(types) || !isMapping(positions) || Object.keys(config).length === 0) {
    throw new Unsupported('It needs lists of columns, or mappings from columns to their types or indexes');
  }
  const pairs = (mapping: Mapping): [string, string][] =>
    Object.entries(mapping).map(([name, value]) => [columnOf(name), String(value)]);
  return {
    kind: 'schema',
    required: wanted.map(columnOf),
    forbidden: unwanted,
    types: pairs(types),
    positions: pairs(positions),
  };
}

function allowOnly(config: Mapping, keys: readonly string[]): void {
  const unknown = Object.keys(config).find((key) => !keys.includes(key) && !IGNORED_KEYS.includes(key));
  if (unknown !== undefined)
    throw new Unsupported(`It cannot take "${unknown}".${didYouMean(unknown, keys)}`.replace(/\.$/, ''));
}

function textAt(config: Mapping, key: string): string | undefined {
  if (!(key in config)) return undefined;
  const [text] = valueList([config[key]]) ?? [];
  if (text === undefined) throw new Unsupported(`${key} must be text`);
  return text;
}

function numberIn(text: string): string {
  if (isDecimal(text)) return text;
  throw new Unsupported(`"${text}" is no number`);
}

function fractionIn(text = ''): string {
  if (isDecimal(text) && compareValues(text, '0') >= 0 && compareValues(text, '1') <= 0) return text;
  throw new Unsupported('It needs a column and a fraction from 0 to 1, as in percentile(size, 0.95)');
}

function durationIn(text: string): string {
  const seconds = secondsOf(text);
  if (seconds === undefined) throw new Unsupported(`"${text}" is no duration, such as 1d12h`);
  return seconds;
}

function namesIn(list = ''): string[] {
  return (list.replace(/^\((.*)\)$/s, '$1').match(/\s*"[^"]*"|[^,]+/g) ?? []).map(unquoted).filter(Boolean);
}
