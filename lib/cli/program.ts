import { Command } from 'commander';
import { version } from '../version.js';
import { type CommandSpec, QUOTES_ADVICE } from './command.js';
import { COMMANDS } from './commands/index.js';
import { addDbtCompatibility } from './dbt-compatibility.js';
import { commonFlags } from './flags.js';
import type { Terminal } from './terminal.js';

const ABOUT = `
  Keeps the history of your data: dbt snapshots, reports' versions, approvals and an archive.

  The exit status is 0 on success, 1 when a node or a check failed, and 2 for bad usage or a bad project. With --json,
  a command that cannot start prints {status, error: {code, message}}.

  Options may stand before or after the arguments. dbt's DBT_* variables stand for their options. Its options for
  logs, caches and the parser are accepted and have no effect.`;

/** The grammar of the command line, and its help. */
export function programOf(terminal: Terminal, perform: (spec: CommandSpec, parsed: Command) => Promise<void>): Command {
  const program = new Command('annals')
    .description(unwrapped(ABOUT))
    .version(version)
    .helpCommand('help [command]', "Show a command's arguments and options, with an example")
    .showSuggestionAfterError()
    // With their arguments, the names would leave the summaries no room on a terminal.
    .configureHelp({ showGlobalOptions: true, subcommandTerm: (command) => command.name() })
    .configureOutput({
      writeOut: terminal.out,
      writeErr: terminal.err,
    })
    .exitOverride();
  for (const flag of commonFlags()) program.addOption(flag);
  for (const { group, ...spec } of COMMANDS) {
    const subcommand = program.command(spec.usage).summary(spec.summary).helpGroup(group);
    subcommand.description(`${spec.summary}.\n\n${unwrapped(spec.details)}`);
    subcommand.addHelpText('after', `\nExample:\n  ${spec.example}`);
    subcommand.showHelpAfterError(`Usage:   annals ${spec.usage}\nExample: ${spec.example}`);
    for (const flag of spec.flags ?? []) subcommand.addOption(flag);
    const advice = adviceOnExtraArguments(subcommand);
    subcommand.configureOutput({
      outputError: (text, write) => write(text.includes('too many arguments') ? `${text}${advice}\n` : text),
    });
    subcommand.action(() => perform(spec, subcommand));
  }
  addDbtCompatibility(program);
  return program;
}

function adviceOnExtraArguments({ options, registeredArguments }: Command): string {
  const onlySelects = registeredArguments.length === 0 && options.some(({ long }) => long === '--select');
  return onlySelects ? 'To choose by name, write --select NAME.' : QUOTES_ADVICE;
}

/** Each paragraph on one line, which commander wraps. */
function unwrapped(text: string): string {
  return text
    .trim()
    .split('\n\n')
    .map((paragraph) => paragraph.trim().replace(/\s*\n\s*/g, ' '))
    .join('\n\n');
}
