import { isMoment } from '../../history/conversions.js';
import type { SnapshotRun } from '../snapshot-run.js';

/** A way to find what changed. All give the same table; they differ in what they cost. */
export type Method = { readonly why: string } & (
  | { readonly way: 'load' }
  | { readonly way: 'look up' }
  | { readonly way: 'join' }
  | { readonly way: 'merge halves'; readonly middleKey: string }
);

export interface SourceFacts {
  /** A key near the middle of a large source that can be read in the order of its keys. */
  readonly middleKey: string | null;
  readonly isGated: boolean;
}

const WAYS: Record<Method['way'], string> = {
  load: 'make the table straight from the query',
  'look up': 'compare by looking up each recent row',
  join: 'compare by joining the source with the current rows',
  'merge halves': 'compare by merging the two halves of the keys side by side',
};

/** Picks the quickest way that applies. */
export function chooseMethod(snapshot: SnapshotRun, { middleKey, isGated }: SourceFacts): Method {
  const { node, claim, key, table, rules, source, indexes, keepsShape } = snapshot;
  const mode = node.snapshot.onDuplicateKey;
  const join = (why: string): Method => ({ way: 'join', why });

  if (!claim.exists) {
    if (snapshot.inheritsErasures) return join('keys were erased from a retired history');
    // With a key of one part and a real time, two rows cannot have one id unless they have one key.
    const idsDiffer = key.length === 1 && isMoment(table.timeType) && mode === 'error';
    return idsDiffer ? { way: 'load', why: 'the table is new' } : join('the ids of a new table may clash');
  }
  if (!indexes.keyIsIndexed) return join('the key has no index in the snapshot');
  if (source.since) return { way: 'look up', why: 'the watermark leaves few rows' };

  if (!keepsShape) return join('the columns or the configuration change in this run');
  if (!source.isUnique) return join('the source has no unique index on the key');
  // These would go through the whole source for each half.
  if (mode === 'latest' || mode === 'history') return join(`on_duplicate_key is ${mode}`);
  // Each half would run the contract's checks, and neither could have a worker.
  if (isGated) return join('a contract checks the source while it is read');
  if (middleKey === null) return join('the source is small, or not stored in the order of a key of one column');
  if (rules.checked.length > 0 && !indexes.valuesIndex) return join('the checked columns have no index');
  return { way: 'merge halves', middleKey, why: 'both sides are large and can be read in the order of the key' };
}

/** The name of the method's steps. */
export function describeMethod({ way, why }: Method): string {
  return `${WAYS[way]}, because ${why}`;
}
