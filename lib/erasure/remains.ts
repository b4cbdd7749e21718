import { z } from 'zod';
import type { Database } from '../database/database.js';
import { join, json, sql } from '../database/sql.js';
import type { TableRecord } from '../ledger/batches.js';
import { readJson } from '../ledger/json-queries.js';

/** A shorter key would be found in any SQL. */
const SHORTEST_SEARCHED = 4;

const remainSchema = z.object({ name: z.string(), kind: z.string() });

/** Something that may still hold an erased person's values, and that an erasure can only name. */
export type Remain = z.infer<typeof remainSchema>;

const versionSchema = z.object({ report: z.string(), period: z.string(), version: z.number() });

export type ReportVersion = z.infer<typeof versionSchema>;

/** The versions of reports that read the snapshot while it knew the person. */
export function versionsThatRead(database: Database, table: TableRecord, since: number): Promise<ReportVersion[]> {
  const batches = { table: table.id, first: since, last: table.last.number };
  const versions = sql`
    select jsonb_build_object('report', report.name, 'period', annals.period_name(period), 'version', version)
    from annals.report_lineages
    join annals.report_versions using (table_id, batch)
    join annals.tables as report on report.id = table_id
    where jsonb_path_exists(lineage, '$.steps[*] ? (@.table == $table && @.batch >= $first && @.batch <= $last)', ${json(batches)})
    order by report.name, period, version`;
  return readJson(database, versions, versionSchema);
}

/** Stored tables downstream of the snapshot, seeds that have the key, and models whose rendered SQL has it. */
export function remainsOf(
  database: Database,
  table: TableRecord,
  keys: readonly (readonly string[])[],
): Promise<Remain[]> {
  const scope = sql`${table.scopeId}::uuid`;
  const searched = keys.flat().filter((value) => value.length >= SHORTEST_SEARCHED);
  const remains = sql`
    with recursive latest as materialized (
      select distinct on (node) node, name, kind, materialized, inputs from annals.entries
      where scope_id = ${scope} and status = 'success'
      order by node, position desc
    ),
    downstream(node) as (
      select ${table.node}::text
      union
      select latest.node from downstream join latest on inputs @> jsonb_build_array(jsonb_build_object('node', downstream.node))
    )
    select jsonb_build_object('name', name, 'kind', kind)
    from (
      select latest.name, coalesce(history.kind, 'table') as kind
      from downstream
      join latest using (node)
      left join annals.tables as history on (history.scope_id, history.node) = (${scope}, latest.node)
      where latest.node <> ${table.node} and (history.id is not null or materialized in ('table', 'incremental', 'materialized_view'))
      union
      select name, 'seed' from annals.entries
      where scope_id = ${scope} and upload in (select hash from annals.uploads where rows @> any(array[${join(keys.map((key) => json([key])))}]))
      union
      select name, 'sql' from annals.entries
      where scope_id = ${scope} and sql_hash in (
        select hash from annals.texts, jsonb_array_elements_text(${json(searched)}) where strpos(body, value) > 0
      )
    ) as remains
    order by kind, name`;
  return readJson(database, remains, remainSchema);
}
