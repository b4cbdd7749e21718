import { Option } from 'commander';
import { z } from 'zod';
import { UsageError } from '../../errors.js';
import type { Session } from '../../history/session.js';
import { type RowCounts, rowCountsOfRuns } from '../../ledger/batches.js';
import { entriesOf } from '../../ledger/entries.js';
import { listRuns, type Run } from '../../ledger/runs.js';
import { incidentsOf } from '../../run/incidents.js';
import { nodeResult } from '../../run/result.js';
import { type CommandSpec, command, type Output } from '../command.js';
import { positiveInteger } from '../flags.js';
import type { Invocation } from '../invocation.js';
import { runNamed } from '../run-named.js';
import { formatNode } from '../run-output.js';
import { formatTable } from '../table.js';
import { type Paint, printable } from '../terminal.js';

type CountedRun = Run & RowCounts;

export const runsCommand: CommandSpec = command({
  usage: 'runs [run]',
  summary: 'List the runs in the ledger, or show what one of them did',
  details: `
    The newest run comes first. Its clock is the time that it gave to what it recorded. Its counts are the rows that
    it opened and closed in snapshots, tracked inputs, reports and history models.

    RUN is a run's key, or the start of its id. The command then shows the result of each node.`,
  example: 'annals runs 3f2a9c1e',
  flags: [
    new Option('--limit <n>', 'how many runs or incidents to list').default('20'),
    new Option('--contract <id>', 'list the refusals under a contract, and the skips of its checks'),
  ],
  options: z.object({ limit: positiveInteger, contract: z.string().optional() }),
  async run(invocation, [wanted], { limit, contract }) {
    if (contract !== undefined && wanted !== undefined)
      throw new UsageError('bad_usage', 'Name a run or --contract, not both.');
    const session = await invocation.existingSession();
    if (contract !== undefined) return showIncidents(invocation, session, contract, limit);
    if (wanted !== undefined) return showRun(invocation, session, wanted);
    const found = await listRuns(session.database, session.scope.id, limit);
    const counts = await rowCountsOfRuns(
      session.database,
      found.map(({ id }) => id),
    );
    const runs = found.map((run) => withCounts(run, counts));
    return { json: { runs: runs.map(runJson) }, text: formatRuns(runs, invocation.paint) };
  },
});

function withCounts(run: Run, counts: ReadonlyMap<string, RowCounts>): CountedRun {
  return { ...run, opened: 0, closed: 0, ...counts.get(run.id) };
}

async function showRun({ paint }: Invocation, session: Session, wanted: string): Promise<Output> {
  const found = await runNamed(session, wanted);
  const run = withCounts(found, await rowCountsOfRuns(session.database, [found.id]));
  const nodes = (await entriesOf(session.database, run.id)).map(nodeResult);
  const lines = [formatRuns([run], paint), '', ...nodes.map((node) => formatNode(node, paint))];
  return { json: { ...runJson(run), nodes }, text: lines.join('\n') };
}

async function showIncidents(
  { paint }: Invocation,
  session: Session,
  contract: string,
  limit: number,
): Promise<Output> {
  const incidents = await incidentsOf(session, contract, limit);
  const rows = incidents.map(({ run, time, caller, name, code }) => [
    run.slice(0, 8),
    toSecond(time),
    caller,
    name,
    code,
  ]);
  const table = formatTable(['run', 'time (UTC)', 'caller', 'node', 'incident'], rows, paint);
  const text =
    rows.length > 0 ? `${table}\n\nFor the details: annals runs RUN` : `No incidents under ${printable(contract)}.`;
  return { json: { contract, incidents }, text };
}

function toSecond(time: string): string {
  return time.slice(0, 19).replace('T', ' ');
}

function runJson({ id, scopeId: _, ...facts }: CountedRun): Record<string, unknown> {
  return { run: id, ...facts };
}

/** A run that was given no key has its id as one, which is not shown twice. */
function formatRuns(runs: readonly CountedRun[], paint: Paint): string {
  const hasKeys = runs.some(({ id, key }) => key !== id);
  const header = ['run', 'command', 'status', 'opened', 'closed', 'clock (UTC)', 'started (UTC)', 'caller'];
  const rows = runs.map(({ id, key, command: name, job, status, opened, closed, clock, pinned, startedAt, caller }) => [
    id.slice(0, 8),
    job ? `${name} (${job})` : name,
    status,
    String(opened),
    String(closed),
    `${toSecond(clock)}${pinned ? ' pinned' : ''}`,
    toSecond(startedAt),
    caller,
    ...(hasKeys ? [key === id ? '' : key] : []),
  ]);
  return formatTable(hasKeys ? [...header, 'key'] : header, rows, paint);
}
