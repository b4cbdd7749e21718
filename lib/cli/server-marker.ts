import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { UsageError } from '../errors.js';

const MARKER = join('.annals', 'uses-a-server');
const TEXT =
  'This project has used a PostgreSQL server. While this file is here, only --db embedded opens the embedded database.\n';

/** Notes that the project has used a server. */
export function markServerUsed(root: string): void {
  const path = join(root, MARKER);
  if (existsSync(path) || !existsSync(join(root, 'dbt_project.yml'))) return;
  try {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, TEXT);
  } catch {
    // A folder that cannot be written cannot get an embedded database either.
  }
}

export function refuseIfServerUsed(root: string): void {
  if (!existsSync(join(root, MARKER))) return;
  throw new UsageError(
    'no_database',
    'This project has used a server, and this command names no database. Pass --db, set ANNALS_DB, or add a profile. ' +
      `For the embedded database, pass --db embedded, or delete ${MARKER}.`,
  );
}
