/** What the erasures that reach all history do before and after their one transaction. */
import { fillGaps } from '../archive/replace/rewrite-entries.js';
import { ScopeArchive } from '../archive/scope-archive.js';
import { AnnalsError } from '../errors.js';
import type { Session, Stores } from '../history/session.js';
import { isOwnColumn, listHistoryTables } from '../ledger/batches.js';
import { vacuumAfterErasure } from '../ledger/erased-contents.js';
import { readTokenErasures } from '../ledger/token-erasures.js';
import type { Project } from '../project/manifest.js';
import { refuseUnlessAllowed } from '../reports/approvals/rules.js';
import { recordErasureEvents } from '../reports/erased-versions.js';
import { openSessionAfterRuns } from '../run/open-session.js';
import type { RunResult } from '../run/result.js';
import { NO_ARCHIVE } from '../stores/objects/no-archive.js';
import type { Place } from './search/places.js';
import { catchUp, removeWithdrawn } from './tokens/archive.js';
import type { Author } from './tokens/plan-steps.js';

interface Finished {
  readonly approvalEvents: number;
  readonly filesRemoved: number;
}

export const UNFINISHED = 'Run the same command again to finish.';

export async function openErasure(project: Project, stores: Stores): Promise<Session> {
  const session = await openSessionAfterRuns(project, stores);
  if (session.scope.archive !== NO_ARCHIVE) await fillGaps(new ScopeArchive(session.archive, session.scope));
  return session;
}

/** Refuses unless the ledger knows these places as they are, the caller may change them, and the archive is up to date. */
export async function checkChangeable(session: Session, places: readonly Place[]): Promise<void> {
  const histories = places.flatMap(({ history }) => history ?? []);
  for (const place of places) refuseChangedOutside(place);
  for (const { name } of histories.filter(({ kind }) => kind === 'report')) refuseUnlessAllowed(session, name, true);
  await catchUp(session, histories, 'Nothing was changed.');
}

/** The search knows only the columns that the ledger does. */
function refuseChangedOutside({ name, target, columns: known }: Place): void {
  const { columns = [], renamedLabels = [] } = target ?? {};
  const isKnown = columns.every(
    (column) => isOwnColumn(column) || known.some((one) => one.name === column.name && one.type === column.type),
  );
  if (isKnown && renamedLabels.length === 0) return;
  throw new AnnalsError(
    'not_adopted',
    `The columns of ${name} were changed outside annals, and nothing was erased. First run annals build, to record that.`,
  );
}

export function refuseFailed({ status, nodes }: RunResult): void {
  const failed = nodes.find((node) => node.error || node.status === 'skipped');
  if (status === 'success' && !failed) return;
  const why = failed?.error?.message ?? failed?.warnings.join(' ') ?? '';
  throw new AnnalsError(
    failed?.error?.code ?? 'erase_failed',
    `${why} The erasure is not done: run the same command again.`,
  );
}

/** Does what is still pending for any of the scope's erasures that reach all history. */
export function finishErasures(session: Session, author: Author): Promise<Finished> {
  return finish(session, author).catch((error: unknown) => {
    if (!(error instanceof AnnalsError)) throw error;
    throw new AnnalsError('erasure_unfinished', `${error.message} The database is erased. ${UNFINISHED}`);
  });
}

async function finish(session: Session, { by, reason }: Author): Promise<Finished> {
  const { database, scope } = session;
  const erasures = await readTokenErasures(database, scope.id);
  const tables = (await listHistoryTables(database, scope.id)).filter(({ id }) =>
    erasures.some((one) => one.table_id === id),
  );
  const approvalEvents = await recordErasureEvents(session, by, reason);
  await catchUp(session, tables, '');
  const filesRemoved = await removeWithdrawn(session, tables);
  await vacuumAfterErasure(database, [
    ...tables.map(({ relation }) => relation),
    ...erasures.flatMap(({ changed }) => changed.relation ?? []),
  ]);
  return { approvalEvents, filesRemoved };
}
