import { randomUUID } from 'node:crypto';
import { CHANGES } from '../../archive/layout.js';
import { readParquet } from '../../archive/parquet.js';
import { ArchiveDamageError } from '../../archive/seal.js';
import type { Row } from '../../database/database.js';
import { ident, join, json, qualified, type Relation, type Sql, sql } from '../../database/sql.js';
import type { Batch, TableIdentity } from '../../ledger/batches.js';
import { refuseIf, run, type Step, when } from '../../ledger/steps.js';
import { uploadRows } from '../../ledger/uploads.js';
import { createHistoryTable, operationSteps, ownColumnsOf } from '../operations.js';
import { protectRowsSteps } from '../reports/report-table.js';
import { reportViewSteps } from '../reports/report-views.js';
import type { LedgerRecord, RowsFile } from './entries.js';
import { erasureSteps } from './erasure-steps.js';
import { rowFields } from './fields.js';
import { erasureIn } from './replace-files.js';
import { inTheWay, type Playable, progressOf, type TablePlan } from './restore-plan.js';
import { changeSteps } from './restore-rows.js';
import { type Restoration, recordSteps, TurnBuilder, takeTurn } from './restore-steps.js';
import { typeSteps } from './restore-types.js';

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
        : operationSteps(working, batch.columns, batch.operations),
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

/** Later batches find the versions that they close by id. */
function lookupIndexSteps({ relation }: TableIdentity, { columns }: Batch): Step[] {
  return columns
    .filter(({ role }) => role === 'scd_id')
    .flatMap(({ name }) => [
      run(sql`create index ${ident(lookupIndex(relation).name)} on ${qualified(relation)} (${ident(name)})`),
      run(sql`analyze ${qualified(relation)} (${ident(name)})`),
    ]);
}

function lookupIndex({ schema, name }: Relation): Relation {
  return { schema, name: `${name}_ids` };
}

function finishingSteps(
  scopeId: string,
  { table, head }: TablePlan,
  working: TableIdentity,
  last: Batch,
  pinned: number,
): Step[] {
  const pins = [{ table: table.id, number: Math.min(pinned, head?.number ?? 0) }];
  return [
    ...(working.id === table.id ? moveSteps(working.relation, table.relation) : takePlaceSteps(table, working, last)),
    ...recordSteps([tableRecord(scopeId, table)]),
    ...(table.kind === 'report' ? reportViewSteps(table, last) : []),
    run(sql`analyze ${qualified(table.relation)}`),
    ...(head
      ? [run(sql`select annals.note_archived(${scopeId}::uuid, ${table.id}, ${json(head)}, '[]', ${json(pins)})`)]
      : []),
    run(sql`delete from annals.restores where scope_id = ${scopeId}::uuid and work = ${table.id}`),
  ];
}

function takePlaceSteps(table: TableIdentity, working: TableIdentity, { columns }: Batch): Step[] {
  const [target, stage] = [qualified(table.relation), qualified(working.relation)];
  const exists = ({ schema, name }: Relation): Sql => sql`annals.relation_oid(${schema}, ${name}) is not null`;
  const names = [...columns, ...ownColumnsOf(table)].map(({ name }) => ident(name));
  const row = sql`row(${join(names)})::text collate "C"`;
  const differs = sql`
    select ${inTheWay(table, table.relation, 'has other rows than the archive').message}
    from (select ${row} as cells, 1 as side from ${target} union all select ${row}, -1 from ${stage}) as sides
    group by cells
    having sum(side) <> 0
    limit 1`;
  return [
    run(sql`drop index if exists ${qualified(lookupIndex(working.relation))}`),
    ...when(exists(table.relation), [
      run(sql`lock ${target} in exclusive mode`),
      run(
        sql`insert into ${target} (${join(names)}) select ${join(names)} from ${stage} where not exists (select from ${target})`,
      ),
      refuseIf('restore_would_overwrite', differs),
      run(sql`drop table ${stage}`),
    ]),
    ...when(exists(working.relation), moveSteps(working.relation, table.relation)),
    // The trigger goes with the ledger's schema, even where the table stays.
    ...(table.kind === 'report' ? when(lacksProtection(table.relation), protectRowsSteps(table.relation)) : []),
    run(sql`delete from annals.superseded where table_id = ${table.id}::uuid`),
    run(sql`update annals.superseded set table_id = ${table.id}::uuid where table_id = ${working.id}::uuid`),
    run(sql`select annals.free_index_names(${table.relation.schema})`),
  ];
}

function lacksProtection(relation: Relation): Sql {
  return sql`not exists (
    select from pg_trigger where tgrelid = ${qualified(relation).text}::regclass and tgname = 'annals_append_only'
  )`;
}

function moveSteps(from: Relation, to: Relation): Step[] {
  return [
    ...(from.schema === to.schema ? [] : [run(sql`alter table ${qualified(from)} set schema ${ident(to.schema)}`)]),
    ...(from.name === to.name
      ? []
      : [run(sql`alter table ${qualified({ ...from, schema: to.schema })} rename to ${ident(to.name)}`)]),
  ];
}

function tableRecord(scopeId: string, { relation, ...identity }: TableIdentity): LedgerRecord {
  return {
    source: 'tables',
    content: { ...identity, scope_id: scopeId, schema_name: relation.schema, table_name: relation.name },
  };
}

function batchRecord({ id }: TableIdentity, { runId, committedAt, ...batch }: Batch): LedgerRecord {
  return { source: 'batches', content: { ...batch, table_id: id, run_id: runId, committed_at: committedAt } };
}
