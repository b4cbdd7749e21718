import { type Location, UsageError } from '../../errors.js';
import type { ProjectNode } from '../manifest.js';
import { secretNamesIn } from './markers.js';

/** Names and types are stored in the ledger, and indexes and constraints in the catalogue, as they are, so none may come from a secret. */
export function refuseSecretsInNames(node: ProjectNode, location: Location): void {
  const stored = [
    node.relation,
    node.database,
    'indexes' in node && node.indexes,
    node.kind === 'model' && node.contractEnforced && [node.constraints, node.columns.map((one) => one.constraints)],
    node.kind === 'seed' && node.columnTypes,
    node.kind === 'snapshot' && [node.snapshot.metaColumns, node.snapshot.renamed, node.snapshot.validToCurrent],
  ];
  const [name] = secretNamesIn(JSON.stringify(stored));
  if (name === undefined) return;
  throw new UsageError(
    'secret_env_var',
    `A name, type, index, constraint or end marker of ${node.name} comes from ${name}, and would be stored. If that is no secret, list it under env_vars.plain in annals.yml.`,
    { location },
  );
}
