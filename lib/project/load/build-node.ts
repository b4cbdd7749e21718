import { z } from 'zod';
import { didYouMean } from '../../files/text/suggest.js';
import type { NodeFacts } from '../context/node-members.js';
import { mapOf } from '../data.js';
import type {
  Constraint,
  Hook,
  IncrementalOptions,
  MaterializedNode,
  ModelNode,
  SeedNode,
  SnapshotNode,
  TestNode,
} from '../manifest.js';
import { STAYS_WITH_DBT } from '../stays-with-dbt.js';
import { type Config, hooksOf } from './config.js';
import { fileSettingsIn } from './data-files.js';
import type { Draft } from './drafts.js';
import { microbatchOptions } from './microbatch-options.js';
import { descriptionOf } from './properties.js';
import { count, flag, name, word, words } from './schemas.js';
import { snapshotOptions } from './snapshot-options.js';
import type { YamlValue } from './yaml-value.js';

/** What the graph adds to a draft. */
export interface GraphLinks {
  readonly facts: NodeFacts;
  readonly attachedTo: string | undefined;
  /** By the text of a foreign key's `to`. */
  readonly foreignTables: ReadonlyMap<string, NodeFacts['relation']>;
}

const MATERIALIZATIONS = ['view', 'materialized_view', 'table', 'incremental', 'ephemeral'] as const;
const STRATEGIES = ['append', 'delete+insert', 'merge', 'microbatch'] as const;

const indexes = z.array(z.strictObject({ columns: words, unique: flag.default(false), type: word.optional() }));
const persistDocs = z.object({ relation: flag.default(false), columns: flag.default(false) });
const grants = z.record(word, z.array(z.string()));
const severity = z.preprocess(
  (given) => (typeof given === 'string' ? given.toLowerCase() : given),
  z.enum(['error', 'warn']),
);
const constraint = z.object({
  type: z.enum(['not_null', 'unique', 'primary_key', 'foreign_key', 'check', 'custom']),
  name: word.optional(),
  expression: z.string().optional(),
  columns: words.default([]),
  to: word.optional(),
  to_columns: words.default([]),
});

export function buildNode(
  draft: Draft,
  config: Config,
  links: GraphLinks,
): SeedNode | ModelNode | SnapshotNode | TestNode {
  const { kind, location } = draft;
  const template = draft.template ?? { text: '', file: location.file, line: 1 };
  const base = { ...links.facts, version: draft.version };
  if (kind !== 'snapshot' && mapOf(config.values.meta).annals !== undefined) {
    throw config.error(
      'invalid_config',
      'meta',
      `meta.annals is for snapshots, and ${draft.name} is a ${kind}. Remove it.`,
    );
  }
  if (kind === 'test') return { ...base, kind, template, ...testOptions(draft, config), attachedTo: links.attachedTo };

  const materialized = choice(config, 'materialized', kind === 'model' ? MATERIALIZATIONS : [kind], draft.name);
  const table = { ...base, ...tableOptions(draft, config, links) };
  if (kind === 'snapshot') return { ...table, kind, template, snapshot: snapshotOptions(draft.name, config) };
  if (kind === 'seed') {
    return {
      ...table,
      kind,
      columnTypes: config.read('column_types', z.record(z.string(), word)) ?? {},
      ...fileSettingsIn(config),
      quoteColumns: config.read('quote_columns', flag),
    };
  }
  return {
    ...table,
    kind,
    template,
    materialized: materialized as ModelNode['materialized'],
    incremental: incrementalOptions(draft.name, config, materialized === 'incremental'),
    onConfigurationChange: config.read('on_configuration_change', z.enum(['apply', 'continue', 'fail'])),
    contractEnforced: config.read('contract', z.object({ enforced: flag.default(false) }))?.enforced ?? false,
    constraints: draft.constraints.map((item) => constraintOf(item, links)),
  };
}

/** One of the values that annals supports, where dbt may have more. */
function choice<Choice extends string>(
  config: Config,
  key: string,
  choices: readonly Choice[],
  node: string,
): Choice | undefined {
  const given = config.read(key, z.string());
  const found = choices.find((known) => known === given);
  if (given === undefined || found) return found;
  const custom = key === 'materialized' || key === 'incremental_strategy' ? ` ${STAYS_WITH_DBT}` : '';
  const hint = didYouMean(given, choices) || ` Use ${choices.join(', ').replace(/, (?!.*,)/, ' or ')}.${custom}`;
  throw config.error('unsupported', key, `${node} has ${key}: ${given}, which annals does not support.${hint}`);
}

