import { z } from 'zod';
import type { Database } from '../../database/database.js';
import { sql } from '../../database/sql.js';
import { AnnalsError } from '../../errors.js';
import { batchOf } from '../../history/known-at.js';
import { type Batch, batchSchema, type History } from '../../ledger/batches.js';
import { readJson } from '../../ledger/json-queries.js';
import {
  headOf,
  identitySchema,
  originOf,
  recordSchema,
  rowsExpected,
  rowsIn,
  type TableEntry,
  userTypeSchema,
} from '../format/entries.js';
import { fieldsOf } from '../format/fields.js';
import { CHANGES } from '../format/layout.js';
import type { Sealed } from '../format/seal.js';
import { archiveAhead, noteArchived } from '../heads.js';
import { replaceErasedFiles } from '../replace/replace-files.js';
import { wasOvertaken } from '../slice-rows.js';
import type { Copy, OwedTable } from './journal.js';
import { OvertakenError, writeRows } from './rows.js';

const MOST_ATTEMPTS = 4;

const loadedSchema = z.object({
  table: identitySchema,
  batch: batchSchema,
  types: z.array(userTypeSchema),
  records: z.array(recordSchema),
});

type Loaded = z.infer<typeof loadedSchema>;

/** Appends an entry for each batch that a table's chain is owed. */
export async function writeTable(copy: Copy, owed: OwedTable, warn: (message: string) => void): Promise<void> {
  const { database, shelf, scope, stop } = copy;
  let { head } = owed;
  let loaded = await loadOwed(database, owed);

  for (let number = (head?.number ?? 0) + 1; number <= owed.last; number++) {
    stop?.throwIfAborted();
    const link = { number, previous: head?.hash ?? originOf(scope) };
    let stored = await shelf.tableEntry(owed.id, number);
    for (let attempt = 1; !stored; attempt++) {
      try {
        const entry = await entryFor(copy, loaded, link, warn);
        stored = (await shelf.append(owed.id, entry)) ?? (await shelf.tableEntry(owed.id, number));
        if (!stored) throw archiveAhead(shelf);
      } catch (error) {
        // Another process may have copied the batch, or changed the columns under the query.
        const mayPass = error instanceof AnnalsError && attempt < MOST_ATTEMPTS;
        if (!mayPass || !(await wasOvertaken(copy.database, historyOf(copy, loaded)))) throw error;
        loaded = await loadOwed(database, owed);
        stored = await shelf.tableEntry(owed.id, number);
      }
    }
    if (!isEntryOf(stored, link.previous, batchOf(historyOf(copy, loaded), number))) throw archiveAhead(shelf);
    await database.query(noteArchived(scope.id, owed.id, stored));
    head = headOf(stored);
  }
}

async function entryFor(
  copy: Copy,
  loaded: readonly Loaded[],
  link: Pick<TableEntry, 'number' | 'previous'>,
  warn: (message: string) => void,
): Promise<TableEntry> {
  const history = historyOf(copy, loaded);
  const upToHere = loaded.filter(({ batch }) => batch.number <= link.number);
  const own = loadedSchema.parse(upToHere.at(-1));
  const fields = fieldsOf(upToHere.map(({ batch }) => batch));
  const files = await writeRows(copy, history, own.batch, fields);

  const short = CHANGES.find((change) => rowsIn(files, change) !== rowsExpected(own.batch, change));
  const wasErased = history.batches.some(({ kind, number }) => kind === 'erase' && number > link.number);
  if (short && !wasErased) {
    if (await wasOvertaken(copy.database, history)) throw new OvertakenError(history);
    const finding =
      `Batch ${link.number} of ${history.name} ${short} ${own.batch[short]} rows, but the database now has ` +
      `${rowsIn(files, short)} of them`;
    // The rows may yet be put back. Once history has gone on without them, waiting would only keep that out as well.
    if (link.number === history.last.number) throw new AnnalsError('history_changed', `${finding}. Run annals verify.`);
    warn(`${finding}. It was archived as it is, so that later batches can follow.`);
  }
  return { ...link, ...own, fields, files, replaces: await replaceErasedFiles(copy, history.id, own) };
}

function isEntryOf({ entry }: Sealed<TableEntry>, previous: string, { runId, committedAt }: Batch): boolean {
  return entry.previous === previous && entry.batch.runId === runId && entry.batch.committedAt === committedAt;
}

/** The batches that are not archived, and of the many before them only those that changed the columns. */
function loadOwed(database: Database, { id, head }: OwedTable): Promise<Loaded[]> {
  const isOwed = sql`number > ${head?.number ?? 0}`;
  const batches = sql`
    select jsonb_build_object(
      'table', (select annals.table_json(history) - 'last' from annals.tables as history where id = ${id}::uuid),
      'batch', annals.batch_json(batch),
      'types', case when ${isOwed} then annals.user_types(columns) else '[]' end,
      'records', case when ${isOwed} then annals.batch_records(table_id, number) else '[]' end
    )
    from annals.batches as batch
    where table_id = ${id}::uuid
      and (${isOwed} or number = 1 or operations @> '[{"op": "add"}]' or operations @> '[{"op": "retype"}]')
    order by number`;
  return readJson(database, batches, loadedSchema);
}

/** Its list of batches has holes where none was loaded. */
function historyOf({ scope }: Copy, loaded: readonly Loaded[]): History {
  const { table, batch: last } = loadedSchema.parse(loaded.at(-1));
  const batches: Batch[] = [];
  for (const { batch } of loaded) batches[batch.number - 1] = batch;
  return { ...table, scopeId: scope.id, last, batches };
}
