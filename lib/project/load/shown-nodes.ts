/** What `graph` shows and no run builds: exposures, groups, the semantic layer, analyses and the run's hooks. */
import { UsageError } from '../../errors.js';
import { configValue, graphValue, referenceMembers } from '../context/node-members.js';
import { RelationValue } from '../context/relation.js';
import { type Data, type DataMap, isDataMap, listOf, mapOf, own, textOf } from '../data.js';
import type { Hook, Manifest, ShownNode, Template } from '../manifest.js';
import type { Reference } from '../references.js';
import { callsData } from './calls.js';
import type { Graph } from './graph.js';
import type { Loader } from './loader.js';
import type { Package } from './project-file.js';
import { name } from './schemas.js';

const DESCRIBED: DataMap = { description: null, label: null, metadata: null, group: null, unrendered_config: {} };

/** By section of a properties file: the resource's type, and the keys that it has unless the file gives them. */
const RESOURCES: Readonly<Record<string, readonly [string, DataMap]>> = {
  exposures: [
    'exposure',
    { description: '', label: null, maturity: null, url: null, metrics: [], unrendered_config: {} },
  ],
  groups: ['group', { description: null }],
  metrics: ['metric', { ...DESCRIBED, description: '', filter: null, time_granularity: null, metrics: [] }],
  semantic_models: [
    'semantic_model',
    { ...DESCRIBED, defaults: null, primary_entity: null, entities: [], measures: [], dimensions: [] },
  ],
  saved_queries: ['saved_query', { ...DESCRIBED, exports: [] }],
};

export const RESOURCE_SECTIONS: readonly string[] = Object.keys(RESOURCES);

export async function readResources(loader: Loader, graph: Graph): Promise<NonNullable<Manifest['resources']>> {
  const sections: Record<string, Record<string, DataMap>> = {};
  for (const { section, package: of, file, yaml: written, members } of loader.resources) {
    const [type = '', defaults] = own(RESOURCES, section) ?? [];
    // The semantic layer's filters are Jinja for another engine.
    const yaml = await written.rendered(members, (key) => ['filter', 'where', 'depends_on', 'model'].includes(key));
    const { depends_on: _, ...given } = mapOf(yaml.data);
    const config = { enabled: true, tags: [], meta: {}, group: null, ...mapOf(given.config) };
    if (!config.enabled) continue;
    const calls = type === 'semantic_model' ? [yaml.get('model')] : yaml.get('depends_on').items();
    const references: Reference[] = [];
    for (const { data, location } of calls) {
      const text = `{{ ${textOf(data).replace(/^\s*\{\{|\}\}\s*$/g, '')} }}`;
      references.push(...(await referencesIn(loader, of, { text, file: location.file, line: location.line ?? 1 })));
    }
    const parents = references.map((reference) => graph.resolve(reference, of.name));
    const resourceName = yaml.get('name').as(name);
    const id = `${type}.${of.name}.${resourceName}`;
    const [model] = parents;
    const resource: DataMap = {
      ...defaults,
      ...given,
      name: resourceName,
      resource_type: type,
      package_name: of.name,
      path: [...file.folders, file.path.replace(/.*\//, '')].join('/'),
      original_file_path: file.path.slice(of.folder === '.' ? 0 : of.folder.length + 1),
      unique_id: id,
      fqn: [of.name, ...file.folders, resourceName],
      config,
      meta: { ...mapOf(given.meta), ...mapOf(config.meta) },
      tags: [...listOf(given.tags), ...listOf(config.tags)],
      ...(given.owner !== undefined && { owner: { email: null, name: null, ...mapOf(given.owner) } }),
      ...(type === 'metric' && { type_params: metricParameters(mapOf(given.type_params)) }),
      ...(type === 'semantic_model' &&
        model && { node_relation: { alias: model.relation.name, schema_name: model.relation.schema } }),
      refs: [],
      sources: [],
      ...callsData(references),
      depends_on: { macros: [], nodes: [...new Set(parents.map((parent) => parent.id))] },
    };
    sections[section] = { ...sections[section], [id]: resource };
  }
  return sections;
}

/** A measure or a metric that is given by its name alone is a mapping in dbt's graph. */
function metricParameters(given: DataMap): DataMap {
  const input = (data: Data | undefined): Data =>
    data === undefined ? null : { filter: null, alias: null, ...(isDataMap(data) ? data : { name: data }) };
  return {
    expr: null,
    window: null,
    grain_to_date: null,
    conversion_type_params: null,
    cumulative_type_params: null,
    ...given,
    measure: input(given.measure),
    numerator: input(given.numerator),
    denominator: input(given.denominator),
    metrics: listOf(given.metrics).map(input),
  };
}

/** The analyses and the run's hooks, which dbt lists among the nodes. */
export async function readShownNodes(
  loader: Loader,
  graph: Graph,
  hooks: Readonly<Record<string, readonly Hook[]>>,
): Promise<ShownNode[]> {
  const shown = async (of: Package, kind: string, steps: string[], template: Template): Promise<ShownNode> => {
    const nodeName = steps.at(-1) ?? '';
    const references = await referencesIn(loader, of, template);
    return {
      kind,
      id: `${kind}.${of.name}.${nodeName}`,
      name: nodeName,
      package: of.name,
      path: template.file,
      fqn: [of.name, ...steps],
      tags: [],
      dependsOn: [...new Set(references.flatMap((reference) => graph.find(reference, of.name)?.id ?? []))],
      relation: { schema: loader.project.target.schema, name: nodeName },
      template,
      properties: { path: `${steps.join('/')}.sql`, ...callsData(references) },
    };
  };
  const nodes: ShownNode[] = [];
  for (const of of loader.packages) {
    for (const { path: file, folders, stem } of loader.list(of, ['analysis'], ['sql'])) {
      const template = { text: loader.files.text(file), file, line: 1 };
      nodes.push(await shown(of, 'analysis', ['analysis', ...folders, stem], template));
    }
    for (const [key, all] of Object.entries(hooks)) {
      for (const [index, { template }] of all.filter((hook) => hook.package === of.name).entries()) {
        const node = await shown(of, 'operation', ['hooks', `${of.name}-${key}-${index}`], template);
        const properties = { ...node.properties, original_file_path: './dbt_project.yml', index };
        nodes.push({ ...node, tags: [key], properties });
      }
    }
  }
  return nodes;
}

/** The refs and sources that a render reaches. Nothing here is built, so a fault of the template only ends the search. */
export async function referencesIn(loader: Loader, of: Package, template: Template): Promise<Reference[]> {
  const { database, target } = loader.settings;
  const references: Reference[] = [];
  const members = referenceMembers((reference) => {
    references.push(reference);
    return RelationValue.of(database, { schema: target.schema, name: reference.name });
  });
  try {
    const graph = graphValue(undefined, database);
    await loader.context(of, { ...members, config: configValue(() => ({})), graph }).render(template);
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
  }
  return references;
}
