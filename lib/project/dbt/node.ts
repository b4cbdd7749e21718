/** What annals reads of a node in dbt's manifest. */
import { z } from 'zod';
import type { Column } from '../../database/database.js';
import { nameOf, wholeTokensOf } from '../../database/relation-uses.js';
import { quoteIdent, type Relation } from '../../database/sql.js';
import { UsageError } from '../../errors.js';
import type { IncrementalOptions, SeedNode } from '../manifest.js';

export interface DbtNode {
  readonly id: string;
  readonly kind: string;
  readonly name: string;
  readonly package: string;
  readonly path: string | undefined;
  readonly database: string | undefined;
  readonly relation: Relation;
  readonly customSchema: string | undefined;
  readonly dependsOn: readonly string[];
  readonly macros: readonly string[];
  readonly materialized: string;
  readonly isPython: boolean;
  readonly isLatestVersion: boolean;
  readonly uniqueKey: readonly string[];
  /** Of an incremental model with one of dbt's own strategies. */
  readonly incremental: IncrementalOptions | undefined;
  readonly fullRefresh: boolean | undefined;
  /** Of a table with an enforced contract, each as SQL spells it. */
  readonly declaredColumns: readonly Column[];
  /** Of a seed: that of its file, and how that is read. */
  readonly checksum: string | undefined;
  readonly seed: Pick<SeedNode, 'columnTypes' | 'quoteColumns' | 'delimiter'>;
  /** Of a `unique` test: the column that it checks. */
  readonly uniqueColumn: string | undefined;
  /** Of a snapshot: the name of its `dbt_valid_from`. */
  readonly validFrom: string;
  /** As written, with their Jinja. */
  readonly hooks: readonly string[];
  readonly hasSqlHeader: boolean;
  readonly rawCode: string | undefined;
  /** With its ephemeral parents inlined. Absent if this invocation did not compile it. */
  readonly compiledCode: string | undefined;
}

export const text = z
  .string()
  .nullish()
  .transform((given) => given ?? undefined);
export const texts = z.array(z.string()).default([]);
const words = z
  .union([z.string(), z.array(z.string())])
  .nullish()
  .transform((given) => [given ?? []].flat());
export const flag = z
  .boolean()
  .nullish()
  .transform((given) => given ?? undefined);
const version = z.union([z.string(), z.number()]).nullish();
const hook = z.union([z.string(), z.object({ sql: z.string() }).transform(({ sql }) => sql)]);
const hooks = z.union([z.array(hook), hook]).nullish();

export const nodeSchema = z.object({
  name: text,
  original_file_path: text,
  database: text,
  schema: text,
  alias: text,
  identifier: text,
  relation_name: text,
  language: text,
  version,
  latest_version: version,
  raw_code: text,
  compiled_code: text,
  checksum: z.object({ checksum: text }).nullish(),
  columns: z.record(z.string(), z.object({ data_type: text, quote: flag })).default({}),
  column_name: text,
  test_metadata: z.object({ name: text }).nullish(),
  depends_on: z.object({ nodes: texts, macros: texts }).prefault({}),
  config: z
    .object({
      materialized: text,
      schema: text,
      sql_header: text,
      unique_key: words,
      incremental_strategy: text,
      on_schema_change: text,
      merge_update_columns: words,
      merge_exclude_columns: words,
      incremental_predicates: words,
      full_refresh: flag,
      contract: z.object({ enforced: flag }).nullish(),
      column_types: z.record(z.string(), z.string()).nullish(),
      quote_columns: flag,
      delimiter: text,
      snapshot_meta_column_names: z.object({ dbt_valid_from: text }).nullish(),
      'pre-hook': hooks,
      'post-hook': hooks,
      pre_hook: hooks,
      post_hook: hooks,
    })
    .prefault({}),
});

export function nodeOf(id: string, node: z.output<typeof nodeSchema>, file: string): DbtNode {
  const [kind = '', packageName = '', ...rest] = id.split('.');
  const { config } = node;
  const name = node.name ?? rest[kind === 'source' ? 1 : 0] ?? id;
  const materialized = config.materialized ?? (kind === 'model' ? 'view' : kind);
  // `relation_name` is quoted as dbt sent it, so it alone tells the letter case.
  const parts = wholeTokensOf(node.relation_name ?? '')
    .filter((token) => token.text !== '.')
    .map(nameOf);
  if (parts.includes(undefined) || parts.length > 3) {
    throw invalid(
      file,
      `The relation of ${id} is not named as in PostgreSQL. Give a manifest of the postgres adapter.`,
    );
  }
  return {
    id,
    kind,
    name,
    package: packageName,
    path: node.original_file_path?.replaceAll('\\', '/'),
    database: parts.at(-3) ?? node.database,
    relation: {
      schema: parts.at(-2) ?? node.schema ?? '',
      name: parts.at(-1) ?? node.identifier ?? node.alias ?? name,
    },
    customSchema: config.schema?.trim() || undefined,
    dependsOn: node.depends_on.nodes,
    macros: node.depends_on.macros,
    materialized,
    isPython: node.language === 'python',
    isLatestVersion: String(node.version ?? '') === String(node.latest_version ?? node.version ?? ''),
    uniqueKey: config.unique_key,
    incremental: materialized === 'incremental' ? incrementalOf(config) : undefined,
    fullRefresh: config.full_refresh,
    declaredColumns: config.contract?.enforced && materialized === 'table' ? declaredColumnsOf(node) : [],
    checksum: node.checksum?.checksum,
    seed: { columnTypes: config.column_types ?? {}, quoteColumns: config.quote_columns, delimiter: config.delimiter },
    uniqueColumn: node.test_metadata?.name === 'unique' ? node.column_name : undefined,
    validFrom: config.snapshot_meta_column_names?.dbt_valid_from ?? 'dbt_valid_from',
    hooks: [config['pre-hook'], config['post-hook'], config.pre_hook, config.post_hook].flatMap((some) => some ?? []),
    hasSqlHeader: Boolean(config.sql_header),
    rawCode: node.raw_code,
    compiledCode: node.compiled_code,
  };
}

function incrementalOf(config: z.output<typeof nodeSchema>['config']): IncrementalOptions | undefined {
  const named = config.incremental_strategy ?? (config.unique_key.length > 0 ? 'delete+insert' : 'append');
  const strategy = z.enum(['append', 'delete+insert', 'merge']).safeParse(named).data;
  const onSchemaChange = z.enum(['fail', 'append_new_columns', 'sync_all_columns']).safeParse(config.on_schema_change);
  return (
    strategy && {
      strategy,
      uniqueKey: strategy === 'append' ? [] : config.unique_key,
      onSchemaChange: onSchemaChange.data ?? 'ignore',
      mergeUpdateColumns: config.merge_update_columns,
      mergeExcludeColumns: config.merge_exclude_columns,
      predicates: config.incremental_predicates,
    }
  );
}

function declaredColumnsOf({ columns }: z.output<typeof nodeSchema>): Column[] {
  return Object.entries(columns).map(([name, { data_type: type = 'text', quote }]) => ({
    name: quote ? quoteIdent(name) : name,
    type: type.toLowerCase() === 'string' ? 'text' : type,
  }));
}

export function invalid(file: string, message: string): UsageError {
  return new UsageError('invalid_manifest', message, { location: { file } });
}
