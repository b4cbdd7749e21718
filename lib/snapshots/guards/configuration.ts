import type { Operation } from '../../ledger/batches.js';
import { type Step, warn } from '../../ledger/steps.js';
import type { SnapshotNode } from '../../project/manifest.js';

/** By the ledger's name of a setting: the user's name for it, and what its change means for history. */
const SETTINGS = new Map([
  [
    'checked',
    [
      'checked columns',
      'A stored value that went stale while it was not checked makes a version now, dated at this run.',
    ],
  ],
  [
    'hardDeletes',
    ['hard_deletes', 'Keys that had already left the source are dated as deleted at this run, if deletes are tracked.'],
  ],
  ['strategy', ['strategy', 'This run still compared the old way; the next one uses the new.']],
  ['key', ['unique_key', 'Closed versions are kept as they were.']],
]);

/** `found` is what others did to the table, as when dbt adds a column. */
export function warnOfConfiguration(
  { name }: SnapshotNode,
  operations: readonly Operation[],
  found: readonly Operation[],
): Step[] {
  // Under `all`, the checked columns follow the query, whose changes are announced by themselves.
  const followsQuery = [...found, ...operations].some(
    (one) => one.op === 'add' || one.op === 'rename' || (one.op === 'configure' && one.setting === 'columnsNotInQuery'),
  );
  return operations.flatMap((operation) => {
    if (operation.op !== 'configure' || (followsQuery && ['checked', 'key'].includes(operation.setting))) return [];
    const [setting, consequence] = SETTINGS.get(operation.setting) ?? [];
    const [from, to] = [operation.from, operation.to].map((value) => [value].flat().join(', ') || 'none');
    return setting
      ? warn('config_changed', `The ${setting} of ${name} changed from ${from} to ${to}. ${consequence}`)
      : [];
  });
}
