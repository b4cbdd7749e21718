import { z } from 'zod';
import { formatLocation, UsageError } from '../../errors.js';
import { didYouMean } from '../../files/text/suggest.js';
import { listOf, mapOf, textOf } from '../data.js';
import type { ModelNode, UnitTestNode } from '../manifest.js';
import { Config } from './config.js';
import { readFixture, seedFixture } from './fixtures.js';
import type { Graph } from './graph.js';
import type { Loader } from './loader.js';
import { faultOf } from './node-faults.js';
import { descriptionOf, type PropertiesEntry, settingsOf } from './properties.js';
import { flag, word, words } from './schemas.js';
import { referencesIn } from './shown-nodes.js';
import type { YamlValue } from './yaml-value.js';

const mapping = z.record(z.string(), z.unknown()).nullish();
const labels = z.array(z.unknown()).nullish();
const fixture = {
  rows: z.unknown().optional(),
  format: z.enum(['dict', 'csv', 'sql']).optional(),
  fixture: word.nullish(),
};

const declaration = z.strictObject({
  name: z.unknown(),
  model: word,
  description: z.unknown().optional(),
  given: z.array(z.strictObject({ input: word, ...fixture })),
  expect: z.strictObject(fixture),
  overrides: z.strictObject({ macros: mapping, vars: mapping, env_vars: mapping }).nullish(),
  config: mapping,
  versions: z.strictObject({ include: labels, exclude: labels }).nullish(),
});

/** Adds a node for each unit test and each version of its model. Those of a disabled model are left out. */
export async function addUnitTests(loader: Loader, graph: Graph, entries: readonly PropertiesEntry[]): Promise<void> {
  const models = graph.added().filter((node) => node.kind === 'model');
  const declared = new Map<string, PropertiesEntry>();
  for (const entry of entries) {
    const { yaml, package: of, name } = entry;
    const { model: modelName } = yaml.as(declaration);
    const fqn = [of.name, ...entry.file.folders, modelName, name];
    const config = new Config(loader.withProjectSettings(of, 'unit_test', fqn, settingsOf(yaml)), yaml.location);
    const versions = modelsNamed(graph, models, entry);
    if (versions.length === 0 || config.read('enabled', flag) === false) continue;

    const id = `unit_test.${of.name}.${modelName}.${name}`;
    const earlier = declared.get(id);
    if (earlier) {
      const message = `${modelName} has a unit test ${name} at ${formatLocation(earlier.yaml.location)} too. Rename one.`;
      throw new UsageError('duplicate_name', message, { location: yaml.location });
    }
    declared.set(id, entry);

    const overrides = mapOf(yaml.get('overrides').data);
    for (const model of chosenVersions(versions, yaml.get('versions'))) {
      checkIncremental(model, entry);
      const suffix = model.version ? `_v${model.version.label}` : '';
      const test: UnitTestNode = {
        kind: 'unit_test',
        id: id + suffix,
        name: name + suffix,
        package: of.name,
        path: entry.file.path,
        fqn,
        tags: config.read('tags', words) ?? [],
        dependsOn: [model.id],
        relation: { schema: model.relation.schema, name: name + suffix },
        config: config.values,
        properties: { description: descriptionOf(yaml) ?? '', model: modelName },
        model: model.id,
        overrides: { macros: mapOf(overrides.macros), vars: mapOf(overrides.vars), env: mapOf(overrides.env_vars) },
        ...(await readFixtures(loader, graph, entry, model)),
      };
      graph.add(test, yaml.location);
    }
  }
}

/** The model or its versions. None if it is disabled. */
function modelsNamed(graph: Graph, models: readonly ModelNode[], { yaml, package: of }: PropertiesEntry): ModelNode[] {
  const { data: name, location } = yaml.get('model');
  const isNamed = (node: Pick<ModelNode, 'name' | 'package'>): boolean =>
    node.name === name && node.package === of.name;
  const found = models.filter(isNamed);
  if (found.length > 0 || graph.disabled.some(isNamed)) return found;
  const names = models.flatMap((model) => (model.package === of.name ? model.name : []));
  const hint = didYouMean(textOf(name), names) || ' A unit test is of a SQL model of its own project.';
  throw new UsageError('unknown_model', `There is no model named ${textOf(name)}.${hint}`, { location });
}

function chosenVersions(models: readonly ModelNode[], yaml: YamlValue): readonly ModelNode[] {
  const [include = [], exclude = []] = ['include', 'exclude'].map((key) => listOf(yaml.get(key).data).map(textOf));
  if (include.length + exclude.length === 0) return models;
  const refusal = (message: string): UsageError =>
    new UsageError('invalid_config', message, { location: yaml.location });
  if (include.length > 0 && exclude.length > 0) throw refusal('versions has both include and exclude. Keep one.');
  const chosen = models.filter(
    ({ version }) =>
      version && (include.length > 0 ? include.includes(version.label) : !exclude.includes(version.label)),
  );
  if (chosen.length > 0) return chosen;
  const known = models.flatMap(({ version }) => version?.label ?? []).join(', ') || 'none';
  throw refusal(`versions leaves no version of ${models[0]?.name} to test. It has: ${known}.`);
}

function checkIncremental(model: ModelNode, { yaml, name }: PropertiesEntry): void {
  if (!listOf(mapOf(model.properties?.depends_on).macros).includes('macro.dbt.is_incremental')) return;
  const refusal = (fix: string): UsageError =>
    new UsageError('invalid_config', `${model.name} calls is_incremental(), so the unit test ${name} needs ${fix}.`, {
      location: yaml.location,
    });
  const isIncremental = yaml.get('overrides').get('macros').get('is_incremental').data;
  if (typeof isIncremental !== 'boolean') throw refusal('overrides: {macros: {is_incremental: false}}, or true');
  if (isIncremental && !yaml.get('given').items().some(isThis)) throw refusal('"input: this" under given');
}

function isThis(given: YamlValue): boolean {
  return textOf(given.get('input').data).trim() === 'this';
}

/** As in dbt, an input that names nothing fails only its test. */
async function readFixtures(
  loader: Loader,
  graph: Graph,
  { yaml, package: of }: PropertiesEntry,
  model: ModelNode,
): Promise<Pick<UnitTestNode, 'given' | 'expected' | 'fault'>> {
  const given: Record<string, UnitTestNode['expected']> = {};
  let fault: UnitTestNode['fault'];
  for (const item of yaml.get('given').items()) {
    const { data, location } = item.get('input');
    const call = { text: `{{ ${textOf(data)} }}`, file: location.file, line: location.line ?? 1 };
    const [reference] = isThis(item) ? [] : await referencesIn(loader, of, call);
    const input = isThis(item) ? model : reference && graph.find(reference, of.name);
    const rows = readFixture(loader, of, item) ?? seedFixture(loader, item, input);
    if (input) given[input.id] = rows;
    else {
      const problem = reference
        ? graph.missing(reference, of.name).message
        : `${formatLocation(location)}: input must be ref('…'), source('…', '…') or this.`;
      fault ??= faultOf(new UsageError('bad_config', problem));
    }
  }
  const expect = yaml.get('expect');
  const expected = readFixture(loader, of, expect);
  if (expected) return { given, expected, fault };
  throw new UsageError('invalid_config', 'expect needs rows or a fixture. For no rows, write rows: [].', {
    location: expect.location,
  });
}
