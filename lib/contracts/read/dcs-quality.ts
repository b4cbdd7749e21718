/** The rules of a Data Contract Specification: on a model or a field, and in the top-level `quality` and `schema`. */
import { UsageError } from '../../errors.js';
import { didYouMean } from '../../files/text/suggest.js';
import type { YamlPath } from '../../files/yaml/yaml.js';
import type { DcsMapping, DcsReader } from './dcs-reader.js';
import { isMapping, listOf, type Mapping } from './document.js';
import { expandForEach, namesTable, parseSoda, tableOfSection } from './soda-sections.js';

const OPERATORS = new Map([
  ['mustBeGreaterThanOrEqualTo', 'mustBeGreaterOrEqualTo'],
  ['mustBeLessThanOrEqualTo', 'mustBeLessOrEqualTo'],
]);

/** The rules under `quality`, in the keys of ODCS. One rule may stand without a list. */
export function rulesOf(owner: DcsMapping, reader: DcsReader): Mapping[] {
  return owner.entries('quality').map((rule) => ruleOf(rule, reader));
}

/** Gives each model the top-level rules that concern it. Without models, Soda's tables become the objects. */
export function addTopLevelRules(root: DcsMapping, objects: Mapping[], reader: DcsReader): void {
  const hasModels = objects.length > 0;
  const others: [YamlPath, Mapping][] = [];
  for (const entry of root.entries('quality')) {
    const rule = ruleOf(entry, reader);
    const checks = String(rule.engine).toLowerCase() === 'soda' ? sodaDocumentOf(rule.implementation) : undefined;
    if (checks) addSodaRules(rule, checks, { objects, hasModels, path: entry.path }, reader);
    else if (rule.type === 'text' || rule.engine !== undefined || objects.length === 1) others.push([entry.path, rule]);
    else reader.report('error', entry.path, 'This rule does not say which model it is for. Move it to its model.');
  }
  if (root.peek('schema') !== undefined) {
    const schema = root.part('schema');
    const engine = `${schema.peek('type') ?? 'custom'} schema`;
    others.push([schema.path, customRule(schema, engine, schema.takeAll().specification, reader)]);
  }
  for (const [path, rule] of others) {
    if (objects.length === 0) {
      reader.report(
        'error',
        path,
        `This ${path[0]} cannot be checked. Declare the tables and their rules under models.`,
      );
    }
    for (const object of objects) addRule(object, rule);
  }
}

export function addRule(object: Mapping, rule: Mapping): void {
  object.quality = [...listOf(object.quality), rule];
}

function ruleOf(entry: DcsMapping, reader: DcsReader): Mapping {
  const { dialect, specification, ...rule } = entry.takeAll();
  if (dialect !== undefined) {
    reader.report('notice', [...entry.path, 'dialect'], 'dialect is dropped: queries run on PostgreSQL.');
  }
  const written = String(rule.engine ?? rule.type ?? 'custom');
  const engine = /^soda(cl)?$/i.test(written) ? 'soda' : written;
  const own = Object.fromEntries(Object.entries(rule).map(([key, value]) => [OPERATORS.get(key) ?? key, value]));
  const key = specification === undefined ? 'implementation' : 'specification';
  if (entry.peek(key) === undefined) return reader.converted(entry, own);
  const content = engine === 'soda' ? entry.inlined(key) : entry.peek(key);
  return reader.converted(entry, { ...own, ...customRule(entry, engine, content, reader) });
}

function customRule(origin: DcsMapping, engine: string, content: unknown, reader: DcsReader): Mapping {
  const implementation = Array.isArray(content) ? { checks: content } : (content ?? '');
  return reader.converted(origin, { type: 'custom', engine, implementation });
}

/** Nothing for what does not parse, which the rule's own reading reports. */
function sodaDocumentOf(implementation: unknown): Mapping | undefined {
  try {
    const content = parseSoda(implementation);
    return isMapping(content) ? content : Array.isArray(content) ? { checks: content } : undefined;
  } catch (error) {
    if (error instanceof UsageError) return undefined;
    throw error;
  }
}

function addSodaRules(
  rule: Mapping,
  written: Mapping,
  { objects, hasModels, path }: { objects: Mapping[]; hasModels: boolean; path: YamlPath },
  reader: DcsReader,
): void {
  const namesOf = ({ name, physicalName = name }: Mapping): string[] => [String(physicalName), String(name)];
  const modelNames = objects.map(({ name }) => String(name));
  const sections = Object.entries(expandForEach(written, objects.map(namesOf)));
  const tables = new Set(sections.flatMap(([key]) => tableOfSection(key) ?? []));
  for (const table of tables) {
    if (objects.some((object) => namesTable(table, namesOf(object)))) continue;
    if (hasModels) {
      const fix = didYouMean(table, modelNames) || ' Declare it under models.';
      reader.report('error', path, `The Soda checks for ${table} cannot be checked: no model has that name.${fix}`);
    } else objects.push(reader.converted({ path }, { name: table }));
  }
  if (objects.length === 0) reader.report('error', path, 'These Soda checks name no table. Write "checks for TABLE:".');

  for (const object of objects) {
    const own = sections.filter(([key]) => namesTable(tableOfSection(key) ?? '', ['', ...namesOf(object)]));
    const concernsOthersOnly = tables.size > 0 && own.every(([key]) => key === 'variables');
    if (concernsOthersOnly) continue;
    addRule(object, reader.converted({ path }, { ...rule, implementation: Object.fromEntries(own) }));
  }
}
