import { sha256 } from '../../files/text/hash.js';
import { Dict, type HostFunction, str, TemplateFault, type Value } from '../../jinja/index.js';
import { type DataMap, mapOf, own, toValue } from '../data.js';
import type { Manifest, ProjectNode, Template } from '../manifest.js';
import { define, isNone, Module } from '../python/objects.js';
import type { Reference } from '../references.js';
import { RelationValue } from './relation.js';

/** What is known of a node even while it is being parsed. */
export type NodeFacts = Pick<
  ProjectNode,
  | 'kind'
  | 'id'
  | 'name'
  | 'package'
  | 'path'
  | 'fqn'
  | 'tags'
  | 'dependsOn'
  | 'relation'
  | 'config'
  | 'properties'
  | 'database'
> & { readonly template?: Template | undefined };

const CONFIG_DEFAULTS: DataMap = {
  enabled: true,
  alias: null,
  schema: null,
  database: null,
  tags: [],
  meta: {},
  grants: {},
  persist_docs: {},
  column_types: {},
  contract: { enforced: false },
  unique_key: null,
  full_refresh: null,
  on_schema_change: 'ignore',
  incremental_strategy: null,
  group: null,
  quoting: {},
  docs: { show: true, node_color: null },
  'pre-hook': [],
  'post-hook': [],
};

/** What `ref` and `this` give. */
export function relationValueOf(node: NodeFacts, database: string): RelationValue {
  return isEphemeral(node) ? RelationValue.cte(node.relation.name) : RelationValue.of(database, node.relation);
}

export function isEphemeral(node: NodeFacts): boolean {
  return node.kind === 'model' && node.config?.materialized === 'ephemeral';
}

/** A node as `model` and `graph` show it. */
export function nodeValue(node: NodeFacts, database: string): Value {
  const { relation, config = {} } = node;
  return toValue({
    unique_id: node.id,
    name: node.name,
    resource_type: node.kind,
    package_name: node.package,
    ...pathsOf(node),
    fqn: node.fqn,
    tags: node.tags,
    database,
    schema: relation.schema,
    alias: relation.name,
    identifier: relation.name,
    relation_name: isEphemeral(node) ? null : str(RelationValue.of(database, relation)),
    depends_on: { nodes: node.dependsOn, macros: testMacros(node) },
    config: { ...CONFIG_DEFAULTS, ...config, freshness: node.properties?.freshness ?? config.freshness ?? null },
    meta: config.meta ?? {},
    description: '',
    columns: {},
    version: null,
    latest_version: null,
    deprecation_date: null,
    patch_path: null,
    language: 'sql',
    checksum: { name: 'sha256', checksum: sha256(node.template?.text.trim() ?? '') },
    raw_code: node.template?.text.trim() ?? '',
    group: config.group ?? null,
    ...(node.kind === 'model'
      ? {
          access: config.access ?? 'protected',
          contract: { enforced: false, ...mapOf(config.contract) },
          constraints: [],
          time_spine: null,
        }
      : {}),
    ...node.properties,
  });
}

/** Of the macros that a node calls, only a generic test's own is known. */
function testMacros({ properties, package: packageName }: NodeFacts): string[] {
  const { name, namespace } = mapOf(properties?.test_metadata);
  if (typeof name !== 'string') return [];
  const isBuiltIn = ['unique', 'not_null', 'accepted_values', 'relationships'].includes(name);
  return [`macro.${namespace ?? (isBuiltIn ? 'dbt' : packageName)}.test_${name}`];
}

/** dbt gives a file's path from its package, and from its resource folder. */
function pathsOf({ kind, path, package: packageName, fqn }: NodeFacts): DataMap {
  const steps = path.split('/');
  const inPackage = steps.slice(steps[0] === 'dbt_packages' && steps[1] === packageName ? 2 : 0);
  const [, topFolder] = fqn;
  const top = inPackage.indexOf(topFolder ?? '', 1);
  return {
    original_file_path: inPackage.join('/'),
    path: inPackage.slice(kind === 'source' ? 0 : top).join('/'),
  };
}

const graphs = new WeakMap<Manifest, Map<string, Value>>();

export function graphValue(manifest: Manifest | undefined, database: string): Value {
  const cache = (manifest && graphs.get(manifest)) ?? new Map<string, Value>();
  const cached = cache.get(database);
  if (cached) return cached;
  const nodes = Object.values(manifest?.nodes ?? {});
  const byId = (kinds: readonly string[]): Value =>
    new Dict(nodes.filter(({ kind }) => kinds.includes(kind)).map((node) => [node.id, nodeValue(node, database)]));
  const graph = new Dict([
    ['nodes', byId(['model', 'seed', 'snapshot', 'test'])],
    ['sources', byId(['source'])],
    ...['exposures', 'metrics', 'groups'].map((name): [Value, Value] => [name, new Dict()]),
  ]);
  if (manifest) graphs.set(manifest, cache.set(database, graph));
  return graph;
}

interface ConfigOptions {
  /** Only the parse has it: at run time a call changes nothing, and `require` is strict. */
  readonly configure?: HostFunction;
  readonly model?: () => Value;
}

/** `config`. As in dbt, a key that every node has gives its own default, and not the caller's. */
export function configValue(current: () => DataMap, { configure, model }: ConfigOptions = {}): Value {
  const getter = (name: string, values: () => DataMap, required: boolean): Value =>
    define(name, ['name', 'default?', 'validator?'], ([key = '', fallback = null]) => {
      const data = own(values(), str(key));
      if ((data ?? null) === null && required && !configure) {
        throw new TemplateFault(`The config ${str(key)} is required. Set it.`);
      }
      return data === undefined ? fallback : toValue(data);
    });
  const all = (): DataMap => (model ? { ...CONFIG_DEFAULTS, ...current() } : current());
  const meta = (): DataMap => mapOf(current().meta);
  const persists =
    (what: string): Value =>
    (): Value =>
      mapOf(current().persist_docs)[what] === true;
  return new Module(
    'config',
    {
      get: getter('get', all, false),
      require: getter('require', current, true),
      meta_get: getter('meta_get', meta, false),
      meta_require: getter('meta_require', meta, true),
      set: ([name = '', value = null], _, call) => configure?.([], new Map([[str(name), value]]), call) ?? '',
      get model(): Value {
        return model?.() ?? null;
      },
      persist_relation_docs: persists('relation'),
      persist_column_docs: persists('columns'),
    },
    configure ?? ((): Value => ''),
  );
}

/** `ref` and `source`, which differ only in how they name a node. */
export function referenceMembers(resolve: (reference: Reference) => Value): { ref: Value; source: Value } {
  const nameOf = (value: Value | undefined, what: string): string => {
    if (typeof value === 'string') return value;
    throw new TemplateFault(
      `${what} takes names in quotes, such as ${what === 'ref' ? "ref('orders')" : "source('app', 'orders')"}.`,
    );
  };
  return {
    ref: (args, kwargs, { location }) => {
      const version = kwargs.get('version') ?? kwargs.get('v');
      if (args.length > 2) throw new TemplateFault('ref takes a name, or a package and a name.');
      return resolve({
        name: nameOf(args.at(-1), 'ref'),
        package: args.length > 1 && !isNone(args[0]) ? nameOf(args[0], 'ref') : undefined,
        version: isNone(version) ? undefined : str(version),
        location,
      });
    },
    source: define('source', ['source_name', 'table_name'], ([source, name], { location }) =>
      resolve({ source: nameOf(source, 'source'), name: nameOf(name, 'source'), location }),
    ),
  };
}
