import { Option } from 'commander';
import { z } from 'zod';
import type { Session } from '../../history/session.js';
import { pastTime } from '../../ledger/clocks.js';
import { clockInFuture } from '../../ledger/runs.js';
import { playedExtracts } from '../../ledger/snapshots.js';
import { snapshotNamed } from '../../project/snapshot-named.js';
import { isStoresFailure } from '../../run/check-stores.js';
import type { NodeResult } from '../../run/result.js';
import { runTask } from '../../run/run-task.js';
import { playExtract } from '../../snapshots/past/backfill.js';
import { listExtracts } from '../../snapshots/past/extracts.js';
import { type CommandSpec, command } from '../command.js';
import { FILE_OPTIONS, fileFlags } from '../file-flags.js';
import type { Invocation } from '../invocation.js';
import { formatNode } from '../run-output.js';

const BAR_WIDTH = 30;

const rename = z
  .string()
  .regex(/^[^=]+=.+$/, 'must be OLD=NEW')
  .transform((pair) => [pair.slice(0, pair.indexOf('=')), pair.slice(pair.indexOf('=') + 1)] as const);

export const backfillCommand: CommandSpec = command({
  usage: 'backfill <snapshot> <file...>',
  summary: 'Add dated extracts to the history of a snapshot',
  details: `
    Each FILE is a .csv, .csv.gz or .xlsx that holds the whole source at the time in its name, such as
    orders_2026-01-31.csv or orders_20260131T1800.csv. They are recorded oldest first, each as a run with that clock
    and without hooks. One from before the last run takes its place among the runs.

    The snapshot's query runs on the file in place of the relation that it reads. If it reads several, the file must
    hold the query's result.

    It stops at the first file that fails, and exits with 1. The same command goes on from there.`,
  example: 'annals backfill orders_snapshot extracts/*.csv --ragged pad',
  flags: [
    new Option('--ragged <what>', 'refuse a row with too few or too many fields, fill or cut it, or leave it out')
      .choices(['error', 'pad', 'skip'])
      .default('error'),
    new Option('--rename <old=new>', 'read the header OLD as the column NEW; may be repeated').argParser(
      (pair, earlier: string[] = []) => [...earlier, pair],
    ),
    ...fileFlags(),
    new Option('--as-result', "the files hold the query's result, not the relation that it reads"),
    new Option('--allow-mass-delete', 'let an extract delete more keys than max_deleted allows'),
  ],
  options: z.object({
    ragged: z.enum(['error', 'pad', 'skip']),
    rename: z.array(rename).default([]),
    ...FILE_OPTIONS,
    asResult: z.boolean().default(false),
    allowMassDelete: z.boolean().default(false),
  }),
  async run(invocation, [name = '', ...files], { rename: pairs, asResult, allowMassDelete, ...reading }) {
    const { terminal, paint } = invocation;
    const project = await invocation.project();
    const node = snapshotNamed(project.manifest, name);
    const timezone = await invocation.timezone();
    const extracts = await listExtracts(files, { ...reading, cwd: terminal.cwd, timezone });
    const session = await invocation.session();
    const played = await playedExtracts(session.database, session.scope.id, node.id);
    const pending = extracts.filter(({ identity }) => !played.has(identity));
    const skipped = extracts.length - pending.length;
    for (const { file, at } of pending.slice(-1)) {
      if (!(await pastTime(session.database, at))) throw clockInFuture(`The date of ${file}`);
    }
    const learntAt = await pinnedTime(invocation, session);
    const cancel = await invocation.cancellation();
    const results: (NodeResult & { file: string; run: string })[] = [];
    const warnings = new Set<string>();
    let storesFailure: NodeResult | undefined;

    for (const extract of pending) {
      const { file, at } = extract;
      invocation.status.show(() => bar(skipped + results.length, extracts.length));
      const request = { command: 'backfill', request: { snapshot: node.name, at: learntAt }, at, allowMassDelete };
      const result = await runTask(project, session, request, { cancel }, (context) =>
        playExtract(node, context, extract, { renamed: Object.fromEntries(pairs), asResult }),
      );
      for (const warning of result.warnings) warnings.add(warning);
      storesFailure = result.nodes.find(isStoresFailure);
      const nodes = result.nodes.filter((ended) => ended !== storesFailure);
      for (const ended of nodes) {
        results.push({ ...ended, file, run: result.run });
        invocation.say(
          formatNode({ ...ended, kind: `${skipped + results.length}/${extracts.length}`, name: file }, paint),
        );
      }
      if (nodes.length === 0 || nodes.some(({ error }) => error)) break;
    }

    if (storesFailure?.error) warnings.add(storesFailure.error.message);
    for (const warning of warnings) invocation.warn(warning);
    const done = results.filter(({ status }) => status === 'success').length;
    const failed = done < pending.length || storesFailure !== undefined;
    const before = skipped > 0 ? `, after ${skipped} played before` : '';
    const next = done < pending.length ? ' Run the same command again to go on from there.' : '';
    return {
      json: { status: failed ? 'error' : 'success', playedBefore: skipped, extracts: results, warnings: [...warnings] },
      text: `\n${paint(failed ? 'red' : 'bold', `Played ${done} of ${pending.length} extracts${before}.`)}${next}`,
      failed,
    };
  },
});

/** The extracts give the clocks, so `--at` says only when annals learnt of them. */
async function pinnedTime(invocation: Invocation, { database }: Session): Promise<string | undefined> {
  const at = await invocation.at();
  const time = at && (await pastTime(database, at));
  if (at && !time) throw clockInFuture(`--at ${at}`);
  return time;
}

function bar(done: number, total: number): string {
  const filled = Math.round((BAR_WIDTH * done) / total);
  return `${'█'.repeat(filled)}${'░'.repeat(BAR_WIDTH - filled)} ${done}/${total}`;
}
