/** When a snapshot's versions were first seen and seen to end, where a splice has changed that. */
import { type Sql, sql } from '../database/sql.js';
import { type TableIdentity, thisBatch } from './batches.js';

/** Keeps a row small enough to be restored through the Data API. */
const HASHES_IN_A_ROW = 1000;

/** How a version is known among the sightings. */
export function sightingHash(tableId: string, id: Sql): Sql {
  return sql`left(annals.salted(${tableId}, ${id}), 16) collate "default"`;
}

/** `rows` is a query of each version's id and its two times. */
export function insertSightings(table: Pick<TableIdentity, 'id'>, rows: Sql): Sql {
  return sql`
    insert into annals.sightings (table_id, batch, part, seen_at, ended_at, id_hashes)
    select ${table.id}::uuid, ${thisBatch(table)}, row_number() over (), seen_at, ended_at, array_agg(id_hash)
    from (
      select seen_at, ended_at, ${sightingHash(table.id, sql`id`)} as id_hash,
        row_number() over (partition by seen_at, ended_at) / ${HASHES_IN_A_ROW} as chunk
      from (
        ${rows}
      ) as sighted (id, seen_at, ended_at)
    ) as hashed
    group by seen_at, ended_at, chunk`;
}

/** A query of the latest `batch`, `seen_at` and `ended_at` of each `id_hash`. `leftOut` is an array of batch numbers. */
export function latestSightings(tableId: string, leftOut: Sql): Sql {
  return sql`
    select distinct on (id_hash) id_hash, batch, seen_at, ended_at
    from annals.sightings, unnest(id_hashes) as id_hash
    where table_id = ${tableId}::uuid and batch <> all(${leftOut})
    order by id_hash, batch desc`;
}
