import { didYouMean } from '../../files/text/suggest.js';
import { MacroLibrary } from '../context/macro-library.js';
import type { NodeFault, ProjectNode } from '../manifest.js';
import { STAYS_WITH_DBT } from '../stays-with-dbt.js';
import { type Config, SUPPORTED_CONFIG } from './config.js';
import type { Loader } from './loader.js';
import { unsupported } from './node-faults.js';

const list = (text: string): string[] => text.trim().split(/\s+/);

/** The macros through which dbt writes each kind of table. annals writes its own SQL, so an override would do nothing. */
const WRITING_MACROS: Readonly<Record<string, readonly string[]>> = {
  snapshot: list(`
    snapshot_merge_sql snapshot_staging_table build_snapshot_table build_snapshot_staging_table snapshot_hash_arguments
    snapshot_get_time snapshot_timestamp_strategy snapshot_check_strategy snapshot_check_all_get_existing_columns
    snapshot_string_as_time get_snapshot_table_column_names get_dbt_valid_to_current post_snapshot create_columns
    create_table_as`),
  incremental: list(`
    get_incremental_default_sql get_incremental_append_sql get_incremental_delete_insert_sql get_incremental_merge_sql
    get_merge_sql get_delete_insert_merge_sql get_insert_into_sql process_schema_changes sync_column_schemas
    create_table_as get_create_table_as_sql`),
  table: list('create_table_as get_create_table_as_sql'),
  view: list('create_view_as get_create_view_as_sql'),
  seed: list('create_csv_table reset_csv_table load_csv_rows'),
  test: list('get_test_sql'),
};

/** Says once which config keys annals does not act on. Templates can still read them. */
export function noteUnknownConfig(loader: Loader, configs: readonly Config[]): void {
  const settings = configs.flatMap((config) => config.settings).filter(({ key }) => !SUPPORTED_CONFIG.includes(key));
  const plain: string[] = [];
  for (const [key, location] of new Map(settings.map((item) => [item.key, item.location]))) {
    const hint = didYouMean(key, SUPPORTED_CONFIG);
    if (hint) loader.notice(`The config ${key} is passed over.${hint}`, location);
    else plain.push(key);
  }
  if (plain.length > 0)
    loader.notice(`This config has no bearing on PostgreSQL tables and is passed over: ${plain.sort().join(', ')}.`);
}

/** Of a node that dbt would write through a macro or a materialization of the project's. */
export function overrideFault(loader: Loader, node: ProjectNode): NodeFault | undefined {
  const library = MacroLibrary.of(loader.project);
  const kind = node.kind === 'model' ? node.materialized : node.kind;
  const macro = WRITING_MACROS[kind]?.map((name) => library.override(node.package, name)).find(Boolean);
  const override = macro ?? loader.materializations.find(({ name }) => name === kind);
  if (!override) return undefined;
  return unsupported(
    `The ${macro ? 'macro' : 'materialization'} ${override.name} changes how dbt builds ${node.name}, and annals would not use it. Remove it, or limit it to another warehouse. ${STAYS_WITH_DBT}`,
    override.template,
  );
}
