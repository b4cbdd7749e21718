/**
 * Keeps the history of a report's input by the snapshots' own code. `tracked-snapshot` makes the snapshot from what the
 * database says of the relation, `choose-key` finds its key, and `new-key` lets that key change.
 */
import type { NodeContext } from '../../engine/context.js';
import { type Ending, execute, isOwnFailure } from '../../engine/execute.js';
import type { Moment } from '../cut/moment.js';
import { runSnapshot } from '../run-snapshot.js';
import { type InputToTrack, trackedSnapshot, trackingTask } from './tracked-snapshot.js';

/**
 * Records what a relation holds now. It needs no parsed project. Where that cannot be done, the entry is `skipped` and
 * its first warning says why: tracking never fails a run.
 */
export async function trackInput(input: InputToTrack, context: NodeContext, moment?: Moment): Promise<Ending> {
  try {
    const node = (await moment?.drafted)?.node ?? (await trackedSnapshot(input, context));
    return await runSnapshot(node, context, moment);
  } catch (error) {
    if (!isOwnFailure(error)) throw error;
    return execute(trackingTask(input, context.scope), context, () => Promise.reject(error));
  }
}
