import { z } from 'zod';
import { sha256 } from '../../files/text/hash.js';
import {
  collationSchema,
  identitySchema,
  type LedgerRecord,
  queuedRecordSchema,
  recordSchema,
  userTypeSchema,
} from '../../ledger/archive-records.js';
import { type EntrySummary, type Head, hashSchema, pinSchema } from '../../ledger/archive-state.js';
import { type Batch, batchSchema } from '../../ledger/batches.js';
import { FORMAT, type Hashed } from './encoding.js';
import { CHANGES, type Change } from './layout.js';
import { fieldSchema } from './parquet.js';

export const fileSchema = z.object({ change: z.enum(CHANGES), sha256: hashSchema, rows: z.int(), bytes: z.int() });

const link = z.object({
  number: z.int(),
  /** The hash of the entry before, or for the first one of scope.json. */
  previous: hashSchema,
  /** If an erasure wrote it again: the hash that it had at first, by which its chain still knows it. */
  rewrites: hashSchema.optional(),
});

export const journalEntrySchema = link.extend({
  /** The database that wrote it. Release 0.1.0 names none. */
  writer: z.string().optional(),
  /** Where that database is, as hashes. */
  places: z.array(z.string()).optional(),
  records: z.array(queuedRecordSchema),
  /** The files of each kept upload among the records, in order. */
  seeds: z.array(z.object({ upload: z.string(), chunks: z.array(hashSchema) })),
  /** The heads of the tables' chains that have moved. */
  pins: z.array(pinSchema),
});

export const tableEntrySchema = link.extend({
  table: identitySchema,
  batch: batchSchema,
  /** The Parquet column of each of the batch's columns, in order. */
  fields: z.array(fieldSchema),
  files: z.array(fileSchema),
  types: z.array(userTypeSchema),
  /** Of the columns that have one. Entries of release 0.1.0 lack the key. */
  collations: z.array(collationSchema).optional(),
  records: z.array(recordSchema),
  /** Files of earlier batches that an erasure withdrew, each with those that hold its other rows. */
  replaces: z.array(z.object({ batch: z.int(), sha256: hashSchema, by: z.array(fileSchema) })),
});

export const scopeFileSchema = z.object({ id: z.guid(), project: z.string(), targetSchema: z.string() });

export type RowsFile = z.infer<typeof fileSchema>;
export type JournalEntry = z.infer<typeof journalEntrySchema>;
export type TableEntry = z.infer<typeof tableEntrySchema>;
export type ScopeFile = z.infer<typeof scopeFileSchema>;

/** What the first entry of every chain names as the one before it. */
export function originOf(scope: ScopeFile): string {
  return sha256(scopeBytes(scope));
}

export function headOf({ hash, entry }: Hashed<{ readonly number: number }>): Head {
  return { number: entry.number, hash };
}

export function summaryOf(hashed: Hashed<JournalEntry | TableEntry>): EntrySummary {
  const { records = [], pins = [] } = 'pins' in hashed.entry ? hashed.entry : {};
  return { head: headOf(hashed), recordIds: records.map(({ id }) => id), pins };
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
export function recordText(content: LedgerRecord['content']): string {
  return JSON.stringify(Object.entries(content).filter(([, value]) => value !== null));
}
