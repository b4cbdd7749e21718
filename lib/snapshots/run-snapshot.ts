/**
 * Snapshots: every version of a source's rows, in dbt's table. `plan-snapshot` turns a snapshot's configuration into
 * steps, in four stages that each have a folder: `source`, `compare`, `guards` and `write`. `cut` reads the sources of
 * several at one moment, and `capture` every change of one. `past` reads the history, and changes it on purpose:
 * backfill, undo and repair.
 */
import type { NodeContext } from '../engine/context.js';
import { type DraftRecipe, draftNode } from '../engine/draft.js';
import type { Ending } from '../engine/execute.js';
import { materialize } from '../engine/materialize.js';
import { refuseTableOfDbt } from '../history/elsewhere.js';
import type { SnapshotNode } from '../project/manifest.js';
import { wantsCapture, withTrigger } from './capture/trigger.js';
import type { DraftedSnapshot, Moment } from './cut/moment.js';
import { probesOf } from './definition.js';
import { markerLookup } from './marker.js';
import { planSnapshot } from './plan-snapshot.js';
import { plainKey } from './source/source.js';
import { trackingTask } from './tracking/tracked-snapshot.js';

export function runSnapshot(node: SnapshotNode, context: NodeContext, moment?: Moment): Promise<Ending> {
  return materialize(node, context, {
    ...draftRecipe(node, context),
    materialized: 'snapshot',
    task: node.tracks === undefined ? undefined : trackingTask({ id: node.tracks }, context.scope),
    draft: moment?.drafted?.then(({ draft }) => draft),
    plan: async (description, query) => {
      const { kind, history, moved } = description.target;
      const isNew = kind === null && !history && !moved && node.tracks === undefined;
      if (isNew) await refuseTableOfDbt(context.database, context.project.manifest, node);
      const described = await withTrigger(node, context, description);
      return { writesHistory: true, steps: planSnapshot(node, context, described, query, moment) };
    },
  });
}

/** Drafts a snapshot ahead of its turn, for the cut. */
export async function draftSnapshot(node: SnapshotNode, context: NodeContext): Promise<DraftedSnapshot> {
  const draft = await draftNode(node, context, draftRecipe(node, context), 1);
  return { node, draft: { ...draft, description: await withTrigger(node, context, draft.description) } };
}

function draftRecipe(node: SnapshotNode, { project, empty }: NodeContext): Omit<DraftRecipe, 'part'> {
  const { snapshot } = node;
  const capture = empty ? undefined : wantsCapture(node, project.manifest);
  return {
    probe: probesOf(snapshot),
    lookup: markerLookup(snapshot),
    key: plainKey(snapshot),
    rowAge: !capture,
    capture,
  };
}
