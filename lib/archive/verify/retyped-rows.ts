import { z } from 'zod';
import type { Cell, Database } from '../../database/database.js';
import { join, json, raw, type Sql, sql } from '../../database/sql.js';
import { family, isText } from '../../history/column-types.js';
import { narrowed, type Retype, widened } from '../../history/conversions.js';
import { changesAfter } from '../../history/known-at.js';
import type { History } from '../../ledger/batches.js';
import { readJson } from '../../ledger/json-queries.js';
import { valueText } from '../../reports/digest.js';
import type { TableEntry } from '../format/entries.js';
import { rowFields } from '../format/fields.js';
import type { Change } from '../format/layout.js';
import { readParquet } from '../format/parquet.js';
import { addHash, type Checksum, hashOfRow } from './checksums.js';
import type { DatabaseVerifyContext } from './context.js';

export interface RecordedRetype extends Retype {
  /** Someone else did it. Unlike our own, it may respell values or change them. */
  readonly isAdopted: boolean;
}

/** What became of a column's type after a batch. `lostTypes` no longer exist, and values that had them stay text. */
export function retypesAfter(
  history: History,
  batch: number,
  column: number,
  lostTypes: readonly string[],
): RecordedRetype[] {
  return changesAfter(history, batch).flatMap(({ kind, operations }) =>
    operations.flatMap((one) =>
      one.op === 'retype' && one.column === column && !lostTypes.includes(one.from)
        ? { ...one, isAdopted: kind === 'adopted' }
        : [],
    ),
  );
}

/** The sum of an entry's first `files` files. */
export interface RetypedSum extends Checksum {
  files: number;
}

/**
 * The total of an entry's rows in the spelling that the database can still give them, after an `alter … type` made
 * 1.5 into 1.50. A value that was changed, as by rounding, stays as it is, and so still differs.
 * It goes on from `soFar`, with a step for each file. Nothing if nobody else has retyped one of its columns.
 */
export async function checksumAsRetyped(
  { database, scopeArchive, salt, progress }: DatabaseVerifyContext,
  history: History,
  { entry, change }: { readonly entry: TableEntry; readonly change: Change },
  lostTypes: readonly string[],
  soFar: RetypedSum,
): Promise<Checksum | undefined> {
  const retyped = entry.batch.columns.flatMap(({ id, type }, index) => {
    const retypes = retypesAfter(history, entry.number, id, lostTypes);
    return retypes.some(({ isAdopted }) => isAdopted) && !lostTypes.includes(type)
      ? { index, text: respelling(type, retypes) }
      : [];
  });
  if (retyped.length === 0) return undefined;

  for (const file of entry.files.filter((one) => one.change === change).slice(soFar.files)) {
    const content = await scopeArchive.file(scopeArchive.layout.file(history.id, entry.number, file), file.sha256);
    for await (const archived of readParquet(content, rowFields(history, entry.fields))) {
      let rows = archived;
      for (const { index, text } of retyped) {
        const cells = await respell(
          database,
          text,
          rows.map((row) => row[index] ?? null),
        );
        rows = rows.map((row, position) => row.with(index, cells[position] ?? null));
      }
      for (const row of rows) addHash(soFar, hashOfRow(salt, row));
    }
    soFar.files++;
    progress.endStep();
  }
  return soFar;
}

function respell(database: Database, text: Sql, cells: readonly Cell[]): Promise<Cell[]> {
  const query = sql`
    select to_jsonb(${text})
    from jsonb_array_elements_text(${json(cells)}) with ordinality as archived (cell, position)
    order by position`;
  return readJson(database, query, z.string().nullable());
}

/** The text of `cell` after all these retypes and back, if none of them changes its value. */
function respelling(type: string, retypes: readonly RecordedRetype[]): Sql {
  let value = sql`cell::${raw(type)}`;
  const conditions: Sql[] = [];
  for (const retype of retypes) {
    if (retype.isAdopted) conditions.push(keepsValue(value, retype));
    value = widened(value, retype);
  }
  return sql`case when ${join(conditions, ' and ')} then ${retypes.reduceRight(narrowed, value)}::text else cell end`;
}

function keepsValue(value: Sql, retype: Retype): Sql {
  const { from, to } = retype;
  const after = widened(value, retype);
  // A text means what the new type makes of it when no length or scale cuts it short.
  if (isText(from) && !isText(to)) {
    return sql`${valueText(widened(value, { ...retype, to: family(to) }), to)} = ${valueText(after, to)}`;
  }
  return sql`${valueText(narrowed(after, retype), from)} = ${valueText(value, from)}`;
}
