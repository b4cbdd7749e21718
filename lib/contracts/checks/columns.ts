import { z } from 'zod';
import type { Column, Database } from '../../database/database.js';
import { json, type Relation, type Sql, sql } from '../../database/sql.js';
import { isOwnColumn } from '../../ledger/batches.js';
import { queryJson } from '../../ledger/json-queries.js';

const typeSchema = z.object({
  /** As `format_type` spells it, with a domain replaced by its base type. */
  base: z.string(),
  kind: z.enum(['plain', 'enum', 'composite', 'array']),
});

const columnsSchema = z.array(
  typeSchema.extend({
    name: z.string(),
    type: z.string(),
    element: typeSchema.nullish(),
  }),
);

export type ResolvedType = z.infer<typeof typeSchema>;
export type TableColumn = z.infer<typeof columnsSchema>[number];

/** The columns of a table or view in any PostgreSQL, less annals' own. Nothing when there is no such relation. */
export async function columnsOfTable(database: Database, relation: Relation): Promise<TableColumn[] | undefined> {
  const found = sql`
    select class.oid from pg_class as class
    join pg_namespace as namespace on namespace.oid = relnamespace
    where nspname = ${relation.schema}::name and relname = ${relation.name}::name and relkind in ('r', 'p', 'v', 'm', 'f')`;
  const columns = resolved(sql`
    select attname::text, attnum, atttypid, format_type(atttypid, atttypmod) from pg_attribute
    where attrelid = found.oid and attnum > 0 and not attisdropped`);
  const answer = await queryJson(database, sql`select (${columns}) from (${found}) as found`, columnsSchema.nullable());
  return answer?.filter((column) => !isOwnColumn(column));
}

/** The same for columns that are known by the names of their types, such as those of a query. */
export function resolveColumns(database: Database, columns: readonly Column[]): Promise<TableColumn[]> {
  const given = sql`
    select value->>'name', place, to_regtype(value->>'type')::oid, value->>'type'
    from jsonb_array_elements(${json(columns.filter((column) => !isOwnColumn(column)))}) with ordinality as given (value, place)`;
  return queryJson(database, resolved(given), columnsSchema);
}

function resolved(columns: Sql): Sql {
  return sql`
    select coalesce(jsonb_agg(jsonb_build_object(
      'name', given.name, 'type', given.type, 'base', own.base, 'kind', own.kind,
      'element', case when own.kind = 'array' then jsonb_build_object('base', element.base, 'kind', element.kind) end
    ) order by given.place), '[]')
    from (${columns}) as given (name, place, type_id, type)
    cross join lateral (${baseOf(sql`given.type_id`, sql`given.type`)}) as own
    left join lateral (${baseOf(sql`own.typelem`, sql`replace(own.base, '[]', '')`)}) as element on true`;
}

function baseOf(typeId: Sql, name: Sql): Sql {
  return sql`
    with recursive chain (id, base) as (
      select ${typeId}, ${name} collate "default"
      union all
      select typbasetype, format_type(typbasetype, typtypmod) from chain join pg_type on oid = id and typtype = 'd'
    )
    select base, typelem,
      case when typcategory = 'A' then 'array' when typtype = 'e' then 'enum' when typtype = 'c' then 'composite' else 'plain' end as kind
    from chain join pg_type on oid = id and typtype <> 'd'`;
}
