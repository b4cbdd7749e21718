/** SQL that names an erased value must name its token where it reads tokens, or it would give other rows than before. */
import { relationUses, wholeTokensOf } from '../database/relation-uses.js';
import { isSameRelation } from '../database/sql.js';
import type { Input } from '../ledger/entries.js';
import { readSqlWithoutErased } from '../ledger/later-erasures.js';
import type { RenderableNode } from '../project/context/run-contexts.js';
import { keepsHistory } from '../project/keeps-history.js';
import type { Manifest } from '../project/manifest.js';
import { trackedReaders } from '../project/tracked-inputs.js';
import type { NodeContext } from './context.js';
import type { UserStatement } from './user-sql.js';

export async function withTokenLiterals(
  node: RenderableNode,
  { project, database, scope }: NodeContext,
  query: UserStatement,
  inputs: readonly Input[],
): Promise<UserStatement> {
  const readsByName = relationUses(wholeTokensOf(query.sql)).some(
    ({ relation }) => ![...inputs, node.relation].some((known) => isSameRelation(known, relation)),
  );
  if (readsByName || readsSource(project.manifest, node.id, new Set())) return query;
  const sql = await readSqlWithoutErased(database, scope.id, node.id, query.sql);
  return sql === query.sql ? query : { ...query, sql };
}

/** Whether the source's own values reach the node, past all history. */
function readsSource(manifest: Manifest, id: string, seen: Set<string>): boolean {
  if (trackedReaders(manifest).get(id)?.length) return false;
  return (manifest.nodes[id]?.dependsOn ?? []).some((parent) => {
    const node = manifest.nodes[parent];
    if (!node || seen.has(parent)) return false;
    seen.add(parent);
    if (node.kind !== 'model') return node.kind === 'source';
    return !keepsHistory(node) && readsSource(manifest, parent, seen);
  });
}
