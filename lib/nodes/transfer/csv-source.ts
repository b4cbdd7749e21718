import { readFile, stat } from 'node:fs/promises';
import { join as joinPath } from 'node:path';
import { resolveColumns } from '../../contracts/checks/columns.js';
import { type Column, SqlError } from '../../database/database.js';
import { ident, join, raw, type Sql, sql } from '../../database/sql.js';
import { AnnalsError, messageOf } from '../../errors.js';
import { isOwnColumn } from '../../ledger/batches.js';
import type { LogicalType, Property } from '../../project/contract.js';
import { type CsvFile, s3ObjectOf } from '../../project/transfer.js';
import { readCsv } from '../../text/csv.js';
import { didYouMean } from '../../text/suggest.js';
import { converted, refuseInexact } from './conversions.js';
import type { Job } from './job.js';
import { isAboutValues, performSteps } from './perform-steps.js';
import { loadRecords, recordOf } from './records.js';

/** A file is read whole, since its encoding and layout are judged on all of it. */
const MOST_BYTES = 64 * 1024 * 1024;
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

export async function stageCsv(job: Job, file: CsvFile, stage: Sql): Promise<number> {
  const { database } = job.context;
  const csv = readCsv(await readBytes(job, file), { file: file.label, delimiter: file.delimiter });
  job.findings.warnings.push(...csv.warnings.map((message) => ({ code: 'csv_file', message })));
  const columns = await resolveColumns(database, await typedColumns(job, file, csv.header));
  function* pages(): Generator<string[]> {
    for (let start = 0; start < csv.rows.length; start += PAGE_ROWS) {
      yield csv.rows.slice(start, start + PAGE_ROWS).map(recordOf);
    }
  }

  return database.transact(async (transaction) => {
    const texts = columns.map(({ name }) => sql`${ident(name)} text`);
    await transaction.execute(sql`create temp table annals_cells (${join(texts)})`.text);
    const count = await loadRecords(job, pages(), { transaction, driver: database.driver, table: CELLS });
    for (const column of columns.filter(({ type }) => type !== 'text')) {
      await performSteps(transaction, [refuseInexact(CELLS, ident(column.name), column)]).catch((error: unknown) => {
        const location = { file: file.label };
        if (error instanceof SqlError && isAboutValues(error.fields.sqlState)) {
          throw new AnnalsError('invalid_row', `In the column ${column.name}: ${error.message}.`, { location });
        }
        throw error;
      });
    }
    const cells = columns.map((column) => sql`${converted(ident(column.name), column)} as ${ident(column.name)}`);
    await transaction.execute(
      sql`create unlogged table ${stage} as select ${join(cells)} from ${CELLS}; drop table ${CELLS}; analyze ${stage}`
        .text,
    );
    return count;
  }, job);
}

/** Nothing is guessed from the values: 007 would become 7 in one file, and stay 007 in the next. */
async function typedColumns(job: Job, { label, columnTypes }: CsvFile, header: readonly string[]): Promise<Column[]> {
  const refusal = (code: string, message: string): AnnalsError =>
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
    const property = job.terms?.object.properties.find(({ column }) => column === name);
    const type = await spelt(job, given ?? property?.physicalType);
    if (given !== undefined && !type)
      throw refusal('bad_config', `PostgreSQL has no type ${given}. Correct column_types.`);
    columns.push({ name, type: type ?? (await spelt(job, logicalType(property))) ?? 'text' });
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
async function spelt({ context, settings }: Job, type: string | undefined): Promise<string | undefined> {
  if (!type || !/^[\w ."]+(\([\d, ]+\))?[\w ]*(\[\])*$/.test(type)) return undefined;
  try {
    const { columns } = await context.database.execute([`select cast(null as ${type})`], { settings, readOnly: true });
    return columns[0]?.type;
  } catch (error) {
    if (error instanceof SqlError && /^(42|22|3F)/.test(error.fields.sqlState ?? '')) return undefined;
    throw error;
  }
}

async function readBytes({ context, findings }: Job, file: CsvFile): Promise<Uint8Array> {
  const object = s3ObjectOf(file);
  const location = { file: file.label };
  findings.transfer.input = object
    ? { namespace: `s3://${object.bucket}`, name: object.key }
    : { namespace: 'file', name: file.label };
  try {
    const bytes = await (object ? readObject(object) : readLocal(joinPath(context.project.root, file.label)));
    if (bytes) return bytes;
  } catch (error) {
    const code = error instanceof Error && ('code' in error ? error.code : error.name);
    if (code === 'ENOENT' || code === 'NoSuchKey' || code === 'NoSuchBucket') {
      throw new AnnalsError('missing_source', 'The file does not exist. Put it there, or correct "from".', {
        location,
      });
    }
    throw new AnnalsError('unreadable_file', `The file cannot be read: ${messageOf(error)}`, { location });
  }
  throw new AnnalsError('file_too_large', 'The file is over the limit of 64 MiB. Load it with COPY instead.', {
    location,
  });
}

async function readLocal(path: string): Promise<Uint8Array | undefined> {
  return (await stat(path)).size > MOST_BYTES ? undefined : readFile(path);
}

async function readObject({ bucket, key }: { bucket: string; key: string }): Promise<Uint8Array | undefined> {
  const [{ GetObjectCommand }, { defaultClient }] = await Promise.all([
    import('@aws-sdk/client-s3'),
    import('../../archive/s3-archive.js'),
  ]);
  const client = defaultClient();
  try {
    const { Body, ContentLength = 0 } = await client.send(new GetObjectCommand({ Bucket: bucket, Key: key }));
    return ContentLength > MOST_BYTES ? undefined : await Body?.transformToByteArray();
  } finally {
    client.destroy();
  }
}
