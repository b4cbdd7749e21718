import { type Column, isDataException } from '../../database/database.js';
import { ident, join, raw, type Sql, sql } from '../../database/sql.js';
import type { NodeContext } from '../../engine/context.js';
import { AnnalsError } from '../../errors.js';
import type { Csv } from '../../files/csv/csv.js';
import { type SeedTable, typeSeed } from '../../files/seeds/table.js';
import { family } from '../../history/column-types.js';
import { renameChain } from '../../history/evolution.js';
import { type Upload, uploadedRows, uploadRows } from '../../ledger/uploads.js';

export interface ExtractTable {
  readonly upload: Upload;
  readonly rows: Sql;
  readonly warnings: readonly string[];
}

export interface Expectations {
  readonly file: string;
  /** The columns that the extract stands for, as far as the database knows them. */
  readonly known: readonly Column[];
  readonly renamed: Readonly<Record<string, string>>;
  /** The one column whose type is worth a guess. */
  readonly timeColumn: string | undefined;
}

/**
 * Sends an extract to the database, under today's column names. A column takes its known type if that holds every
 * value exactly, and is text otherwise: a guess made file by file would differ from one to the next.
 */
export async function uploadExtract(context: NodeContext, csv: Csv, expected: Expectations): Promise<ExtractTable> {
  const { file, known, timeColumn } = expected;
  const names = csv.header.map((name) => todaysName(name, expected));
  const twice = names.find((name, index) => names.indexOf(name) !== index);
  if (twice !== undefined) {
    throw new AnnalsError('rename_conflict', `After the renames, two columns are called ${twice}. Remove one rename.`, {
      location: { file, line: 1 },
    });
  }
  const warnings = [...csv.warnings];
  const asText = (index: number, type: string): SeedTable => {
    warnings.push(`${file}: ${names[index]} has values that are no ${type}, so it is read as text.`);
    return typeColumn(index, 'text');
  };
  const typeColumn = (index: number, type: string | undefined): SeedTable => {
    const column = { ...csv, header: ['value'], rows: csv.rows.map((row) => [row[index] ?? '']), warnings: [] };
    const timezone = context.project.manifest.timezone;
    return typeSeed(column, { file, columnTypes: {}, tableTypes: type ? { value: type } : {}, timezone });
  };
  const typed = names.map((name, index) => {
    const type = known.find((column) => column.name === name)?.type;
    try {
      return typeColumn(index, type ?? (name.toLowerCase() === timeColumn?.toLowerCase() ? undefined : 'text'));
    } catch (error) {
      if (!(error instanceof AnnalsError) || type === undefined) throw error;
      return asText(index, type);
    }
  });

  const upload = await uploadRows(
    context.database,
    csv.rows.map((_, row) => typed.map(({ rows }) => rows[row]?.[0] ?? null)),
  );
  const values: Sql[] = [];
  for (const [index, name] of names.entries()) {
    const wanted = typed[index]?.columns[0]?.type ?? 'text';
    const type = wanted === 'text' ? wanted : await fittingType(context, upload, index, wanted);
    if (type === 'text' && wanted !== 'text') asText(index, wanted);
    values.push(sql`(cells->>${index})::${raw(type)} as ${ident(name)}`);
  }
  return { upload, warnings, rows: sql`select ${join(values)} from ${uploadedRows(upload.hash)} as extract` };
}

function todaysName(header: string, { known, renamed }: Expectations): string {
  const chain = renameChain(header, renamed);
  const isKnown = (name: string): boolean => known.some((column) => column.name === name);
  const inOtherCase = known.find((column) => chain.some((name) => name.toLowerCase() === column.name.toLowerCase()));
  return chain.findLast(isKnown) ?? inOtherCase?.name ?? chain.at(-1) ?? header;
}

/** The type itself, or the same without its length or scale, or text. */
async function fittingType(context: NodeContext, upload: Upload, index: number, type: string): Promise<string> {
  const loose = family(type) === 'character' ? 'text' : family(type);
  const cell = sql`(cells->>${index})`;
  const isCut =
    loose === type
      ? sql`${cell}::${raw(type)} is null and ${cell} is not null`
      : sql`${cell}::${raw(type)} <> ${cell}::${raw(loose)}`;
  try {
    const cut = sql`select count(*) from ${uploadedRows(upload.hash)} as extract where ${isCut}`;
    const { rows } = await context.database.execute([cut.text], { settings: context.settings, readOnly: true });
    return rows[0]?.[0] === '0' ? type : loose;
  } catch (error) {
    if (!isDataException(error)) throw error;
    return loose === type ? 'text' : fittingType(context, upload, index, loose);
  }
}
