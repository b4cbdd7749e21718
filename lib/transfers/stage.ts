import { columnsOfTable } from '../contracts/checks/columns.js';
import type { Column, Database } from '../database/database.js';
import { describeRelation, ident, join, json, qualified, raw, type Sql, sql } from '../database/sql.js';
import { selectColumns } from '../engine/replace.js';
import { AnnalsError } from '../errors.js';
import { isOwnColumn } from '../ledger/batches.js';
import { refuseIf, type Step } from '../ledger/steps.js';
import type { PostgresTable, ProjectTable } from '../project/transfer.js';
import { openRemote } from './connections.js';
import { stageCsv } from './csv-source.js';
import type { Job, Stage } from './job.js';
import { ownStatements } from './own-sql.js';
import { moveRows } from './records.js';

/** Copies the source, as it is at one moment, into the project's database. */
export async function stageSource(job: Job): Promise<Stage> {
  const { node, context, lease } = job;
  const { from } = node;
  const relation = lease.table('rows');
  const table = qualified(relation);
  const rowCount = await (from.kind === 'csv'
    ? stageCsv(job, from, table)
    : from.kind === 'postgres'
      ? stageRemote(job, from, table)
      : stageOwn(job, from, table));
  const columns = (await columnsOfTable(context.database, relation)) ?? [];
  job.findings.transfer.inputColumns = columns.map(({ name, type }) => ({ name, type }));
  return { table, columns, rowCount };
}

/** An unlogged table is emptied when the server crashes, and must not then pass for an emptied source. */
export function stageLost(): AnnalsError {
  return new AnnalsError(
    'stage_lost',
    'The database restarted and lost the copy of the source. Run the transfer again.',
  );
}

export function refuseLostStage({ table, rowCount }: Stage): Step {
  const { code, message } = stageLost();
  return refuseIf(code, sql`select ${message} from ${table} having count(*) <> ${rowCount}`);
}

async function stageOwn(job: Job, from: ProjectTable, stage: Sql): Promise<number> {
  const { database } = job.context;
  const { rows, columns } = await describeSource(job, database, from);
  const { rows: counted } = await database.execute(
    [
      sql`create unlogged table ${stage} as select ${selectColumns(columns)} from ${rows}`.text,
      sql`analyze ${stage}`.text,
      sql`select count(*) from ${stage}`.text,
    ],
    job,
  );
  return Number(counted[0]?.[0]);
}

async function stageRemote(job: Job, from: PostgresTable, stage: Sql): Promise<number> {
  const { database } = job.context;
  const { database: remote, dataset } = await openRemote(job.connections, from);
  job.findings.transfer.input = dataset;
  try {
    const { rows, columns } = await describeSource(job, remote, from);
    const definitions = await definitionsOf(database, columns);
    const cells = columns.map(({ name }) => ident(name));
    const selection = { database: remote, rows, cells, types: columns.map(({ type }) => type) };
    return await database.transact(async (transaction) => {
      await transaction.execute(sql`create unlogged table ${stage} (${join(definitions)})`.text);
      const count = await moveRows(job, selection, { transaction, driver: database.driver, table: stage });
      await transaction.execute(sql`analyze ${stage}`.text);
      return count;
    }, job);
  } finally {
    await remote.close();
  }
}

async function describeSource(
  { node, settings }: Job,
  database: Database,
  from: ProjectTable | PostgresTable,
): Promise<{ rows: Sql; columns: Column[] }> {
  if (!(await columnsOfTable(database, from.relation))) {
    const [where, fix] =
      from.kind === 'postgres'
        ? [` on the connection ${from.connection}`, 'Create it']
        : ['', node.dependsOn.some((id) => !id.startsWith('source.')) ? 'Run annals build' : 'Load it'];
    throw new AnnalsError(
      'missing_source',
      `The source ${describeRelation(from.relation)} does not exist${where}. ${fix}, or correct "from" in ${node.path}.`,
    );
  }
  const table = qualified(from.relation);
  const [query] = node.sql.collect ? ownStatements(node.sql.collect, { from: table }) : [];
  const rows = query ? sql`(${query}) as collected` : table;
  const { columns } = await database.execute([sql`select * from ${rows} limit 0`.text], { settings, readOnly: true });
  return { rows, columns: columns.filter((column) => !isOwnColumn(column)) };
}

/** A type that only the other database has, such as an enum, arrives as text. So does a name in its catalog. */
async function definitionsOf(database: Database, columns: readonly Column[]): Promise<Sql[]> {
  const known = await database.query(sql`
    select value from jsonb_array_elements_text(${json(columns.map(({ type }) => type))})
    where exists (select from pg_type where oid = to_regtype(value) and typtype in ('b', 'r', 'm') and typname !~ '^_?reg')`);
  const types = new Set(known.map(([type]) => type));
  return columns.map(
    ({ name, type }) => sql`${ident(name)} ${raw(types.has(type) ? type : type.endsWith('[]') ? 'text[]' : 'text')}`,
  );
}
