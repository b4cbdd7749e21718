import { AnnalsError } from '../../errors.js';
import { type Backlog, readBacklog } from '../../ledger/archive-state.js';
import { ABANDONED_ARCHIVE } from '../../ledger/scopes.js';
import { ArchiveUnreachableError } from '../../stores/objects/archive.js';
import { NO_ARCHIVE } from '../../stores/objects/no-archive.js';
import { NEW_ARCHIVE_COMMAND } from '../errors.js';
import { ScopeArchive } from '../scope-archive.js';
import type { ArchiveSession, WriteContext } from './context.js';
import { type OlderCopy, readOlderCopy } from './older-copy.js';

const FAILURE_CODES = ['other_archive', 'archive_lost', 'archive_damaged'];

/** What only a person can mend, and so fails a run. An outage is no such thing: the next run catches up. */
export async function findArchiveFailure(session: ArchiveSession): Promise<AnnalsError | undefined> {
  const { database, archive, scope } = session;
  if (archive.location === NO_ARCHIVE) return undefined;
  const context = { database, scope, scopeArchive: new ScopeArchive(archive, scope), stop: undefined };
  try {
    await checkArchive(context, await readBacklog(database, scope.id));
    return undefined;
  } catch (error) {
    if (!(error instanceof AnnalsError)) throw error;
    if (FAILURE_CODES.includes(error.code)) return error;
    if (error instanceof ArchiveUnreachableError || error.code === 'archive_too_new') return undefined;
    throw error;
  }
}

/** Refuses any archive but the scope's own, with the heads that the ledger noted, or an older copy of that one. */
export async function checkArchive(context: WriteContext, backlog: Backlog): Promise<'whole' | 'new' | OlderCopy> {
  const { database, scopeArchive, scope } = context;
  const { store: archive, layout } = scopeArchive;
  if (scope.archive === ABANDONED_ARCHIVE) {
    throw new AnnalsError(
      'archive_lost',
      `This history was restored from a damaged archive, and needs a new one: ${NEW_ARCHIVE_COMMAND}`,
    );
  }
  if (scope.archive === NO_ARCHIVE) {
    throw new AnnalsError(
      'other_archive',
      `This history has no archive, and nothing is written to ${archive.location}. To start one there, run: ` +
        'annals restore --new-archive. To go on without, put archive: none in annals.yml.',
    );
  }
  const isRecorded = archive.location === scope.archive;
  const stored = isRecorded || (await archive.succeeds(scope.archive)) ? await scopeArchive.scopeFile() : undefined;
  if (!stored && isRecorded) {
    if (!backlog.head) return 'new';
    throw new AnnalsError(
      'archive_lost',
      `${archive.location} no longer has ${layout.scope}, and nothing is written to it. Put the archive back, and name ` +
        'a place that lasts with archive: in annals.yml. If it is lost for good, write it anew from the database: ' +
        'annals restore --new-archive',
    );
  }
  if (stored?.id !== scope.id) {
    const found = isRecorded
      ? `${archive.location} now holds another history, and nothing is written to it. Put this one's archive back`
      : `This history is archived at ${scope.archive}, and nothing is written to ${archive.location}. Name its own ` +
        'archive with archive: in annals.yml, or with --archive';
    throw new AnnalsError(
      'other_archive',
      `${found}, and the next run catches up. To change the archive, run: ${NEW_ARCHIVE_COMMAND}`,
    );
  }
  if (await holdsHeads(scopeArchive, backlog)) return 'whole';
  // Another process may be filling it up.
  const now = await readBacklog(database, scope.id);
  return now.head?.hash === backlog.head?.hash ? readOlderCopy(context, now.head) : checkArchive(context, now);
}

/** The journal's, and those of the tables that the next entries build on. */
async function holdsHeads(scopeArchive: ScopeArchive, { head, tables, pins }: Backlog): Promise<boolean> {
  if (head && (await scopeArchive.journalEntry(head.number))?.hash !== head.hash) return false;
  const tableHeads = [...pins, ...tables.flatMap(({ id, head }) => (head ? { ...head, table: id } : []))];
  for (const { table, number, hash } of tableHeads) {
    if ((await scopeArchive.tableEntry(table, number))?.hash !== hash) return false;
  }
  return true;
}
