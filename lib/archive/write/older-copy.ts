/** An archive that lacks the ledger's head, as when a folder is put back from a backup or a cache. */

import { AnnalsError } from '../../errors.js';
import { dropQueued, type Rewound, readQueue, rewindArchiveState } from '../../ledger/archive-rewind.js';
import { archiveHeads, type Head, JOURNAL } from '../../ledger/archive-state.js';
import { readErasedRecords } from '../../ledger/erased-contents.js';
import { NEW_ARCHIVE_COMMAND } from '../errors.js';
import { deleteErasedFiles } from '../replace/delete-files.js';
import { rewriteEntries, withErasedContents } from '../replace/rewrite-entries.js';
import { TableEntries } from '../replace/table-entries.js';
import { type Chains, currentEntries, readChains } from '../verify/chains.js';
import { Findings } from '../verify/findings.js';
import { addRecord, type RowHashes, readLedgerState } from '../verify/ledger.js';
import type { WriteContext } from './context.js';

export interface OlderCopy extends Rewound {
  /** The ledger's rows that its journal has. */
  readonly records: RowHashes;
}

/**
 * Refuses an archive unless it is the start of this history. The ledger keeps no earlier hashes, so that is proved by
 * content: the chains are whole, and the ledger has every record of the journal.
 */
export async function readOlderCopy(context: WriteContext, noted: Head | null): Promise<OlderCopy> {
  const { database, scopeArchive, scope, stop } = context;
  const refusal = (why: string): AnnalsError =>
    new AnnalsError(
      'archive_lost',
      `The archive at ${scopeArchive.store.location} lacks the head that the ledger noted, and cannot be filled up: ` +
        `${why} Nothing is written to it. Put the latest archive back, and the next run catches up. If that is lost ` +
        `for good, write a new one from the database: ${NEW_ARCHIVE_COMMAND}`,
    );
  const asInLedger = withErasedContents(await readErasedRecords(database, scope.id));
  const records: RowHashes = new Map();
  const seedKeys: string[] = [];
  const pinned = new Map<string, Head>();
  const chains = await readChains(scopeArchive, new Findings(), {
    signal: stop,
    onJournalEntry({ entry }) {
      for (const record of entry.records) addRecord(records, asInLedger(record));
      for (const { table, number, hash } of entry.pins) pinned.set(table, { number, hash });
      seedKeys.push(...entry.seeds.flatMap(({ chunks }) => chunks.map((hash) => scopeArchive.layout.seedChunk(hash))));
    },
  });
  const { head, problems } = chains;
  if (!head) throw refusal('it has no history.');
  if (problems[0]) throw refusal(problems[0].message);
  const present = new Set(await scopeArchive.store.list(scopeArchive.layout.root));
  const missing = [...seedKeys, ...(await fileKeys(context, chains))].find((key) => !present.has(key));
  if (missing) throw refusal(`${missing} is missing.`);
  const { stored } = await readLedgerState(database, scope);
  const isShorter = noted && (head.number < noted.number || head.hash === noted.hash);
  if (!isShorter || [...records].some(([name, hash]) => stored.get(name) !== hash)) {
    throw refusal('it has entries that are not of this history.');
  }
  return { noted, head, pinned, records };
}

async function fileKeys({ scopeArchive }: WriteContext, { tables }: Chains): Promise<string[]> {
  const keys: string[] = [];
  for (const chain of tables) {
    for await (const { entry } of currentEntries(scopeArchive, chain))
      keys.push(...entry.files.map((file) => scopeArchive.layout.file(chain.id, entry.number, file)));
  }
  return keys;
}

/** Queues again all that the copy lacks. */
export async function rewindTo({ database, scope }: WriteContext, copy: OlderCopy): Promise<void> {
  await rewindArchiveState(database, scope.id, copy);
  // If this is cut short, the journal gets some records twice, which its readers allow.
  const archived: string[] = [];
  for await (const record of readQueue(database, scope.id)) {
    const parts: RowHashes = new Map();
    addRecord(parts, record);
    if ([...parts].every(([name, hash]) => copy.records.get(name) === hash)) archived.push(record.id);
  }
  await dropQueued(database, archived);
}

/** The copy may be from before an erasure, and still have the person's files. */
export async function repeatErasures(context: WriteContext, copy: OlderCopy): Promise<void> {
  const { database, scopeArchive, scope } = context;
  for (const { table, number } of await archiveHeads(database, scope.id)) {
    const before = copy.pinned.get(table)?.number ?? 0;
    if (table === JOURNAL || number === before) continue;
    const entries = await TableEntries.read(scopeArchive, table, number);
    if ([...entries.erasures.keys()].some((batch) => batch > before)) await deleteErasedFiles(entries);
  }
  await rewriteEntries(context);
}
