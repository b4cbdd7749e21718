/** What every kind of erasure is asked, and the checks of that. */
import { UsageError } from '../errors.js';
import { didYouMean } from '../files/text/suggest.js';
import type { Session } from '../history/session.js';
import { snapshotCalled } from '../history/tracked.js';
import { listHistoryTables, type TableRecord } from '../ledger/batches.js';
import type { Person } from './search/find-person.js';
import { ValueFinder } from './search/values.js';

export interface EraseRequest<Plan> {
  readonly snapshot: string;
  /** One or more keys, each as its parts in order. */
  readonly values: readonly string[];
  /** `values` are not keys, but values of this column. */
  readonly match?: string | undefined;
  /** Kept for ever, so it must not name the person. */
  readonly reason: string;
  readonly by?: string | undefined;
  readonly at?: string | undefined;
  /** Asked once everything is checked, and before anything is changed. */
  readonly confirm: (plan: Plan) => Promise<boolean>;
}

/** Each key as its parts. */
export function keysOf(
  { last }: TableRecord,
  { values, match }: Pick<EraseRequest<unknown>, 'values' | 'match'>,
): string[][] {
  const parts = match === undefined ? last.key.length : 1;
  return Array.from({ length: Math.ceil(values.length / parts) }, (_, index) =>
    values.slice(index * parts, (index + 1) * parts),
  );
}

export function refuseValuesInReason(
  { values }: Person,
  { reason, by }: { readonly reason: string; readonly by: string },
): void {
  const [quoted] = new ValueFinder(values.filter(({ isDistinctive }) => isDistinctive)).within(`${reason}\n${by}`);
  if (!quoted) return;
  throw new UsageError(
    'bad_usage',
    `The reason and --by are kept for ever, and contain ${quoted.text}. Name the request instead of the person.`,
  );
}

/** A key that is a plain number is allowed, because a ticket may have the same one. */
export function refuseKeyInReason({ values, reason }: Pick<EraseRequest<unknown>, 'values' | 'reason'>): void {
  const quoted = values.find(
    (value) => value.length > 3 && /\D/.test(value) && reason.toLowerCase().includes(value.toLowerCase()),
  );
  if (quoted === undefined) return;
  throw new UsageError(
    'bad_usage',
    `The reason is kept for ever, and it contains ${quoted}. Name the request instead of the person.`,
  );
}

export async function findSnapshot({ database, scope }: Session, name: string): Promise<TableRecord> {
  const tables = await listHistoryTables(database, scope.id);
  const snapshots = tables.filter(({ kind }) => kind === 'snapshot');
  const snapshot = snapshotCalled(snapshots, name);
  if (snapshot) return snapshot;
  const hint = tables.some((table) => table.name === name)
    ? ' Only snapshots have keys that can be erased.'
    : didYouMean(
        name,
        snapshots.map((table) => table.name),
      );
  throw new UsageError('unknown_snapshot', `No snapshot ${name} has been recorded.${hint}`);
}
