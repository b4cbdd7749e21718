/**
 * Forgetting a person. `eraseKeys` finds the keys' versions (`find-versions`), deletes them from the database in a batch
 * (`delete-versions`), has the archive store its files again without them, and deletes the old ones (`delete-files`).
 */

import type { TableEntry } from '../archive/format/entries.js';
import { deleteErasedFiles, refuseLocked } from '../archive/replace/delete-files.js';
import { readTableEntries } from '../archive/replace/replace-files.js';
import { ScopeArchive } from '../archive/scope-archive.js';
import { findArchiveFailure } from '../archive/write/check-archive.js';
import { updateArchive } from '../archive/write/write.js';
import { AnnalsError, UsageError } from '../errors.js';
import { didYouMean } from '../files/text/suggest.js';
import type { Session, Stores } from '../history/session.js';
import { archiveHeads } from '../ledger/archive-state.js';
import { listHistoryTables, type TableRecord } from '../ledger/batches.js';
import {
  type PossibleCopy,
  possibleCopies,
  type ReportVersion,
  vacuumAfterErasure,
  versionsThatRead,
} from '../ledger/erasures.js';
import type { Project } from '../project/manifest.js';
import { openSessionAfterRuns } from '../run/open-session.js';
import { localUser } from '../run/run-context.js';
import { runTask } from '../run/run-task.js';
import { NO_ARCHIVE } from '../stores/objects/no-archive.js';
import { deleteVersions } from './delete-versions.js';
import { findVersions } from './find-versions.js';
import { refuseOtherHistory } from './other-history.js';
import { findPerson } from './search/find-person.js';

interface EraseRequest {
  readonly snapshot: string;
  /** One or more keys, each as its parts in order. */
  readonly values: readonly string[];
  /** Of a tracked input: `values` are not keys, but values of this column. */
  readonly match?: string | undefined;
  /** Goes ahead although other history has the key's values. */
  readonly onlyHere?: boolean | undefined;
  /** Kept for ever, so it must not name the person. */
  readonly reason: string;
  readonly by?: string | undefined;
  readonly at?: string | undefined;
  /** Asked once everything is checked, and before anything is changed. */
  readonly confirm: (plan: ErasePlan) => Promise<boolean>;
}

export interface ErasePlan {
  readonly snapshot: string;
  readonly keys: number;
  readonly versions: number;
  readonly unreplayable: readonly ReportVersion[];
  readonly remains: readonly PossibleCopy[];
}

export interface Erased extends ErasePlan {
  /** Null when the keys were erased before, and only the archive had to be finished. */
  readonly run: string | null;
  readonly filesRemoved: number;
}

const UNFINISHED = 'Run the same command again to finish.';

/** Forgets keys of a snapshot, in the database and in the archive. If it is stopped, the same request finishes it. */
export async function eraseKeys(project: Project, stores: Stores, request: EraseRequest): Promise<Erased> {
  const { values, reason, by = localUser(), at } = request;
  refuseKeyInReason(request);
  const session = await openSessionAfterRuns(project, stores);
  const { database } = session;
  const scopeArchive = new ScopeArchive(session.archive, session.scope);
  const table = await findSnapshot(session, request.snapshot);
  const parts = request.match === undefined ? table.last.key.length : 1;
  const keys = Array.from({ length: Math.ceil(values.length / parts) }, (_, index) =>
    values.slice(index * parts, (index + 1) * parts),
  );
  const versions = await findVersions(session, table, keys, request.match);
  if (versions.keys > 0 && !request.onlyHere)
    refuseOtherHistory(await findPerson(session, table, keys, { match: request.match }));

  let entries = await archivedEntries(session, scopeArchive, table.id, table.last.number, 'Nothing was changed.');
  await refuseLocked(scopeArchive, entries, versions);
  const plan: ErasePlan = {
    snapshot: table.name,
    keys: versions.keys,
    versions: versions.id_hashes.length,
    unreplayable: await versionsThatRead(database, table, versions.since),
    remains: await possibleCopies(database, table, keys),
  };

  let run: string | null = null;
  if (plan.keys > 0) {
    if (!(await request.confirm(plan))) throw new AnnalsError('cancelled', 'Nothing was erased.');
    const task = { command: 'erase', request: { snapshot: table.name }, at, caller: by };
    const result = await runTask(project, stores, task, {}, (context) =>
      deleteVersions(table, versions, { by, reason }, context),
    );
    const [{ error = null, warnings = [] } = {}] = result.nodes;
    if (result.status !== 'success' || warnings.length > 0) {
      throw new AnnalsError(
        error?.code ?? 'erase_failed',
        error?.message ?? `Nothing was erased. ${warnings.join(' ')}`,
      );
    }
    run = result.run;
    entries = await archivedEntries(
      session,
      scopeArchive,
      table.id,
      table.last.number + 1,
      `Only the database is erased. ${UNFINISHED}`,
    );
  }
  const filesRemoved = await deleteErasedFiles(scopeArchive, entries).catch((error: unknown) => {
    throw error instanceof AnnalsError
      ? new AnnalsError('erasure_unfinished', `${error.message} ${UNFINISHED}`)
      : error;
  });
  await vacuumAfterErasure(database, table);
  return { ...plan, run, filesRemoved };
}

/** A key that is a plain number is allowed, because a ticket may have the same one. */
function refuseKeyInReason({ values, reason }: EraseRequest): void {
  const quoted = values.find(
    (value) => value.length > 3 && /\D/.test(value) && reason.toLowerCase().includes(value.toLowerCase()),
  );
  if (quoted === undefined) return;
  throw new UsageError(
    'bad_usage',
    `The reason is kept for ever, and it contains ${quoted}. Name the request instead of the person.`,
  );
}

export async function findSnapshot({ database, scope }: Session, name: string): Promise<TableRecord> {
  const tables = await listHistoryTables(database, scope.id);
  const snapshots = tables.filter(({ kind }) => kind === 'snapshot');
  const snapshot = snapshots.find((table) => table.name === name || table.node === name);
  if (snapshot) return snapshot;
  const hint = tables.some((table) => table.name === name)
    ? ' Only snapshots have keys that can be erased.'
    : didYouMean(
        name,
        snapshots.map((table) => table.name),
      );
  throw new UsageError('unknown_snapshot', `No snapshot ${name} has been recorded.${hint}`);
}

/** The table's chain, once the archive has caught up to `batch`. */
export async function archivedEntries(
  session: Session,
  scopeArchive: ScopeArchive,
  table: string,
  batch: number,
  consequence: string,
): Promise<TableEntry[]> {
  const { archive, database, scope } = session;
  if (scope.archive === NO_ARCHIVE) return [];
  // Erasing from a copy would leave the person in the real one.
  if (archive.location !== scope.archive && !(await archive.succeeds(scope.archive))) {
    throw new AnnalsError(
      'other_archive',
      `This history is archived at ${scope.archive}, not at ${archive.location}. ${consequence}`,
    );
  }
  const failure = await findArchiveFailure(session);
  if (failure) throw new AnnalsError(failure.code, `${failure.message}\n${consequence}`);
  const { warnings } = await updateArchive(session);
  const length = (await archiveHeads(database, scope.id)).find((head) => head.table === table)?.number ?? 0;
  if (length < batch) throw new AnnalsError('archive_behind', [...warnings, consequence].join(' '));
  return readTableEntries(scopeArchive, table, length);
}
