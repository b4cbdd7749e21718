import { randomUUID } from 'node:crypto';
import { refuseArchiveAhead, refuseArchiveInUse } from '../archive/refuse-ahead.js';
import { refuseDefaultFolder } from '../archive/refuse-default.js';
import { UsageError } from '../errors.js';
import { refuseAssumedSchema } from '../history/elsewhere.js';
import { describeReached, newHome, noteHome, suspectCopy } from '../history/home.js';
import { approvalsFor, archiveFor } from '../history/own-stores.js';
import type { Session, Stores } from '../history/session.js';
import { forgetDroppedTables } from '../ledger/disposable.js';
import { migrate } from '../ledger/migrate.js';
import { createScope, findScope, findScopeIfLedger, type ScopeName } from '../ledger/scopes.js';
import type { Project } from '../project/manifest.js';
import { noArchive } from '../stores/objects/no-archive.js';
import { storesOfTarget } from './disposable-stores.js';
import { withScopeZone } from './scope-zone.js';

/**
 * The stage "open", which every command that adds to history goes through. It makes the ledger and the project's scope
 * if they are not there, and refuses stores that do not belong together. A copy's session is without the original's.
 */
export async function openSession(
  project: Project,
  given: Stores,
  { dryRun = false }: { readonly dryRun?: boolean | undefined } = {},
): Promise<Session> {
  const stores = await storesOfTarget(project, given);
  const { database } = stores;
  const name = scopeNameOf(project);
  await migrate(database);
  const reached = await describeReached(database);
  let scope = await findScope(database, name);
  if (!scope) {
    await refuseArchiveInUse(stores, name);
    await refuseAssumedSchema(database, project.manifest);
    if (!dryRun) refuseDefaultFolder(stores);
    const locations = { archive: stores.archive.location, approvals: stores.approvals.location };
    const made = { id: randomUUID(), ...name, ...locations, ...newHome(reached), originalStores: null };
    scope = await createScope(database, made);
  }
  const { isDisposable } = project.manifest.target;
  if (isDisposable) await forgetDroppedTables(database, scope.id);

  // A disposable target shares no store with its copies.
  const suspected = isDisposable ? undefined : suspectCopy(scope, reached);
  const archive = suspected ? noArchive : archiveFor(scope, stores.archive);
  const otherWriter = await refuseArchiveAhead({ database, archive }, scope);
  const suspectedCopy = suspected ?? otherWriter;
  if (!suspectedCopy && !dryRun) scope = await noteHome(database, scope, reached);
  const approvals = approvalsFor(scope, stores);
  return {
    database,
    archive: suspectedCopy ? noArchive : archive,
    approvals,
    project: await withScopeZone(project, database),
    scope,
    suspectedCopy,
  };
}

/** For a command that cannot be a project's first, and means nothing without the archive or the approvals store. */
export async function openSessionAfterRuns(project: Project, stores: Stores): Promise<Session> {
  await openExistingSession(project, stores);
  const session = await openSession(project, stores);
  if (session.suspectedCopy) throw session.suspectedCopy;
  return session;
}

/** For what writes outside a run's lifecycle. It checks the database as `openSession` does, but not the archive. */
export async function openCheckedSession<S extends Omit<Stores, 'archive'>>(
  project: Project,
  stores: S,
): Promise<S & Omit<Session, 'archive'>> {
  const session = await openExistingSession(project, stores);
  const suspectedCopy = suspectCopy(session.scope, await describeReached(session.database));
  return { ...session, approvals: approvalsFor(session.scope, session), suspectedCopy };
}

/** For commands that look at what runs have left. It does not check the stores. */
export async function openExistingSession<S extends Pick<Stores, 'database'>>(
  project: Project,
  given: S,
): Promise<S & Pick<Session, 'project' | 'scope'>> {
  const stores = await storesOfTarget(project, given);
  const { database } = stores;
  const name = scopeNameOf(project);
  const scope = await findScopeIfLedger(database, name);
  if (!scope) throw nothingRecorded(name);
  return { ...stores, project: await withScopeZone(project, database), scope };
}

export function nothingRecorded({ project, targetSchema }: ScopeName): UsageError {
  return new UsageError(
    'nothing_recorded',
    `This database has no runs of the project ${project} with the target schema ${targetSchema}. ` +
      'If the history is that of another target, pass its --target. ' +
      'Run annals build first if there is none yet, or annals record if dbt builds the project. ' +
      'If it was lost, run annals restore.',
  );
}

export function scopeNameOf({ manifest }: Project): ScopeName {
  return { project: manifest.project, targetSchema: manifest.target.schema };
}
