import { parquetMetadata, parquetRead } from 'hyparquet';
import { ByteWriter, type ColumnSource, ParquetWriter, type SchemaElement } from 'hyparquet-writer';
import { z } from 'zod';
import type { Cell, Row } from '../../database/database.js';

export const fieldSchema = z.object({ name: z.string(), encoding: z.enum(['boolean', 'int32', 'int64', 'string']) });

/** A column of a Parquet file. */
export type Field = z.infer<typeof fieldSchema>;

interface Codec {
  readonly element: Omit<SchemaElement, 'name'>;
  /** Absent for text. */
  readonly parse?: (text: string) => unknown;
}

const CODECS: Readonly<Record<Field['encoding'], Codec>> = {
  boolean: { element: { type: 'BOOLEAN' }, parse: (text) => text === 'true' },
  int32: { element: { type: 'INT32' }, parse: Number },
  int64: { element: { type: 'INT64' }, parse: BigInt },
  string: {
    element: { type: 'BYTE_ARRAY', converted_type: 'UTF8', logical_type: { type: 'STRING' } },
  },
};

/**
 * Other types are kept as text, because Parquet or Athena cannot hold all of their values: a numeric may be NaN,
 * a date infinite, and a timestamp has microseconds.
 */
const NATIVE_TYPES = new Map<string, Field['encoding']>([
  ['boolean', 'boolean'],
  ['smallint', 'int32'],
  ['integer', 'int32'],
  ['bigint', 'int64'],
]);

/** A row group's size, in characters and a little for each cell. Its rows are all that is held in memory. */
const GROUP_SIZE = 1_000_000;
const GROUPS_PER_FILE = 20;
/** Only rows so large that their groups far exceed the size above end a file by this. */
const FILE_SIZE = 24_000_000;
const SAMPLE_ROWS = 500;
const CELL_OVERHEAD = 8;

export function encodingOf(postgresType: string): Field['encoding'] {
  return NATIVE_TYPES.get(postgresType) ?? 'string';
}

export interface ParquetFile {
  readonly content: Uint8Array;
  readonly rows: number;
}

/** Files of bounded size. The same rows in the same order give the same bytes, however they are paged. */
export async function* writeParquet(
  fields: readonly Field[],
  pages: AsyncIterable<readonly Row[]>,
): AsyncGenerator<ParquetFile> {
  const schema: SchemaElement[] = [
    { name: 'root', num_children: fields.length },
    ...fields.map(({ name, encoding }) => ({
      name,
      repetition_type: 'OPTIONAL' as const,
      ...CODECS[encoding].element,
    })),
  ];
  let file: { bytes: ByteWriter; writer: ParquetWriter } | undefined;
  const finish = async ({ bytes, writer }: NonNullable<typeof file>): Promise<ParquetFile> => {
    await writer.finish();
    return { content: bytes.getBytes(), rows: Number(writer.num_rows) };
  };

  let fileSize = 0;
  for await (const { columns, size } of rowGroups(pages, fields.length)) {
    if (!file) {
      fileSize = 0;
      const bytes = new ByteWriter();
      file = { bytes, writer: new ParquetWriter({ writer: bytes, schema }) };
    }
    const columnData = fields.map((field, index) => columnOf(field, columns[index] ?? []));
    await file.writer.write({ columnData, rowGroupSize: columns[0]?.length });
    fileSize += size;
    if (file.writer.row_groups.length === GROUPS_PER_FILE || fileSize >= FILE_SIZE) {
      yield await finish(file);
      file = undefined;
    }
  }
  if (file) yield await finish(file);
}

/** These columns of a file, a row group at a time. */
export async function* readParquet(content: Uint8Array, fields: readonly Field[]): AsyncGenerator<Row[]> {
  const file = new Uint8Array(content).buffer;
  const metadata = parquetMetadata(file);
  const columns = fields.map(({ name }) => name);
  let rowStart = 0;
  for (const group of metadata.row_groups) {
    const rowEnd = rowStart + Number(group.num_rows);
    let rows: unknown[][] = [];
    const onComplete = (read: unknown[][]): void => {
      rows = read;
    };
    await parquetRead({ file, metadata, columns, rowStart, rowEnd, onComplete });
    yield rows.map((row) => row.map(toCell));
    rowStart = rowEnd;
  }
}

function columnOf({ name, encoding }: Field, cells: Cell[]): ColumnSource {
  const { parse } = CODECS[encoding];
  const sample = cells.slice(0, SAMPLE_ROWS).filter((cell) => cell !== null);
  // The writer would build a dictionary of every column, only to find that most are of no use.
  const isVaried = new Set(sample).size > SAMPLE_ROWS / 2;
  const data = parse ? cells.map((cell) => (cell === null ? null : parse(cell))) : isVaried ? toBytes(cells) : cells;
  return { name, data, statistics: parse !== undefined, ...(isVaried ? { encoding: 'PLAIN' } : {}) };
}

/** Views of one buffer, which is several times faster than encoding each text by itself. */
function toBytes(cells: readonly Cell[]): (Uint8Array | null)[] {
  const text = cells.join('');
  const { buffer, byteOffset, length } = Buffer.from(text);
  let end = byteOffset;
  return cells.map((cell) => {
    if (cell === null) return null;
    const bytes = new Uint8Array(buffer, end, length === text.length ? cell.length : Buffer.byteLength(cell));
    end += bytes.length;
    return bytes;
  });
}

/** Each group as the cells of its columns. */
async function* rowGroups(
  pages: AsyncIterable<readonly Row[]>,
  width: number,
): AsyncGenerator<{ columns: Cell[][]; size: number }> {
  const emptyGroup = (): Cell[][] => Array.from({ length: width }, () => []);
  let columns = emptyGroup();
  let size = 0;
  for await (const page of pages) {
    for (const row of page) {
      size += addRow(columns, row);
      if (size < GROUP_SIZE) continue;
      yield { columns, size };
      columns = emptyGroup();
      size = 0;
    }
  }
  if (size > 0) yield { columns, size };
}

/** Gives the row's size. */
function addRow(columns: readonly Cell[][], row: Row): number {
  let size = 0;
  for (let index = 0; index < columns.length; index++) {
    const cell = row[index] ?? null;
    columns[index]?.push(cell);
    size += CELL_OVERHEAD + (cell?.length ?? 0);
  }
  return size;
}

function toCell(value: unknown): Cell {
  return value === null || value === undefined ? null : String(value);
}
