import { z } from 'zod';
import type { Database } from '../database/database.js';
import { describeRelation, qualified, type Relation, sql } from '../database/sql.js';
import { UsageError } from '../errors.js';
import { readJson } from '../ledger/json-queries.js';
import { columnsOfTable } from './checks/columns.js';
import { type Mapping, Numeral } from './read/document.js';
import { logicalTypeOf } from './types.js';

const factsSchema = z.object({
  name: z.string().nullable(),
  comment: z.string().nullable(),
  notNull: z.boolean().nullable(),
  unique: z.boolean(),
  keyPosition: z.number().nullable(),
  labels: z.array(z.string()),
});

/** An object that the table keeps today, from what its catalog guarantees. Nothing is guessed from rows. */
export async function draftObject(
  database: Database,
  relation: Relation,
  physicalName: string | undefined,
): Promise<Mapping> {
  const columns = await columnsOfTable(database, relation);
  if (!columns)
    throw new UsageError('missing_table', `${describeRelation(relation)} does not exist. Name a table or a view.`);
  const table = sql`${qualified(relation).text}::regclass`;
  const facts = await readJson(
    database,
    sql`
      select jsonb_build_object(
        'name', attname, 'notNull', attnotnull,
        'comment', case when attnum is null then obj_description(${table}, 'pg_class') else col_description(attrelid, attnum) end,
        'unique', exists (
          select from pg_index
          where indrelid = attrelid and indisunique and indisvalid and not indisprimary and indpred is null
            and indnkeyatts = 1 and indkey[0] = attnum
        ),
        'keyPosition', (select array_position(conkey, attnum) from pg_constraint where conrelid = attrelid and contype = 'p'),
        'labels', array(select enumlabel from pg_enum where enumtypid = atttypid order by enumsortorder)
      )
      from (values (true), (false)) as part (is_column)
      left join pg_attribute on is_column and attrelid = ${table} and attnum > 0`,
    factsSchema,
  );
  const keyLength = facts.filter(({ keyPosition }) => keyPosition).length;
  const properties = columns.map((column) => {
    const { comment, notNull, unique, keyPosition, labels = [] } = facts.find(({ name }) => name === column.name) ?? {};
    const ofItems = column.element ? logicalTypeOf(column.element) : undefined;
    const isLabel = { metric: 'invalidValues', arguments: { validValues: labels }, mustBe: new Numeral('0') };
    return {
      name: column.name,
      description: comment ?? undefined,
      logicalType: logicalTypeOf(column),
      physicalType: column.type,
      primaryKey: keyPosition ? true : undefined,
      primaryKeyPosition: keyPosition && keyLength > 1 ? new Numeral(String(keyPosition)) : undefined,
      required: notNull || undefined,
      unique: unique || undefined,
      items: ofItems && { logicalType: ofItems },
      quality: labels.length > 0 ? [isLabel] : undefined,
    };
  });
  const description = facts.find(({ name }) => name === null)?.comment ?? undefined;
  return { name: relation.name, physicalName, description, properties };
}
