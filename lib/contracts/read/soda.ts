import { UsageError } from '../../errors.js';
import type { YamlPath } from '../../files/yaml/yaml.js';
import type { Rule, SodaFile } from '../../project/contract.js';
import { isMapping, listOf, type Mapping, mappingOf, type Report } from './document.js';
import { columnOf, physicalNameOf } from './odcs.js';
import type { RuleLocation } from './rule-location.js';
import { type SodaScope, sodaChecks, Unsupported, VALUE_KEYS } from './soda-check.js';
import {
  CHECKS_FOR,
  CONFIGURATIONS_FOR,
  expandForEach,
  FILTER,
  FOR_EACH,
  namesTable,
  parseSoda,
  tableOfSection,
  unquoted,
  withVariables,
} from './soda-sections.js';

/** Sections that check nothing: they describe tables to Soda's cloud. */
const DESCRIBING_SECTIONS = /^(profile columns|(discover|sample) (datasets|tables))/;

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
  const isContract = 'apiVersion' in document || 'dataContractSpecification' in document;
  return !isContract && Object.keys(document).some((key) => key.startsWith('checks for ') || FOR_EACH.test(key));
}

/** The checks of each section. What is for no one table, such as a section that cannot be read, has the table ''. */
export function sodaTables(
  written: Mapping,
  report: Report,
  toColumn = (name: string): string => name,
  ownNames: readonly string[] = [],
): SodaFile['tables'] {
  const { variables, ...rest } = written;
  const sections = Object.entries(expandForEach(mappingOf(withVariables(rest, mappingOf(variables))), [ownNames]));
  const sectionsOf = (kind: RegExp, table: string): [string, unknown][] =>
    sections.filter(([key]) => kind.test(key) && namesTable(table, [tableOfSection(key) ?? table]));

  return sections.flatMap(([key, content]) => {
    const table = tableOfSection(key) ?? '';
    const refuse = (cause: string): SodaFile['tables'] => [{ table, rules: [unrunnable(key, cause, [key], report)] }];
    if (FILTER.test(key) || DESCRIBING_SECTIONS.test(key)) return [];
    if (CONFIGURATIONS_FOR.test(key)) {
      const unknown = configurationsIn(content).find(({ setting }) => !VALUE_KEYS.includes(setting));
      return isMapping(content) && !unknown ? [] : refuse('Its keys must be such as "valid format for COLUMN"');
    }
    if (FOR_EACH.test(key)) return refuse('It needs checks, and datasets that it names or that the contract has');
    const [isChecks, , filter] = CHECKS_FOR.exec(key) ?? [];
    if (!isChecks)
      return refuse('annals reads "checks for", "for each dataset", "filter", "configurations for" and "variables"');
    if (!Array.isArray(content)) return refuse('It must hold a list of checks');
    const [, named] = sectionsOf(FILTER, table).find(([other]) => FILTER.exec(other)?.[2] === filter) ?? [];
    const { where } = mappingOf(named);
    if (filter !== undefined && typeof where !== 'string')
      return refuse(`Add "filter ${table} [${filter}]:" with a where`);

    const configurations = sectionsOf(CONFIGURATIONS_FOR, table).flatMap(([, section]) => configurationsIn(section));
    const scope: SodaScope = {
      columnOf: toColumn,
      where: typeof where === 'string' ? where : undefined,
      configurationOf: (column) =>
        Object.fromEntries(
          configurations.flatMap(({ setting, name, value }) => (toColumn(name) === column ? [[setting, value]] : [])),
        ),
    };
    return { table, rules: content.flatMap((check, index) => rulesOf(check, scope, [key, index], report)) };
  });
}

function configurationsIn(section: unknown): { setting: string; name: string; value: unknown }[] {
  return Object.entries(mappingOf(section)).map(([key, value]) => {
    const [, setting = '', name = ''] = /^(.+?) for (.+)$/.exec(key) ?? [];
    return { setting, name: unquoted(name), value };
  });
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
  let content: unknown;
  try {
    content = parseSoda(implementation);
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    here('error', [], error.message);
    return [];
  }

  let rules: Rule[];
  if (isMapping(content) && 'type' in content) rules = rulesOf(fromContractKeys(content, column), scope, [], here);
  else if (isMapping(content) && Object.keys(content).some((key) => CHECKS_FOR.test(key) || FOR_EACH.test(key))) {
    const names = [physicalNameOf(object), object.name];
    rules = sodaTables(content, here, scope.columnOf, names).flatMap(({ table, rules: found }) =>
      namesTable(table, ['', ...names])
        ? found
        : unrunnable(`checks for ${table}`, `This object is ${object.name}. Move the checks to their own`, [], here),
    );
  } else rules = [content].flat().flatMap((check) => rulesOf(check, scope, [], here));
  return rules.length > 0 ? rules : [unrunnable('soda', 'It holds no checks', [], here)];
}

function fromContractKeys({ type, column: one, columns, ...keys }: Mapping, own: string | undefined): Mapping {
  const [, absent] = /^no_(missing|invalid|duplicate)_values$/.exec(String(type)) ?? [];
  const [, unit = ''] = /^freshness_in_(day|hour|minute)s$/.exec(String(type)) ?? [];
  const [, definition] = /^metric_(expression|query)$/.exec(String(type)) ?? [];
  const known = absent ? `${absent}_count` : unit ? 'freshness' : type === 'rows_exist' ? 'row_count' : String(type);
  const metric = definition ? String(keys.metric ?? 'metric') : known;
  const names = columns === undefined ? [one ?? own].filter(Boolean) : listOf(columns);
  const config: [string, unknown][] = [];
  const thresholds = absent ? ['= 0'] : type === 'rows_exist' ? ['> 0'] : [];
  for (const [key, value] of Object.entries(keys)) {
    const sign = OPERATORS.get(key);
    const amounts = (): string[] => [value].flat().map((amount) => `${amount}${unit}`);
    if (sign) thresholds.push(`${sign} ${amounts().join(' and ')}`);
    else if (definition && key === `${definition}_sql`) config.push([`${metric} ${definition}`, value]);
    else if (!definition || key !== 'metric') config.push([key.replace(/_sql$/, '').replaceAll('_', ' '), value]);
  }
  const metricCall =
    metric === 'row_count' || definition ? metric : `${metric}(${names.map((name) => `"${name}"`).join(', ')})`;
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
  report('uncheckable', path, reason);
  return { name, group: 'quality', blocking: true, check: { kind: 'unrunnable', reason } };
}
