import type { Database } from '../database/database.js';
import { describeRelation, ident, join, raw, type Sql, sql } from '../database/sql.js';
import { AnnalsError } from '../errors.js';
import { counted } from '../ledger/steps.js';
import type { PostgresTable } from '../project/transfer.js';
import { checkTargetStructure, declaredColumns } from './checks.js';
import type { Delivery, Job, Stage } from './job.js';
import { mergeSteps } from './merge.js';
import { performSteps } from './perform-steps.js';
import { moveRows } from './records.js';
import { stageLost } from './stage.js';
import { inspectTarget, keyOf, routesOf } from './target-table.js';
import { type Arrival, defineRows, typedRows } from './typed-rows.js';

const ARRIVED = raw('pg_temp.annals_arrived');

/** Few enough for the 45 seconds that the Data API gives a statement. */
const PART_ROWS = 50_000;
const ADD_PARTS = sql`
  create temp table annals_record (like ${ARRIVED}) on commit drop;
  alter table ${ARRIVED} add part integer`;
const IN_PARTS = {
  shape: raw('pg_temp.annals_record'),
  mark: (before: number): Sql => sql`${Math.floor(before / PART_ROWS)}`,
};

/** Sends the rows to a temporary table and merges them, in one transaction. It needs no right to create tables. */
export async function postgresTarget(job: Job, stage: Stage, to: PostgresTable, remote: Database): Promise<Delivery> {
  const { relation } = to;
  const table = await inspectTarget(job, remote, relation, stage);
  if (!table) {
    throw new AnnalsError(
      'missing_target',
      `The target ${describeRelation(relation)} does not exist on the connection ${to.connection}. Create it, or correct "to" in ${job.node.path}.`,
    );
  }
  await checkTargetStructure(job, remote, relation, table.columns);
  const routes = routesOf(job, declaredColumns(job, stage), table);
  const key = keyOf(job, routes, table.primaryKey);
  job.findings.transfer.outputColumns = table.columns.map(({ name, type }) => ({ name, type }));

  const arrival: Arrival = { table: ARRIVED, routes, cell: (_, index) => raw(`c${index}`) };
  const types = routes.map(({ target, isConverted }) => (isConverted ? 'text' : target.type));
  const definitions = types.map((type, index) => raw(`c${index} ${type}`));
  const cells = routes.map(({ name, isConverted }) => (isConverted ? sql`${ident(name)}::text` : ident(name)));
  const selection = { database: job.context.database, rows: stage.table, cells, types };
  const parts = remote.driver === 'data-api' ? partsOf(arrival, stage) : undefined;
  const steps = [
    ...defineRows(job, arrival, key),
    ...mergeSteps(job, stage, { relation, columns: routes.map(({ name }) => name), key, parts }),
  ];

  return async () => {
    if (job.context.dryRun) return [];
    const counts = await remote.transact(
      async (transaction) => {
        await transaction.execute(sql`create temp table annals_arrived (${join(definitions)}) on commit drop`.text);
        if (parts) await transaction.execute(ADD_PARTS.text);
        const load = { transaction, driver: remote.driver, table: ARRIVED, ...(parts && IN_PARTS) };
        if ((await moveRows(job, selection, load)) !== stage.rowCount) throw stageLost();
        await transaction.execute(sql`analyze ${ARRIVED}`.text);
        const done = await performSteps(transaction, steps);
        await job.lease.confirm();
        return done;
      },
      { settings: { ...job.settings, lock_timeout: '60s' } },
    );
    return [counted(counts)];
  };
}

function partsOf(arrival: Arrival, { rowCount }: Stage): Sql[] {
  return Array.from(
    { length: Math.ceil(rowCount / PART_ROWS) },
    (_, part) => sql`(${typedRows(arrival)} where part = ${part})`,
  );
}
