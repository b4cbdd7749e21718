import { Option } from 'commander';
import { z } from 'zod';
import type { Retry } from '../../engine/retry.js';
import { UsageError } from '../../errors.js';
import { toJson } from '../../jinja/index.js';
import { findRun } from '../../ledger/runs.js';
import { canReadRuns } from '../../ledger/zones.js';
import { toData, toValue } from '../../project/data.js';
import { joinSpans } from '../../project/event-time.js';
import type { Manifest } from '../../project/manifest.js';
import { databaseOfTarget } from '../../run/disposable-stores.js';
import { type CommandSpec, command, type Output } from '../command.js';
import { refuse } from '../dbt-compatibility.js';
import { positiveInteger, threadsFlag } from '../flags.js';
import type { Invocation } from '../invocation.js';
import { HIDDEN } from '../run-results/file.js';
import { type EarlierResults, readRunResults } from '../run-results/read.js';
import { templateArgs } from '../template-args.js';
import { performRun, writingFlags, writingOptions } from './run.js';
import { performOperation } from './run-operation.js';

const RUNS = z.enum(['build', 'run', 'snapshot', 'seed', 'test']);
const UNDONE = ['error', 'fail', 'skipped', 'runtime error', 'partial success'];
/** Ids that name a node, which must still be there. Other results are of hooks, exposures and checks of the stores. */
const NODE_ID = /^(model|seed|snapshot|test|unit_test|source|report|approvals|transfer)\./;

const options = writingOptions.extend({ threads: positiveInteger.optional(), fullRefresh: z.boolean().optional() });

export const retryCommand: CommandSpec = command({
  usage: 'retry',
  summary: 'Run what the last command failed on or skipped, with its options',
  details: `
    It reads target/run_results.json, which annals or dbt may have written. Of a microbatch model, it runs the failed
    batches. With --warn-error, it also runs the tests that warned.

    It keeps the first command's --target, --profile, --full-refresh, --empty, --fail-fast, --store-failures and event
    times. It keeps --vars, --threads, --at and --warn-error-options unless you give them again, and you must give
    --vars again if it held a secret. It does not keep --db, --stack, --archive, --allow-mass-delete or --warn-error.
    A retry in another database is refused.

    A retry is a new run, so a snapshot records its source as it is now. To finish a run whose process was killed,
    repeat its command with its --run-key.`,
  example: 'annals retry',
  flags: [
    threadsFlag(),
    new Option('-f, --full-refresh').hideHelp(),
    ...writingFlags(
      'let a snapshot or a transfer delete more than its max_deleted allows; a retry does not inherit this',
    ),
  ],
  options,
  async run(asked, _args, given) {
    const earlier = await readRunResults(asked);
    const invocation = withEarlierOptions(asked, earlier);
    try {
      return await retry(invocation, earlier, given);
    } catch (error) {
      throw await invocation.withoutSecrets(error);
    } finally {
      await invocation.close();
    }
  },
});

async function retry(invocation: Invocation, earlier: EarlierResults, given: z.infer<typeof options>): Promise<Output> {
  const { args, results, file } = earlier;
  if (args.which === 'run-operation') {
    if (!results.some(({ status }) => UNDONE.includes(status))) {
      return { json: { status: 'success', output: '' }, text: 'Nothing to retry.' };
    }
    if (given.dryRun) throw new UsageError('bad_usage', 'run-operation has no dry run. Leave --dry-run out.');
    return performOperation(invocation, args.macro, asYaml(args.args, 'Run annals run-operation itself', file));
  }
  const which = RUNS.safeParse(args.which).data;
  if (!which) {
    const message = `It is from ${args.which}, which annals does not retry. Run that command again.`;
    throw new UsageError('nothing_to_retry', message, { location: { file } });
  }
  if (args.defer || args.sample) {
    refuse(`${args.defer ? '--defer' : '--sample'}, with which ${file} was made`, 'Retry it with dbt.');
  }
  await refuseOtherDatabase(invocation, earlier);
  const { event_time_start: start, event_time_end: end } = args;
  return performRun(invocation, {
    ...given,
    command: which,
    select: args.select,
    exclude: args.exclude,
    threads: given.threads ?? args.threads ?? undefined,
    // As in dbt, the flag of the earlier command counts.
    fullRefresh: args.full_refresh ?? false,
    empty: args.empty ?? false,
    failFast: args.fail_fast ?? undefined,
    storeFailures: args.store_failures ?? false,
    eventTime: start && end ? [start, end] : undefined,
    retry: undoneOf(earlier, (await invocation.project()).manifest, invocation.options.warnError ?? false),
  });
}

