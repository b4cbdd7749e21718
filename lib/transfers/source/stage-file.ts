import { columnsOfTable } from '../../contracts/checks/columns.js';
import type { Column } from '../../database/database.js';
import { ident, join, raw, type Sql, sql } from '../../database/sql.js';
import { contractedType } from '../../engine/files/contract-types.js';
import { formattedType, typeFile } from '../../engine/files/type-file.js';
import type { ErrorCode } from '../../error-codes.js';
import { AnnalsError } from '../../errors.js';
import { cellTypeOf } from '../../files/cells/cell-type.js';
import type { WantedColumn } from '../../files/cells/type-cells.js';
import { matchHeaders } from '../../files/table/headers.js';
import { readTable } from '../../files/table/read-table.js';
import type { Table } from '../../files/table/table.js';
import { didYouMean } from '../../files/text/suggest.js';
import { isOwnColumn } from '../../ledger/batches.js';
import type { CsvFile } from '../../project/manifest.js';
import type { ActiveTransfer } from '../active-transfer.js';
import { openRemote } from '../connections.js';
import { loadRecords, recordOf } from '../records.js';
import { readBytes } from './file-bytes.js';

const PAGE_ROWS = 10_000;

export async function stageFile(transfer: ActiveTransfer, file: CsvFile, stage: Sql): Promise<number> {
  const { context, findings } = transfer;
  const { database } = context;
  const table = await readTable(await readBytes(transfer, file), { ...file, file: file.label, use: 'transfer' });
  const { columns, rows } = await typeFile(context, table, await wantedColumns(transfer, file, table));
  findings.warnings.push(...table.warnings.map((message) => ({ code: 'csv_file', message })));
  function* pages(): Generator<string[]> {
    for (let start = 0; start < rows.length; start += PAGE_ROWS)
      yield rows.slice(start, start + PAGE_ROWS).map(recordOf);
  }

  return database.transact(async (transaction) => {
    const definitions = columns.map(({ name, type }) => sql`${ident(name)} ${raw(type)}`);
    await transaction.execute(sql`create unlogged table ${stage} (${join(definitions)})`.text);
    const count = await loadRecords(transfer, pages(), { transaction, driver: database.driver, table: stage });
    await transaction.execute(sql`analyze ${stage}`.text);
    return count;
  }, transfer);
}

/** Nothing is guessed from the values: 007 would become 7 in one file, and stay 007 in the next. */
async function wantedColumns(transfer: ActiveTransfer, file: CsvFile, table: Table): Promise<WantedColumn[]> {
  const { context, contracted, node } = transfer;
  const refusal = (code: ErrorCode, message: string): AnnalsError =>
    new AnnalsError(code, message, { location: { file: file.label } });
  const properties = contracted?.object.properties ?? [];
  const ofTarget = await targetColumns(transfer);
  const [inContract = [], inTarget = [], inKey = [], declared = []] = [
    properties.map(({ column }) => column),
    ofTarget.map(({ name }) => name),
    node.key,
    Object.keys(file.columnTypes),
  ].map((names) => matchHeaders(table, names));
  const absent = Object.keys(file.columnTypes).find((name) => !declared.includes(name));
  if (absent !== undefined) {
    const hint = didYouMean(absent, table.header);
    throw refusal('structure_mismatch', `column_types names ${absent}, which the file lacks.${hint}`);
  }

  const columns: WantedColumn[] = [];
  for (const [index, header] of table.header.entries()) {
    const declaredName = declared[index];
    const name = inContract[index] ?? inKey[index] ?? inTarget[index] ?? declaredName ?? header;
    if (Buffer.byteLength(name) > 63 || isOwnColumn({ name })) {
      const problem = "its name is over 63 bytes, or one of annals' own";
      throw refusal('structure_mismatch', `Rename the column "${name}": ${problem}.`);
    }
    const given = declaredName === undefined ? undefined : file.columnTypes[declaredName];
    const property = properties.find(({ column }) => column === name);
    const type = await (given === undefined
      ? contractedType(context, property, table, index)
      : formattedType(context, given));
    if (given !== undefined && !type) {
      throw refusal('bad_config', `PostgreSQL has no type ${given}. Correct column_types.`);
    }
    columns.push({ name, type: type ?? ofTarget.find((column) => column.name === name)?.type ?? 'text' });
  }
  return columns;
}

/** Of another database, a type that this one may lack is `text` here, and is converted there. */
async function targetColumns({ node: { to }, context, connections }: ActiveTransfer): Promise<readonly Column[]> {
  if (to.kind === 'dynamodb') return [];
  if (to.kind === 'project') return (await columnsOfTable(context.database, to.relation)) ?? [];
  const { database } = await openRemote(connections, to);
  try {
    const columns = (await columnsOfTable(database, to.relation)) ?? [];
    const isCommon = (type: string): boolean =>
      cellTypeOf(type).kind !== 'other' || /^(?:uuid|jsonb?|time|interval)\b/.test(type);
    return columns.map(({ name, base }) => ({ name, type: isCommon(base) ? base : 'text' }));
  } finally {
    await database.close();
  }
}
