import { AnnalsError } from '../../errors.js';
import { readParquet } from '../format/parquet.js';
import { changedBatchesIn } from './changed-batches.js';
import { type Erasure, erasedBy, erasureIn, filesToErase, idField } from './replace-files.js';
import type { TableEntries } from './table-entries.js';

/** Refuses an erasure that the archive would not let us finish. */
export async function refuseLocked(entries: TableEntries, erasure: Erasure): Promise<void> {
  const current = (await filesToErase(entries, erasure)).map(({ key }) => key);
  for (const key of [...current, ...(await unreferencedFiles(entries, [erasure]))]) {
    const lock = await entries.scopeArchive.store.lockOn(key);
    if (!lock) continue;
    throw new AnnalsError(
      'archive_locked',
      `${key} holds this key's versions, and is under ${lock}. Nothing was changed: erase again once it is free.`,
    );
  }
}

/** Removes, with all their old versions, the files that the chain's erasures have withdrawn. Gives their number. */
export async function deleteErasedFiles(entries: TableEntries): Promise<number> {
  const erasures = [...entries.erasures.values()].flatMap((records) => erasureIn(records) ?? []);
  const keys = await unreferencedFiles(entries, erasures);
  for (const key of keys) await entries.scopeArchive.store.purge(key);
  return keys.length;
}

/** A file that no entry names may belong to a write that is under way, so it is deleted only if it may hold the person. */
async function unreferencedFiles(entries: TableEntries, erasures: readonly Erasure[]): Promise<string[]> {
  const { table, scopeArchive } = entries;
  const { store, layout } = scopeArchive;
  if (entries.length === 0) return [];
  const unnamed = new Set(
    (await store.listTraces(layout.table(table))).filter((key) => !key.startsWith(layout.entries(table))),
  );
  for await (const { number, files } of entries.current()) {
    for (const file of files) unnamed.delete(layout.file(table, number, file));
  }
  const tests = erasures.map(erasedBy);
  const changed = new Set([...entries.erasures.values()].flatMap(changedBatchesIn));
  const mayHoldPerson = async (key: string): Promise<boolean> => {
    const { number } = layout.placeOf(key);
    if (number !== undefined && number > entries.length) return false;
    if (changed.has(number ?? 0)) return true;
    const entry = number ? await entries.entry(number) : undefined;
    const content = entry && (await store.get(key));
    if (!entry || !content) return true;
    try {
      for await (const rows of readParquet(content, idField(entry))) {
        if (rows.some(([id]) => tests.some((isErased) => isErased(id)))) return true;
      }
      return false;
    } catch {
      return true;
    }
  };

  const keys: string[] = [];
  for (const key of unnamed) if (await mayHoldPerson(key)) keys.push(key);
  return keys;
}
