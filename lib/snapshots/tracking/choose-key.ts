import { z } from 'zod';
import type { Database } from '../../database/database.js';
import { ident, join, qualified, type Relation, sql } from '../../database/sql.js';
import { findColumn, isColumnName, withoutAlias } from '../../engine/expressions.js';
import type { DescribedColumn } from '../../ledger/describe.js';
import { readJson } from '../../ledger/json-queries.js';
import { isKeyless } from '../keys.js';

const indexSchema = z.object({
  columns: z.array(z.string()),
  isUnique: z.boolean(),
  /** No row can have a NULL in it, and no child table can repeat it. */
  isProof: z.boolean(),
});

export type InputIndex = z.infer<typeof indexSchema>;

/** The B-tree indexes of plain columns over all of a relation's rows: the primary key first, then the narrowest. */
export function readIndexes(database: Database, { schema, name }: Relation): Promise<InputIndex[]> {
  const query = sql`
    select jsonb_build_object(
      'columns', jsonb_agg(attname order by place),
      'isUnique', indisunique,
      'isProof', bool_and(attnotnull) and not (input.relhassubclass and input.relkind = 'r')
    )
    from pg_class as input
    join pg_namespace as namespace on namespace.oid = input.relnamespace
    join pg_index on indrelid = input.oid and indisvalid and indpred is null and indexprs is null
    join pg_class as index on index.oid = indexrelid
    join pg_am on pg_am.oid = index.relam and amname = 'btree'
    cross join unnest(indkey) with ordinality as part (number, place)
    join pg_attribute on (attrelid, attnum) = (input.oid, number) and place <= indnkeyatts
    where (nspname, input.relname) = (${schema}::name, ${name}::name)
    group by indexrelid, indisunique, indisprimary, input.relhassubclass, input.relkind
    order by indisprimary desc, bool_and(attnotnull) desc, count(*), indexrelid`;
  return readJson(database, query, indexSchema);
}

export interface KeyChoice {
  readonly relation: Relation;
  readonly columns: readonly DescribedColumn[];
  readonly indexes: readonly InputIndex[];
  /** As a model's `unique_key` has it. */
  readonly uniqueKey: readonly string[];
  /** The key that the history has now. It stays while it holds, since another one has all rows stored again. */
  readonly present: readonly string[];
}

/** The names of the columns that tell the input's rows apart. Nothing if none do: its rows are then matched by all their values. */
export async function chooseKey(database: Database, choice: KeyChoice): Promise<readonly string[] | undefined> {
  const { relation, columns, indexes, uniqueKey, present } = choice;
  const configured = uniqueKey
    .flatMap((entry) => (isColumnName(entry) ? entry : entry.split(',')))
    .map((written) => findColumn(withoutAlias(written), columns)?.name ?? '');
  const isPresent = (key: { columns: readonly string[] }): boolean => key.columns.join('\0') === present.join('\0');
  const canBeKey = (name: string): boolean => columns.some((column) => column.name === name && column.comparable);
  const candidates = [...indexes.filter(({ isUnique }) => isUnique), { columns: configured, isProof: false }]
    .filter((key) => key.columns.length > 0 && key.columns.every(canBeKey))
    .sort((one, other) => Number(isPresent(other)) - Number(isPresent(one)));

  for (const key of candidates) {
    if (key.isProof || (await tellsRowsApart(database, relation, key.columns))) return key.columns;
  }
  return undefined;
}

async function tellsRowsApart(database: Database, relation: Relation, key: readonly string[]): Promise<boolean> {
  const parts = key.map(ident);
  const query = sql`
    select to_jsonb(not exists (
      select from ${qualified(relation)} group by ${join(parts)} having count(*) > 1 or ${isKeyless(parts)}
    ))`;
  return (await readJson(database, query, z.boolean()))[0] === true;
}
