import { z } from 'zod';
import { didYouMean } from '../../files/text/suggest.js';
import type { YamlPath } from '../../files/yaml/yaml.js';
import type { Check, MetricCheck, Range, Rule } from '../../project/contract.js';
import { namesColumn } from '../checks/placeholders.js';
import { translatePattern } from '../pattern.js';
import { compareValues, rangeOf } from '../ranges.js';
import { isMapping, Numeral, type Report, valueList } from './document.js';
import { columnOf, type OdcsRule, OPERATORS, type Operator } from './odcs.js';
import type { RuleLocation } from './rule-location.js';
import { sodaImplementation } from './soda.js';

const WARNING_SEVERITIES = ['info', 'warning', 'warn', 'low', 'minor', 'trivial'];
const BLOCKING_SEVERITIES = ['error', 'fail', 'fatal', 'critical', 'blocker', 'high', 'major', 'medium'];
const UNITS = ['rows', 'percent'];
const LONGEST_NAME = 80;

const SIGNS: Readonly<Record<Operator, string>> = {
  mustBe: '=',
  mustNotBe: '!=',
  mustBeGreaterThan: '>',
  mustBeGreaterOrEqualTo: '>=',
  mustBeLessThan: '<',
  mustBeLessOrEqualTo: '<=',
  mustBeBetween: 'between',
  mustNotBeBetween: 'not between',
};

const ARGUMENTS = {
  rowCount: [],
  nullValues: [],
  missingValues: ['missingValues'],
  invalidValues: ['validValues', 'pattern'],
  duplicateValues: ['properties'],
} as const;

/** One rule, or as many as a Soda implementation holds. */
export function qualityRules(rule: OdcsRule, location: RuleLocation): Rule[] {
  const { column, path, report } = location;
  const severity = rule.severity?.toLowerCase() ?? 'error';
  const blocking = !WARNING_SEVERITIES.includes(severity);
  if (blocking && !BLOCKING_SEVERITIES.includes(severity)) {
    const hint = didYouMean(severity, WARNING_SEVERITIES) || ' Write error or warning.';
    report('warning', [...path, 'severity'], `The severity "${rule.severity}" is unknown, so the rule blocks.${hint}`);
  }
  const given = rule.id ?? rule.name;
  const common = { id: rule.id, group: 'quality', column, blocking } as const;
  if (rule.metric !== undefined && (rule.type ?? 'library') !== 'library') {
    report('error', [...path, 'metric'], `A ${rule.type} rule has no metric. Remove one of type and metric.`);
  }
  if (rule.type === 'custom' && rule.engine?.toLowerCase() === 'soda') {
    const found = sodaImplementation(rule.implementation, { ...location, path: [...path, 'implementation'] });
    const nameOf = (own: string): string => (given && found.length > 1 ? `${given}: ${own}` : (given ?? own));
    return found.map((one) => ({ ...one, ...common, name: nameOf(one.name), blocking: blocking && one.blocking }));
  }
  const described = rule.type === 'sql' ? rule.description?.trim().split('\n')[0]?.slice(0, LONGEST_NAME) : undefined;
  const name = given ?? described ?? [column, rule.metric ?? rule.type].filter(Boolean).join('.');
  return [{ ...common, name, check: checkOf(rule, location) }];
}

function checkOf(rule: OdcsRule, location: RuleLocation): Check {
  const { column, path, report } = location;
  const { metric, query = '', unit = 'rows' } = rule;
  if (rule.type === 'text') return { kind: 'text', text: rule.description ?? 'It is only text.' };
  if (rule.type === 'custom') {
    const reason = rule.engine?.endsWith(' schema')
      ? `The ${rule.engine} cannot be checked. Declare its columns in the contract, and remove it.`
      : `The rule cannot be checked: annals cannot run the engine ${rule.engine}. Write it as type: sql or type: text.`;
    report('uncheckable', [...path, 'engine'], reason);
    return { kind: 'unrunnable', reason };
  }
  if (rule.type === 'sql') {
    if (column === undefined && namesColumn(query)) {
      report(
        'error',
        [...path, 'query'],
        'The rule of an object has no {property}. Name the column, or move the rule.',
      );
    }
    return { kind: 'sql', query, must: mustOf(rule, location) };
  }
  if (metric === undefined) {
    const reason = 'The rule has neither a type nor a metric. Add a metric, or type: text.';
    report('error', path, reason);
    return { kind: 'unrunnable', reason };
  }

  const percent = unit.toLowerCase() === 'percent';
  if (!UNITS.includes(unit.toLowerCase())) {
    report('error', [...path, 'unit'], `The unit must be rows or percent, not "${unit}".${didYouMean(unit, UNITS)}`);
  } else if (percent && metric === 'rowCount') {
    report('error', [...path, 'unit'], 'rowCount has no percentage. Remove the unit.');
  }
  if (metric === 'rowCount' ? column !== undefined : metric !== 'duplicateValues' && column === undefined) {
    const level = metric === 'rowCount' ? 'the object' : 'a property';
    report('error', [...path, 'metric'], `${metric} belongs to ${level}. Move the rule there.`);
  }
  return { kind: 'metric', metric, percent, must: mustOf(rule, location), ...argumentsOf(rule, metric, location) };
}

