import { Option } from 'commander';
import { z } from 'zod';
import { UsageError } from '../../errors.js';
import type { Session } from '../../history/session.js';
import { entriesOf } from '../../ledger/entries.js';
import { listRuns, type Run } from '../../ledger/runs.js';
import { nodeResult } from '../../run/result.js';
import { type CommandSpec, command, type Output } from '../command.js';
import { positiveInteger } from '../flags.js';
import type { Invocation } from '../invocation.js';
import { formatNode } from '../run-output.js';
import { formatTable } from '../table.js';

const HEADER = ['run', 'command', 'status', 'clock (UTC)', 'started (UTC)', 'caller'];

export const runsCommand: CommandSpec = command({
  usage: 'runs [run]',
  summary: 'List the runs in the ledger, or show what one of them did',
  example: 'annals runs 3f2a9c1e',
  flags: [new Option('--limit <n>', 'how many runs to list').default('20')],
  options: z.object({ limit: positiveInteger }),
  async run(invocation, [wanted], { limit }) {
    const session = await invocation.existingSession();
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

function runJson({ id, scopeId: _, ...facts }: Run): Record<string, unknown> {
  return { run: id, ...facts };
}

function runRow({ id, command: name, job, status, clock, pinned, startedAt, caller }: Run): string[] {
  const toSecond = (time: string): string => time.slice(0, 19).replace('T', ' ');
  return [
    id.slice(0, 8),
    job ? `${name} (${job})` : name,
    status,
    `${toSecond(clock)}${pinned ? ' pinned' : ''}`,
    toSecond(startedAt),
    caller,
  ];
}
