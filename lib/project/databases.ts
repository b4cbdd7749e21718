import { foldIdentifier } from '../database/fold-identifier.js';
import type { Manifest, ProjectNode } from './manifest.js';

/** The database that holds a node's table: the connected one, unless its configuration names another. */
export function databaseOf(
  { databaseAliases = [] }: Pick<Manifest, 'databaseAliases'>,
  { database }: Pick<ProjectNode, 'database'>,
  connected: string,
): string {
  if (database === undefined) return connected;
  const isConnected = [connected, ...databaseAliases].some((name) =>
    [database, foldIdentifier(database)].includes(name),
  );
  return isConnected ? connected : database;
}
