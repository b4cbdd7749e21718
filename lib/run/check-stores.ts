import { findArchiveFailure } from '../archive/write/check-archive.js';
import type { NodeContext } from '../engine/context.js';
import { recordOutcome } from '../engine/execute.js';
import type { Entry } from '../ledger/entries.js';
import type { NodeResult } from './result.js';

const NAME = 'archive';

/**
 * Fails a run whose history cannot go to the archive until somebody acts. The failure is an entry, so the run's status,
 * its events and its alarm follow as for any node. False if the run was handed over first.
 */
export async function checkStores(context: NodeContext, record: (entry: Entry) => void): Promise<boolean> {
  const failure = context.suspectedCopy ?? (context.dryRun ? undefined : await findArchiveFailure(context));
  if (!failure) return true;
  const { project, target } = context.project.manifest;
  const relation = { schema: target.schema, name: 'annals_archive' };
  const task = { id: `operation.${project}.${NAME}`, name: NAME, kind: 'operation', relation };
  const error = { code: failure.code, message: failure.message };
  const entry = await recordOutcome(task, context, { status: 'error', error });
  if (entry) record(entry);
  return entry !== undefined;
}

export function isStoresFailure({ kind, name }: Pick<NodeResult, 'kind' | 'name'>): boolean {
  return kind === 'operation' && name === NAME;
}
