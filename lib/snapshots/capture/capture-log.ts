/**
 * Capture: a trigger on the source logs every change, and a run makes a version of each committed state.
 * `trigger` puts it on the source and takes it away, and `read-log` takes the log's rows. `states` nets them to one
 * state for each key and transaction, `compare-states` holds those against the snapshot, and `write-states` makes the
 * versions. The result is what a run after each transaction would have recorded. `erase-log` is for an erasure.
 */
import type { Description } from '../../ledger/describe.js';
import type { ChangeRules } from '../compare/rules.js';
import type { Definition } from '../definition.js';
import { isKeyAsProven } from '../source/source.js';

/** The log that a run reads. */
export interface CaptureLog {
  readonly id: string;
  readonly expressions: string;
  readonly readCount: number;
  /** Why the ledger does not trust the log alone. */
  readonly whyWhole: string | null;
  /** An index on the source keeps the key from repeating. */
  readonly isUnique: boolean;
}

/** A snapshot that no longer wants capture reads its log once more, if it still can. */
export function captureLogOf(
  definition: Definition,
  rules: ChangeRules,
  { capture, unique }: Description,
): CaptureLog | undefined {
  const { snapshot } = definition.node;
  if (!capture || capture.id === null || 'never' in capture) return undefined;
  if (snapshot.watermark || !['error', 'skip'].includes(snapshot.onDuplicateKey)) return undefined;
  const { id, expressions, readCount, whyWhole, isUniqueOverParts } = capture;
  const isUnique = (unique || isUniqueOverParts) && isKeyAsProven(definition, rules);
  return { id, expressions, readCount, whyWhole, isUnique };
}
