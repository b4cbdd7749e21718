import { z } from 'zod';
import type { Database } from '../../database/database.js';
import { sql } from '../../database/sql.js';
import { sha256 } from '../../files/text/hash.js';
import { queryJson, readJson } from '../../ledger/json-queries.js';
import type { Scope } from '../../ledger/scopes.js';
import {
  headSchema,
  type JournalEntry,
  originOf,
  pinSchema,
  queuedRecordSchema,
  type Shelf,
} from '../format/entries.js';
import { JOURNAL } from '../format/layout.js';
import type { Sealed } from '../format/seal.js';
import { archiveAhead, noteArchived, wroteEntry } from '../heads.js';

/** What every part of the copy works with. */
export interface Copy {
  readonly database: Database;
  readonly shelf: Shelf;
  readonly scope: Scope;
  readonly stop: AbortSignal | undefined;
}

const MOST_RECORDS = 500;
/** Half of what the Data API returns at once, since its reply escapes the JSON again. */
const ONE_CALL_BYTES = 500_000;

const debtsSchema = z.object({
  head: headSchema.nullable(),
  records: z.array(queuedRecordSchema),
  pins: z.array(pinSchema),
  tables: z.array(z.object({ id: z.string(), name: z.string(), head: headSchema.nullable(), last: z.number() })),
});

export type Debts = z.infer<typeof debtsSchema>;
export type OwedTable = Debts['tables'][number];

const chunkSchema = z.array(z.array(z.string().nullable()));

export async function readDebts(database: Database, scopeId: string): Promise<Debts> {
  const debts = sql`annals.archive_backlog(${scopeId}::uuid, ${MOST_RECORDS})`;
  const ifSmall = sql`select debts from ${debts} as debts where octet_length(debts::text) < ${ONE_CALL_BYTES}`;
  return (
    (await queryJson(database, ifSmall, debtsSchema.nullable())) ??
    debtsSchema.parse((await readJson(database, sql`select ${debts}`, z.unknown()))[0])
  );
}

/** Appends entries until the journal is owed nothing of `debts`. Gives the debts that its last entry was made from. */
export async function writeJournal(copy: Copy, debts: Debts): Promise<Debts> {
  const { database, shelf, scope, stop } = copy;
  for (let owed = debts; ; owed = await readDebts(database, scope.id)) {
    const { head, records, pins } = owed;
    if (records.length + pins.length === 0) return owed;
    stop?.throwIfAborted();
    const link = { number: (head?.number ?? 0) + 1, previous: head?.hash ?? originOf(scope) };
    const written = await shelf.append(JOURNAL, { ...link, records, seeds: await writeSeeds(copy, owed), pins });
    await database.query(noteArchived(scope.id, JOURNAL, written ?? (await entryInTheWay(copy, link))));
    if (written && records.length < MOST_RECORDS) return owed;
  }
}

/** The entry of another process, or of this one before a reply was lost. */
async function entryInTheWay(
  { database, shelf, scope }: Copy,
  { number, previous }: Pick<JournalEntry, 'number' | 'previous'>,
): Promise<Sealed<JournalEntry>> {
  const stored = await shelf.journalEntry(number);
  if (stored?.entry.previous !== previous || !(await wroteEntry(database, scope.id, stored))) throw archiveAhead(shelf);
  return stored;
}

async function writeSeeds({ database, shelf }: Copy, { records }: Debts): Promise<JournalEntry['seeds']> {
  const uploads = records.filter(({ source }) => source === 'kept_uploads').map(({ content }) => String(content.hash));
  const seeds: JournalEntry['seeds'] = [];
  for (const upload of new Set(uploads)) {
    const chunks: string[] = [];
    for await (const content of uploadChunks(database, upload)) {
      chunks.push(sha256(content));
      await shelf.putFile(shelf.layout.seedChunk(sha256(content)), content);
    }
    seeds.push({ upload, chunks });
  }
  return seeds;
}

/** The chunks of an upload, each as the bytes of its file. */
export async function* uploadChunks(database: Database, upload: string): AsyncGenerator<Uint8Array> {
  for (let chunk = 0; ; chunk++) {
    const query = sql`select rows from annals.uploads where hash = ${upload} and chunk = ${chunk}`;
    const [rows] = await readJson(database, query, chunkSchema);
    if (!rows) return;
    yield Buffer.from(JSON.stringify(rows));
  }
}
