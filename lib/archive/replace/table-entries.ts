import { pMapIterable } from 'p-map';
import type { LedgerRecord } from '../../ledger/archive-records.js';
import { ArchiveDamageError } from '../errors.js';
import type { TableEntry } from '../format/entries.js';
import type { ScopeArchive } from '../scope-archive.js';
import { READ_AT_ONCE } from '../verify/check-chain.js';

/** The first entries of a table's chain. They are too many to hold, so only what its erasures say is kept. */
export class TableEntries {
  readonly scopeArchive: ScopeArchive;
  readonly table: string;
  readonly length: number;
  /** The records of each batch that erases, by its number. */
  readonly erasures: Map<number, readonly LedgerRecord[]> = new Map();
  readonly #replacements: TableEntry['replaces'] = [];

  private constructor(scopeArchive: ScopeArchive, table: string, length: number) {
    this.scopeArchive = scopeArchive;
    this.table = table;
    this.length = length;
  }

  static async read(scopeArchive: ScopeArchive, table: string, length: number): Promise<TableEntries> {
    const entries = new TableEntries(scopeArchive, table, length);
    for await (const { number, batch, records, replaces } of entries.current()) {
      if (batch.kind === 'erase') entries.erasures.set(number, records);
      for (const replacement of replaces) entries.#replacements.push(replacement);
    }
    return entries;
  }

  /** Reads entries again, in order, with the files that they have after every erasure. By default all. */
  current(numbers?: readonly number[]): AsyncIterable<TableEntry> {
    const wanted = numbers?.filter((number) => number <= this.length);
    const all = wanted ?? Array.from({ length: this.length }, (_, index) => index + 1);
    return pMapIterable(all, (number) => this.entry(number), { concurrency: READ_AT_ONCE });
  }

  async entry(number: number): Promise<TableEntry> {
    const stored = await this.scopeArchive.tableEntry(this.table, number);
    if (!stored) throw new ArchiveDamageError(`${this.scopeArchive.layout.entry(this.table, number)} is missing.`);
    return withFilesReplaced(stored.entry, this.#replacements);
  }
}

export function withFilesReplaced(entry: TableEntry, replacements: TableEntry['replaces']): TableEntry {
  const files = replacements
    .filter(({ batch }) => batch === entry.number)
    .reduce((kept, { sha256: old, by }) => kept.flatMap((file) => (file.sha256 === old ? by : file)), entry.files);
  return { ...entry, files };
}
