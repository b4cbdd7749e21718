import { type Command, Option } from 'commander';
import { UsageError } from '../errors.js';
import { STAYS_WITH_DBT } from '../project/stays-with-dbt.js';

/** dbt's options that change no table and no exit status. Scripts may keep them. */
const IGNORED_OPTIONS = [
  ...[
    'use-colors',
    'partial-parse',
    'version-check',
    'populate-cache',
    'send-anonymous-usage-stats',
    'use-colors-file',
    'partial-parse-file-diff',
    'cache-selected-only',
    'log-cache-events',
    'macro-debugging',
    'print',
    'static-parser',
    'use-experimental-parser',
    'use-fast-test-edges',
    'single-threaded',
    'show-resource-report',
    'show-all-deprecations',
    'export-saved-queries',
    'include-saved-query',
  ].flatMap((name) => [`--${name}`, `--no-${name}`]),
  '--introspect',
  '-q, --quiet',
  '-d, --debug',
  '--no-quiet',
  '--no-debug',
  '--log-level <level>',
  '--log-level-file <level>',
  '--log-format-file <format>',
  '--log-file-max-bytes <n>',
  '--partial-parse-file-path <file>',
  '--record-timing-info <file>',
  '--log-path <dir>',
  '--printer-width <n>',
];

const NO_STATE = `It keeps no artifacts to compare with: select by name, path or tag. ${STAYS_WITH_DBT}`;

/** The others, and what to do instead. */
export const REFUSED_OPTIONS: Readonly<Record<string, string>> = {
  '--defer': NO_STATE,
  '--favor-state': NO_STATE,
  '--state <dir>': NO_STATE,
  '--defer-state <dir>': NO_STATE,
  '--sample <window>': 'Use --empty, or --dry-run, which writes nothing.',
  '--no-introspect': 'Its templates always have the database.',
  '--upload-to-artifacts-ingest-api': STAYS_WITH_DBT,
  '--log-format <format>': 'Use --json.',
};

/** dbt's other spellings of an option. */
const SPELLINGS: Readonly<Record<string, string>> = {
  '--model': '--models',
  '--resource-types': '--resource-type',
  '--exclude-resource-types': '--exclude-resource-type',
};

export function inOneSpelling(argument: string): string {
  return argument.replace(/^--[\w-]+(?==|$)/, (option) => SPELLINGS[option] ?? option);
}

const REFUSED_COMMANDS = {
  clean: 'Delete target and dbt_packages yourself, and never .annals, which may hold history.',
  docs: 'Keep dbt for that: it only reads the tables.',
  clone: NO_STATE,
};

/** Lets a script that was written for dbt run, or tells it why not. */
export function addDbtCompatibility(program: Command): void {
  for (const flags of IGNORED_OPTIONS) program.addOption(new Option(flags).hideHelp());
  for (const [flags, fix] of Object.entries(REFUSED_OPTIONS)) {
    const option = new Option(flags).hideHelp();
    program.addOption(option).on(`option:${option.name()}`, () => refuse(`--${option.name()}`, fix));
  }
  // These turn off what is refused, also when a variable has turned it on.
  for (const name of ['defer', 'favor-state', 'upload-to-artifacts-ingest-api']) {
    program.addOption(new Option(`--no-${name}`).hideHelp());
  }
  for (const [name, fix] of Object.entries(REFUSED_COMMANDS)) {
    program
      .command(`${name} [anything...]`, { hidden: true })
      .allowUnknownOption()
      .action(() => refuse(`command ${name}`, fix));
  }
  program.commands.find((command) => command.name() === 'ls')?.alias('list');
}

export function refuse(what: string, fix: string): never {
  throw new UsageError('unsupported', `annals does not have dbt's ${what}. ${fix}`);
}
