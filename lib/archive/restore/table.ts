import { randomUUID } from 'node:crypto';
import type { Row } from '../../database/database.js';
import { json, qualified, sql } from '../../database/sql.js';
import { sha256 } from '../../files/text/hash.js';
import { HistoryTable } from '../../history/history-table.js';
import { createHistoryTable, operationSteps } from '../../history/operations.js';
import { isTrackingNode, withoutDefaultGrants } from '../../history/tracked.js';
import type { LedgerRecord } from '../../ledger/archive-records.js';
import type { Batch, TableIdentity } from '../../ledger/batches.js';
import { beginWriting } from '../../ledger/guard.js';
import { allowUpdates } from '../../ledger/publications.js';
import {
  beginTableRestore,
  clearSuperseded,
  deleteUpload,
  type RestoreProgress,
  restoreProgress,
  stageName,
} from '../../ledger/restores.js';
import { refuseIf, run, type Step } from '../../ledger/steps.js';
import { HIDE_TRACKED_ROWS } from '../../ledger/superseded.js';
import { uploadRows } from '../../ledger/uploads.js';
import { ArchiveDamageError } from '../errors.js';
import type { RowsFile } from '../format/entries.js';
import { rowFields } from '../format/fields.js';
import { CHANGES } from '../format/layout.js';
import { readParquet } from '../format/parquet.js';
import { erasureSteps } from '../replace/erasure-steps.js';
import { erasureIn } from '../replace/replace-files.js';
import { restoreTokenSteps } from '../replace/token-steps.js';
import { collationSteps } from './collations.js';
import type { RestoreContext } from './context.js';
import { finishingSteps, lookupIndexSteps, tableRecord } from './finish.js';
import { type BatchToRestore, type TablePlan, wouldOverwrite } from './plan-table.js';
import { changeSteps } from './rows.js';
import { commitSteps, recordSteps, TransactionBuilder } from './transactions.js';
import { constraintSteps, typeSteps, type WithSharedTypes, withLaterTextTypes } from './types.js';

interface Transaction {
  /** What it does, as JSON. */
  readonly contents: unknown;
  /** Called only if it has not committed yet, because that uploads its rows. */
  readonly prepare: () => Promise<Step[]>;
}

/**
 * Plays a table's batches back, in transactions of a bounded size. A table that is built anew is filled under another
 * name, and gets its own in the last one.
 */
export async function restoreTable(
  context: RestoreContext,
  plan: WithSharedTypes<TablePlan>,
  pinned: number,
): Promise<void> {
  const { database, scopeId } = context;
  const { table, behind } = plan;
  const stage = behind ? null : randomUUID();
  await beginTableRestore(database, scopeId, table, { stage, firstBatch: (behind ?? plan.outdated)?.firstBatch ?? 1 });
  const progress = await restoreProgress(database, scopeId, table.id);
  if (!progress) return;
  if (plan.types.length > 0) await commitSteps(context, typeSteps(plan.types));

  const working: TableIdentity = progress.stage
    ? { ...table, id: progress.stage, relation: { ...table.relation, name: stageName(progress.stage) } }
    : { ...table, relation: behind?.relation ?? table.relation };
  if (await commitRemaining(context, table.id, transactionsOf(context, plan, working, pinned), progress)) return;

  if (!progress.stage) {
    const why = 'was partly restored by another release of annals or from other files';
    throw wouldOverwrite(table, working.relation, why);
  }
  await commitSteps(context, [run(sql`drop table if exists ${qualified(working.relation)}`)]);
  return restoreTable(context, plan, pinned);
}

/**
 * Goes on after the transactions that an earlier attempt committed. It commits nothing and gives false if those were
 * not the ones that come first now: another release splits the steps otherwise, and a file that was lost, put back or
 * replaced since then shifts all that follow it.
 */
async function commitRemaining(
  context: RestoreContext,
  tableId: string,
  transactions: AsyncIterable<Transaction>,
  progress: RestoreProgress,
): Promise<boolean> {
  let number = 0;
  let doneHash = '';
  for await (const { contents, prepare } of transactions) {
    number++;
    doneHash = sha256(doneHash + JSON.stringify(contents));
    if (number === progress.committed && doneHash !== progress.doneHash) return false;
    if (number > progress.committed) await commitSteps(context, await prepare(), { tableId, number, doneHash });
  }
  return number > progress.committed;
}

function transactionOf(steps: Step[]): Transaction {
  return { contents: steps, prepare: async () => steps };
}

