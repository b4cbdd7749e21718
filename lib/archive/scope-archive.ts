/**
 * The copy of all history outside the database. `write/` adds what is new, `verify/` compares it with the database,
 * `restore/` brings it back, `replace/` takes erased rows out of it, and `athena/` describes it to a query engine.
 * `format/` says what its objects hold, and `ScopeArchive` reads and writes them.
 */

import type { z } from 'zod';
import { sha256 } from '../files/text/hash.js';
import { JOURNAL } from '../ledger/archive-state.js';
import type { ScopeName } from '../ledger/scopes.js';
import type { Archive } from '../stores/objects/archive.js';
import { ArchiveDamageError } from './errors.js';
import { decodeEntry, encodeEntry, type Hashed, parseStored, type Rewritable } from './format/encoding.js';
import {
  type JournalEntry,
  journalEntrySchema,
  originOf,
  type ScopeFile,
  scopeBytes,
  scopeFileSchema,
  type TableEntry,
  tableEntrySchema,
} from './format/entries.js';
import { Layout } from './format/layout.js';

/** One scope's part of an archive. */
export class ScopeArchive {
  readonly store: Archive;
  readonly layout: Layout;

  constructor(store: Archive, name: ScopeName) {
    this.store = store;
    this.layout = new Layout(name);
  }

  async scopeFile(): Promise<ScopeFile | undefined> {
    const key = this.layout.scope;
    const content = await this.store.get(key);
    if (!content) return undefined;
    const scope = parseStored(key, content, scopeFileSchema);
    if (sha256(content) !== originOf(scope) || new Layout(scope).scope !== key) {
      throw new ArchiveDamageError(`${key} was changed: it is not as annals writes it for this project.`);
    }
    return scope;
  }

  async putScopeFile(scope: ScopeFile): Promise<void> {
    await this.store.putNew(this.layout.scope, scopeBytes(scope));
  }

  journalEntry(number: number): Promise<Hashed<JournalEntry> | undefined> {
    return this.#entry(JOURNAL, number, journalEntrySchema);
  }

  tableEntry(table: string, number: number): Promise<Hashed<TableEntry> | undefined> {
    return this.#entry(table, number, tableEntrySchema);
  }

  /** Gives nothing if the entry's place is taken. */
  async append<Entry extends JournalEntry | TableEntry>(
    chain: string,
    entry: Entry,
  ): Promise<Hashed<Entry> | undefined> {
    const { hash, content } = encodeEntry(entry);
    return (await this.store.putNew(this.layout.entry(chain, entry.number), content)) ? { hash, entry } : undefined;
  }

  /** Stores an object whose key holds the hash of its content. */
  async putFile(key: string, content: Uint8Array): Promise<void> {
    if (!(await this.store.putNew(key, content))) await this.file(key, sha256(content));
  }

  async file(key: string, hash: string): Promise<Uint8Array> {
    const content = await this.store.get(key);
    if (!content) throw new ArchiveDamageError(`${key} is missing.`);
    if (sha256(content) !== hash) throw new ArchiveDamageError(`${key} was changed: it does not match its hash.`);
    return content;
  }

  async #entry<Entry extends Rewritable>(
    chain: string,
    number: number,
    schema: z.ZodType<Entry>,
  ): Promise<Hashed<Entry> | undefined> {
    const key = this.layout.entry(chain, number);
    const content = await this.store.get(key);
    return content && decodeEntry(key, content, schema);
  }
}
