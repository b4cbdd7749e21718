/**
 * The cut: one statement reads the sources of several snapshots, so that together they record a state that existed.
 * `member` is each snapshot's part in it.
 */
import { qualified, sql } from '../../database/sql.js';
import type { NodeContext } from '../../engine/context.js';
import { isOwnFailure, type Work } from '../../engine/execute.js';
import { dateCapturedTransactions } from '../../ledger/captures.js';
import { readMembers } from '../../ledger/cuts.js';
import { named, optional, run, type Step } from '../../ledger/steps.js';
import { joinCut } from './member.js';
import type { DraftedSnapshot } from './moment.js';

/** A snapshot that cannot be read is left out. Its own plan then fails with the error. */
export async function planCut(
  members: readonly DraftedSnapshot[],
  context: NodeContext,
  { skipsLocked }: { readonly skipsLocked: boolean },
): Promise<Work> {
  const joining: (readonly Step[])[] = [];
  for (const member of members) {
    try {
      joining.push(await joinCut(member, context));
    } catch (error) {
      if (!isOwnFailure(error)) throw error;
    }
  }
  const inputs = new Map(members.flatMap(({ draft }) => draft.inputs.map((input) => [input.node, input])));
  // All in quick succession: a loader that locks two of them must not lose a deadlock to the cut.
  const locking = [...inputs.values()].map((input) => [run(sql`select from ${qualified(input)} where false`)]);
  const eachOptional = (parts: readonly (readonly Step[])[]): Step[] => parts.map((one) => optional(one, skipsLocked));
  const captured = members.filter(({ draft }) => draft.description.capture !== null);
  return {
    steps: [
      ...named('lock the sources', eachOptional(locking)),
      ...named('define what each snapshot reads', eachOptional(joining)),
      ...named('read all sources at one moment', readMembers(context.run.id)),
      ...(captured.length > 1 ? named('date the captured transactions', dateCapturedTransactions(context.run.id)) : []),
    ],
  };
}
