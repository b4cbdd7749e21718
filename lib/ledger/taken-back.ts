/**
 * Which nodes hold rows that a snapshot has since taken back. A node's last run tells: it read every batch that its
 * earlier runs did, and an incremental model does not succeed again until it is rebuilt.
 */
import { json, type Sql, sql } from '../database/sql.js';

/** A query with a row for each of these nodes, as `reader` and `name`, and each such `snapshot`, with its `table_id`. */
export function takenBackReads(scopeId: string, nodeIds: readonly string[]): Sql {
  // What a history table took in stays there by right, so the search ends at one.
  return sql`
    with recursive reached (reader, name, node, state) as (
      select last.node, last.name, input.key, input.value
      from jsonb_array_elements_text(${json(nodeIds)}) as wanted (node),
        annals.last_entry(${scopeId}::uuid, wanted.node) as last, jsonb_each(last.reads) as input
      union
      select reader, reached.name, input.key, input.value
      from reached
      join annals.entries as entry on (entry.run_id, entry.node) = ((state->>'run')::uuid, reached.node),
        jsonb_each(entry.reads) as input
      where state->>'table' is null
    )
    select distinct reader, reached.name, history.id as table_id, history.name as snapshot
    from reached
    join annals.tables as history on history.id = (state->>'table')::uuid
    join annals.batches as later on later.table_id = history.id and later.number > (state->>'batch')::integer
    where later.opened + later.superseded > 0 and (
      jsonb_path_exists(later.operations, '$[*] ? (@.op == "undo" && @.batch <= $batch || @.since <= $batch)', state)
      or (later.kind = 'backfill' and ${supersedesRowsRead} and not ${isUndone})
    )`;
}

const supersedesRowsRead = sql`
  exists (
    select from annals.superseded
    where (table_id, batch) = (later.table_id, later.number) and opened_by <= (state->>'batch')::integer
  )`;

const isUndone = sql`
  exists (
    select from annals.batches
    where table_id = later.table_id and number > later.number
      and operations @> jsonb_build_array(jsonb_build_object('op', 'undo', 'batch', later.number))
  )`;

/** True if the node with this id has a history table. */
export function hasHistory(scopeId: string, nodeId: Sql): Sql {
  return sql`exists (select from annals.tables where scope_id = ${scopeId}::uuid and node = ${nodeId})`;
}
