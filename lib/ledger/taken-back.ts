/**
 * Which nodes hold rows that a snapshot has since taken back. A table holds what its last run read, and if that run
 * only added to it, also what the run before held.
 */
import { json, type Relation, type Sql, sql } from '../database/sql.js';
import { named, note, type Step } from './steps.js';

export interface Reader {
  readonly name: string;
  readonly relation: Relation;
}

/**
 * A query with a row for each of these readers, as its `name` and whether it `is_history`, and each such `snapshot`,
 * with its `table_id`.
 */
export function takenBackReads(scopeId: string, readers: readonly Reader[]): Sql {
  const wanted = readers.map(({ name, relation }) => ({
    name,
    schema_name: relation.schema,
    table_name: relation.name,
  }));
  const lastWrite = (table: Sql, condition: Sql): Sql => sql`
    select run_id, node from annals.entries
    where (scope_id, schema_name, table_name) = (${scopeId}::uuid, ${table}.schema_name, ${table}.table_name)
      and status = 'success' and kind in ('model', 'microbatch', 'snapshot') and ${condition}
    order by position desc
    limit 1`;
  // Release 0.1.0 did not note whether a run rebuilt the table.
  const keptRows = sql`
    coalesce(
      (entry.details->'keptRows')::boolean,
      entry.materialized = 'incremental' and (select request->'fullRefresh' from annals.runs where id = entry.run_id) is distinct from 'true'
    )`;
  const wereEarlierRunsChecked = sql`coalesce((entry.details->'takeBacksChecked')::bigint, 0) = (select count(*) from take_backs)`;
  // What a history table took in stays there by right, so the search ends at one.
  return sql`
    with recursive take_backs as materialized (
      ${takeBacks(scopeId)}
    ),
    reached (name, is_history, run_id, node) as (
      select name, ${isHistory(sql`reader`)}, last.*
      from jsonb_to_recordset(${json(wanted)}) as reader (name text, schema_name text, table_name text),
        lateral (${lastWrite(sql`reader`, sql`true`)}) as last
      where exists (select from take_backs)
      union
      select reached.name, is_history, earlier.*
      from reached
      join annals.entries as entry using (run_id, node)
      cross join lateral (
        select (value->>'run')::uuid, key from jsonb_each(entry.reads) where value->>'table' is null
        union all
        select * from (${lastWrite(sql`entry`, sql`position < entry.position`)}) as previous
        where ${keptRows} and not ${wereEarlierRunsChecked} and not ${isHistory(sql`entry`)}
      ) as earlier
    ),
    states as (
      select distinct reached.name, is_history, (value->>'table')::uuid as table_id, (value->>'batch')::integer as batch_read
      from reached
      join annals.entries as entry using (run_id, node), jsonb_each(entry.reads)
    )
    select distinct states.name, is_history, later.table_id, later.snapshot
    from states
    join take_backs as later on later.table_id = states.table_id and later.number > batch_read
    where jsonb_path_exists(
        later.operations, '$[*] ? (@.op == "undo" && @.batch <= $read || @.since <= $read)', jsonb_build_object('read', batch_read)
      )
      or (later.kind = 'backfill' and ${supersedesRowsRead} and not ${isUndone})`;
}

/** For each run of an incremental model: whether it added to the rows of the run before. */
export function noteKeptRows(keptRows: boolean): Step[] {
  return named('note whether the earlier rows were kept', note('keptRows', sql`select ${json(keptRows)}`));
}

/** Comes before a check of {@link takenBackReads}. Until the next undo or late extract, later checks then stop at this run. */
export function noteTakeBacksChecked(scopeId: string): Step {
  return note('takeBacksChecked', sql`select to_jsonb(count(*)) from (${takeBacks(scopeId)}) as take_backs`);
}

/** The undos and late extracts that changed rows. */
function takeBacks(scopeId: string): Sql {
  return sql`
    select history.name as snapshot, table_id, number, batches.kind, operations
    from annals.batches
    join annals.tables as history on history.id = table_id
    where batches.kind in ('undo', 'backfill') and opened + superseded > 0 and history.scope_id = ${scopeId}::uuid`;
}

const supersedesRowsRead = sql`
  exists (
    select from annals.superseded
    where (table_id, batch) = (later.table_id, later.number) and opened_by <= batch_read
  )`;

const isUndone = sql`
  exists (
    select from take_backs
    where table_id = later.table_id and number > later.number
      and operations @> jsonb_build_array(jsonb_build_object('op', 'undo', 'batch', later.number))
  )`;

/** Of the table that a row with this alias names. */
function isHistory(alias: Sql): Sql {
  return sql`exists (select from annals.tables where (schema_name, table_name) = (${alias}.schema_name, ${alias}.table_name))`;
}
