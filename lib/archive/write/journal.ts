import { sha256 } from '../../files/text/hash.js';
import { placesOf } from '../../history/home.js';
import { uploadChunks } from '../../ledger/archive-records.js';
import {
  type Backlog,
  JOURNAL,
  MOST_RECORDS,
  readBacklog,
  recordArchived,
  wroteEntry,
} from '../../ledger/archive-state.js';
import { archiveAhead } from '../errors.js';
import type { Hashed } from '../format/encoding.js';
import { type JournalEntry, originOf, summaryOf } from '../format/entries.js';
import type { WriteContext } from './context.js';

/** Appends entries until the backlog has no records or pins. Gives the backlog that the last entry was made from. */
export async function writeJournal(context: WriteContext, first: Backlog): Promise<Backlog> {
  const { database, scopeArchive, scope, stop } = context;
  for (let backlog = first; ; backlog = await readBacklog(database, scope.id)) {
    const { head, records, pins } = backlog;
    if (records.length + pins.length === 0) return backlog;
    stop?.throwIfAborted();
    const link = { number: (head?.number ?? 0) + 1, previous: head?.hash ?? originOf(scope) };
    const seeds = await writeSeeds(context, backlog);
    const written = await scopeArchive.append(JOURNAL, {
      ...link,
      writer: scope.writer ?? undefined,
      places: scope.home ? placesOf(scope.home) : undefined,
      records,
      seeds,
      pins,
    });
    const stored = written ?? (await entryAlreadyThere(context, link));
    await database.query(recordArchived(scope.id, JOURNAL, summaryOf(stored)));
    if (written && records.length < MOST_RECORDS) return backlog;
  }
}

/** The entry of another process, or of this one before a reply was lost. */
async function entryAlreadyThere(
  { database, scopeArchive, scope }: WriteContext,
  { number, previous }: Pick<JournalEntry, 'number' | 'previous'>,
): Promise<Hashed<JournalEntry>> {
  const stored = await scopeArchive.journalEntry(number);
  if (stored?.entry.previous !== previous || !(await wroteEntry(database, scope.id, summaryOf(stored)))) {
    throw archiveAhead(scopeArchive);
  }
  return stored;
}

async function writeSeeds(
  { database, scopeArchive }: WriteContext,
  { records }: Backlog,
): Promise<JournalEntry['seeds']> {
  const uploads = records.filter(({ source }) => source === 'kept_uploads').map(({ content }) => String(content.hash));
  const seeds: JournalEntry['seeds'] = [];
  for (const upload of new Set(uploads)) {
    const chunks: string[] = [];
    for await (const content of uploadChunks(database, upload)) {
      chunks.push(sha256(content));
      await scopeArchive.putFile(scopeArchive.layout.seedChunk(sha256(content)), content);
    }
    seeds.push({ upload, chunks });
  }
  return seeds;
}
