/** The third stage: what stops a run before it falsifies history, and what the run warns of. */
import type { Step } from '../../ledger/steps.js';
import type { SnapshotRun } from '../snapshot-run.js';
import { guardAdoptedRows } from './damage.js';
import { guardDeletions } from './deletions.js';
import { warnOfIgnoredChanges } from './ignored-changes.js';
import { guardDuplicates, guardKeyless, guardNewKey, guardRespeltKeys } from './keys.js';
import { guardUndeclaredRenames } from './renames.js';
import { warnOfTimes } from './times.js';

/** The stored rows must be fit to compare with. */
export function guardsBeforeComparing(snapshot: SnapshotRun): Step[] {
  const { claim, rules } = snapshot;
  return [
    ...(claim.exists ? guardAdoptedRows(snapshot) : []),
    ...(rules.keyChanged && !rules.usesOldKey ? guardNewKey(snapshot) : []),
    ...guardUndeclaredRenames(snapshot),
  ];
}

export function guardsOfChanges(snapshot: SnapshotRun): Step[] {
  return [
    ...warnOfIgnoredChanges(snapshot),
    ...guardKeyless(snapshot),
    ...guardRespeltKeys(snapshot),
    ...guardDuplicates(snapshot),
    ...guardDeletions(snapshot),
    ...warnOfTimes(snapshot),
  ];
}

/** A key whose column the stored rows lacked can be checked only once they have taken it. */
export function guardsAfterWriting(snapshot: SnapshotRun): Step[] {
  return snapshot.rules.usesOldKey ? guardNewKey(snapshot) : [];
}