function argumentsOf(
  rule: OdcsRule,
  metric: keyof typeof ARGUMENTS,
  location: RuleLocation,
): Pick<MetricCheck, 'columns' | 'values'> {
  const { object, column, report } = location;
  const path = [...location.path, 'arguments'];
  const given = rule.arguments ?? {};
  const known: readonly string[] = metric === 'duplicateValues' && column !== undefined ? [] : ARGUMENTS[metric];
  const unknown = Object.keys(given).filter((key) => !known.includes(key));
  for (const key of unknown) {
    const fix = didYouMean(key, known) || (known.length > 0 ? ` It takes ${known.join(' and ')}.` : ' Remove it.');
    report('error', [...path, key], `${metric} has no argument "${key}" here.${fix}`);
  }
  if (unknown.length === 0 && known.length > 0 && !known.some((key) => key in given)) {
    const isHarmless = metric === 'missingValues';
    const effect = isHarmless ? ', so only nulls count' : '';
    report(
      isHarmless ? 'warning' : 'error',
      path,
      `${metric} has no arguments${effect}. Add arguments.${known.join(' or ')}.`,
    );
  }
  const list = (key: string): string[] | undefined => {
    const items = valueList(given[key]);
    if (key in given && !items) report('error', [...path, key], `${key} must be a list of values, such as [a, b].`);
    return items;
  };
  const pattern = z.string().optional().safeParse(given.pattern);
  if (!pattern.success) report('error', [...path, 'pattern'], 'pattern must be text. Put it in quotes.');
  if (pattern.data !== undefined) lintPattern(pattern.data, [...path, 'pattern'], report);

  const properties = list('properties');
  if (properties?.length === 0) report('error', [...path, 'properties'], 'properties is empty. Name the columns.');
  return {
    columns: column === undefined ? (properties ?? []).map((name) => columnOf(object, name)) : [column],
    values: { missingValues: list('missingValues'), validValues: list('validValues'), validPattern: pattern.data },
  };
}

export function lintPattern(pattern: string, path: YamlPath, report: Report): void {
  const translated = translatePattern(pattern);
  if ('regex' in translated) return;
  report(translated.isBroken ? 'error' : 'uncheckable', path, `The pattern cannot be used. ${translated.problem}`);
}

function mustOf(rule: OdcsRule, { path, report }: RuleLocation): Range {
  const operator = OPERATORS.find((candidate) => candidate in rule) ?? 'mustBe';
  const operand = rule[operator];
  const value = typeof operand === 'boolean' && rule.type === 'sql' ? new Numeral(operand ? '1' : '0') : operand;
  const isNumeric = value instanceof Numeral || (operator.endsWith('Between') && Array.isArray(value));
  if (!isNumeric) {
    const fix = typeof value === 'string' ? 'Write it without quotes, such as 0.' : 'Write one, such as 0.';
    const found = Array.isArray(value) || isMapping(value) ? '' : `, not ${JSON.stringify(value)}`;
    report('error', [...path, operator], `${operator} must be a number${found}. ${fix}`);
  }
  const [first = '', second] = [value].flat().map(String);
  if (isNumeric && second !== undefined && compareValues(first, second) > 0) {
    report('error', [...path, operator], `The range is reversed. Write [${second}, ${first}].`);
  }
  return rangeOf(SIGNS[operator], first, second);
}
