/** The hashes by which erased keys are recognised, and how they were made. */
import { z } from 'zod';
import type { Database } from '../database/database.js';
import { join, json, type Sql, sql } from '../database/sql.js';
import { queryJson } from './json-queries.js';

export const hashedColumnSchema = z.object({
  id: z.number(),
  name: z.string(),
  type: z.string(),
  queryType: z.string(),
  /** The zone in which its values were read when it later gained one. */
  zonedIn: z.string().nullable(),
});

export const erasedKeysSchema = z.object({
  tableId: z.string(),
  batches: z.array(z.number()),
  /** They were erased from an earlier history of the node, whose columns have other ids. */
  isInherited: z.boolean(),
  /** Their rows left the reports too. */
  everywhere: z.boolean(),
  /** Null where an earlier release made the hashes. */
  timezone: z.string().nullable(),
  /** If other columns than the key's were hashed, their name in `value_hashes`. */
  matched: z.string().nullable(),
  /** What was hashed, as SQL over `columns`. */
  key: z.array(z.string()),
  /** As they were then. */
  columns: z.array(hashedColumnSchema),
});

export type ErasedKeys = z.infer<typeof erasedKeysSchema>;
export type HashedColumn = z.infer<typeof hashedColumnSchema>;

/** `tableId` is that of the node's history, if it has one. */
export function readErasedKeys(
  database: Database,
  scopeId: string,
  node: string,
  tableId: string | null,
): Promise<ErasedKeys[]> {
  const erased = sql`annals.erased_keys(${scopeId}::uuid, ${node}, ${tableId}::uuid)`;
  return queryJson(database, erased, z.array(erasedKeysSchema));
}

export function mayReadHashes(database: Database): Promise<boolean> {
  return queryJson(database, sql`to_jsonb(has_table_privilege(to_regclass('annals.erasures'), 'select'))`, z.boolean());
}

/** What is hashed of a key. */
export function keyJson(parts: readonly Sql[]): Sql {
  return sql`array_to_json(array[${join(parts.map((part) => sql`${part}::text collate "default"`))}])::text`;
}

/** How an erased key is remembered. */
export function keyHash(salt: Sql, parts: readonly Sql[]): Sql {
  return sql`annals.salted(${salt}, ${keyJson(parts)})`;
}

/** All erasures of a table have one salt. NULL before the first. */
export function saltOf(tableId: string): Sql {
  return sql`(select salt from annals.erasure_records(${tableId}::uuid) limit 1)`;
}

/** A query of the hashes of all keys that were erased from a table, however they were made. */
export function erasedHashes(tableId: string): Sql {
  return sql`select unnest(key_hashes) from annals.erasure_records(${tableId}::uuid)`;
}

/** The condition that a text of `keyJson` is one of the erased. */
export function isAmongErased({ tableId, batches, matched }: ErasedKeys, text: Sql): Sql {
  const hashes = matched === null ? sql`unnest(key_hashes)` : sql`jsonb_array_elements_text(value_hashes->${matched})`;
  return sql`annals.salted(${saltOf(tableId)}, ${text}) in (
    select ${hashes} from annals.erasure_records(${tableId}::uuid) where ${json(batches)} @> to_jsonb(batch)
  )`;
}

/** Remembers the keys of `rows`, a from clause, with the batch that is being written. No version is removed by that. */
export function rememberKeys(
  tableId: string,
  key: readonly Sql[],
  rows: Sql,
  { timezone, everywhere }: { readonly timezone: string; readonly everywhere: boolean },
): Sql {
  return sql`
    with salted as materialized (select coalesce(${saltOf(tableId)}, md5(gen_random_uuid()::text)) as salt),
    inserted as (
      insert into annals.erasures (table_id, batch, salt, key_hashes, id_hashes)
      select ${tableId}::uuid, annals.next_batch(${tableId}::uuid), salt, array_agg(distinct annals.salted(salt, key)), '{}'
      from salted, (select ${keyJson(key)} as key from ${rows}) as erased
      group by salt
      on conflict (table_id, batch) do update set key_hashes = excluded.key_hashes
      returning table_id, batch
    )
    insert into annals.erasure_details (table_id, batch, timezone, value_hashes, everywhere)
    select table_id, batch, ${timezone}, '{}', ${everywhere} from inserted
    on conflict do nothing`;
}
