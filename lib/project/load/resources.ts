/** Exposures, groups and the semantic layer, which `graph` shows and no run builds. */
import { str } from '../../jinja/index.js';
import { relationValueOf } from '../context/node-members.js';
import { type DataMap, listOf, mapOf, own, textOf } from '../data.js';
import type { Manifest } from '../manifest.js';
import type { Reference } from '../references.js';
import { callsData } from './calls.js';
import type { Graph } from './graph.js';
import type { Loader } from './loader.js';
import { name } from './schemas.js';
import { linkedMetrics, metricData, savedQueryData, semanticModelData } from './semantic-layer.js';
import { referencesIn } from './shown-nodes.js';

type Resource = DataMap & { readonly unique_id: string };

const TYPES: Readonly<Record<string, string>> = {
  exposures: 'exposure',
  groups: 'group',
  metrics: 'metric',
  semantic_models: 'semantic_model',
  saved_queries: 'saved_query',
};

export const RESOURCE_SECTIONS: readonly string[] = Object.keys(TYPES);

/** Calls, and Jinja for the semantic layer's own engine. */
const NOT_RENDERED = ['filter', 'where', 'group_by', 'order_by', 'depends_on', 'model'];

export async function readResources(loader: Loader, graph: Graph): Promise<NonNullable<Manifest['resources']>> {
  const found: [section: string, Resource][] = [];
  for (const entry of loader.resources) {
    const resource = await readResource(loader, graph, entry);
    if (mapOf(resource.config).enabled !== false) found.push([entry.section, resource]);
  }
  const all = found.map(([, resource]) => resource);
  const sections: Record<string, Record<string, DataMap>> = {};
  for (const [section, resource] of found) {
    sections[section] ??= {};
    sections[section][resource.unique_id] = linkedMetrics(resource, all);
  }
  return sections;
}

async function readResource(loader: Loader, graph: Graph, entry: Loader['resources'][number]): Promise<Resource> {
  const { section, package: of, file, members } = entry;
  const type = own(TYPES, section) ?? '';
  const yaml = await entry.yaml.rendered(members, (key) => NOT_RENDERED.includes(key));
  const { depends_on: _, ...given } = mapOf(yaml.data);
  const resourceName = yaml.get('name').as(name);
  if (type === 'exposure' && !/^[\p{L}\p{N}_-]+$/u.test(resourceName)) {
    const text = `Name the exposure "${resourceName}" with letters, digits and "_", and give it a label.`;
    loader.warnQuietly('ExposureNameDeprecation', text, yaml.location);
  }
  const written = mapOf(given.config);
  const meta = { ...mapOf(given.meta), ...mapOf(written.meta) };
  const common = {
    name: resourceName,
    resource_type: type,
    package_name: of.name,
    path: [...file.folders, file.path.replace(/.*\//, '')].join('/'),
    original_file_path: file.path.slice(of.folder === '.' ? 0 : of.folder.length + 1),
    unique_id: `${type}.${of.name}.${resourceName}`,
    ...(given.owner !== undefined && { owner: { email: null, name: null, ...mapOf(given.owner) } }),
  };
  if (type === 'group') return { description: null, ...given, ...common, config: { ...written, meta } };

  const tags = [...listOf(given.tags), ...listOf(written.tags)];
  const config = { enabled: true, ...(type === 'exposure' ? { tags } : { group: null }), ...written, meta };
  const calls = type === 'semantic_model' ? [yaml.get('model')] : yaml.get('depends_on').items();
  const references: Reference[] = [];
  for (const { data, location } of config.enabled ? calls : []) {
    const text = `{{ ${textOf(data).replace(/^\s*\{\{|\}\}\s*$/g, '')} }}`;
    references.push(...(await referencesIn(loader, of, { text, file: location.file, line: location.line ?? 1 })));
  }
  // dbt lists the sources first.
  references.sort((one, other) => Number(one.source === undefined) - Number(other.source === undefined));
  const parents = references.map((reference) => graph.resolve(reference, of.name));
  const resource = {
    description: null,
    label: null,
    ...given,
    ...common,
    fqn: [of.name, ...file.folders, resourceName],
    config,
    unrendered_config: written,
    meta,
    tags,
    refs: [],
    sources: [],
    ...callsData(references),
    depends_on: { macros: [], nodes: [...new Set(parents.map(({ id }) => id))] },
  };

  const { database, target } = loader.settings;
  if (type === 'metric') return { ...resource, ...metricData(resource) };
  if (type === 'saved_query') return { ...resource, ...savedQueryData(resource, database, target.schema) };
  if (type === 'exposure') {
    const metrics = calls.flatMap(({ data }) => /\bmetric\(.*?(\w+)['"]\s*\)/.exec(textOf(data))?.[1] ?? []);
    const description = given.description ?? '';
    return { maturity: null, url: null, ...resource, description, metrics: metrics.map((metric) => [metric]) };
  }
  const [model] = parents;
  const relation = model && {
    alias: model.relation.name,
    schema_name: model.relation.schema,
    database,
    relation_name: str(relationValueOf(model, database)),
  };
  return { ...resource, ...semanticModelData(resource), node_relation: relation ?? null };
}