function tableOptions(draft: Draft, config: Config, links: GraphLinks): Omit<MaterializedNode, keyof NodeFacts> {
  const given = Object.entries(config.read('grants', grants) ?? {});
  return {
    preHooks: [...config.hooks('pre-hook'), ...headerHook(config)],
    postHooks: config.hooks('post-hook'),
    grants: Object.fromEntries(given.map(([privilege, roles]) => [privilege, [...new Set(roles.filter(Boolean))]])),
    indexes: config.read('indexes', indexes) ?? [],
    unlogged: config.read('unlogged', flag) ?? false,
    persistDocs: config.read('persist_docs', persistDocs) ?? { relation: false, columns: false },
    description: draft.description,
    columns: draft.columns.map((column) => ({
      name: column.get('name').as(name),
      quote: column.get('quote').optional(flag) ?? false,
      description: descriptionOf(column),
      dataType: column.get('data_type').optional(z.string()) || undefined,
      constraints: column
        .get('constraints')
        .items()
        .map((item) => constraintOf(item, links)),
    })),
    fullRefresh: config.read('full_refresh', flag),
  };
}

function headerHook(config: Config): Hook[] {
  const key = 'sql_header';
  const hooks = hooksOf({ key, data: config.read(key, z.string()) ?? null, location: config.locate(key) });
  return hooks.map((hook) => ({ ...hook, isHeader: true }));
}

function constraintOf(yaml: YamlValue, { foreignTables }: GraphLinks): Constraint {
  const { to, to_columns: toColumns, ...rest } = yaml.as(constraint);
  return { ...rest, to: to === undefined ? undefined : foreignTables.get(to), toColumns };
}

/** A model that is not incremental may inherit any of these from its folder, to no effect. */
function incrementalOptions(node: string, config: Config, applies: boolean): IncrementalOptions {
  const list = (key: string): string[] => (applies && config.values[key] ? (config.read(key, words) ?? []) : []);
  const uniqueKey = list('unique_key');
  const chosen =
    applies &&
    config.values.incremental_strategy !== 'default' &&
    choice(config, 'incremental_strategy', STRATEGIES, node);
  const options = {
    strategy: chosen === 'microbatch' ? 'merge' : chosen || (uniqueKey.length > 0 ? 'delete+insert' : 'append'),
    microbatch: chosen === 'microbatch' ? microbatchOptions(node, config) : undefined,
    uniqueKey,
    onSchemaChange:
      (applies &&
        choice(config, 'on_schema_change', ['ignore', 'fail', 'append_new_columns', 'sync_all_columns'], node)) ||
      'ignore',
    mergeUpdateColumns: list('merge_update_columns'),
    mergeExcludeColumns: list('merge_exclude_columns'),
    predicates: list(config.values.predicates ? 'predicates' : 'incremental_predicates'),
  } as const;
  if (
    applies &&
    mapOf(config.values.contract).enforced &&
    ['ignore', 'sync_all_columns'].includes(options.onSchemaChange)
  ) {
    throw config.error(
      'bad_config',
      'on_schema_change',
      `${node} has an enforced contract, which its table must keep. Set on_schema_change to append_new_columns or fail.`,
    );
  }
  if (options.mergeUpdateColumns.length > 0 && options.mergeExcludeColumns.length > 0) {
    throw config.error(
      'bad_config',
      'merge_exclude_columns',
      `${node} has both merge_update_columns and merge_exclude_columns. Keep one.`,
    );
  }
  return options;
}

function testOptions({ generic, name }: Draft, config: Config): Omit<TestNode, keyof NodeFacts | 'template'> {
  const storeAs = choice(config, 'store_failures_as', ['table', 'view', 'ephemeral'], name);
  const stored = storeAs ?? (config.read('store_failures', flag) ? 'table' : 'ephemeral');
  config.read('where', z.string());
  return {
    generic: generic?.name,
    arguments: generic?.arguments,
    severity: config.read('severity', severity) ?? 'error',
    warnIf: config.read('warn_if', word) ?? '!= 0',
    errorIf: config.read('error_if', word) ?? '!= 0',
    failCalc: config.read('fail_calc', word) ?? 'count(*)',
    limit: config.read('limit', count),
    storeFailures: stored === 'ephemeral' ? false : stored,
  };
}
