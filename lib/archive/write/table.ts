import { AnnalsError } from '../../errors.js';
import { ARCHIVED_AT_ONCE, type BatchToArchive, batchesToArchive } from '../../ledger/archive-records.js';
import { recordArchived, type TableBacklog } from '../../ledger/archive-state.js';
import type { Batch, History } from '../../ledger/batches.js';
import { archiveAhead } from '../errors.js';
import type { Hashed } from '../format/encoding.js';
import { headOf, originOf, rowsExpected, rowsIn, summaryOf, type TableEntry } from '../format/entries.js';
import { fieldsOf } from '../format/fields.js';
import { CHANGES } from '../format/layout.js';
import { storeChangedBatches } from '../replace/changed-batches.js';
import { replaceErasedFiles } from '../replace/replace-files.js';
import { hasNewerBatch } from '../slice-rows.js';
import type { WriteContext } from './context.js';
import { OvertakenError, writeRows } from './rows.js';

const MOST_ATTEMPTS = 4;

/** Appends an entry for each batch that a table's chain lacks. */
export async function writeTable(
  context: WriteContext,
  backlog: TableBacklog,
  warn: (message: string) => void,
): Promise<void> {
  const { database, scopeArchive, scope, stop } = context;
  let { head } = backlog;
  let loaded: BatchToArchive[] = [];
  let loadedUpTo = 0;
  const loadFrom = async (number: number): Promise<void> => {
    loaded = await batchesToArchive(database, backlog.id, number - 1);
    loadedUpTo = number - 1 + ARCHIVED_AT_ONCE;
  };

  for (let number = (head?.number ?? 0) + 1; number <= backlog.last; number++) {
    stop?.throwIfAborted();
    if (number > loadedUpTo) await loadFrom(number);
    const link = { number, previous: head?.hash ?? originOf(scope) };
    let stored = await scopeArchive.tableEntry(backlog.id, number);
    for (let attempt = 1; !stored; attempt++) {
      try {
        const entry = await entryFor(context, loaded, link, warn);
        stored = (await scopeArchive.append(backlog.id, entry)) ?? (await scopeArchive.tableEntry(backlog.id, number));
        if (!stored) throw archiveAhead(scopeArchive);
      } catch (error) {
        // Another process may have copied the batch, or changed the columns under the query.
        const mayRetry = error instanceof AnnalsError && attempt < MOST_ATTEMPTS;
        if (!mayRetry || !(await hasNewerBatch(context.database, historyOf(context, loaded)))) throw error;
        await loadFrom(number);
        stored = await scopeArchive.tableEntry(backlog.id, number);
      }
    }
    if (!isEntryOf(stored, link.previous, batchNumbered(loaded, number).batch)) throw archiveAhead(scopeArchive);
    await database.query(recordArchived(scope.id, backlog.id, summaryOf(stored)));
    head = headOf(stored);
  }
}

async function entryFor(
  context: WriteContext,
  loaded: readonly BatchToArchive[],
  link: Pick<TableEntry, 'number' | 'previous'>,
  warn: (message: string) => void,
): Promise<TableEntry> {
  const history = historyOf(context, loaded);
  const upToHere = loaded.filter(({ batch }) => batch.number <= link.number);
  const own = batchNumbered(loaded, link.number);
  const fields = fieldsOf(upToHere.map(({ batch }) => batch));
  const files = await writeRows(context, history, own.batch, fields);

  const incomplete = CHANGES.find((change) => rowsIn(files, change) !== rowsExpected(own.batch, change));
  const wasErased = history.changes.some(({ kind, number }) => kind === 'erase' && number > link.number);
  if (incomplete && !wasErased) {
    if (await hasNewerBatch(context.database, history)) throw new OvertakenError(history);
    const finding =
      `Batch ${link.number} of ${history.name} ${incomplete} ${own.batch[incomplete]} rows, but the database now has ` +
      `${rowsIn(files, incomplete)} of them`;
    // The rows may yet be put back. Once history has gone on without them, waiting would only keep that out as well.
    if (link.number === history.last.number) throw new AnnalsError('history_changed', `${finding}. Run annals verify.`);
    warn(`${finding}. It was archived as it is, so that later batches can follow.`);
  }
  const replaces = [
    ...(await replaceErasedFiles(context, history.id, own)),
    ...(await storeChangedBatches(context, history, own)),
  ];
  return { ...link, ...own, fields, files, replaces };
}

function isEntryOf({ entry }: Hashed<TableEntry>, previous: string, { runId, committedAt }: Batch): boolean {
  return entry.previous === previous && entry.batch.runId === runId && entry.batch.committedAt === committedAt;
}

/** It gives the right shape only for the batches that were loaded. */
function historyOf({ scope }: WriteContext, loaded: readonly BatchToArchive[]): History {
  const { table, batch: last } = batchNumbered(loaded, loaded.at(-1)?.batch.number ?? 1);
  return { ...table, scopeId: scope.id, last, changes: loaded.map(({ batch }) => batch) };
}

function batchNumbered(loaded: readonly BatchToArchive[], number: number): BatchToArchive {
  const found = loaded.find(({ batch }) => batch.number === number);
  if (!found) throw new RangeError(`The ledger has no batch ${number} of this table`);
  return found;
}
