import { type Command, Option } from 'commander';
import { UsageError } from '../errors.js';

/** dbt's options that change no table and no exit status. Scripts may keep them. */
const IGNORED_OPTIONS = [
  ...[
    'use-colors',
    'partial-parse',
    'version-check',
    'write-json',
    'populate-cache',
    'send-anonymous-usage-stats',
  ].flatMap((name) => [`--${name}`, `--no-${name}`]),
  '--no-defer',
  '-q, --quiet',
  '-d, --debug',
  '--log-level <level>',
  '--log-path <dir>',
  '--target-path <dir>',
  '--printer-width <n>',
];

const NO_STATE = 'It keeps no artifacts to compare with: select by name, path or tag.';
const WARNINGS = 'Give a test the severity error, or read the warnings from --json.';

/** The others, and what to do instead. */
const REFUSED_OPTIONS = {
  '--defer': NO_STATE,
  '--favor-state': NO_STATE,
  '--state <dir>': NO_STATE,
  '--empty': 'Use --dry-run, which writes nothing.',
  '--sample <window>': 'Use --dry-run, which writes nothing.',
  '--warn-error': WARNINGS,
  '--warn-error-options <yaml>': WARNINGS,
  '--log-format <format>': 'Use --json.',
  '--exclude-resource-type <kinds...>': 'Use --exclude resource_type:test, or the like.',
};

const REFUSED_COMMANDS = {
  debug: 'Use annals doctor.',
  parse: 'Use annals ls, which reads the whole project.',
  show: 'Use annals sql.',
  retry: 'Run the command again: a snapshot records nothing twice.',
  clean: 'It leaves nothing to clean, and .annals may hold history.',
  docs: 'Keep dbt for that: it only reads the tables.',
  source: 'Keep dbt for freshness: it only reads the sources.',
  clone: NO_STATE,
};

/** Lets a script that was written for dbt run, or tells it why not. */
export function addDbtCompatibility(program: Command): void {
  for (const flags of IGNORED_OPTIONS) program.addOption(new Option(flags).hideHelp());
  for (const [flags, fix] of Object.entries(REFUSED_OPTIONS)) {
    const option = new Option(flags).hideHelp();
    program.addOption(option).on(`option:${option.name()}`, () => refuse(`--${option.name()}`, fix));
  }
  for (const [name, fix] of Object.entries(REFUSED_COMMANDS)) {
    program
      .command(`${name} [anything...]`, { hidden: true })
      .allowUnknownOption()
      .action(() => refuse(`command ${name}`, fix));
  }
  program.commands.find((command) => command.name() === 'ls')?.alias('list');
}

function refuse(what: string, fix: string): never {
  throw new UsageError('unsupported', `annals does not have dbt's ${what}. ${fix}`);
}
