/**
 * Deleting a person's rows from all history. `search/` finds them, `deletions` says what goes from each place, and
 * `delete-steps` makes one transaction of that. The trial, the approvals and the archive are those of an erasure with tokens.
 */
import { refuseLocked } from '../../archive/replace/delete-files.js';
import { execute } from '../../engine/execute.js';
import { AnnalsError } from '../../errors.js';
import type { Session, Stores } from '../../history/session.js';
import type { TableRecord } from '../../ledger/batches.js';
import type { Step } from '../../ledger/steps.js';
import type { Project } from '../../project/manifest.js';
import { localUser } from '../../run/run-context.js';
import { runTask } from '../../run/run-task.js';
import { eraseCapturedRows } from '../../snapshots/capture/erase-log.js';
import { checkChangeable, finishErasures, openErasure, refuseFailed } from '../all-history.js';
import { archivedEntries } from '../archived-entries.js';
import { findVersions, type VersionsToErase } from '../find-versions.js';
import { type EraseRequest, findSnapshot, keysOf, refuseKeyInReason, refuseValuesInReason } from '../request.js';
import { findPerson } from '../search/find-person.js';
import { findInLedger } from '../search/ledger-texts.js';
import { checkArchive } from '../tokens/archive.js';
import { EarlierTokens } from '../tokens/earlier-tokens.js';
import { listUnreached, type Unreached } from '../tokens/overview.js';
import type { Author } from '../tokens/plan-steps.js';
import { type Trial, tryErasure } from '../tokens/trial.js';
import { deletionSteps } from './delete-steps.js';
import { type Deletion, planDeletions } from './deletions.js';

export interface RowsPlan extends Pick<Trial, 'replayed' | 'unreplayable' | 'unchecked'> {
  readonly snapshot: string;
  readonly keys: number;
  readonly deleted: readonly { readonly table: string; readonly kind: string; readonly rows: number }[];
  /** The places where a row of someone else, which stays, has one of the person's values. */
  readonly mentions: readonly { readonly table: string; readonly kind: string; readonly rows: number }[];
  readonly unreached: readonly Unreached[];
}

export interface DeletedRows extends RowsPlan {
  /** Null when the rows were deleted before, and at most the approvals and the archive had to be finished. */
  readonly run: string | null;
  readonly approvalEvents: number;
  readonly filesRemoved: number;
}

interface Prepared {
  readonly plan: RowsPlan;
  readonly deletions: readonly Deletion[];
  readonly steps: readonly Step[];
}

const NOTHING = { keys: 0, deleted: [], mentions: [], unreached: [], replayed: 0, unreplayable: [], unchecked: [] };

/** If it is stopped, the same request finishes it. */
export async function deleteRows(
  project: Project,
  stores: Stores,
  request: EraseRequest<RowsPlan>,
): Promise<DeletedRows> {
  const { reason, by = localUser(), at } = request;
  refuseKeyInReason(request);
  const session = await openErasure(project, stores);
  const table = await findSnapshot(session, request.snapshot);
  const versions = await findVersions(session, table, keysOf(table, request), request.match);

  let plan: RowsPlan = { snapshot: table.name, ...NOTHING };
  let run: string | null = null;
  if (versions.keys > 0) {
    const prepared = await prepare(session, table, versions, request, { by, reason });
    plan = prepared.plan;
    if (!(await request.confirm(plan))) throw new AnnalsError('cancelled', 'Nothing was erased.');
    const task = { id: `erase.${table.node}`, name: table.name, kind: 'erase', relation: table.relation };
    const asked = { command: 'erase', request: { snapshot: table.name, deleteRows: true }, at, caller: by };
    const result = await runTask(project, stores, asked, {}, (context) =>
      execute(task, context, async () => {
        const steps = [...prepared.steps];
        for (const { place, record } of prepared.deletions) {
          if (place.history && record?.id_hashes.length)
            steps.push(...(await eraseCapturedRows(place.history, context)));
        }
        return { writesHistory: true, steps };
      }),
    );
    refuseFailed(result);
    run = result.run;
  }
  return { ...plan, run, ...(await finishErasures(session, { by, reason })) };
}

async function prepare(
  session: Session,
  table: TableRecord,
  versions: VersionsToErase,
  request: EraseRequest<RowsPlan>,
  author: Author,
): Promise<Prepared> {
  const earlier = await EarlierTokens.read(session);
  // Tokens count as values here: they show which rows are the person's.
  const person = await findPerson(session, table, keysOf(table, request), { match: request.match });
  refuseValuesInReason(person, { reason: author.reason, by: request.by ?? '' });
  const planned = await planDeletions(session, person, versions, earlier);
  const { deletions, mentions } = planned;

  const places = deletions.map(({ place }) => place);
  await checkChangeable(session, places);
  for (const { place, record } of deletions) {
    if (place.history && record?.id_hashes.length)
      await refuseLocked(await archivedEntries(session, place.history.id), record);
  }
  const steps = deletionSteps(session.scope.id, person, planned, author);
  const trial = await tryErasure(
    session,
    steps,
    deletions.map(({ changes }) => changes),
  );
  await checkArchive(session, person, trial);

  const { replayed, unreplayable, unchecked } = trial;
  const plan = {
    snapshot: table.name,
    keys: versions.keys,
    deleted: deletions.map(({ place, rows }) => ({ table: place.name, kind: place.kind, rows })),
    mentions: mentions.map(({ place, rows }) => ({ table: place.name, kind: place.kind, rows })),
    unreached: listUnreached(person, await findInLedger(session, person)),
  };
  return { plan: { ...plan, replayed, unreplayable, unchecked }, deletions, steps };
}
