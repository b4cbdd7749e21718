import { pMapIterable } from 'p-map';
import type { Database } from '../../database/database.js';
import { counted } from '../../files/text/counted.js';
import type { LedgerRecord } from '../../ledger/archive-records.js';
import { journalLength, type Pin } from '../../ledger/archive-state.js';
import type { Scope } from '../../ledger/scopes.js';
import { asDamage } from '../errors.js';
import { READ_AT_ONCE } from './check-chain.js';
import { Balances } from './checksums.js';
import type { DatabaseVerifyContext } from './context.js';
import { addRecord, differingRows, type RowHashes, readLedger, readLedgerState, rowsOfRecord } from './ledger.js';
import type { Progress } from './progress.js';

const MOST_NAMED = 20;
const GROUPS = 4096;
/** Of the ledger's rows, in the search for those that differ. */
const ROWS_AT_ONCE = 100_000;
/** Of each table of the ledger, to pass over a record that repeats one of them. */
const RECENT_RECORDS = 5_000;

/** A record without its content, which must not be kept between invocations. */
interface HashedRecord {
  readonly source: string;
  readonly rows: readonly [name: string, hash: string][];
}

/**
 * The ledger's rows at one moment against the journal's records, by a sum for each group of rows. Only the groups
 * whose sums differ are then compared row by row.
 */
export class LedgerSums {
  private readonly balances = new Balances();
  private readonly recent = new Map<string, Set<string>>();
  private readonly queued: HashedRecord[] = [];
  private storedRows = 0;
  /** The heads of the same moment. */
  heads: Pin[] = [];

  static async read(database: Database, scope: Scope, progress: Progress): Promise<LedgerSums> {
    const sums = progress.keep('ledger sums', () => new LedgerSums());
    sums.heads = await readLedger(database, scope, { progress, name: 'ledger' }, (place, record) => {
      if (place === 'queued') return void sums.queued.push({ source: record.source, rows: rowsOfRecord(record) });
      sums.storedRows++;
      for (const [name, hash] of rowsOfRecord(record)) sums.balances.change(groupOf(name), name + hash, 1);
    });
    return sums;
  }

  /** How many rows wait for the journal. */
  get pendingRows(): number {
    return new Set(this.queued.flatMap(({ rows }) => rows.map(([name]) => name))).size;
  }

  /** For each record of the journal up to the ledger's head. A run's start, and a text, are there more than once. */
  addArchived(record: LedgerRecord): void {
    this.subtract({ source: record.source, rows: rowsOfRecord(record) });
  }

  /** Reports the rows that differ, once the whole journal was added. */
  async verify(context: DatabaseVerifyContext, scope: Scope): Promise<void> {
    const { findings, progress } = context;
    const search = progress.keep('ledger search', () => {
      for (const record of this.queued) this.subtract(record);
      return { uneven: [...this.balances.uneven()], differing: 0 };
    });
    const groupsAtOnce = Math.ceil((GROUPS * ROWS_AT_ONCE) / Math.max(this.storedRows, ROWS_AT_ONCE));
    while (search.uneven.length > 0) {
      for (const text of await compareGroups(context, scope, search.uneven.slice(0, groupsAtOnce))) {
        if (++search.differing <= MOST_NAMED) findings.problem('ledger_changed', {}, text);
      }
      search.uneven.splice(0, groupsAtOnce);
    }
    const more = search.differing - MOST_NAMED;
    if (more > 0)
      findings.problem('ledger_changed', {}, `${counted(more, 'more row differs', 'more rows differ')} in the ledger.`);
  }

  private subtract({ source, rows }: HashedRecord): void {
    const recent = this.recent.get(source) ?? new Set();
    this.recent.set(source, recent);
    for (const [name, hash] of rows) {
      if (!recent.delete(name + hash)) this.balances.change(groupOf(name), name + hash, -1);
      recent.add(name + hash);
    }
    if (recent.size > 2 * RECENT_RECORDS) this.recent.set(source, new Set([...recent].slice(-RECENT_RECORDS)));
  }
}

/** Reads the ledger and the journal once more. */
async function compareGroups(
  { database, scopeArchive, signal, progress }: DatabaseVerifyContext,
  scope: Scope,
  groups: readonly number[],
): Promise<Iterable<string>> {
  const wanted = new Set(groups);
  const isWanted = (row: string): boolean => wanted.has(groupOf(row));
  const name = `ledger from group ${groups[0]}`;
  const state = await readLedgerState(database, scope, isWanted, { progress, name });
  const journal = progress.keep(`${name} journal`, () => ({ archived: new Map() as RowHashes, done: 0 }));
  const length = journalLength(state.ledgerHeads) - journal.done;
  const numbers = Array.from({ length }, (_, index) => journal.done + index + 1);
  const recordsOf = async (number: number): Promise<LedgerRecord[]> => {
    const stored = await scopeArchive.journalEntry(number).catch(asDamage);
    return stored && 'entry' in stored && stored.entry.number === number ? stored.entry.records : [];
  };
  for await (const records of pMapIterable(numbers, recordsOf, { concurrency: READ_AT_ONCE })) {
    signal?.throwIfAborted();
    for (const record of records) addRecord(journal.archived, record, isWanted);
    journal.done++;
    progress.endStep();
  }
  for (const kept of [name, `${name} moment`, `${name} used`, `${name} journal`]) progress.forget(kept);
  return differingRows(state, journal.archived);
}

function groupOf(name: string): number {
  let hash = 0;
  for (let index = 0; index < name.length; index++) hash = (hash * 31 + name.charCodeAt(index)) % 1_000_003;
  return hash % GROUPS;
}
