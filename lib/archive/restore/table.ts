import { randomUUID } from 'node:crypto';
import type { Row } from '../../database/database.js';
import { json, qualified, sql } from '../../database/sql.js';
import { HistoryTable } from '../../history/history-table.js';
import { createHistoryTable, operationSteps } from '../../history/operations.js';
import type { Batch, TableIdentity } from '../../ledger/batches.js';
import { refuseIf, run, type Step } from '../../ledger/steps.js';
import { uploadRows } from '../../ledger/uploads.js';
import type { LedgerRecord, RowsFile } from '../format/entries.js';
import { rowFields } from '../format/fields.js';
import { CHANGES } from '../format/layout.js';
import { readParquet } from '../format/parquet.js';
import { ArchiveDamageError } from '../format/seal.js';
import { erasureSteps } from '../replace/erasure-steps.js';
import { erasureIn } from '../replace/replace-files.js';
import { finishingSteps, lookupIndexSteps, tableRecord } from './finish.js';
import { type Playable, progressOf, type TablePlan } from './plan.js';
import { changeSteps } from './rows.js';
import { type Restoration, recordSteps, TurnBuilder, takeTurn } from './steps.js';
import { typeSteps } from './types.js';

const STAGE = 'annals_restoring_';

/** A turn's steps. They are made only if it is not done yet, because that uploads its rows. */
type Turn = () => Promise<Step[]> | Step[];

/**
 * Plays a table's batches back, a bounded turn at a time. A table that is built anew grows under another name, and
 * takes its own in the last turn.
 */
export async function restoreTable(restoration: Restoration, plan: TablePlan, pinned: number): Promise<void> {
  const { database, scopeId } = restoration;
  const { table, behind } = plan;
  const stage = behind ? null : randomUUID();
  // If the table that an earlier attempt was filling has vanished, it starts again.
  await database.query(sql`
    insert into annals.restores as progress (scope_id, work, stage, first_batch)
    values (${scopeId}::uuid, ${table.id}, ${stage}::uuid, ${behind?.firstBatch ?? 1})
    on conflict (scope_id, work) do update set stage = coalesce(progress.stage, excluded.stage), first_batch = 1, turns = 0
    where excluded.stage is not null
      and annals.relation_oid(${table.relation.schema}, ${STAGE} || left(progress.stage::text, 8)) is null`);
  const progress = await progressOf(database, scopeId, table.id);
  if (!progress) return;

  const working: TableIdentity = progress.stage
    ? {
        ...table,
        id: progress.stage,
        relation: { ...table.relation, name: STAGE + progress.stage.slice(0, 8) },
      }
    : { ...table, relation: behind?.relation ?? table.relation };
  let number = 0;
  for await (const turn of turnsOf(restoration, plan, working, pinned)) {
    if (++number > progress.turns) await takeTurn(restoration, await turn(), { work: table.id, number });
  }
}

async function* turnsOf(
  restoration: Restoration,
  plan: TablePlan,
  working: TableIdentity,
  pinned: number,
): AsyncGenerator<Turn> {
  const { database, scopeId } = restoration;
  const { table, behind } = plan;
  const batches = plan.batches.slice((behind?.firstBatch ?? 1) - 1);
  const builder = new TurnBuilder();
  function* add(steps: readonly Step[]): Generator<Turn> {
    for (const full of builder.add(steps)) yield () => full;
  }

  yield* add([
    run(sql`select annals.make_schemas(${json([table.relation.schema])})`),
    ...typeSteps(batches.flatMap(({ types }) => types)),
  ]);
  const clear = run(sql`delete from annals.superseded where table_id = ${working.id}::uuid`);
  yield* add(behind ? catchUpSteps(working, behind.firstBatch) : [clear]);
  for (const playable of batches) {
    const { batch } = playable;
    yield* add(
      batch.number === 1
        ? [createHistoryTable(working, batch.columns)]
        : operationSteps(new HistoryTable(working, batch), batch.operations),
    );
    if (batch.number === 2 && !behind) yield* add(lookupIndexSteps(working, batch));
    const erasure = erasureIn(playable.records);
    if (erasure) yield* add(erasureSteps(scopeId, working, batch.columns, erasure));

    for (const file of CHANGES.flatMap((change) => playable.files.filter((one) => one.change === change))) {
      for await (const rows of rowsOf(restoration, table, playable, file)) {
        const earlier = builder.take();
        yield async () => {
          // The extra cell keeps this upload apart from a seed's that has the same rows.
          const { hash } = await uploadRows(database, rows.with(0, [...(rows[0] ?? []), working.id]));
          const forget = run(sql`delete from annals.uploads where hash = ${hash}`);
          return [...earlier, ...changeSteps(working, batch, file.change, hash), forget];
        };
      }
    }
    // Until the last turn, the ledger names a table that catches up by where it is.
    const identity = tableRecord(scopeId, behind ? working : table);
    yield* add(recordSteps([identity, batchRecord(table, batch), ...playable.records]));
  }
  const last = batches.at(-1)?.batch;
  const steps = [...builder.take(), ...(last ? finishingSteps(scopeId, plan, working, last, pinned) : [])];
  yield () => steps;
}

async function* rowsOf(
  { shelf, acceptLoss, warn }: Restoration,
  table: TableIdentity,
  { batch, fields }: Playable,
  file: RowsFile,
): AsyncGenerator<Row[]> {
  let content: Uint8Array;
  try {
    content = await shelf.file(shelf.layout.file(table.id, batch.number, file), file.sha256);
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
    run(dropKeyIndex),
  ];
}

function batchRecord({ id }: TableIdentity, { runId, committedAt, ...batch }: Batch): LedgerRecord {
  return { source: 'batches', content: { ...batch, table_id: id, run_id: runId, committed_at: committedAt } };
}
