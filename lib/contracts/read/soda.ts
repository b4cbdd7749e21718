import { UsageError } from '../../errors.js';
import type { YamlPath } from '../../files/yaml/yaml.js';
import type { Rule, SodaFile } from '../../project/contract.js';
import { isMapping, listOf, type Mapping, mappingOf, parseDocument, type Report } from './document.js';
import { columnOf } from './odcs.js';
import type { RuleLocation } from './rule-location.js';
import { type SodaScope, sodaChecks, Unsupported, unquoted } from './soda-check.js';

const CHECKS_FOR = /^checks(?: for\s+(.+?)(?:\s*\[(.+)\])?)?$/;
const FILTER = /^filter\s+(.+?)\s*\[(.+)\]$/;

/** The operators of Soda's contract keys, as SodaCL writes them. */
const OPERATORS = new Map(
  Object.entries({
    must_be: '=',
    must_not_be: '!=',
    must_be_greater_than: '>',
    must_be_greater_than_or_equal: '>=',
    must_be_greater_than_or_equal_to: '>=',
    must_be_less_than: '<',
    must_be_less_than_or_equal: '<=',
    must_be_less_than_or_equal_to: '<=',
    must_be_between: 'between',
    must_be_not_between: 'not between',
    must_not_be_between: 'not between',
  }),
);

export function isSodaFile(document: Mapping): boolean {
  return !('apiVersion' in document) && Object.keys(document).some((key) => key.startsWith('checks for '));
}

export function sodaTables(
  document: Mapping,
  report: Report,
  toColumn = (name: string): string => name,
): SodaFile['tables'] {
  const filters = new Map(
    Object.entries(document).flatMap(([key, value]): [string, unknown][] => {
      const [, table, name] = FILTER.exec(key) ?? [];
      return table ? [[`${unquoted(table)} ${name}`, mappingOf(value).where]] : [];
    }),
  );
  const others = Object.keys(document).filter((key) => !CHECKS_FOR.test(key) && !FILTER.test(key));
  const refusals = others.map((key) => unrunnable(key, 'annals reads only "checks for" and "filter"', [key], report));
  const tables = Object.entries(document).flatMap(([key, checks]) => {
    const [isChecks, written = '', filter] = CHECKS_FOR.exec(key) ?? [];
    if (!isChecks) return [];
    const table = unquoted(written);
    const where = filters.get(`${table} ${filter}`);
    if (!Array.isArray(checks))
      return { table, rules: [unrunnable(key, 'It must hold a list of checks', [key], report)] };
    if (filter !== undefined && typeof where !== 'string') {
      return { table, rules: [unrunnable(key, `Add "filter ${table} [${filter}]:" with a where`, [key], report)] };
    }
    const scope = { columnOf: toColumn, where: typeof where === 'string' ? where : undefined };
    return { table, rules: checks.flatMap((check, index) => rulesOf(check, scope, [key, index], report)) };
  });
  const [first = { table: '', rules: [] }, ...rest] = tables;
  return [{ ...first, rules: [...first.rules, ...refusals] }, ...rest];
}

/** A rule's `implementation`: Soda's contract keys or SodaCL, as text or as YAML. */
export function sodaImplementation(implementation: unknown, { object, column, path, report }: RuleLocation): Rule[] {
  const here: Report = (severity, _inner, message) => report(severity, path, message);
  const declared = (object.properties ?? []).map(({ name }) => name);
  // Soda leaves names unquoted, so their case plays no part.
  const spelt = (name: string): string =>
    declared.includes(name) ? name : (declared.find((own) => own.toLowerCase() === name.toLowerCase()) ?? name);
  const scope = {
    columnOf: (name: string): string =>
      /^\$?\{(property|column|field)\}$/.test(name) ? (column ?? name) : columnOf(object, spelt(name)),
  };
  let content = implementation;
  try {
    if (typeof content === 'string') content = parseDocument(content, 'implementation').value;
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    here('error', [], error.message);
    return [];
  }

  let rules: Rule[];
  if (isMapping(content) && 'type' in content) rules = rulesOf(fromContractKeys(content, column), scope, [], here);
  else if (isMapping(content) && Object.keys(content).some((key) => CHECKS_FOR.test(key))) {
    const names = ['', object.name, object.physicalName].map((name) => name?.toLowerCase());
    rules = sodaTables(content, here, scope.columnOf).flatMap(({ table, rules: found }) =>
      names.includes(table.toLowerCase()) || /^\$?\{(object|table|model)\}$/.test(table)
        ? found
        : unrunnable(`checks for ${table}`, `This object is ${object.name}. Move the checks to their own`, [], here),
    );
  } else rules = [content].flat().flatMap((check) => rulesOf(check, scope, [], here));
  return rules.length > 0 ? rules : [unrunnable('soda', 'It holds no checks', [], here)];
}

function fromContractKeys({ type, column: one, columns, ...keys }: Mapping, own: string | undefined): Mapping {
  const [, absent] = /^no_(missing|invalid|duplicate)_values$/.exec(String(type)) ?? [];
  const [, unit = ''] = /^freshness_in_(day|hour|minute)s$/.exec(String(type)) ?? [];
  const metric = absent ? `${absent}_count` : unit ? 'freshness' : type === 'rows_exist' ? 'row_count' : String(type);
  const names = columns === undefined ? [one ?? own].filter(Boolean) : listOf(columns);
  const config: [string, unknown][] = [];
  const thresholds = absent ? ['= 0'] : type === 'rows_exist' ? ['> 0'] : [];
  for (const [key, value] of Object.entries(keys)) {
    const sign = OPERATORS.get(key);
    if (sign)
      thresholds.push(
        `${sign} ${[value]
          .flat()
          .map((amount) => `${amount}${unit}`)
          .join(' and ')}`,
      );
    else config.push([key.replace(/_sql$/, '').replaceAll('_', ' '), value]);
  }
  const metricCall = metric === 'row_count' ? metric : `${metric}(${names.map((name) => `"${name}"`).join(', ')})`;
  return Object.fromEntries(
    (thresholds.length > 0 ? thresholds : ['']).map((threshold) => [
      `${metricCall} ${threshold}`,
      Object.fromEntries(config),
    ]),
  );
}

function rulesOf(item: unknown, scope: SodaScope, path: YamlPath, report: Report): Rule[] {
  const lines: [string, unknown][] = isMapping(item) ? Object.entries(item) : [[String(item), null]];
  return lines.flatMap(([written, keys]): Rule | Rule[] => {
    const line = written.trim();
    const config = mappingOf(keys);
    const name = typeof config.name === 'string' ? config.name : line.replaceAll('"', '');
    try {
      if (keys !== null && !isMapping(keys)) throw new Unsupported('Indent the keys of a check under its line');
      return sodaChecks(line, config, scope).map((found) => ({ name, group: 'quality', ...found }));
    } catch (error) {
      if (!(error instanceof Unsupported)) throw error;
      return unrunnable(name, error.message, path, report);
    }
  });
}

function unrunnable(name: string, cause: string, path: YamlPath, report: Report): Rule {
  const reason = `The Soda check "${name}" cannot run. ${cause}${cause.endsWith('?') ? '' : '.'}`;
  report('warning', path, reason);
  return { name, group: 'quality', blocking: true, check: { kind: 'unrunnable', reason } };
}
