import { randomUUID } from 'node:crypto';
import { refuseArchiveAhead } from '../archive/refuse-ahead.js';
import { UsageError } from '../errors.js';
import type { Session, Stores } from '../history/session.js';
import { migrate } from '../ledger/migrate.js';
import { createScope, findScope, findScopeIfLedger, type ScopeName } from '../ledger/scopes.js';
import type { Project } from '../project/manifest.js';
import { withScopeZone } from './scope-zone.js';

/**
 * The stage "open", which every command that adds to history goes through. It makes the ledger and the project's scope
 * if they are not there, and refuses stores that do not belong together.
 */
export async function openSession(project: Project, stores: Stores): Promise<Session> {
  const { database, archive, approvals } = stores;
  const name = scopeNameOf(project);
  await migrate(database);
  const known = await findScope(database, name);
  await refuseArchiveAhead(stores, name, known);
  const locations = { archive: archive.location, approvals: approvals.location };
  const scope = known ?? (await createScope(database, { id: randomUUID(), ...name, ...locations }));
  return { ...stores, project: await withScopeZone(project, database), scope };
}

/** The same for a command that cannot be a project's first. */
export async function openSessionAfterRuns(project: Project, stores: Stores): Promise<Session> {
  await openExistingSession(project, stores);
  return openSession(project, stores);
}

/** For commands that look at what runs have left. It does not check the stores. */
export async function openExistingSession<S extends Pick<Stores, 'database'>>(
  project: Project,
  stores: S,
): Promise<S & Pick<Session, 'project' | 'scope'>> {
  const { database } = stores;
  const name = scopeNameOf(project);
  const scope = await findScopeIfLedger(database, name);
  if (!scope) {
    throw new UsageError(
      'nothing_recorded',
      `This database has no runs of the project ${name.project} with the target schema ${name.targetSchema}. ` +
        'Run annals build first, or annals restore if its history was lost.',
    );
  }
  return { ...stores, project: await withScopeZone(project, database), scope };
}

export function scopeNameOf({ manifest }: Project): ScopeName {
  return { project: manifest.project, targetSchema: manifest.target.schema };
}