/** What the command line gives again counts, and the earlier command's options otherwise. */
function withEarlierOptions(invocation: Invocation, { args, file }: EarlierResults): Invocation {
  const { vars, target, profile, at, warnErrorOptions } = invocation.options;
  const hasWarningOptions = Object.values(args.warn_error_options ?? {}).some((names) => String(names) !== '');
  const options = {
    vars: vars ?? asYaml(args.vars, 'Pass --vars again', file),
    // dbt ignores a new one too: what is left of a run belongs where it began.
    target: args.target ?? target,
    profile: args.profile ?? profile,
    at: at ?? args.annals?.at,
    warnErrorOptions: warnErrorOptions ?? (hasWarningOptions ? JSON.stringify(args.warn_error_options) : undefined),
  };
  const { select, exclude, empty, full_refresh: fullRefresh, store_failures: storeFailures } = args;
  const shown = { ...options, select, exclude, empty, fullRefresh, storeFailures, args: JSON.stringify(args.args) };
  const given = Object.fromEntries(Object.entries(shown).filter(([, value]) => value && String(value) !== ''));
  return invocation.with(options, () => templateArgs(args.which, [args.macro], given));
}

function asYaml(mapping: Record<string, unknown>, fix: string, file: string): string {
  const text = toJson(toValue(toData(mapping, 'plain')));
  if (!text.includes(HIDDEN)) return text;
  throw new UsageError('bad_usage', `The last command was given a secret, which was not kept. ${fix}.`, {
    location: { file },
  });
}

/** The file does not name the database, since a URL may hold a password. */
async function refuseOtherDatabase(invocation: Invocation, { args, metadata, file }: EarlierResults): Promise<void> {
  if (!args.annals) return;
  const database = await databaseOfTarget(await invocation.project(), await invocation.database());
  const id = z.uuid().safeParse(metadata.invocation_id).data;
  if (id && (await canReadRuns(database)) && (await findRun(database, id))) return;
  throw new UsageError(
    'nothing_to_retry',
    'Its run was in another database. Give annals retry the --db or --stack that the run had.',
    { location: { file } },
  );
}

function undoneOf({ results, metadata, args, file }: EarlierResults, manifest: Manifest, warnError: boolean): Retry {
  const undone = results.filter(({ status }) => UNDONE.includes(status) || (warnError && status === 'warn'));
  // A source is selected to have its contract checked. Any other node's is checked for the nodes that read it.
  const nodes = undone
    .map(({ unique_id: id }) => id.replace(/^contract\.(?=source\.)/, ''))
    .filter((id) => NODE_ID.test(id));
  const gone = nodes.find((id) => !Object.hasOwn(manifest.nodes, id));
  if (gone) {
    const message = `${gone} is no longer in the project. Run annals ${args.which} itself again.`;
    throw new UsageError('nothing_to_retry', message, { location: { file } });
  }
  // A model without a finished batch starts again, as that may be a full refresh.
  const batches = undone.flatMap(({ unique_id: id, batch_results: ended }) =>
    ended && ended.successful.length > 0 && ended.failed.length > 0
      ? [[id, { successful: joinSpans(ended.successful), failed: joinSpans(ended.failed) }]]
      : [],
  );
  const clock = args.annals?.clock ?? metadata.invocation_started_at ?? metadata.generated_at;
  return { nodes, batches: Object.fromEntries(batches), clock };
}
