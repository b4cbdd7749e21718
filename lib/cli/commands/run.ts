import { Option } from 'commander';
import { z } from 'zod';
import { gitCommitOf } from '../../project/git-commit.js';
import type { Project } from '../../project/manifest.js';
import { storingFailures } from '../../project/store-failures.js';
import { checkProjectWarnings } from '../../project/warnings.js';
import { lineageSettings } from '../../run/lineage/settings.js';
import type { RunControls, RunRequest } from '../../run/request.js';
import { runProject } from '../../run/run-project.js';
import { localTransfers } from '../../transfers/local-transfers.js';
import { type CommandSpec, command } from '../command.js';
import {
  dryRunFlag,
  emptyFlags,
  eventTimeFlags,
  eventTimeOf,
  positiveInteger,
  resourceTypeFlags,
  runKeyFlag,
  selectionFlags,
  selectionOf,
  selectionOptions,
  threadsFlag,
} from '../flags.js';
import type { Invocation } from '../invocation.js';
import { EMBEDDED } from '../local-stores.js';
import { type RunOutput, runOutput, showProgress } from '../run-output.js';
import { removeRunResults, writeRunResults } from '../run-results/write.js';

export const writingOptions = z.object({
  allowMassDelete: z.boolean().default(false),
  dryRun: z.boolean().default(false),
  runKey: z.string().min(1).max(200).optional(),
});

export function writingFlags(massDeleteHelp: string): Option[] {
  return [new Option('--allow-mass-delete', massDeleteHelp), dryRunFlag(), runKeyFlag()];
}

const options = selectionOptions.extend({
  ...writingOptions.shape,
  fullRefresh: z.boolean().default(false),
  threads: positiveInteger.optional(),
  failFast: z.boolean().optional(),
  storeFailures: z.boolean().default(false),
  empty: z.boolean().default(false),
  eventTimeStart: z.string().optional(),
  eventTimeEnd: z.string().optional(),
});

const RUN_HELP = `
  Each node commits whole or not at all. In its result, opened counts the rows written, and closed the rows ended or
  replaced. The run writes target/run_results.json unless it is a dry run, and exits with 1 if a node failed.

  On a server, Ctrl-C cancels the running statements, and records the other nodes as skipped. A second Ctrl-C,
  SIGTERM, or Ctrl-C on the embedded database ends the process at once, and the run stays listed as running.

  With --stack, the run happens in AWS, and goes on after Ctrl-C. It then takes only a selection, --threads,
  --allow-mass-delete, the event times and --run-key. A dry run still happens here.`;

function runCommand(
  name: RunRequest['command'],
  help: Pick<CommandSpec, 'summary' | 'details' | 'example'>,
): CommandSpec {
  return command({
    usage: name,
    ...help,
    details: `${help.details}\n\n${RUN_HELP.trim()}`,
    flags: [
      ...selectionFlags(),
      new Option(
        '-f, --full-refresh',
        'rebuild seeds, incremental models and materialized views; history is rebuilt only in a disposable target',
      ),
      threadsFlag(),
      new Option('-x, --fail-fast', 'stop at the first failure'),
      new Option('--no-fail-fast').hideHelp(),
      ...(name === 'build' || name === 'test' ? resourceTypeFlags() : []),
      new Option('--store-failures', "keep the tests' failing rows in tables"),
      ...(name === 'seed' || name === 'test' ? [] : emptyFlags()),
      ...(name === 'build' || name === 'run' ? eventTimeFlags() : []),
      // dbt prints a sample of each seed for it, and changes nothing.
      ...(name === 'build' || name === 'seed' ? [new Option('--show').hideHelp()] : []),
      ...writingFlags('let a snapshot or a transfer delete more than its max_deleted allows'),
    ],
    options,
    run: (invocation, _args, given) =>
      performRun(invocation, { ...given, ...selectionOf(given), eventTime: eventTimeOf(given), command: name }),
  });
}

type LocalOptions = Partial<Pick<z.infer<typeof options>, 'storeFailures'>>;