async function* transactionsOf(
  context: RestoreContext,
  plan: WithSharedTypes<TablePlan>,
  working: TableIdentity,
  pinned: number,
): AsyncGenerator<Transaction> {
  const { database, scopeId } = context;
  const { table, behind } = plan;
  const builder = new TransactionBuilder();
  function* add(steps: readonly Step[]): Generator<Transaction> {
    for (const full of builder.add(steps)) yield transactionOf(full);
  }
  function* addTogether(steps: readonly Step[]): Generator<Transaction> {
    for (const full of builder.addTogether(steps)) yield transactionOf(full);
  }

  yield* add([run(sql`select annals.make_schemas(${json([table.relation.schema])})`)]);
  if (isTrackingNode(table.node)) yield* add([run(HIDE_TRACKED_ROWS)]);
  yield* add(behind ? catchUpSteps(working, behind.firstBatch) : [clearSuperseded(working.id)]);
  for await (const archived of plan.batchesFrom(behind?.firstBatch ?? 1)) {
    const batch = behind ? archived.batch : withLaterTextTypes(archived.batch, plan.retypings);
    yield* addTogether(
      batch.number === 1
        ? [
            createHistoryTable(working, batch.columns),
            ...allowUpdates(working.relation),
            ...withoutDefaultGrants(working),
          ]
        : operationSteps(new HistoryTable(working, batch), batch.operations),
    );
    if (batch.number === 2 && !behind) yield* add(lookupIndexSteps(working, batch));
    const erasure = erasureIn(archived.records);
    if (erasure) yield* addTogether(erasureSteps(scopeId, new HistoryTable(working, batch), erasure));

    for (const file of CHANGES.flatMap((change) => archived.files.filter((one) => one.change === change))) {
      for await (const rows of rowsOf(context, table, archived, file)) {
        const earlier = builder.take();
        const prepare = async (): Promise<Step[]> => {
          // The extra cell keeps this upload apart from a seed's that has the same rows.
          const { hash } = await uploadRows(database, rows.with(0, [...(rows[0] ?? []), working.id]), {
            anySize: true,
          });
          return [...earlier, ...changeSteps(working, batch, file.change, hash), deleteUpload(hash)];
        };
        yield { contents: [earlier, file.change, file.sha256, rows.length], prepare };
      }
    }
    // Until the last transaction, the ledger names a table that catches up by where it is.
    const identity = tableRecord(scopeId, behind ? working : table);
    yield* add(recordSteps([identity, batchRecord(table, archived.batch), ...archived.records]));
    for (const steps of restoreTokenSteps(scopeId, table, archived.records)) yield* addTogether(steps);
  }
  if (!behind) yield* add(collationSteps(working, plan.last, plan.collations));
  const finishing = finishingSteps(scopeId, plan, working, plan.last, pinned);
  yield transactionOf([...builder.take(), ...finishing, ...constraintSteps(plan.lastToUse)]);
}

async function* rowsOf(
  { scopeArchive, acceptLoss, warn }: RestoreContext,
  table: TableIdentity,
  { batch, fields }: BatchToRestore,
  file: RowsFile,
): AsyncGenerator<Row[]> {
  let content: Uint8Array;
  try {
    content = await scopeArchive.file(scopeArchive.layout.file(table.id, batch.number, file), file.sha256);
  } catch (error) {
    if (!(error instanceof ArchiveDamageError)) throw error;
    const damage = `${table.name}, batch ${batch.number}: ${error.message}`;
    if (acceptLoss) return warn(`${damage} Its ${file.rows} rows were left out.`);
    throw new ArchiveDamageError(
      `${damage} Put the file back from a copy or an older version and run annals restore again, or go on without ` +
        `its ${file.rows} rows: annals restore --accept-loss`,
    );
  }
  yield* readParquet(content, rowFields(table, fields));
}

function catchUpSteps({ id, name, relation }: TableIdentity, firstBatch: number): Step[] {
  const moved = `${name} was written while it was being restored. Run annals restore again.`;
  // A later batch may have another key or end marker. The next run makes the index again.
  const dropKeyIndex = sql`
    select annals.execute_all(array(
      select format('drop index %s', indexrelid::regclass)
      from pg_index join pg_class on pg_class.oid = indexrelid
      where indrelid = ${qualified(relation).text}::regclass and relname ~ '^annals_[0-9a-f]{12}_current$'
    ))`;
  return [
    refuseIf('restore_overtaken', sql`select ${moved} where annals.next_batch(${id}::uuid) <> ${firstBatch}`),
    ...beginWriting({ id, relation }),
    run(dropKeyIndex),
  ];
}

function batchRecord({ id }: TableIdentity, { runId, committedAt, ...batch }: Batch): LedgerRecord {
  return { source: 'batches', content: { ...batch, table_id: id, run_id: runId, committed_at: committedAt } };
}
