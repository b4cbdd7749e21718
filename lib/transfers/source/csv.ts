import { resolveColumns, type TableColumn } from '../../contracts/checks/columns.js';
import { accepts } from '../../contracts/types.js';
import { type Column, isBadValueState, SqlError } from '../../database/database.js';
import { ident, join, raw, type Sql, sql } from '../../database/sql.js';
import type { ErrorCode } from '../../error-codes.js';
import { AnnalsError } from '../../errors.js';
import { type Csv, readCsv } from '../../files/csv/csv.js';
import { typeSeed } from '../../files/seeds/table.js';
import { didYouMean } from '../../files/text/suggest.js';
import { isOwnColumn } from '../../ledger/batches.js';
import type { LogicalType, Property } from '../../project/contract.js';
import type { CsvFile } from '../../project/manifest.js';
import type { ActiveTransfer } from '../active-transfer.js';
import { converted, refuseInexact } from '../conversions.js';
import { performSteps } from '../perform-steps.js';
import { loadRecords, recordOf } from '../records.js';
import { readBytes } from './file-bytes.js';

const PAGE_ROWS = 10_000;
const CELLS = raw('pg_temp.annals_cells');

const LOGICAL_TYPES: Readonly<Record<LogicalType, string>> = {
  string: 'text',
  integer: 'bigint',
  number: 'numeric',
  boolean: 'boolean',
  date: 'date',
  timestamp: 'timestamptz',
  time: 'time',
  object: 'jsonb',
  array: 'jsonb',
};

export async function stageCsv(transfer: ActiveTransfer, file: CsvFile, stage: Sql): Promise<number> {
  const { database } = transfer.context;
  const csv = readCsv(await readBytes(transfer, file), { file: file.label, delimiter: file.delimiter });
  const columns = await resolveColumns(database, await typedColumns(transfer, file, csv.header));
  const { rows, warnings } = readTypedCells(csv, columns, file);
  transfer.findings.warnings.push(...warnings.map((message) => ({ code: 'csv_file', message })));
  function* pages(): Generator<string[]> {
    for (let start = 0; start < rows.length; start += PAGE_ROWS)
      yield rows.slice(start, start + PAGE_ROWS).map(recordOf);
  }

  return database.transact(async (transaction) => {
    const texts = columns.map(({ name }) => sql`${ident(name)} text`);
    await transaction.execute(sql`create temp table annals_cells (${join(texts)})`.text);
    const count = await loadRecords(transfer, pages(), { transaction, driver: database.driver, table: CELLS });
    for (const [index, column] of columns.entries()) {
      if (column.type === 'text') continue;
      await performSteps(transaction, [refuseInexact(CELLS, ident(column.name), column)]).catch((error: unknown) => {
        const isCast = error instanceof SqlError && isBadValueState(error.fields.sqlState);
        if (!isCast && !(error instanceof AnnalsError && error.code === 'invalid_row')) throw error;
        // The database quotes the value, and does not know its line.
        const row = rows.findIndex(({ [index]: cell }) =>
          [`"${cell}"`, `'${cell}'`].some((quoted) => error.message.includes(quoted)),
        );
        const message = isCast
          ? `In the column ${column.name}: ${error.message}. Correct the value, or name another type in column_types.`
          : error.message;
        throw new AnnalsError('invalid_row', message, {
          location: { file: file.label, line: row < 0 ? undefined : csv.lineOf(row) },
        });
      });
    }
    const cells = columns.map((column) => sql`${converted(ident(column.name), column)} as ${ident(column.name)}`);
    await transaction.execute(
      sql`create unlogged table ${stage} as select ${join(cells)} from ${CELLS}; drop table ${CELLS}; analyze ${stage}`
        .text,
    );
    return count;
  }, transfer);
}

/** A column that is no text is read as a seed's with that type: with decimal commas, and blank or `null` as null. */
function readTypedCells(
  csv: Csv,
  columns: readonly TableColumn[],
  { label: file }: CsvFile,
): { rows: string[][]; warnings: string[] } {
  const places = columns.flatMap((column, index) =>
    accepts('string', column) || accepts('object', column) ? [] : index,
  );
  const pick = <Cell>(row: readonly Cell[]): Cell[] => places.flatMap((place) => row[place] ?? []);
  const columnTypes = Object.fromEntries(pick(columns).map(({ name, base }) => [name, base]));
  const typed = typeSeed({ ...csv, header: pick(csv.header), rows: csv.rows.map(pick) }, { file, columnTypes });
  for (const [row, cells] of csv.rows.entries()) {
    for (const [index, place] of places.entries()) cells[place] = typed.rows[row]?.[index] ?? '';
  }
  return { rows: csv.rows, warnings: typed.warnings };
}

/** Nothing is guessed from the values: 007 would become 7 in one file, and stay 007 in the next. */
async function typedColumns(
  transfer: ActiveTransfer,
  { label, columnTypes }: CsvFile,
  header: readonly string[],
): Promise<Column[]> {
  const refusal = (code: ErrorCode, message: string): AnnalsError =>
    new AnnalsError(code, message, { location: { file: label } });
  const absent = Object.keys(columnTypes).find((name) => !header.includes(name));
  if (absent !== undefined) {
    throw refusal(
      'structure_mismatch',
      `column_types names ${absent}, which the file lacks.${didYouMean(absent, header)}`,
    );
  }
  const columns: Column[] = [];
  for (const name of header) {
    if (Buffer.byteLength(name) > 63 || isOwnColumn({ name })) {
      throw refusal(
        'structure_mismatch',
        `Rename the column "${name}": its name is over 63 bytes, or one of annals' own.`,
      );
    }
    const given = Object.hasOwn(columnTypes, name) ? columnTypes[name] : undefined;
    const property = transfer.contracted?.object.properties.find(({ column }) => column === name);
    const type = await formattedType(transfer, given ?? property?.physicalType);
    if (given !== undefined && !type)
      throw refusal('bad_config', `PostgreSQL has no type ${given}. Correct column_types.`);
    columns.push({ name, type: type ?? (await formattedType(transfer, logicalType(property))) ?? 'text' });
  }
  return columns;
}

function logicalType(property: Property | undefined): string | undefined {
  const type = property?.logicalType && LOGICAL_TYPES[property.logicalType];
  const zoned = property?.options.timezone;
  if (type === 'timestamptz' && zoned === false) return 'timestamp';
  return type === 'time' && zoned ? 'timetz' : type;
}

/** A type as `format_type` spells it. Nothing if PostgreSQL does not know it. */
async function formattedType(
  { context, settings }: ActiveTransfer,
  type: string | undefined,
): Promise<string | undefined> {
  if (!type || !/^[\w ."]+(\([\d, ]+\))?[\w ]*(\[\])*$/.test(type)) return undefined;
  try {
    const { columns } = await context.database.execute([`select cast(null as ${type})`], { settings, readOnly: true });
    return columns[0]?.type;
  } catch (error) {
    if (error instanceof SqlError && /^(42|22|3F)/.test(error.fields.sqlState ?? '')) return undefined;
    throw error;
  }
}
