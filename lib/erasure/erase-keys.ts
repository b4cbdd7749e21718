/**
 * Forgetting a person. `tokens/` replaces their values and `rows/` deletes their rows, both in all history. This is the
 * third way, for one snapshot. `eraseKeys` finds the keys' versions (`find-versions`), deletes them from the database in
 * a batch (`delete-versions`), has the archive store its files again without them, and deletes the old ones.
 */

import { deleteErasedFiles, refuseLocked } from '../archive/replace/delete-files.js';
import { AnnalsError } from '../errors.js';
import type { Stores } from '../history/session.js';
import { vacuumAfterErasure } from '../ledger/erased-contents.js';
import { type PossibleCopy, possibleCopies, type ReportVersion, versionsThatRead } from '../ledger/erasures.js';
import type { Project } from '../project/manifest.js';
import { openSessionAfterRuns } from '../run/open-session.js';
import { localUser } from '../run/run-context.js';
import { runTask } from '../run/run-task.js';
import { UNFINISHED } from './all-history.js';
import { archivedEntries, catchUpTo } from './archived-entries.js';
import { deleteVersions } from './delete-versions.js';
import { findVersions } from './find-versions.js';
import { refuseOtherHistory } from './other-history.js';
import { type EraseRequest, findSnapshot, keysOf, refuseKeyInReason, refuseValuesInReason } from './request.js';
import { findPerson } from './search/find-person.js';
import { findInLedger } from './search/ledger-texts.js';
import { EarlierTokens } from './tokens/earlier-tokens.js';

interface KeysRequest extends EraseRequest<ErasePlan> {
  /** Goes ahead although other history has the key's values. */
  readonly onlyHere?: boolean | undefined;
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

/** Forgets keys of a snapshot, in the database and in the archive. If it is stopped, the same request finishes it. */
export async function eraseKeys(project: Project, stores: Stores, request: KeysRequest): Promise<Erased> {
  const { match, reason, by = localUser(), at } = request;
  refuseKeyInReason(request);
  const session = await openSessionAfterRuns(project, stores);
  const { database } = session;
  const table = await findSnapshot(session, request.snapshot);
  const keys = keysOf(table, request);
  const versions = await findVersions(session, table, keys, match);
  let quoting: readonly PossibleCopy[] = [];
  if (versions.keys > 0) {
    const earlier = await EarlierTokens.read(session);
    const person = await findPerson(session, table, keys, {
      match,
      onlyHere: request.onlyHere,
      isToken: (text) => earlier.isToken(text),
    });
    refuseValuesInReason(person, { reason, by: request.by ?? '' });
    if (!request.onlyHere) refuseOtherHistory(person);
    const { texts } = await findInLedger(session, person);
    quoting = texts.flatMap(({ name, kind }) => (kind === 'message' ? [] : { name, kind }));
  }
  const remains = [...(await possibleCopies(database, table, keys)), ...quoting];

  await catchUpTo(session, table.id, table.last.number, 'Nothing was changed.');
  await refuseLocked(await archivedEntries(session, table.id), versions);
  const plan: ErasePlan = {
    snapshot: table.name,
    keys: versions.keys,
    versions: versions.id_hashes.length,
    unreplayable: await versionsThatRead(database, table, versions.since),
    remains: [...new Map(remains.map((one) => [`${one.kind} ${one.name}`, one])).values()],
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
    await catchUpTo(session, table.id, table.last.number + 1, `Only the database is erased. ${UNFINISHED}`);
  }
  const filesRemoved = await deleteErasedFiles(await archivedEntries(session, table.id)).catch((error: unknown) => {
    throw error instanceof AnnalsError
      ? new AnnalsError('erasure_unfinished', `${error.message} ${UNFINISHED}`)
      : error;
  });
  await vacuumAfterErasure(database, [table.relation]);
  return { ...plan, run, filesRemoved };
}
