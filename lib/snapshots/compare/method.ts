import { isMoment } from '../../history/conversions.js';
import type { SnapshotRun } from '../snapshot-run.js';
import { objectionToRowAge } from '../source/row-age.js';

/** A way to find what changed. All give the same table; they differ in what they cost. */
export type Method = Comparing | { readonly way: 'load'; readonly why: string };

export type Comparing = { readonly way: 'log' | 'row age' | 'look up'; readonly why: string } | (Joining & WholeRead);

type Joining = { readonly why: string } & (
  | { readonly way: 'join' }
  | { readonly way: 'merge halves'; readonly middleKey: string }
);

interface WholeRead {
  /** Why the source is not read by row age. */
  readonly whyWhole: string;
}

export interface SourceFacts {
  /** A key near the middle of a large source that can be read in the order of its keys. */
  readonly middleKey: string | null;
  readonly isGated: boolean;
}

const WAYS: Record<Method['way'], string> = {
  load: 'make the table straight from the query',
  log: 'read from the capture log, and from nothing else',
  'row age': 'read by row age, and compare only the rows written since the last read',
  'look up': 'compare by looking up each recent row',
  join: 'compare by joining the source with the current rows',
  'merge halves': 'compare by merging the two halves of the keys side by side',
};

/** Past this share of fresh rows, looking each up costs more than a join of all. */
const MOST_FRESH = 0.15;

/** Picks the quickest way that applies. */
export function chooseMethod(snapshot: SnapshotRun, facts: SourceFacts): Method {
  const { node, claim, key, table, source, indexes } = snapshot;
  // With a key of one part and a real time, two rows cannot have one id unless they have one key.
  const idsDiffer = key.length === 1 && isMoment(table.timeType) && node.snapshot.onDuplicateKey === 'error';
  if (!claim.exists && !hasErasures(snapshot) && idsDiffer) return { way: 'load', why: 'the table is new' };
  if (snapshot.capture) {
    const whyWhole = reasonBesidesLog(snapshot, facts.isGated);
    if (whyWhole) return { way: 'join', why: "it is a copy, made at the log's moment", whyWhole };
    return { way: 'log', why: 'the trigger has seen every change' };
  }
  if (source.since && indexes.keyIsIndexed) return { way: 'look up', why: 'the watermark leaves few rows' };

  const whyWhole = reasonToReadAll(snapshot, facts);
  if (whyWhole) return { ...chooseJoin(snapshot, facts), whyWhole };
  return { way: 'row age', why: 'each row of the query comes from one row of one table' };
}

/** Why a run that reads the log also compares the whole source. */
export function reasonBesidesLog(snapshot: SnapshotRun, isGated: boolean): string | undefined {
  const { claim, capture, keepsShape, indexes } = snapshot;
  if (!claim.exists) return 'the table is new';
  if (capture?.whyWhole) return capture.whyWhole;
  if (isGated) return 'a contract checks it';
  if (!keepsShape) return 'the columns or the configuration change in this run';
  if (!indexes.keyIsIndexed) return 'single keys cannot be looked up';
  return capture?.isUnique ? undefined : 'without a unique index on the key, the log does not show every duplicate';
}

function reasonToReadAll(snapshot: SnapshotRun, { isGated }: SourceFacts): string | undefined {
  const { claim, keepsShape, indexes, rowAge } = snapshot;
  if (!claim.exists) return 'the table is new';
  const objection = objectionToRowAge(snapshot);
  if (objection) return objection;
  if (isGated) return 'a contract checks it';
  if (!keepsShape) return 'the columns or the configuration change in this run';
  if (!indexes.keyIsIndexed) return 'single keys cannot be looked up';
  return rowAge?.notNow ?? ((rowAge?.freshShare ?? 0) > MOST_FRESH ? 'much of it was written anew' : undefined);
}

function chooseJoin(snapshot: SnapshotRun, { middleKey, isGated }: SourceFacts): Joining {
  const { node, claim, rules, source, indexes, keepsShape } = snapshot;
  const mode = node.snapshot.onDuplicateKey;
  const join = (why: string): Joining => ({ way: 'join', why });

  if (!claim.exists) {
    return join(
      hasErasures(snapshot) ? 'keys were erased from an earlier history' : 'the ids of a new table may clash',
    );
  }
  if (!indexes.keyIsIndexed) return join('the key has no index in the snapshot');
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
export function describeMethod(method: Method): string {
  const how = `${WAYS[method.way]}, because ${method.why}`;
  return 'whyWhole' in method ? `read the whole source, because ${method.whyWhole}\n${how}` : how;
}

function hasErasures({ erasures, tokens }: SnapshotRun): boolean {
  return erasures.length + tokens.rules.length > 0;
}
