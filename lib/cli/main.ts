/**
 * The command line. `program` parses it, `Invocation` opens the project and the stores that it names, and a command of
 * `commands/` does the work and returns its output as text and as JSON. Larger commands have a folder of their own.
 */
import { type Command, CommanderError } from 'commander';
import { AnnalsError, messageOf, UsageError } from '../errors.js';
import { hideSecrets } from '../files/text/secrets.js';
import type { Stores } from '../history/session.js';
import type { DataMap } from '../project/data.js';
import { dbtVariable, isFalse } from '../project/flags.js';
import { checkProjectWarnings } from '../project/warnings.js';
import type { CommandSpec } from './command.js';
import { adviseOnFailure, withDatabaseAdvice } from './database-advice.js';
import { inOneSpelling } from './dbt-compatibility.js';
import { followVariables } from './dbt-flags.js';
import { parseOptions } from './flags.js';
import { Invocation } from './invocation.js';
import { programOf } from './program.js';
import { templateArgs } from './template-args.js';
import { painter, printable, type Terminal } from './terminal.js';

/** dbt's commands that read the project and are no run. A run raises the project's warnings itself. */
const RAISES_WARNINGS = ['compile', 'ls', 'parse', 'run-operation', 'show'];

/**
 * Runs one command line and gives its exit status: 0 done, 1 a node or check failed, 2 bad usage or a bad project.
 * `stores` take the place of those that the options name, and are left open.
 */
export async function main(argv: readonly string[], given: Terminal, stores: Partial<Stores> = {}): Promise<number> {
  const terminal =
    argv.includes('--no-use-colors') || isFalse(dbtVariable(given.env, 'USE_COLORS')?.value ?? '')
      ? { ...given, color: false }
      : given;
  let status = 0;
  const program = programOf(terminal, async (spec, subcommand) => {
    followVariables(subcommand, terminal.env);
    const options = subcommand.optsWithGlobals();
    const args = (): DataMap => templateArgs(subcommand.name(), subcommand.args, options);
    status = await perform(spec, subcommand, new Invocation(options, terminal, stores, args));
  });

  try {
    await program.parseAsync(argv.map(inOneSpelling), { from: 'user' });
    return status;
  } catch (error) {
    if (error instanceof CommanderError && error.exitCode === 0) return 0;
    return reportFailure(error, argv.includes('--json'), terminal);
  }
}

async function perform(spec: CommandSpec, subcommand: Command, invocation: Invocation): Promise<number> {
  const { terminal } = invocation;
  try {
    if (RAISES_WARNINGS.includes(subcommand.name())) checkProjectWarnings((await invocation.project()).manifest);
    const output = await spec.run(
      invocation,
      subcommand.args,
      parseOptions(spec.options, subcommand.optsWithGlobals()),
    );
    invocation.status.clear();
    if (invocation.options.json && output.json !== undefined) terminal.out(`${JSON.stringify(output.json, null, 2)}\n`);
    else if (output.text) terminal.out(output.text.endsWith('\n') ? output.text : `${output.text}\n`);
    if (output.failed) await adviseOnFailure(invocation);
    return output.failed ? 1 : 0;
  } catch (error) {
    throw await withDatabaseAdvice(await invocation.withoutSecrets(error), invocation);
  } finally {
    await invocation.close();
  }
}

function reportFailure(error: unknown, asJson: boolean, terminal: Terminal): number {
  const isUsage = error instanceof UsageError || error instanceof CommanderError;
  const code = error instanceof AnnalsError ? error.code : isUsage ? 'bad_usage' : 'internal_error';
  // A connection error names the host and the user, which a profile may take from secrets.
  const message = hideSecrets(messageOf(error), terminal.env);
  if (asJson) terminal.out(`${JSON.stringify({ status: 'error', error: { code, message } }, null, 2)}\n`);
  // Commander has printed its own message. An error of the system, such as a full disk, needs no stack trace.
  if (!(error instanceof CommanderError)) {
    const isDefect = error instanceof Error && code === 'internal_error' && !('syscall' in error);
    const text = isDefect ? hideSecrets(error.stack ?? message, terminal.env) : message;
    // A preview that waits for --yes is no fault.
    const label = code === 'confirmation_needed' ? '' : `${painter(terminal.color)('red', 'error:')} `;
    terminal.err(`${label}${printable(text)}\n`);
  }
  return isUsage ? 2 : 1;
}
