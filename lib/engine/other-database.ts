import { isSameRelation } from '../database/sql.js';
import { AnnalsError } from '../errors.js';
import { databaseOf } from '../project/databases.js';
import type { Manifest, ProjectNode, TransferNode } from '../project/manifest.js';
import { hasRelation } from '../project/node-relation.js';
import { type GateNode, nodesRead } from './gates/gates.js';

/** The refusal of a node that writes or reads a table of another database. It would get the one of that name here. */
export function otherDatabaseError(
  manifest: Manifest,
  node: ProjectNode | GateNode,
  connected: string,
): AnnalsError | undefined {
  const isElsewhere = (one: ProjectNode): boolean => databaseOf(manifest, one, connected) !== connected;
  const other = tablesUsed(manifest, node, isElsewhere).find((used) => hasRelation(used) && isElsewhere(used));
  if (!other) return undefined;
  const name = other.kind === 'source' ? `${other.sourceName}.${other.name}` : other.name;
  return new AnnalsError(
    'other_database',
    `The ${other.kind} ${name} is in the database ${other.database}, and annals is connected to ${connected}. If that ` +
      `is the same database, add "database_aliases: [${other.database}]" to annals.yml. If not, connect to ` +
      `${other.database}, or disable what needs it.`,
    { location: { file: other.path } },
  );
}

function tablesUsed(
  manifest: Manifest,
  node: ProjectNode | GateNode,
  isElsewhere: (node: ProjectNode) => boolean,
): ProjectNode[] {
  if (node.kind === 'contract') return nodesRead(manifest, [node.gated.id]);
  if (node.kind !== 'transfer') return [node, ...nodesRead(manifest, node.dependsOn)];
  // A transfer names tables, and sources of two databases may share such a name.
  const ids = nodesAtEnds(manifest, node).flatMap(
    (named) => named.find((one) => !isElsewhere(one))?.id ?? named[0]?.id ?? [],
  );
  return nodesRead(manifest, ids);
}

function nodesAtEnds({ nodes }: Manifest, { from, to }: TransferNode): ProjectNode[][] {
  const tables = Object.values(nodes).filter((node) => node.kind !== 'transfer' && hasRelation(node));
  return [from, to].map((end) =>
    tables.filter(({ relation }) => end.kind === 'project' && isSameRelation(relation, end.relation)),
  );
}
