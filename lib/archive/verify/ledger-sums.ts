import { pMapIterable } from 'p-map';
import type { Database } from '../../database/database.js';
import type { LedgerRecord } from '../../ledger/archive-records.js';
import { journalLength, type Pin, readJournalRows } from '../../ledger/archive-state.js';
import type { Scope } from '../../ledger/scopes.js';
import { asDamage } from '../errors.js';
import { READ_AT_ONCE } from './check-chain.js';
import { Balances } from './checksums.js';
import type { DatabaseVerifyContext } from './context.js';
import { addRecord, differingRows, type RowHashes, readLedgerState, reportLedgerRows, rowsOfRecord } from './ledger.js';

const GROUPS = 4096;
/** Of the ledger's rows, in the search for those that differ. */
const ROWS_AT_ONCE = 100_000;
/** Of each table of the ledger, to pass over a record that repeats one of them. */
const RECENT_RECORDS = 5_000;

/**
 * The ledger's rows at one moment against the journal's records, by a sum for each group of rows. Only the groups
 * whose sums differ are then compared row by row.
 */
export class LedgerSums {
  readonly #balances = new Balances();
  readonly #recent = new Map<string, Set<string>>();
  readonly #queued: LedgerRecord[] = [];
  #storedRows = 0;
  /** The heads of the same moment. */
  heads: Pin[] = [];

  static async read(database: Database, scope: Scope): Promise<LedgerSums> {
    const sums = new LedgerSums();
    sums.heads = await readJournalRows(database, scope.id, (place, record) => {
      if (place === 'queued') return void sums.#queued.push(record);
      sums.#storedRows++;
      for (const [name, hash] of rowsOfRecord(record)) sums.#balances.change(groupOf(name), name + hash, 1);
    });
    return sums;
  }

  /** How many rows wait for the journal. */
  get owedRows(): number {
    return new Set(this.#queued.flatMap((record) => rowsOfRecord(record).map(([name]) => name))).size;
  }

  /** For each record of the journal up to the ledger's head. A run's start, and a text, are there more than once. */
  addArchived(record: LedgerRecord): void {
    const recent = this.#recent.get(record.source) ?? new Set();
    this.#recent.set(record.source, recent);
    for (const [name, hash] of rowsOfRecord(record)) {
      if (!recent.delete(name + hash)) this.#balances.change(groupOf(name), name + hash, -1);
      recent.add(name + hash);
    }
    if (recent.size > 2 * RECENT_RECORDS) this.#recent.set(record.source, new Set([...recent].slice(-RECENT_RECORDS)));
  }

  /** Reports the rows that differ, once the whole journal was added. */
  async verify(context: DatabaseVerifyContext, scope: Scope): Promise<void> {
    for (const record of this.#queued) this.addArchived(record);
    const uneven = [...this.#balances.uneven()];
    const groupsAtOnce = Math.ceil((GROUPS * ROWS_AT_ONCE) / Math.max(this.#storedRows, ROWS_AT_ONCE));
    async function* differences(): AsyncGenerator<string> {
      while (uneven.length > 0) yield* await compareGroups(context, scope, new Set(uneven.splice(0, groupsAtOnce)));
    }
    await reportLedgerRows(context.findings, differences());
  }
}

/** Reads the ledger and the journal once more. */
async function compareGroups(
  { database, scopeArchive, signal }: DatabaseVerifyContext,
  scope: Scope,
  groups: ReadonlySet<number>,
): Promise<Iterable<string>> {
  const isWanted = (name: string): boolean => groups.has(groupOf(name));
  const state = await readLedgerState(database, scope, isWanted);
  const archived: RowHashes = new Map();
  const numbers = Array.from({ length: journalLength(state.ledgerHeads) }, (_, index) => index + 1);
  const recordsOf = async (number: number): Promise<LedgerRecord[]> => {
    const stored = await scopeArchive.journalEntry(number).catch(asDamage);
    return stored && 'entry' in stored && stored.entry.number === number ? stored.entry.records : [];
  };
  for await (const records of pMapIterable(numbers, recordsOf, { concurrency: READ_AT_ONCE })) {
    signal?.throwIfAborted();
    for (const record of records) addRecord(archived, record, isWanted);
  }
  return differingRows(state, archived);
}

function groupOf(name: string): number {
  let hash = 0;
  for (let index = 0; index < name.length; index++) hash = (hash * 31 + name.charCodeAt(index)) % 1_000_003;
  return hash % GROUPS;
}
