import { UsageError } from '../errors.js';
import type { Session } from '../history/session.js';
import { listRuns, type Run } from '../ledger/runs.js';

/** Enough to find a key that many ids also start with. */
const MOST_MATCHES = 100;

/** The run that has this key, or else the only one whose id starts so. */
export async function runNamed({ database, scope }: Session, wanted: string): Promise<Run> {
  const matches = await listRuns(database, scope.id, MOST_MATCHES, wanted);
  const run = matches.find(({ key }) => key === wanted) ?? (matches.length === 1 ? matches[0] : undefined);
  if (run) return run;
  const problem = matches.length === 0 ? 'No run has' : 'Several runs have';
  throw new UsageError('unknown_run', `${problem} the key ${wanted}, or an id that starts so. annals runs lists them.`);
}
