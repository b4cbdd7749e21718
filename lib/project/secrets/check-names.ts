import { UsageError } from '../../errors.js';
import type { Manifest } from '../manifest.js';
import { secretNamesIn } from './markers.js';

/** Names are stored in the ledger and the archive as they are, so none may come from a secret. */
export function refuseSecretsInNames({ project, nodes }: Manifest): void {
  refuse("The project's name", project, 'dbt_project.yml');
  for (const node of Object.values(nodes)) {
    const { name, relation, database, path } = node;
    const columns = [
      node.kind === 'seed' && node.columnTypes,
      node.kind === 'snapshot' && [node.snapshot.metaColumns, node.snapshot.renamed, node.snapshot.validToCurrent],
    ];
    const ownName = node.kind === 'test' ? undefined : name;
    refuse('A name, a type or an end marker', [ownName, relation, database, columns], path);
  }
}

function refuse(what: string, value: unknown, file: string): void {
  const [name] = secretNamesIn(JSON.stringify(value));
  if (name === undefined) return;
  throw new UsageError(
    'secret_env_var',
    `${what} comes from ${name}, and would be stored. That variable's name marks it as a secret: if it is none, rename it.`,
    { location: { file } },
  );
}
