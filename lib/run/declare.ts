/** The two answers to a suspected copy. Each is recorded as a run. */

import { Layout } from '../archive/format/layout.js';
import { missingApprovals } from '../archive/restore/approvals.js';
import { recordOutcome } from '../engine/execute.js';
import { AnnalsError, UsageError } from '../errors.js';
import { describeReached, moveHome, newHome, suspectCopy } from '../history/home.js';
import type { Session, Stores } from '../history/session.js';
import { LEDGER_LOCATION } from '../ledger/approvals.js';
import { resetArchiveState } from '../ledger/archive-state.js';
import { recordCopy, type StoreLocations } from '../ledger/scopes.js';
import type { Project } from '../project/manifest.js';
import { NO_ARCHIVE } from '../stores/objects/no-archive.js';
import { openExistingSession, openSession } from './open-session.js';
import type { RunResult } from './result.js';
import { runTask } from './run-task.js';

export interface Declared extends StoreLocations {
  readonly status: 'success' | 'error';
  readonly isCopy: boolean;
  /** Null if the database has to be restored before it can record anything. */
  readonly run: string | null;
  readonly warnings: readonly string[];
}

export interface DeclareCopyOptions {
  /** The archive among the stores becomes the copy's own, if it is empty and not the original's. Else it has none. */
  readonly startsArchive?: boolean | undefined;
  /** Although nothing suggests that the database is a copy. */
  readonly force?: boolean | undefined;
}

const NEEDS_RESTORE = ['archive_ahead', 'restore_unfinished'];

/** Makes this database the scope's own. It takes over the archive and the approvals store. */
export async function declareMoved(project: Project, stores: Stores): Promise<Declared> {
  const { database, scope } = await openExistingSession(project, stores);
  const reached = await describeReached(database);
  if (suspectCopy(scope, reached)) await moveHome(database, scope, reached);
  return recordDeclaration(project, stores, 'moved');
}

/** Parts this database from the original's archive and approvals store for good. */
export async function declareCopy(
  project: Project,
  stores: Stores,
  { startsArchive = false, force = false }: DeclareCopyOptions = {},
): Promise<Declared> {
  const session = await openExistingSession(project, stores);
  const { database, archive, approvals, scope } = session;
  const isSuspected = await mayBeCopy(session);
  if (scope.originalStores && !isSuspected) return recordDeclaration(project, stores, 'copy');
  if (!isSuspected && !force) {
    throw new UsageError(
      'not_a_copy',
      'This is the database that the history belongs to, and as a copy it would lose its archive for good. Check ' +
        "--db or --stack. If it is a copy all the same, as one at the original's own address, add --force.",
    );
  }

  const originalStores = scope.originalStores ?? { archive: scope.archive, approvals: scope.approvals };
  const isFree = (store: keyof StoreLocations): boolean =>
    ![scope[store], originalStores[store]].includes(stores[store].location);
  const hasArchive = startsArchive && isFree('archive') && (await archive.list(new Layout(scope).root)).length === 0;
  const ownApprovals = isFree('approvals') ? approvals.location : LEDGER_LOCATION;
  if (isFree('approvals')) {
    for (const event of await missingApprovals(database, approvals, scope.id)) await approvals.append(event);
  }
  const home = newHome(await describeReached(database));
  await recordCopy(database, { ...scope, ...home, originalStores, archive: NO_ARCHIVE, approvals: ownApprovals });
  await resetArchiveState(database, scope.id, hasArchive ? archive.location : NO_ARCHIVE);
  return recordDeclaration(project, stores, 'copy');
}

/** A scope of an earlier release has no home to compare with. */
async function mayBeCopy(session: Session): Promise<boolean> {
  if (!session.scope.home) return true;
  try {
    return (await openSession(session.project, session)).suspectedCopy !== undefined;
  } catch (error) {
    if (error instanceof AnnalsError && error.code === 'archive_ahead') return true;
    throw error;
  }
}

async function recordDeclaration(project: Project, stores: Stores, truth: 'copy' | 'moved'): Promise<Declared> {
  const { scope } = await openExistingSession(project, stores);
  const declared = { archive: scope.archive, approvals: scope.approvals, isCopy: scope.originalStores !== null };
  const relation = { schema: scope.targetSchema, name: 'annals_declare' };
  const task = { id: `operation.${scope.project}.declare`, name: truth, kind: 'operation', relation };
  let result: RunResult;
  try {
    result = await runTask(project, stores, { command: 'declare', request: { truth } }, {}, (context) =>
      recordOutcome(task, context, { status: 'success' }),
    );
  } catch (error) {
    if (!(error instanceof AnnalsError && NEEDS_RESTORE.includes(error.code))) throw error;
    const warning = 'The archive has history that this database lacks. Before any run: annals restore';
    return { ...declared, status: 'success', run: null, warnings: [warning] };
  }
  const warnings = [...result.warnings, ...result.nodes.flatMap(({ error }) => error?.message ?? [])];
  return { ...declared, status: result.status === 'success' ? 'success' : 'error', run: result.run, warnings };
}