export async function performRun(invocation: Invocation, given: RunRequest & LocalOptions): Promise<RunOutput> {
  // A dry run commits nothing, so it runs from here.
  const stack = given.dryRun ? undefined : await invocation.stack();
  const keepsResults = !given.dryRun && given.command !== 'transfer' && given.command !== 'source freshness';
  // A retry that never ends still has the same things to do.
  const onStart = async (): Promise<void> => (keepsResults && !given.retry ? removeRunResults(invocation) : undefined);
  if (stack) {
    const onlyLocal = {
      '--at': invocation.options.at,
      '--full-refresh': given.fullRefresh,
      '--empty': given.empty,
      '--fail-fast': given.failFast,
      '--store-failures': given.storeFailures,
      '--indirect-selection': given.indirectSelection,
      '--resource-type': given.resourceTypes,
      '--exclude-resource-type': given.excludeResourceTypes,
      '--warn-error': invocation.options.warnError,
      '--warn-error-options': invocation.options.warnErrorOptions,
    };
    const { runOnStack } = await import('../stack/remote-run.js');
    const result = await runOnStack(invocation, stack, given, onlyLocal, onStart);
    if (keepsResults) await writeRunResults(invocation, { id: result.run, request: given });
    return runOutput(invocation, result);
  }
  const loaded = await invocation.project();
  const project = given.storeFailures ? storingFailures(loaded) : loaded;
  for (const notice of checkProjectWarnings(project.manifest))
    invocation.say(invocation.paint('dim', `note: ${notice}`));
  const request = { ...given, at: await invocation.at(), gitCommit: gitCommitOf(project.root) };
  const stores = await invocation.stores();
  const progress = await showProgress(invocation, given.dryRun);
  const controls = {
    ...progress,
    onStart,
    compiled: new Map(),
    transfer: localTransfers(invocation.terminal.env),
    lineage: await lineageOf(invocation, project),
  };
  const result = await runProject(project, stores, request, controls);
  if (keepsResults) await writeRunResults(invocation, { id: result.run, request, compiled: controls.compiled });
  return runOutput(invocation, result, given.dryRun);
}

async function lineageOf({ options, terminal }: Invocation, { manifest }: Project): Promise<RunControls['lineage']> {
  if (!terminal.env.OPENLINEAGE_URL) return undefined;
  const url = options.db ?? terminal.env.ANNALS_DB;
  if (url === EMBEDDED) return lineageSettings(terminal.env, 'postgres://embedded:5432');
  const { namespaceOf } = await import('../../database/pg/target.js');
  const { host = 'embedded', port } = manifest.target;
  return lineageSettings(terminal.env, namespaceOf(url ? { url } : { host, port }));
}

export const runCommands: readonly CommandSpec[] = [
  runCommand('build', {
    summary: 'Run seeds, transfers, models, snapshots, tests and reports, in order',
    details: `
      As in dbt, a node is skipped if a node or a test above it failed. To send no rows to other databases, add
      --exclude resource_type:transfer.`,
    example: 'annals build --select tag:daily',
  }),
  runCommand('run', {
    summary: 'Build models, and record their reports',
    details: `
      To build a model without recording its report, add --exclude resource_type:report. It runs no seeds, snapshots,
      tests or transfers.`,
    example: 'annals run --select fct_income',
  }),
  runCommand('snapshot', {
    summary: 'Record what changed in the sources',
    details: `
      The snapshots read their sources as of one moment. The first run on a table that dbt wrote adopts it. A dry run
      also says how each source would be read, and why.`,
    example: 'annals snapshot --dry-run',
  }),
  runCommand('seed', {
    summary: 'Load the seeds into tables',
    details: `
      A seed is a .csv, .csv.gz or .xlsx file. Loading it again keeps the types of its table, and --full-refresh
      chooses them again.`,
    example: 'annals seed --full-refresh',
  }),
  runCommand('test', {
    summary: 'Run data tests and unit tests',
    details: `
      A test that only warns does not fail the run, unless you give --warn-error.`,
    example: 'annals test --select orders',
  }),
];
