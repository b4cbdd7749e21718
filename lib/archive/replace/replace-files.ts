import { z } from 'zod';
import type { Row } from '../../database/database.js';
import { sha256 } from '../../files/text/hash.js';
import { indexOfRole } from '../../history/columns.js';
import type { LedgerRecord } from '../../ledger/archive-records.js';
import type { RowsFile, TableEntry } from '../format/entries.js';
import { fileFields } from '../format/fields.js';
import { type Field, readParquet } from '../format/parquet.js';
import type { WriteContext } from '../write/context.js';
import { storeFiles } from '../write/rows.js';
import { TableEntries } from './table-entries.js';

const erasureSchema = z.object({ salt: z.string(), id_hashes: z.array(z.string()) });

/** The versions that an erasure removes, by the salted hashes of their ids. */
export type Erasure = z.infer<typeof erasureSchema>;

interface FileOfEntry {
  readonly entry: TableEntry;
  readonly file: RowsFile;
  readonly key: string;
}

export function erasureIn(records: readonly LedgerRecord[]): Erasure | undefined {
  const record = records.find(({ source }) => source === 'erasures');
  const erasure = record && erasureSchema.parse(record.content);
  // A run that changes the key records only the hashes of keys.
  return erasure?.id_hashes.length ? erasure : undefined;
}

/** The files that hold a version which the erasure removes. */
export async function filesToErase(entries: TableEntries, erasure: Erasure): Promise<FileOfEntry[]> {
  const { scopeArchive } = entries;
  const isErased = erasedBy(erasure);
  const found: FileOfEntry[] = [];
  for await (const entry of entries.current()) {
    for (const file of entry.files) {
      const key = scopeArchive.layout.file(entry.table.id, entry.number, file);
      for await (const rows of readParquet(await scopeArchive.file(key, file.sha256), idField(entry))) {
        if (!rows.some(([id]) => isErased(id))) continue;
        found.push({ entry, file, key });
        break;
      }
    }
  }
  return found;
}

/** For a batch that erases: stores each file that holds the person again, without them. */
export async function replaceErasedFiles(
  { scopeArchive, stop }: WriteContext,
  table: string,
  { batch, records }: Pick<TableEntry, 'batch' | 'records'>,
): Promise<TableEntry['replaces']> {
  const erasure = erasureIn(records);
  if (!erasure) return [];
  const isErased = erasedBy(erasure);
  const entries = await TableEntries.read(scopeArchive, table, batch.number - 1);
  const replaces: TableEntry['replaces'] = [];
  for (const { entry, file, key } of await filesToErase(entries, erasure)) {
    stop?.throwIfAborted();
    const fields = fileFields(entry.table, entry.fields);
    const position = idPosition(entry);
    async function* others(): AsyncGenerator<Row[]> {
      for await (const rows of readParquet(await scopeArchive.file(key, file.sha256), fields)) {
        yield rows.filter((row) => !isErased(row[position]));
      }
    }
    const by = await storeFiles(scopeArchive, { table, batch: entry.number, change: file.change }, fields, others());
    replaces.push({ batch: entry.number, sha256: file.sha256, by });
  }
  return replaces;
}

export function erasedBy({ salt, id_hashes }: Erasure): (id: string | null | undefined) => boolean {
  const hashes = new Set(id_hashes);
  return (id) => typeof id === 'string' && hashes.has(sha256(salt + id));
}

export function idField(entry: TableEntry): Field[] {
  return entry.fields.filter((_, index) => index === idPosition(entry));
}

function idPosition({ batch }: TableEntry): number {
  return indexOfRole(batch.columns, 'scd_id');
}
