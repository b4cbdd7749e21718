/**
 * Snapshots: every version of a source's rows, in dbt's table. `plan-snapshot` turns a snapshot's configuration into
 * steps, in four stages that each have a folder: `source`, `compare`, `guards` and `write`. `past` reads the history,
 * and changes it on purpose: backfill, undo and repair.
 */
import type { NodeContext } from '../engine/context.js';
import type { Ending } from '../engine/execute.js';
import { materialize } from '../engine/materialize.js';
import type { SnapshotNode } from '../project/manifest.js';
import { probesOf } from './definition.js';
import { markerLookup } from './marker.js';
import { planSnapshot } from './plan-snapshot.js';
import { plainKey } from './source/source.js';

export function runSnapshot(node: SnapshotNode, context: NodeContext): Promise<Ending> {
  return materialize(node, context, {
    materialized: 'snapshot',
    probe: probesOf(node.snapshot),
    lookup: markerLookup(node.snapshot),
    key: plainKey(node.snapshot),
    rowAge: true,
    plan: (description, { isGated }) => ({
      writesHistory: true,
      steps: planSnapshot(node, context, description, { isGated }),
    }),
  });
}
