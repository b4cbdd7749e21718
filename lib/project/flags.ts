/** dbt's flags that belong to a project, and the variables that stand for flags. */
import { z } from 'zod';
import { UsageError } from '../errors.js';
import type { Env } from '../files/text/secrets.js';
import { validate } from '../files/validate.js';
import { parseYaml } from '../files/yaml/yaml.js';
import { flag } from './load/schemas.js';
import { warnErrorOptions } from './warning-names.js';

/** Those under `flags` in dbt_project.yml that bear on a table or a verdict. `indirect_selection` is read with the selectors. */
export const projectFlags = z.object({
  fail_fast: flag.nullish(),
  warn_error: flag.nullish(),
  warn_error_options: warnErrorOptions.nullish(),
  require_all_warnings_handled_by_warn_error: flag.nullish(),
  require_explicit_package_overrides_for_builtin_materializations: flag.nullish(),
  require_generic_test_arguments_property: flag.nullish(),
  require_ref_searches_node_package_before_root: flag.nullish(),
  require_resource_names_without_spaces: flag.nullish(),
  skip_nodes_if_on_run_start_fails: flag.nullish(),
  source_freshness_run_project_hooks: flag.nullish(),
  validate_macro_args: flag.nullish(),
});

export type ProjectFlags = z.output<typeof projectFlags>;

export interface Variable {
  readonly name: string;
  readonly value: string;
}

/** `DBT_ENGINE_<key>`, or else `DBT_<key>`. As in dbt, an empty one is not set. */
export function dbtVariable(env: Env, key: string): Variable | undefined {
  const name = [`DBT_ENGINE_${key}`, `DBT_${key}`].find((candidate) => env[candidate]?.trim());
  return name === undefined ? undefined : { name, value: env[name]?.trim() ?? '' };
}

export function isTrue({ name, value }: Variable): boolean {
  if (/^(?:1|true|t|yes|y|on)$/i.test(value)) return true;
  if (isFalse(value)) return false;
  throw new UsageError('bad_usage', `${name} must be true or false.`);
}

export function isFalse(value: string): boolean {
  return /^(?:0|false|f|no|n|off)$/i.test(value);
}

export function parseWarnErrorOptions({ name, value }: Variable): z.output<typeof warnErrorOptions> {
  return validate(warnErrorOptions, parseYaml(value, name).value ?? {}, { file: name });
}

/** The project's flags that the environment sets. */
export function flagsIn(env: Env): ProjectFlags {
  const [failFast, warnError, options] = ['FAIL_FAST', 'WARN_ERROR', 'WARN_ERROR_OPTIONS'].map((key) =>
    dbtVariable(env, key),
  );
  return {
    ...(failFast && { fail_fast: isTrue(failFast) }),
    ...(warnError && { warn_error: isTrue(warnError) }),
    ...(options && { warn_error_options: parseWarnErrorOptions(options) }),
  };
}
