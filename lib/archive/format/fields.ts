import { ownColumnsOf } from '../../history/operations.js';
import { CLOSED_BY, type HistoryColumn, OPENED_BY, type TableIdentity } from '../../ledger/batches.js';
import { encodingOf, type Field } from './parquet.js';

/** In every file: the batch whose entry it belongs to. */
export const BATCH_FIELD = 'annals_batch';

/**
 * The Parquet columns of the last of these batches, oldest first. Readers match columns by name across files, so a
 * column keeps its first name through renames, and takes a new one when its encoding changes.
 */
export function fieldsOf(
  batches: readonly { readonly columns: readonly Pick<HistoryColumn, 'id' | 'name' | 'type'>[] }[],
): Field[] {
  const taken = new Set([OPENED_BY, CLOSED_BY, BATCH_FIELD]);
  const known = new Map<string, Field>();
  let fields: Field[] = [];
  for (const { columns } of batches) {
    fields = columns.map(({ id, name, type }) => {
      const encoding = encodingOf(type);
      const field = known.get(`${id} ${encoding}`) ?? { name: freeName(name, taken), encoding };
      known.set(`${id} ${encoding}`, field);
      taken.add(field.name);
      return field;
    });
  }
  return fields;
}

/** The columns of a row: the table's, then our own. */
export function rowFields(table: Pick<TableIdentity, 'kind'>, fields: readonly Field[]): Field[] {
  return [...fields, ...ownColumnsOf(table).map(({ name, type }) => ({ name, encoding: encodingOf(type) }))];
}

export function fileFields(table: Pick<TableIdentity, 'kind'>, fields: readonly Field[]): Field[] {
  return [...rowFields(table, fields), { name: BATCH_FIELD, encoding: 'int32' }];
}

function freeName(column: string, taken: ReadonlySet<string>): string {
  const plain = column
    .toLowerCase()
    .replace(/\W+/g, '_')
    .replace(/^(?![a-z])/, 'c');
  let name = plain;
  for (let copy = 2; taken.has(name); copy++) name = `${plain}_${copy}`;
  return name;
}
