import { isMoment } from '../../history/conversions.js';
import type { SnapshotRun } from '../snapshot-run.js';
import { objectionToRowAge } from '../source/row-age.js';

/** A way to find what changed. All give the same table; they differ in what they cost. */
export type Method = Comparing | { readonly way: 'load'; readonly why: string };

export interface Comparing {
  readonly way: 'log' | 'row age' | 'look up' | 'join';
  readonly why: string;
}

const WAYS: Record<Method['way'], string> = {
  load: 'make the table straight from the query',
  log: 'read from the capture log, and from nothing else',
  'row age': 'read by row age, and compare only the rows written since the last read',
  'look up': 'compare by looking up each recent row',
  join: 'read the whole source',
};

/** Past this share of fresh rows, looking each up costs more than a join of all. */
const MOST_FRESH = 0.15;

/** Picks the quickest way that applies. */
export function chooseMethod(snapshot: SnapshotRun, isGated: boolean): Method {
  const { node, claim, key, table, source, indexes } = snapshot;
  // With a key of one part and a real time, two rows cannot have one id unless they have one key.
  const idsDiffer = key.length === 1 && isMoment(table.timeType) && node.snapshot.onDuplicateKey === 'error';
  if (!claim.exists && !hasErasures(snapshot) && idsDiffer) return { way: 'load', why: 'the table is new' };
  if (snapshot.capture) {
    const whyWhole = reasonBesidesLog(snapshot, isGated);
    if (whyWhole) return { way: 'join', why: whyWhole };
    return { way: 'log', why: 'the trigger has seen every change' };
  }
  if (source.since && indexes.keyIsIndexed) return { way: 'look up', why: 'the watermark leaves few rows' };

  const whyWhole = reasonToReadAll(snapshot, isGated);
  if (whyWhole) return { way: 'join', why: whyWhole };
  return { way: 'row age', why: 'each row of the query comes from one row of one table' };
}

/** Why a run that reads the log also compares the whole source. */
export function reasonBesidesLog(snapshot: SnapshotRun, isGated: boolean): string | undefined {
  const { claim, capture } = snapshot;
  if (!claim.exists) return 'the table is new';
  const objection = capture?.whyWhole || objectionToLookingUp(snapshot, isGated);
  if (objection) return objection;
  return capture?.isUnique ? undefined : 'without a unique index on the key, the log does not show every duplicate';
}

function reasonToReadAll(snapshot: SnapshotRun, isGated: boolean): string | undefined {
  const { claim, rowAge } = snapshot;
  if (!claim.exists) return 'the table is new';
  const objection = objectionToRowAge(snapshot) || objectionToLookingUp(snapshot, isGated);
  if (objection) return objection;
  return rowAge?.notNow ?? ((rowAge?.freshShare ?? 0) > MOST_FRESH ? 'much of it was written anew' : undefined);
}

/** Why it would not be enough to compare the rows that were written, however those are found. */
function objectionToLookingUp({ keepsShape, indexes }: SnapshotRun, isGated: boolean): string | undefined {
  if (isGated) return 'a contract checks it';
  if (!keepsShape) return 'the columns or the configuration change in this run';
  return indexes.keyIsIndexed ? undefined : 'single keys cannot be looked up';
}

/** The name of the method's steps. */
export function describeMethod({ way, why }: Method): string {
  return `${WAYS[way]}, because ${why}`;
}

function hasErasures({ erasures, tokens }: SnapshotRun): boolean {
  return erasures.length + tokens.rules.length > 0;
}
