import { sha256 } from '../../files/text/hash.js';
import { str } from '../../jinja/index.js';
import { type Data, type DataMap, isDataMap, isList, listOf, mapOf } from '../data.js';
import type { ShownNode } from '../manifest.js';
import { withConfigDefaults } from './config-defaults.js';
import { RelationValue } from './relation.js';

const CONSTRAINT_DEFAULTS: DataMap = {
  name: null,
  expression: null,
  warn_unenforced: true,
  warn_unsupported: true,
  to: null,
  to_columns: [],
};

const OF_MODEL: DataMap = {
  version: null,
  latest_version: null,
  deprecation_date: null,
  defer_relation: null,
  primary_key: [],
  time_spine: null,
  batch: null,
};

/** Mappings whose keys are the user's. */
const USERS_KEYS = ['meta', 'kwargs', 'unrendered_config', 'config_call_dict'];

/**
 * A node with every key that dbt's manifest gives one of its kind. A run writes no SQL files, so `build_path` and
 * `compiled_path` are None. `doc_blocks` is empty, and `unrendered_config` has the values after rendering.
 */
export function nodeData(node: ShownNode, database: string): DataMap {
  const { kind, properties = {} } = node;
  const relation = RelationValue.ofNode(database, node);
  const config = withConfigDefaults(kind, node.config ?? {});
  const common = {
    database,
    schema: relation.fields.schema,
    name: node.name,
    resource_type: kind,
    package_name: node.package,
    ...pathsOf(node),
    unique_id: node.id,
    fqn: node.fqn,
    config,
    tags: node.tags,
    description: '',
    columns: {},
    meta: config.meta ?? {},
    patch_path: null,
    unrendered_config: {},
    created_at: Date.now() / 1000,
    relation_name: hasRelation(kind, config) ? str(relation) : null,
    doc_blocks: [],
  };
  if (kind === 'source') {
    const inherited = ['freshness', 'loaded_at_field', 'loaded_at_query'].map((key) => [key, properties[key] ?? null]);
    const ofTable = Object.fromEntries(inherited);
    return {
      ...common,
      unrendered_database: node.database ?? null,
      identifier: relation.fields.identifier,
      ...ofTable,
      ...properties,
      config: { ...config, ...ofTable },
    };
  }
  // dbt lists what a generic test is declared on after the nodes that its arguments name.
  const inOrder = (items: readonly Data[]): readonly Data[] =>
    properties.attached_node ? [...items.slice(1), ...items.slice(0, 1)] : items;
  const code = node.template?.text.trim() ?? '';
  return {
    ...common,
    alias: relation.fields.identifier,
    checksum: { name: 'sha256', checksum: sha256(code) },
    group: config.group ?? null,
    docs: config.docs ?? { show: true, node_color: null },
    build_path: null,
    config_call_dict: {},
    unrendered_config_call_dict: {},
    raw_code: code,
    ...(kind !== 'seed' && {
      language: 'sql',
      refs: [],
      sources: [],
      metrics: [],
      functions: [],
      compiled_path: null,
      contract: { enforced: false, alias_types: true, checksum: null, ...mapOf(config.contract) },
    }),
    ...((kind === 'seed' || kind === 'snapshot') && { defer_relation: null }),
    ...(kind === 'model' && { ...OF_MODEL, access: config.access ?? null }),
    ...properties,
    ...(kind === 'model' && { constraints: constraintsData(properties.constraints, { columns: [] }) }),
    ...(typeof properties.deprecation_date === 'string' && { deprecation_date: asTime(properties.deprecation_date) }),
    ...(kind === 'test' && { refs: inOrder(listOf(properties.refs)) }),
    depends_on: { macros: [], ...mapOf(properties.depends_on), nodes: inOrder(node.dependsOn) },
  };
}

export function withCompiledCode<Node extends ShownNode>(node: Node, code: string | undefined): Node {
  if (code === undefined) return node;
  const compiled = {
    compiled: true,
    compiled_code: code,
    compiled_sql: code,
    extra_ctes_injected: true,
    extra_ctes: [],
  };
  return { ...node, properties: { ...node.properties, ...compiled } };
}

export function constraintsData(given: Data | undefined, defaults: DataMap = {}): DataMap[] {
  return listOf(given).map((item) => ({ type: null, ...CONSTRAINT_DEFAULTS, ...defaults, ...mapOf(item) }));
}

/** dbt leaves out of `model` whatever is None. */
export function withoutNulls(data: Data): Data {
  if (isList(data)) return data.map(withoutNulls);
  if (!isDataMap(data)) return data;
  const kept = Object.entries(data).filter(([, item]) => item !== null);
  return Object.fromEntries(kept.map(([key, item]) => [key, USERS_KEYS.includes(key) ? item : withoutNulls(item)]));
}

function asTime(written: string): string {
  const time = written.includes(':') ? written.replace(' ', 'T') : `${written}T00:00:00`;
  return /[+-]\d\d:\d\d$/.test(time) ? time : `${time.replace(/Z$/, '')}+00:00`;
}

function hasRelation(kind: string, config: DataMap): boolean {
  if (kind === 'test')
    return config.store_failures_as ? config.store_failures_as !== 'ephemeral' : config.store_failures === true;
  return config.materialized !== 'ephemeral' && !['analysis', 'operation', 'unit_test'].includes(kind);
}

/** dbt gives a file's path from its package, and from its resource folder. It makes up a file for what YAML defines. */
function pathsOf({ kind, name, path, package: packageName, fqn }: ShownNode): DataMap {
  const steps = path.split('/');
  const inPackage = steps.slice(steps[0] === 'dbt_packages' && steps[1] === packageName ? 2 : 0);
  const [, topFolder] = fqn;
  const inFolder = inPackage.slice(inPackage.indexOf(topFolder ?? '', 1)).join('/');
  const original = inPackage.join('/');
  if (kind === 'source') return { path: original, original_file_path: original };
  const madeUp = kind === 'snapshot' ? `${inFolder}/${name}.sql` : `${name}.sql`;
  return { path: /\.ya?ml$/.test(path) ? madeUp : inFolder, original_file_path: original };
}
