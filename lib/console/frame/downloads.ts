/** Rows as a CSV file or a workbook. More than fits in one reply comes in parts. */
import { z } from 'zod';
import type { Column, Database, ReadOptions, Row } from '../../database/database.js';
import { join, type Sql, sql } from '../../database/sql.js';
import { UsageError } from '../../errors.js';
import { writeCsv } from '../../files/csv/export.js';
import { writeWorkbook } from '../../files/workbook/write-workbook.js';
import { readJson } from '../../ledger/json-queries.js';
import type { QueryValues } from './address.js';
import { grouped } from './format.js';
import { type Content, html } from './html.js';
import { type Download, linkWith, type PageRequest, type View } from './page.js';
import { note } from './parts.js';
import { table } from './table.js';

/** Lambda's reply stops at 6 MB, and base64 adds a third. */
export const PART_BYTES = 3_500_000;
/** More than a CSV's quotes and comma, and than what is left of a workbook's markup once it is compressed. */
const CELL_BYTES = 8;

const MEDIA_TYPES = {
  csv: 'text/csv; charset=utf-8',
  xlsx: 'application/vnd.openxmlformats-officedocument.spreadsheetml.sheet',
};

export const fileQuery = z.object({
  format: z.enum(['csv', 'xlsx']).default('csv'),
  part: z.coerce.number().int().min(1).optional(),
});

/** `bytesSoFar` is the size of this part and those before it. */
const partSchema = z.object({ offset: z.number(), count: z.number(), bytesSoFar: z.number() });
type Part = z.infer<typeof partSchema>;

export interface FileRows {
  readonly columns: readonly Column[];
  parts(): Promise<Part[]>;
  read(part: Part): Promise<readonly Row[]>;
}

interface FileQuery {
  readonly rows: Sql;
  /** Each `value` is an expression over `rows`, as is the order, which must leave no ties. */
  readonly columns: readonly (Column & { readonly value: Sql })[];
  readonly order: Sql;
  readonly options: ReadOptions;
}

export function rowsOfQuery(database: Database, { rows, columns, order, options }: FileQuery): FileRows {
  const texts = join(columns.map(({ value }) => sql`(${value})::text`));
  const parts = sql`
    select jsonb_build_object('offset', min(place) - 1, 'count', count(*), 'bytesSoFar', max(bytes))
    from (
      select row_number() over in_order as place,
        sum(octet_length(row(${texts})::text) + ${CELL_BYTES * columns.length}) over in_order as bytes
      from (${rows}) as listed
      window in_order as (order by ${order} rows unbounded preceding)
    ) as measured
    group by bytes / ${PART_BYTES}
    order by min(place)`;
  return {
    columns,
    parts: () => readJson(database, parts, partSchema, options),
    read({ offset, count }) {
      const page = sql`
        select to_jsonb(array[${texts}])
        from (select * from (${rows}) as listed order by ${order} limit ${count} offset ${offset}) as listed
        order by ${order}`;
      return readJson(database, page, z.array(z.string().nullable()), options);
    },
  };
}

export function rowsInMemory(columns: readonly Column[], rows: readonly Row[]): FileRows {
  const parts = new Map<number, Part>();
  let bytes = 0;
  for (const [offset, row] of rows.entries()) {
    bytes += Buffer.byteLength(JSON.stringify(row)) + CELL_BYTES * columns.length;
    const number = Math.floor(bytes / PART_BYTES);
    const part = parts.get(number) ?? { offset, count: 0 };
    parts.set(number, { ...part, count: part.count + 1, bytesSoFar: bytes });
  }
  return {
    columns,
    parts: async () => [...parts.values()],
    read: async ({ offset, count }) => rows.slice(offset, offset + count),
  };
}

/** The file, or the part that was asked for. If there are several and none was, a page that lists them. */
export async function fileOrParts(
  request: PageRequest<string, z.infer<typeof fileQuery>>,
  heading: Pick<View, 'parents'> & { readonly words: readonly string[] },
  source: FileRows,
): Promise<Download | View> {
  const { format, part: wanted } = request.query;
  const parts = await source.parts();
  if (parts.length > 1 && wanted === undefined) return partsPage(request, heading, parts);
  const part = parts[(wanted ?? 1) - 1];
  if (!part && wanted !== undefined) throw new UsageError('unknown_page', `This download has no part ${wanted}.`);

  const rows = part ? await source.read(part) : [];
  const [names, types] = [source.columns.map(({ name }) => name), source.columns.map(({ type }) => type)];
  const words = [...heading.words, ...(parts.length > 1 ? [`part ${wanted} of ${parts.length}`] : [])];
  // Without the byte order mark, Excel misreads accents.
  const bytes =
    format === 'csv' ? Buffer.from(`\ufeff${writeCsv(names, rows)}`) : await writeWorkbook(names, types, rows);
  return downloadOf(words, format, bytes);
}

/** The file's name is made of `words`. */
export function downloadOf(words: readonly string[], format: keyof typeof MEDIA_TYPES, bytes: Uint8Array): Download {
  const name = words.map((word) => [...word.replace(/[^\p{L}\p{N}_]+/gu, '-')].slice(0, 40).join('')).join('-');
  return { fileName: `${name}.${format}`, mediaType: MEDIA_TYPES[format], bytes };
}

/** Nothing in a written site. */
export function downloadLinks({ viewer, link }: PageRequest, path: string, query: QueryValues = {}): Content {
  if (!viewer) return undefined;
  const to = (format: string): string => link(`${path}/download`, { ...query, format });
  return html`<span>Download all as <a href="${to('xlsx')}">Excel</a> or <a href="${to('csv')}">CSV</a></span>`;
}

function partsPage(request: PageRequest, { parents = [] }: Pick<View, 'parents'>, parts: readonly Part[]): View {
  const numbered = parts.map((part, index) => ({ ...part, number: index + 1 }));
  return {
    title: `Download in ${parts.length} parts`,
    parents,
    body: [
      note('These rows are too many for one file. Each part has the headings, and together they have every row once.'),
      table(numbered, {
        name: 'Parts',
        columns: [
          {
            heading: 'File',
            cell: ({ number }) => html`<a href="${linkWith(request, { part: number })}">Part ${number}</a>`,
          },
          { heading: 'Rows', cell: ({ offset, count }) => `${grouped(offset + 1)}–${grouped(offset + count)}` },
        ],
      }),
    ],
  };
}
