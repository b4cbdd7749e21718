import { Option } from 'commander';
import { z } from 'zod';
import { UsageError } from '../../errors.js';
import type { Session } from '../../history/session.js';
import { entriesOf } from '../../ledger/entries.js';
import { listRuns, type Run } from '../../ledger/runs.js';
import { incidentsOf } from '../../run/incidents.js';
import { nodeResult } from '../../run/result.js';
import { type CommandSpec, command, type Output } from '../command.js';
import { positiveInteger } from '../flags.js';
import type { Invocation } from '../invocation.js';
import { formatNode } from '../run-output.js';
import { formatTable } from '../table.js';
import { printable } from '../terminal.js';

const HEADER = ['run', 'command', 'status', 'clock (UTC)', 'started (UTC)', 'caller'];

export const runsCommand: CommandSpec = command({
  usage: 'runs [run]',
  summary: 'List the runs in the ledger, or show what one of them did',
  example: 'annals runs 3f2a9c1e',
  flags: [
    new Option('--limit <n>', 'how many runs to list').default('20'),
    new Option('--contract <id>', 'list the refusals under a contract, and the skips of its checks'),
  ],
  options: z.object({ limit: positiveInteger, contract: z.string().optional() }),
  async run(invocation, [wanted], { limit, contract }) {
    if (contract !== undefined && wanted !== undefined)
      throw new UsageError('bad_usage', 'Name a run or --contract, not both.');
    const session = await invocation.existingSession();
    if (contract !== undefined) return showIncidents(invocation, session, contract, limit);
    if (wanted !== undefined) return showRun(invocation, session, wanted);
    const runs = await listRuns(session.database, session.scope.id, limit);
    return { json: { runs: runs.map(runJson) }, text: formatTable(HEADER, runs.map(runRow), invocation.paint) };
  },
});

async function showRun({ paint }: Invocation, { database, scope }: Session, wanted: string): Promise<Output> {
  const matches = await listRuns(database, scope.id, 100, wanted);
  const run = matches.find(({ key }) => key === wanted) ?? (matches.length === 1 ? matches[0] : undefined);
  if (!run) {
    const problem = matches.length === 0 ? 'No run has' : 'Several runs have';
    throw new UsageError(
      'unknown_run',
      `${problem} the key ${wanted} or an id that starts so. List them with: annals runs`,
    );
  }
  const nodes = (await entriesOf(database, run.id)).map(nodeResult);
  const lines = [formatTable(HEADER, [runRow(run)], paint), '', ...nodes.map((node) => formatNode(node, paint))];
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

function runJson({ id, scopeId: _, ...facts }: Run): Record<string, unknown> {
  return { run: id, ...facts };
}

function runRow({ id, command: name, job, status, clock, pinned, startedAt, caller }: Run): string[] {
  return [
    id.slice(0, 8),
    job ? `${name} (${job})` : name,
    status,
    `${toSecond(clock)}${pinned ? ' pinned' : ''}`,
    toSecond(startedAt),
    caller,
  ];
}
