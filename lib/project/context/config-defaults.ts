import { type DataMap, isDataMap, listOf, mapOf } from '../data.js';

const NO_LIMIT: DataMap = { count: null, period: null };

const OF_ANY: DataMap = { enabled: true, alias: null, schema: null, database: null, tags: [], meta: {}, group: null };

const OF_TABLE: DataMap = {
  ...OF_ANY,
  materialized: 'view',
  incremental_strategy: null,
  batch_size: null,
  lookback: 1,
  begin: null,
  persist_docs: {},
  'post-hook': [],
  'pre-hook': [],
  quoting: {},
  column_types: {},
  full_refresh: null,
  unique_key: null,
  on_schema_change: 'ignore',
  on_configuration_change: 'apply',
  grants: {},
  packages: [],
  docs: { show: true, node_color: null },
  contract: { enforced: false, alias_types: true },
  event_time: null,
  concurrent_batches: null,
};

const BY_KIND: Readonly<Record<string, DataMap>> = {
  model: { ...OF_TABLE, access: 'protected', freshness: null },
  seed: { ...OF_TABLE, delimiter: ',', quote_columns: null },
  snapshot: {
    ...OF_TABLE,
    strategy: null,
    target_schema: null,
    target_database: null,
    updated_at: null,
    check_cols: null,
    snapshot_meta_column_names: {
      dbt_valid_to: null,
      dbt_valid_from: null,
      dbt_scd_id: null,
      dbt_updated_at: null,
      dbt_is_deleted: null,
    },
    dbt_valid_to_current: null,
  },
  test: {
    ...OF_ANY,
    materialized: 'test',
    severity: 'ERROR',
    store_failures: null,
    store_failures_as: null,
    where: null,
    limit: null,
    fail_calc: 'count(*)',
    warn_if: '!= 0',
    error_if: '!= 0',
  },
  unit_test: { ...OF_TABLE, materialized: 'unit' },
  source: {
    enabled: true,
    event_time: null,
    freshness: { warn_after: NO_LIMIT, error_after: NO_LIMIT, filter: null },
    loaded_at_field: null,
    loaded_at_query: null,
    meta: {},
    tags: [],
  },
};

/** A node's config as templates see it: with every key that dbt gives its kind, and with hooks as mappings. */
export function withConfigDefaults(kind: string, config: DataMap): DataMap {
  const defaults = BY_KIND[kind] ?? OF_TABLE;
  const given = Object.entries(config).map(([key, data]) => {
    if (key !== 'pre-hook' && key !== 'post-hook') {
      return [key, isDataMap(data) ? { ...mapOf(defaults[key]), ...data } : data];
    }
    const hooks = listOf(data).map((hook) => (isDataMap(hook) ? hook : { sql: hook }));
    return [key, hooks.map((hook) => ({ sql: '', transaction: true, index: null, ...hook }))];
  });
  return { ...defaults, ...Object.fromEntries(given) };
}
