/** An erasure with tokens changes rows of earlier batches. Their files are made again from the database. */
import type { LedgerRecord } from '../../ledger/archive-records.js';
import type { History } from '../../ledger/batches.js';
import { tokenErasuresIn } from '../../ledger/token-erasures.js';
import type { RowsFile, TableEntry } from '../format/entries.js';
import type { WriteContext } from '../write/context.js';
import { writeRows } from '../write/rows.js';
import { TableEntries } from './table-entries.js';

export function changedBatchesIn(records: readonly LedgerRecord[]): number[] {
  return tokenErasuresIn(records).flatMap(({ changed }) => changed.batches ?? []);
}

/** A file whose rows did not change comes out the same, and stays. */
export async function storeChangedBatches(
  context: WriteContext,
  history: History,
  { batch, records }: Pick<TableEntry, 'batch' | 'records'>,
): Promise<TableEntry['replaces']> {
  const changed = new Set(changedBatchesIn(records));
  if (changed.size === 0) return [];
  const entries = await TableEntries.read(context.scopeArchive, history.id, batch.number - 1);
  const replaces: TableEntry['replaces'] = [];
  for await (const entry of entries.current([...changed])) {
    const files = await writeRows(context, history, entry.batch, entry.fields);
    const added = without(files, entry.files);
    for (const [index, { sha256 }] of without(entry.files, files).entries()) {
      replaces.push({ batch: entry.number, sha256, by: index === 0 ? added : [] });
    }
  }
  return replaces;
}

function without(files: readonly RowsFile[], others: readonly RowsFile[]): RowsFile[] {
  return files.filter((file) => !others.some(({ sha256, change }) => sha256 === file.sha256 && change === file.change));
}
