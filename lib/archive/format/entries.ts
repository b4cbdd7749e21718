import { z } from 'zod';
import { sha256 } from '../../files/text/hash.js';
import { type Batch, batchSchema, tableRecordSchema } from '../../ledger/batches.js';
import type { ScopeName } from '../../ledger/scopes.js';
import type { Archive } from '../../stores/objects/archive.js';
import { CHANGES, type Change, JOURNAL, Layout } from './layout.js';
import { fieldSchema } from './parquet.js';
import { ArchiveDamageError, FORMAT, hashSchema, parseStored, type Sealed, seal, unseal } from './seal.js';

export const headSchema = z.object({ number: z.int(), hash: hashSchema });
export const pinSchema = headSchema.extend({ table: z.guid(), name: z.string() });

/** A row of the ledger: `source` is its table in the schema annals, and `content` its columns. */
export const recordSchema = z.object({ source: z.string(), content: z.record(z.string(), z.unknown()) });
export const queuedRecordSchema = recordSchema.extend({ id: z.guid() });

export const fileSchema = z.object({ change: z.enum(CHANGES), sha256: hashSchema, rows: z.int(), bytes: z.int() });

const named = z.object({ schema: z.string(), name: z.string() });
export const userTypeSchema = z.discriminatedUnion('kind', [
  named.extend({ kind: z.literal('enum'), labels: z.array(z.string()) }),
  named.extend({ kind: z.literal('domain'), base: z.string() }),
  named.extend({ kind: z.literal('range'), base: z.string() }),
  named.extend({ kind: z.literal('composite'), attributes: z.array(z.object({ name: z.string(), type: z.string() })) }),
  named.extend({ kind: z.literal('extension'), extension: z.string() }),
]);

const link = z.object({
  number: z.int(),
  /** The hash of the entry before, or for the first one of scope.json. */
  previous: hashSchema,
});

const journalEntrySchema = link.extend({
  records: z.array(queuedRecordSchema),
  /** The files of each kept upload among the records, in order. */
  seeds: z.array(z.object({ upload: z.string(), chunks: z.array(hashSchema) })),
  /** The heads of the tables' chains that have moved. */
  pins: z.array(pinSchema),
});

export const identitySchema = tableRecordSchema.pick({ id: true, node: true, name: true, kind: true, relation: true });

const tableEntrySchema = link.extend({
  table: identitySchema,
  batch: batchSchema,
  /** The Parquet column of each of the batch's columns, in order. */
  fields: z.array(fieldSchema),
  files: z.array(fileSchema),
  types: z.array(userTypeSchema),
  records: z.array(recordSchema),
  /** Files of earlier batches that an erasure withdrew, each with those that hold its other rows. */
  replaces: z.array(z.object({ batch: z.int(), sha256: hashSchema, by: z.array(fileSchema) })),
});

const scopeFileSchema = z.object({ id: z.guid(), project: z.string(), targetSchema: z.string() });

export type Head = z.infer<typeof headSchema>;
export type Pin = z.infer<typeof pinSchema>;
export type LedgerRecord = z.infer<typeof recordSchema>;
export type RowsFile = z.infer<typeof fileSchema>;
export type UserType = z.infer<typeof userTypeSchema>;
export type JournalEntry = z.infer<typeof journalEntrySchema>;
export type TableEntry = z.infer<typeof tableEntrySchema>;
export type ScopeFile = z.infer<typeof scopeFileSchema>;

/** One scope's part of an archive. */
export class Shelf {
  readonly archive: Archive;
  readonly layout: Layout;

  constructor(archive: Archive, name: ScopeName) {
    this.archive = archive;
    this.layout = new Layout(name);
  }

  async scopeFile(): Promise<ScopeFile | undefined> {
    const key = this.layout.scope;
    const content = await this.archive.get(key);
    if (!content) return undefined;
    const scope = parseStored(key, content, scopeFileSchema);
    if (sha256(content) !== originOf(scope) || new Layout(scope).scope !== key) {
      throw new ArchiveDamageError(`${key} was changed: it is not as annals writes it for this project.`);
    }
    return scope;
  }

  async putScopeFile(scope: ScopeFile): Promise<void> {
    await this.archive.putNew(this.layout.scope, scopeBytes(scope));
  }

  journalEntry(number: number): Promise<Sealed<JournalEntry> | undefined> {
    return this.#entry(JOURNAL, number, journalEntrySchema);
  }

  tableEntry(table: string, number: number): Promise<Sealed<TableEntry> | undefined> {
    return this.#entry(table, number, tableEntrySchema);
  }

  /** Gives nothing if the entry's place is taken. */
  async append<Entry extends JournalEntry | TableEntry>(
    chain: string,
    entry: Entry,
  ): Promise<Sealed<Entry> | undefined> {
    const { hash, content } = seal(entry);
    return (await this.archive.putNew(this.layout.entry(chain, entry.number), content)) ? { hash, entry } : undefined;
  }

  /** Stores an object whose key holds the hash of its content. */
  async putFile(key: string, content: Uint8Array): Promise<void> {
    if (!(await this.archive.putNew(key, content))) await this.file(key, sha256(content));
  }

  async file(key: string, hash: string): Promise<Uint8Array> {
    const content = await this.archive.get(key);
    if (!content) throw new ArchiveDamageError(`${key} is missing.`);
    if (sha256(content) !== hash) throw new ArchiveDamageError(`${key} was changed: it does not match its hash.`);
    return content;
  }

  async #entry<Entry>(chain: string, number: number, schema: z.ZodType<Entry>): Promise<Sealed<Entry> | undefined> {
    const key = this.layout.entry(chain, number);
    const content = await this.archive.get(key);
    return content && unseal(key, content, schema);
  }
}

/** What the first entry of every chain names as the one before it. */
export function originOf(scope: ScopeFile): string {
  return sha256(scopeBytes(scope));
}

export function headOf({ hash, entry }: Sealed<{ readonly number: number }>): Head {
  return { number: entry.number, hash };
}

export function scopeBytes({ id, project, targetSchema }: ScopeFile): Uint8Array {
  return Buffer.from(`${JSON.stringify({ format: FORMAT, id, project, targetSchema })}\n`);
}

/** How many rows a batch's files hold. What an erasure removes is counted as superseded, but is kept nowhere. */
export function rowsExpected(batch: Batch, change: Change): number {
  return batch.kind === 'erase' ? 0 : batch[change];
}

export function rowsIn(files: readonly RowsFile[], change: Change): number {
  return files.reduce((sum, file) => sum + (file.change === change ? file.rows : 0), 0);
}

/** A row of the ledger as text to compare. A column that a later release added is NULL in older rows. */
export function spellRecord(content: LedgerRecord['content']): string {
  return JSON.stringify(Object.entries(content).filter(([, value]) => value !== null));
}
