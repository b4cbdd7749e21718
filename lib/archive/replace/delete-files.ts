import { AnnalsError } from '../../errors.js';
import type { TableEntry } from '../format/entries.js';
import { readParquet } from '../format/parquet.js';
import type { ScopeArchive } from '../scope-archive.js';
import { changedBatchesIn } from './changed-batches.js';
import { type Erasure, erasedBy, erasureIn, filesToErase, idField, withReplacements } from './replace-files.js';

/** Refuses an erasure that the archive would not let us finish. */
export async function refuseLocked(
  scopeArchive: ScopeArchive,
  entries: readonly TableEntry[],
  erasure: Erasure,
): Promise<void> {
  const current = (await filesToErase(scopeArchive, entries, erasure)).map(({ key }) => key);
  for (const key of [...current, ...(await unreferencedFiles(scopeArchive, entries, [erasure]))]) {
    const lock = await scopeArchive.store.lockOn(key);
    if (!lock) continue;
    throw new AnnalsError(
      'archive_locked',
      `${key} holds this key's versions, and is under ${lock}. Nothing was changed: erase again once it is free.`,
    );
  }
}

/** Removes, with all their old versions, the files that the chain's erasures have withdrawn. Gives their number. */
export async function deleteErasedFiles(scopeArchive: ScopeArchive, entries: readonly TableEntry[]): Promise<number> {
  const keys = await unreferencedFiles(
    scopeArchive,
    entries,
    entries.flatMap(({ records }) => erasureIn(records) ?? []),
  );
  for (const key of keys) await scopeArchive.store.purge(key);
  return keys.length;
}

/** A file that no entry names may belong to a write that is under way, so it is deleted only if it may hold the person. */
async function unreferencedFiles(
  scopeArchive: ScopeArchive,
  entries: readonly TableEntry[],
  erasures: readonly Erasure[],
): Promise<string[]> {
  const { store, layout } = scopeArchive;
  const table = entries[0]?.table.id;
  if (table === undefined) return [];
  const current = new Set(
    withReplacements(entries).flatMap(({ number, files }) => files.map((file) => layout.file(table, number, file))),
  );
  const tests = erasures.map(erasedBy);
  const changed = new Set(entries.flatMap(({ records }) => changedBatchesIn(records)));
  const mayHoldPerson = async (key: string): Promise<boolean> => {
    const { number } = layout.placeOf(key);
    if (number !== undefined && number > entries.length) return false;
    if (changed.has(number ?? 0)) return true;
    const entry = entries[(number ?? 0) - 1];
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
  for (const key of await store.listTraces(layout.table(table))) {
    if (!key.startsWith(layout.entries(table)) && !current.has(key) && (await mayHoldPerson(key))) keys.push(key);
  }
  return keys;
}
