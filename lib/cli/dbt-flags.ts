/** Follows the `DBT_*` variables that stand for options, and the options that stand for a project's flags. */
import type { Command, Option } from 'commander';
import type { Env } from '../files/text/secrets.js';
import { dbtVariable, isTrue, parseWarnErrorOptions, type Variable } from '../project/flags.js';
import type { Project } from '../project/manifest.js';
import { withFlags } from '../project/warnings.js';
import { REFUSED_OPTIONS, refuse } from './dbt-compatibility.js';
import type { CommonOptions } from './flags.js';

const RUNS = ['build', 'run', 'snapshot', 'seed', 'test', 'retry'];
const DBT_COMMANDS = [...RUNS, 'compile', 'ls', 'parse', 'run-operation', 'show', 'source'];

/**
 * Each variable that bears on a result, by what follows `DBT_`: its option, and the commands on which dbt reads it.
 * `PROJECT_DIR` and `PROFILES_DIR` are read where those folders are looked for. dbt's other variables are about
 * its logs, caches and parser.
 */
const VARIABLES: Readonly<Record<string, readonly [option: string, commands: readonly string[] | 'all']>> = {
  PROFILE: ['profile', 'all'],
  TARGET: ['target', 'all'],
  TARGET_PATH: ['target-path', 'all'],
  WRITE_JSON: ['write-json', DBT_COMMANDS],
  FULL_REFRESH: ['full-refresh', ['build', 'run', 'seed', 'compile', 'show', 'retry']],
  EMPTY: ['empty', ['build', 'run', 'snapshot', 'compile']],
  EVENT_TIME_START: ['event-time-start', ['build', 'run']],
  EVENT_TIME_END: ['event-time-end', ['build', 'run']],
  SAMPLE: ['sample', ['build', 'run']],
  STORE_FAILURES: ['store-failures', ['build', 'test']],
  RESOURCE_TYPES: ['resource-type', ['build', 'test', 'ls']],
  EXCLUDE_RESOURCE_TYPES: ['exclude-resource-type', ['build', 'test', 'ls']],
  INDIRECT_SELECTION: ['indirect-selection', DBT_COMMANDS],
  INTROSPECT: ['introspect', ['compile', 'show']],
  FAIL_FAST: ['fail-fast', RUNS],
  WARN_ERROR: ['warn-error', DBT_COMMANDS],
  WARN_ERROR_OPTIONS: ['warn-error-options', DBT_COMMANDS],
  DEFER: ['defer', DBT_COMMANDS],
  DEFER_TO_STATE: ['defer', DBT_COMMANDS],
  DEFER_STATE: ['defer-state', DBT_COMMANDS],
  FAVOR_STATE: ['favor-state', DBT_COMMANDS],
  FAVOR_STATE_MODE: ['favor-state', DBT_COMMANDS],
  STATE: ['state', DBT_COMMANDS],
  ARTIFACT_STATE_PATH: ['state', DBT_COMMANDS],
  UPLOAD_TO_ARTIFACTS_INGEST_API: ['upload-to-artifacts-ingest-api', DBT_COMMANDS],
};

/** Gives each option that the command line leaves out its variable's value, or refuses the variable as it would the option. */
export function followVariables(command: Command, env: Env): void {
  for (const [key, [name, commands]] of Object.entries(VARIABLES)) {
    const variable = dbtVariable(env, key);
    if (!variable || (commands !== 'all' && !commands.includes(command.name()))) continue;
    // The program takes an option that both have.
    for (const holder of [command.parent, command]) {
      const option = holder?.options.find(({ long }) => long === `--${name}` || long === `--no-${name}`);
      if (!holder || !option) continue;
      if (holder.getOptionValueSource(option.attributeName()) === 'cli') break;
      const value = valueFor(option, variable);
      const asked = value === false ? `--no-${name}` : `--${name}`;
      const [, fix] = Object.entries(REFUSED_OPTIONS).find(([flags]) => flags.split(' ')[0] === asked) ?? [];
      if (fix) refuse(`${asked}, which ${variable.name} asks for`, fix);
      holder.setOptionValueWithSource(option.attributeName(), value, 'env');
      break;
    }
  }
}

function valueFor(option: Option, variable: Variable): boolean | string | string[] {
  if (option.variadic) return variable.value.split(/[\s,]+/);
  return option.required || option.optional ? variable.value : isTrue(variable);
}

export function withWarningOptions(project: Project, { warnError, warnErrorOptions, models }: CommonOptions): Project {
  const flags = {
    ...(warnError !== undefined && { warn_error: warnError }),
    ...(warnErrorOptions !== undefined && {
      warn_error_options: parseWarnErrorOptions({ name: '--warn-error-options', value: warnErrorOptions }),
    }),
  };
  const oldOption = { name: 'ModelParamUsageDeprecation', message: 'Write --select for --models.' } as const;
  return withFlags(project, flags, models ? [oldOption] : []);
}
