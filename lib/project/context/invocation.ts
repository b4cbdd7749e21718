import type { Value } from '../../jinja/index.js';
import { type DataMap, mapOf, toData, toValue } from '../data.js';
import type { ProjectFlags } from '../flags.js';
import { PartialRecord } from '../python/objects.js';
import { valueWithTimes } from '../python/yaml-times.js';

/** What dbt's arguments are when none is given, or what annals always does. */
const DEFAULTS: DataMap = {
  which: 'parse',
  select: [],
  exclude: [],
  resource_types: [],
  exclude_resource_types: [],
  vars: {},
  empty: false,
  indirect_selection: 'eager',
  warn_error_options: { error: [], warn: [], silence: [] },
  defer: false,
  favor_state: false,
  introspect: true,
  print: true,
  quiet: false,
  strict_mode: false,
  send_anonymous_usage_stats: false,
  version_check: false,
  partial_parse: false,
  static_parser: false,
  cache_selected_only: false,
  populate_cache: false,
  write_json: true,
  use_colors: true,
  printer_width: 80,
  log_format: 'default',
  log_level: 'info',
  include_saved_query: false,
  export_saved_queries: false,
  upload_to_artifacts_ingest_api: false,
  require_all_warnings_handled_by_warn_error: false,
  require_explicit_package_overrides_for_builtin_materializations: true,
  require_generic_test_arguments_property: true,
  require_ref_searches_node_package_before_root: false,
  skip_nodes_if_on_run_start_fails: false,
  source_freshness_run_project_hooks: true,
  validate_macro_args: false,
};

/** dbt leaves these out of `invocation_args_dict` unless they are set. */
const SWITCHES = ['full_refresh', 'fail_fast', 'store_failures', 'warn_error', 'debug'];

const FLAGS =
  `which empty indirect_selection warn_error_options introspect quiet send_anonymous_usage_stats version_check
  partial_parse static_parser cache_selected_only write_json use_colors printer_width log_format invocation_command
  profiles_dir`.split(/\s+/);

/** These describe dbt's own files, logs and switches of behaviour, or a command line where there was none. */
const LACKING = /^(?:log_|require_|state_modified_|use_|show)|_(?:dir|path|command|diff|hooks|args|fails|debugging)$/i;

/** The flags that the project or the environment sets. */
export function flagsData(flags: ProjectFlags | undefined): DataMap {
  const set = Object.entries(flags ?? {}).filter(([, value]) => value !== undefined && value !== null);
  return mapOf(toData(Object.fromEntries(set), 'plain'));
}

/** `invocation_args_dict` and `flags`, from the arguments that were given under dbt's names. */
export function invocationValues(given: DataMap): { invocation_args_dict: Value; flags: Value } {
  const args = { ...DEFAULTS, ...given };
  const shown = Object.entries(args).filter(([name, data]) => data || !SWITCHES.includes(name));
  const flags = [
    ...FLAGS.flatMap((name) => (args[name] === undefined ? [] : [[name, args[name]] as const])),
    ...SWITCHES.map((name) => [name, args[name] ?? (name === 'warn_error' ? null : false)] as const),
    ['no_print', null] as const,
  ];
  return {
    invocation_args_dict: new PartialRecord(
      'invocation_args_dict',
      shown.map(([name, data]) => [name, valueWithTimes(data)]),
      LACKING,
    ),
    flags: new PartialRecord(
      'flags',
      flags.map(([name, data]) => [name.toUpperCase(), toValue(data)]),
      LACKING,
    ),
  };
}
