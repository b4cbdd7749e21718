import type { Column } from '../../database/database.js';
import type { NodeContext } from '../../engine/context.js';
import { describeRelationNow, type Target } from '../../ledger/describe.js';
import { lastColumnsOf } from '../../ledger/entries.js';
import { edgesOf, reach } from '../../project/edges.js';
import { keepsHistory } from '../../project/keeps-history.js';
import type { SeedNode } from '../../project/manifest.js';

/** What a seed that is created again must stay compatible with. Both are empty unless recorded history reads it. */
interface EarlierColumns {
  /** The seed's own, from its table or from the ledger. */
  readonly own: readonly Column[];
  /** Those of the history, for a seed whose own are not known, as when dbt recorded it. */
  readonly ofHistory: readonly Column[];
}

export async function earlierColumns(seed: SeedNode, context: NodeContext, target: Target): Promise<EarlierColumns> {
  const { database, project, scope } = context;
  const ofHistory: Column[] = [];
  for (const id of reach([seed.id], edgesOf(project.manifest).children)) {
    const node = project.manifest.nodes[id];
    if (node && keepsHistory(node)) ofHistory.push(...(await describeRelationNow(database, node.relation)).columns);
  }
  if (ofHistory.length === 0) return { own: [], ofHistory };
  const own = target.kind === 'table' ? target.columns : await lastColumnsOf(database, scope.id, seed.id);
  return { own, ofHistory: own.length === 0 ? ofHistory : [] };
}
