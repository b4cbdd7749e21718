import { HistoryTable } from '../../history/history-table.js';
import { listHistoryTables } from '../../ledger/batches.js';
import { salvageErasure } from '../../ledger/erasures.js';
import { salvageTokens } from '../../ledger/inherited-tokens.js';
import { erasureSteps } from '../replace/erasure-steps.js';
import { erasureIn } from '../replace/replace-files.js';
import { currentEntries, type TableChain } from '../verify/chains.js';
import type { RestoreContext } from './context.js';
import { commitSteps } from './transactions.js';

/** A chain whose entries from `first` on are not played back. */
export interface LostEntries {
  readonly chain: TableChain;
  readonly first: number;
}

/** An erasure that follows the damage still holds: its versions leave what was restored, and runs pass over its keys. */
export async function keepLostErasures(context: RestoreContext, { chain, first }: LostEntries): Promise<void> {
  const { database, scopeArchive, scopeId } = context;
  const restored = (await listHistoryTables(database, scopeId)).find(({ id }) => id === chain.id);
  const numbers = [...chain.readable].filter((number) => number >= first);
  for await (const { entry } of currentEntries(scopeArchive, chain, numbers)) {
    const record = entry.records.find(({ source }) => source === 'erasures' || source === 'token_erasures');
    if (!record) continue;
    const details = entry.records.find(({ source }) => source === 'erasure_details')?.content;
    const tokens = entry.records.filter(({ source }) => source === 'token_erasures');
    // The id of a column that came with a lost batch will be given to another.
    const columns = entry.batch.columns.map((column) =>
      !restored || restored.last.columns.some(({ id }) => id === column.id) ? column : { ...column, id: 0 },
    );
    const erasure = erasureIn(entry.records);
    await commitSteps(context, [
      salvageErasure(
        scopeId,
        entry.table,
        { ...entry.batch, columns },
        { ...record, content: { ...record.content, ...details } },
      ),
      ...tokens.map((one) => salvageTokens(one, restored?.last.number ?? entry.number)),
      ...(restored && erasure ? erasureSteps(scopeId, HistoryTable.of(restored), erasure) : []),
    ]);
  }
}
