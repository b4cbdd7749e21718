import { columnsOfTable } from '../../contracts/checks/columns.js';
import type { Column, Database } from '../../database/database.js';
import { describeRelation, ident, join, json, qualified, raw, type Sql, sql } from '../../database/sql.js';
import { selectColumns } from '../../engine/replace.js';
import { AnnalsError } from '../../errors.js';
import { isOwnColumn } from '../../ledger/batches.js';
import { refuseIf, type Step } from '../../ledger/steps.js';
import type { PostgresTable, ProjectTable } from '../../project/manifest.js';
import type { ActiveTransfer, Stage } from '../active-transfer.js';
import { openRemote } from '../connections.js';
import { ownStatements } from '../own-sql.js';
import { moveRows } from '../records.js';
import { stageFile } from './stage-file.js';

/** Copies the source, as it is at one moment, into the project's database. */
export async function stageSource(transfer: ActiveTransfer): Promise<Stage> {
  const { node, context, lease } = transfer;
  const { from } = node;
  const relation = lease.table('rows');
  const table = qualified(relation);
  const rowCount = await (from.kind === 'csv'
    ? stageFile(transfer, from, table)
    : from.kind === 'postgres'
      ? stageRemote(transfer, from, table)
      : stageOwn(transfer, from, table));
  const columns = (await columnsOfTable(context.database, relation)) ?? [];
  transfer.findings.details.inputColumns = columns.map(({ name, type }) => ({ name, type }));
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

async function stageOwn(transfer: ActiveTransfer, from: ProjectTable, stage: Sql): Promise<number> {
  const { database } = transfer.context;
  const { rows, columns } = await describeSource(transfer, database, from);
  const { rows: counted } = await database.execute(
    [
      sql`create unlogged table ${stage} as select ${selectColumns(columns)} from ${rows}`.text,
      sql`analyze ${stage}`.text,
      sql`select count(*) from ${stage}`.text,
    ],
    transfer,
  );
  return Number(counted[0]?.[0]);
}

async function stageRemote(transfer: ActiveTransfer, from: PostgresTable, stage: Sql): Promise<number> {
  const { database } = transfer.context;
  const { database: remote, dataset } = await openRemote(transfer.connections, from);
  transfer.findings.details.input = dataset;
  try {
    const { rows, columns } = await describeSource(transfer, remote, from);
    const definitions = await definitionsOf(database, columns);
    const cells = columns.map(({ name }) => ident(name));
    const selection = { database: remote, rows, cells, types: columns.map(({ type }) => type) };
    return await database.transact(async (transaction) => {
      await transaction.execute(sql`create unlogged table ${stage} (${join(definitions)})`.text);
      const count = await moveRows(transfer, selection, { transaction, driver: database.driver, table: stage });
      await transaction.execute(sql`analyze ${stage}`.text);
      return count;
    }, transfer);
  } finally {
    await remote.close();
  }
}

async function describeSource(
  { node, settings }: ActiveTransfer,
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
