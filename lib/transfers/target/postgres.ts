import type { Database } from '../../database/database.js';
import { describeRelation, ident, join, qualified, type Relation, raw, type Sql, sql } from '../../database/sql.js';
import { AnnalsError } from '../../errors.js';
import { counted, named } from '../../ledger/steps.js';
import type { PostgresTable } from '../../project/manifest.js';
import type { ActiveTransfer, Stage, TargetWriter } from '../active-transfer.js';
import { checkTargetStructure, declaredColumns } from '../checks.js';
import { performSteps } from '../perform-steps.js';
import { moveRows } from '../records.js';
import { stageLost } from '../source/stage.js';
import { mergeSteps } from './merge.js';
import { inspectTarget, keyOf, mapColumns } from './table.js';
import { defineRows, type LoadedRows, typedRows } from './typed-rows.js';

const ARRIVED = raw('pg_temp.annals_arrived');

/** Few enough for the 45 seconds that the Data API gives a statement. */
const PART_ROWS = 50_000;
const ADD_PARTS = sql`
  create temp table annals_record (like ${ARRIVED}) on commit drop;
  alter table ${ARRIVED} add part integer`;
const IN_PARTS = {
  shape: raw('pg_temp.annals_record'),
  extraCell: (before: number): Sql => sql`${Math.floor(before / PART_ROWS)}`,
};

/** Sends the rows to a temporary table and merges them, in one transaction. It needs no right to create tables. */
export async function postgresTarget(
  transfer: ActiveTransfer,
  stage: Stage,
  to: PostgresTable,
  remote: Database,
): Promise<TargetWriter> {
  const { relation } = to;
  const table = await inspectTarget(transfer, remote, relation, stage);
  if (!table) {
    throw new AnnalsError(
      'missing_target',
      `The target ${describeRelation(relation)} does not exist on the connection ${to.connection}. Create it, or correct "to" in ${transfer.node.path}.`,
    );
  }
  await checkTargetStructure(transfer, remote, relation, table.columns);
  const mappings = mapColumns(transfer, declaredColumns(transfer, stage), table);
  const key = keyOf(transfer, mappings, table.primaryKey);
  transfer.findings.details.outputColumns = table.columns.map(({ name, type }) => ({ name, type }));

  const loaded: LoadedRows = { table: ARRIVED, mappings, cell: (_, index) => raw(`c${index}`) };
  const types = mappings.map(({ target, isConverted }) => (isConverted ? 'text' : target.type));
  const definitions = types.map((type, index) => raw(`c${index} ${type}`));
  const cells = mappings.map(({ name, isConverted }) => (isConverted ? sql`${ident(name)}::text` : ident(name)));
  const selection = { database: transfer.context.database, rows: stage.table, cells, types };
  const parts = remote.driver === 'data-api' ? partsOf(loaded, stage) : undefined;
  const steps = [
    ...defineRows(transfer, loaded, key),
    ...mergeSteps(transfer, stage, { relation, columns: mappings.map(({ name }) => name), key, parts }),
  ];

  return async () => {
    if (transfer.context.dryRun) return [];
    const counts = await remote.transact(
      async (transaction) => {
        await transaction.execute(awaitWriters(relation).text);
        await transaction.execute(sql`create temp table annals_arrived (${join(definitions)}) on commit drop`.text);
        if (parts) await transaction.execute(ADD_PARTS.text);
        const load = { transaction, driver: remote.driver, table: ARRIVED, ...(parts && IN_PARTS) };
        if ((await moveRows(transfer, selection, load)) !== stage.rowCount) throw stageLost();
        await transaction.execute(sql`analyze ${ARRIVED}`.text);
        const done = await performSteps(transaction, steps);
        await transfer.lease.confirm();
        return done;
      },
      { settings: transfer.settings },
    );
    return named('count the rows', counted(counts));
  };
}

/** Times out before the rows are sent if the merge would. It keeps no lock, so writers go on during the load. */
function awaitWriters(relation: Relation): Sql {
  const block = sql`
    begin
      lock table ${qualified(relation)} in share row exclusive mode;
      raise sqlstate 'AN000';
    exception when sqlstate 'AN000' then null;
    end`;
  return sql`do ${block.text}`;
}

function partsOf(loaded: LoadedRows, { rowCount }: Stage): Sql[] {
  return Array.from(
    { length: Math.ceil(rowCount / PART_ROWS) },
    (_, part) => sql`(${typedRows(loaded)} where part = ${part})`,
  );
}
