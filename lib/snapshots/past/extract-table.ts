import type { Column } from '../../database/database.js';
import { ident, join, raw, type Sql, sql } from '../../database/sql.js';
import type { NodeContext } from '../../engine/context.js';
import { contractedType } from '../../engine/files/contract-types.js';
import { typeFile } from '../../engine/files/type-file.js';
import { AnnalsError } from '../../errors.js';
import type { WantedColumn } from '../../files/cells/type-cells.js';
import { matchHeaders } from '../../files/table/headers.js';
import type { Table } from '../../files/table/table.js';
import { renameChain } from '../../history/evolution.js';
import { type Upload, uploadedRows, uploadRows } from '../../ledger/uploads.js';
import type { Property } from '../../project/contract.js';

export interface ExtractTable {
  readonly upload: Upload;
  readonly rows: Sql;
  readonly warnings: readonly string[];
}

export interface Expectations {
  /** The columns that the extract stands for, as far as the database knows them. */
  readonly known: readonly Column[];
  /** What contracts declare of them. */
  readonly properties: readonly Property[];
  /** Other columns that the snapshot's config names. */
  readonly named: readonly string[];
  readonly renamed: Readonly<Record<string, string>>;
  /** The one column whose type is worth a guess. */
  readonly timeColumn: string | undefined;
}

/**
 * Sends an extract to the database, under today's column names and in their known types. Any other column is text: a
 * guess made file by file would differ from one to the next.
 */
export async function uploadExtract(context: NodeContext, table: Table, expected: Expectations): Promise<ExtractTable> {
  const { known, properties, renamed, timeColumn } = expected;
  const wanted: WantedColumn[] = [];
  for (const [index, name] of todaysNames(table, expected).entries()) {
    const column =
      known.find((one) => one.name === name) ?? known.find((one) => renameChain(one.name, renamed).includes(name));
    const property = properties.find((one) => one.column === name);
    const type = column?.type ?? (await contractedType(context, property, table, index));
    const isTime = name.toLowerCase() === timeColumn?.toLowerCase();
    wanted.push({ name, type: type ?? (isTime ? undefined : 'text') });
  }
  const { columns, rows } = await typeFile(context, table, wanted);
  const upload = await uploadRows(context.database, rows);
  const values = columns.map(({ name, type }, index) => sql`(cells->>${index})::${raw(type)} as ${ident(name)}`);
  const query = sql`select ${join(values)} from ${uploadedRows(upload.hash)} as extract`;
  return { upload, warnings: table.warnings, rows: query };
}

function todaysNames(table: Table, { known, properties, named, renamed }: Expectations): string[] {
  const today = [...known.map(({ name }) => name), ...properties.map(({ column }) => column)];
  const [current, renames, inConfig] = [today, Object.entries(renamed).flat(), named].map((names) =>
    matchHeaders(table, names),
  );
  const names = table.header.map((header, index) => {
    const chain = renameChain(renames?.[index] ?? header, renamed);
    const latest = chain.at(-1) ?? header;
    const [inOtherSpelling] = chain.length > 1 ? matchHeaders({ ...table, header: [latest] }, today) : [];
    const spelt = chain.findLast((name) => today.includes(name)) ?? inOtherSpelling ?? current?.[index];
    return spelt ?? (chain.length > 1 ? latest : (inConfig?.[index] ?? latest));
  });
  const twice = names.find((name, index) => names.indexOf(name) !== index);
  if (twice === undefined) return names;
  throw new AnnalsError('rename_conflict', `After the renames, two columns are called ${twice}. Remove one rename.`, {
    location: { file: table.options.file, line: table.headerLine },
  });
}
