import { Dict, type HostFunction, str, TemplateFault, type Value } from '../../jinja/index.js';
import { type DataMap, mapOf, own, toValue } from '../data.js';
import type { Manifest, ProjectNode, ShownNode, Template } from '../manifest.js';
import { define, isNone, Module, RecordValue } from '../python/objects.js';
import type { Reference } from '../references.js';
import { withConfigDefaults } from './config-defaults.js';
import { nodeData, withoutNulls } from './node-data.js';
import { withPrimaryKey } from './primary-keys.js';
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
  | 'unquoted'
  | 'config'
  | 'properties'
  | 'database'
> & { readonly template?: Template | undefined };

/** What `ref` and `this` give. */
export function relationValueOf(node: NodeFacts, database: string): RelationValue {
  return isEphemeral(node) ? RelationValue.cte(node.relation.name) : RelationValue.ofNode(database, node);
}

export function isEphemeral(node: NodeFacts): boolean {
  return node.kind === 'model' && node.config?.materialized === 'ephemeral';
}

/** dbt's config objects give None for any key that they lack. */
class ConfigObject extends RecordValue {
  override get(key: Value): Value {
    return super.get(key) ?? null;
  }
}

/** A node as `results` and the macros that make names get it. In `graph`, dbt has made a dict of it. */
export function nodeValue(node: ShownNode, database: string, form: 'object' | 'dict' = 'object'): Value {
  const { config, ...data } = nodeData(node, database);
  const { 'pre-hook': before = [], 'post-hook': after = [] } = mapOf(config);
  const fieldsOf = (map: DataMap): [Value, Value][] => Object.entries(map).map(([key, item]) => [key, toValue(item)]);
  const configRecord = new (form === 'object' ? ConfigObject : RecordValue)(fieldsOf(mapOf(config)), {
    pre_hook: toValue(before),
    post_hook: toValue(after),
  });
  return new RecordValue([...fieldsOf(data), ['config', configRecord]], {
    identifier: toValue(data.alias ?? data.identifier ?? null),
    depends_on_nodes: toValue(mapOf(data.depends_on).nodes ?? []),
    depends_on_macros: toValue(mapOf(data.depends_on).macros ?? []),
    is_ephemeral: node.config?.materialized === 'ephemeral',
    is_versioned: (data.version ?? null) !== null,
  });
}

/** `model`. */
export function modelValue(node: ShownNode, database: string, batch?: Value): Value {
  const fields = Object.entries(mapOf(withoutNulls(nodeData(node, database))));
  const values = fields.map(([key, item]): [Value, Value] => [key, toValue(item)]);
  return new Dict(batch ? [...values, ['batch', batch]] : values);
}

const graphs = new WeakMap<Manifest, Map<string, Value>>();

export function graphValue(manifest: Manifest | undefined, database: string): Value {
  const cache = (manifest && graphs.get(manifest)) ?? new Map<string, Value>();
  const cached = cache.get(database);
  if (cached) return cached;
  const nodes = Object.values(manifest?.nodes ?? {});
  const byId = (kinds: readonly string[], others: readonly ShownNode[] = []): Value => {
    const shown = [
      ...nodes
        .filter(({ kind }) => kinds.includes(kind))
        .map((node) => (manifest ? withPrimaryKey(manifest, node) : node)),
      ...others,
    ];
    return new Dict(shown.map((node) => [node.id, nodeValue(node, database, 'dict')]));
  };
  const graph = new Dict([
    ['nodes', byId(['model', 'seed', 'snapshot', 'test'], manifest?.shownNodes)],
    ['sources', byId(['source'])],
    ...['exposures', 'functions', 'groups', 'metrics', 'semantic_models', 'saved_queries'].map(
      (name): [Value, Value] => [name, resourcesValue(own(manifest?.resources, name) ?? {})],
    ),
  ]);
  if (manifest) graphs.set(manifest, cache.set(database, graph));
  return graph;
}

/** The time is not in the manifest, which must be the same for the same project. */
function resourcesValue(resources: Readonly<Record<string, DataMap>>): Value {
  const created = { created_at: Date.now() / 1000 };
  return new Dict(Object.entries(resources).map(([id, data]) => [id, toValue({ ...created, ...data })]));
}

interface ConfigOptions {
  /** Only the parse has it: at run time a call changes nothing, and `require` is strict. */
  readonly configure?: HostFunction;
  readonly node?: { readonly kind: string; readonly value: () => Value };
}

/** `config`. As in dbt, a key that every node has gives its own default, and not the caller's. */
export function configValue(current: () => DataMap, { configure, node }: ConfigOptions = {}): Value {
  const getter = (name: string, values: () => DataMap, required: boolean): Value =>
    define(name, ['name', 'default?', 'validator?'], ([key = '', fallback = null]) => {
      const data = own(values(), str(key));
      if ((data ?? null) === null && required && !configure) {
        throw new TemplateFault(`The config ${str(key)} is required. Set it.`);
      }
      return data === undefined ? fallback : toValue(data);
    });
  const all = (): DataMap => {
    if (!node) return current();
    const config = withConfigDefaults(node.kind, current());
    return { ...config, pre_hook: config['pre-hook'] ?? [], post_hook: config['post-hook'] ?? [] };
  };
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
        return node?.value() ?? null;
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
