/** The record of erasures, what an erasure removes from the ledger, and where the erased values may still be. */

import { z } from 'zod';
import type { Database } from '../database/database.js';
import { join, json, type Sql, sql, textList } from '../database/sql.js';
import type { LedgerRecord } from './archive-records.js';
import { type Batch, type HistoryColumn, type TableIdentity, type TableRecord, thisBatch } from './batches.js';
import { saltOf } from './erased-keys.js';
import { readJson } from './json-queries.js';
import { lateEntryId } from './observations.js';
import { periodNameOf } from './report-versions.js';
import { run, type Step } from './steps.js';
import { deleteSuperseded } from './superseded.js';

/** A shorter key would be found in any SQL. */
const SHORTEST_SEARCHED = 4;

/** A shorter value would match messages by chance. */
const SHORTEST_VALUE = 4;

const ERASED_MESSAGE = 'The text of this message was erased.';

/** Whom a batch erased, as salted hashes: of keys, and of the ids of their versions. */
export interface ErasureRecord {
  readonly salt: string;
  readonly key_hashes: string[];
  readonly id_hashes: string[];
  /** In which the keys were spelt. */
  readonly timezone: string;
  /** By a JSON array of quoted column names, the hashes of the values by which the rows were found. */
  readonly value_hashes?: Readonly<Record<string, string[]>> | undefined;
  /** The rows leave the reports too. */
  readonly everywhere?: true | undefined;
}

/** All erasures of a table have one salt. Nothing before the first. */
export async function erasureSalt(database: Database, tableId: string): Promise<string | undefined> {
  const [row] = await database.query(sql`select ${saltOf(tableId)}`);
  return row?.[0] ?? undefined;
}

/** For the batch that is being written. */
export function insertErasure(table: TableIdentity, record: ErasureRecord): Step[] {
  const { salt, key_hashes, id_hashes, timezone, value_hashes = {}, everywhere = false } = record;
  return [
    run(sql`
      insert into annals.erasures (table_id, batch, salt, key_hashes, id_hashes)
      values (${table.id}::uuid, ${thisBatch(table)}, ${salt}, ${textList(key_hashes)}, ${textList(id_hashes)})`),
    run(sql`
      insert into annals.erasure_details (table_id, batch, timezone, value_hashes, everywhere)
      values (${table.id}::uuid, ${thisBatch(table)}, ${timezone}, ${json(value_hashes)}, ${everywhere})`),
    run(sql`select annals.keep_hashes_private()`),
  ];
}

/** Keeps the record of an erasure whose batch is lost, with what that batch said of the key. Safe to repeat. */
export function salvageErasure(
  scopeId: string,
  table: TableIdentity,
  batch: Batch,
  { source, content }: LedgerRecord,
): Step {
  const { key, columns, config, committedAt } = batch;
  const record = json({ ...content, source, key, columns, config, committed_at: committedAt });
  return run(sql`
    insert into annals.salvaged_erasures (hash, scope_id, table_id, node, record)
    values (md5(${[table.id, batch.runId, batch.number, source].join()}), ${scopeId}::uuid, ${table.id}::uuid, ${table.node}, ${record})
    on conflict do nothing`);
}

/**
 * A query of the id and an array of these cells, of each superseded row whose id passes the test. The cells stay text,
 * so that a value which its type no longer takes cannot stop an erasure.
 */
export function supersededVersionTexts(
  tableId: string,
  idColumn: HistoryColumn,
  columns: readonly HistoryColumn[],
  test: (id: Sql) => Sql,
): Sql {
  return sql`
    select ${cellText(idColumn)}, array[${join(columns.map(cellText))}]
    from annals.superseded
    where table_id = ${tableId}::uuid and ${test(cellText(idColumn))}`;
}

/** `ids` is a query. */
export function deleteSupersededVersions(tableId: string, idColumn: HistoryColumn, ids: Sql): Sql {
  return deleteSuperseded(tableId, sql`${cellText(idColumn)} in (${ids})`);
}

function cellText({ id }: HistoryColumn): Sql {
  return sql`cells->>${String(id)}`;
}

/** Erases the messages and details of a snapshot's own entries, and of those that quote a text of the query `values`. */
export function eraseMessages(scopeId: string, node: string, values: Sql): Sql {
  return sql`
    update annals.entries as entry
    set error_message = case when error_message is not null then ${ERASED_MESSAGE} end,
      warnings = to_jsonb(array(
        select warning || jsonb_build_object('message', ${ERASED_MESSAGE}::text) from jsonb_array_elements(warnings) as warning
      )),
      details = annals.archived_form('entries', entry)->'details'
    where scope_id = ${scopeId}::uuid
      and (error_message is not null or warnings <> '[]' or details <> '{}')
      and (
        node in (${node}, ${`repair.${node}`}, ${`undo.${node}`}, ${lateEntryId(node)})
        or exists (
          select from (${values}) as erased (cell)
          where length(cell) >= ${SHORTEST_VALUE}
            and strpos(
              lower(concat(error_message, jsonb_path_query_array(warnings, '$[*].message'), details) collate "C"),
              lower(left(cell, 60) collate "C")
            ) > 0
        )
      )`;
}

const copySchema = z.object({ name: z.string(), kind: z.string() });

/** Something that may still hold an erased person's values, and that an erasure can only name. */
export type PossibleCopy = z.infer<typeof copySchema>;

const versionSchema = z.object({ report: z.string(), period: z.string(), version: z.number() });

export type ReportVersion = z.infer<typeof versionSchema>;

/** The versions of reports that read the snapshot while it knew the person. */
export function versionsThatRead(database: Database, table: TableRecord, since: number): Promise<ReportVersion[]> {
  const batches = { table: table.id, first: since, last: table.last.number };
  const versions = sql`
    select jsonb_build_object('report', report.name, 'period', ${periodNameOf('report_versions')}, 'version', version)
    from annals.report_lineages
    join annals.report_versions using (table_id, batch)
    join annals.tables as report on report.id = table_id
    where jsonb_path_exists(lineage, '$.steps[*] ? (@.table == $table && @.batch >= $first && @.batch <= $last)', ${json(batches)})
    order by report.name, period, version`;
  return readJson(database, versions, versionSchema);
}

/**
 * Stored tables downstream of the snapshot, tracked inputs upstream of it, its retired histories, seeds that have the key,
 * and models whose rendered SQL has it. For a tracked input, also the snapshots of what it tracks.
 */
export function possibleCopies(
  database: Database,
  table: TableRecord,
  keys: readonly (readonly string[])[],
): Promise<PossibleCopy[]> {
  const scope = sql`${table.scopeId}::uuid`;
  const searched = keys.flat().filter((value) => value.length >= SHORTEST_SEARCHED);
  const remains = sql`
    with recursive latest as materialized (
      select distinct on (node) node, name, kind, materialized, inputs from annals.entries
      where scope_id = ${scope} and status = 'success' and kind <> 'microbatch'
      order by node, position desc
    ),
    downstream(node) as (
      select ${table.node}::text
      union
      select latest.node from downstream join latest on inputs @> jsonb_build_array(jsonb_build_object('node', downstream.node))
    ),
    upstream(node, schema_name, table_name) as (
      select ${table.node}::text, null::text, null::text
      union
      select input->>'node', input->>'schema', input->>'name'
      from upstream join latest using (node), jsonb_array_elements(inputs) as input
    ),
    -- What is made from the input that an erased tracked input is the history of.
    feeds(node) as (
      select inputs#>>'{0,node}' from latest where node = ${table.node} and kind = 'tracked'
      union
      select latest.node from feeds join latest on inputs @> jsonb_build_array(jsonb_build_object('node', feeds.node))
    )
    select jsonb_build_object('name', name, 'kind', kind)
    from (
      select latest.name, case latest.kind when 'tracked' then 'tracked' else coalesce(history.kind, 'table') end as kind
      from downstream
      join latest using (node)
      left join annals.tables as history on (history.scope_id, history.node) = (${scope}, latest.node)
      where latest.node <> ${table.node} and (history.id is not null or materialized in ('table', 'incremental', 'materialized_view'))
      union
      select latest.name, latest.kind
      from latest join annals.tables as history on (history.scope_id, history.node) = (${scope}, latest.node)
      where latest.node <> ${table.node} and case latest.kind
        when 'tracked' then (inputs#>>'{0,schema}', inputs#>>'{0,name}') in (select schema_name, table_name from upstream)
        when 'snapshot' then exists (select from feeds where feeds.node = latest.node)
      end
      union
      select name, 'retired' from annals.tables as history
      join annals.batches on table_id = history.id
      where scope_id = ${scope} and batches.kind = 'retire' and operations @> ${json([{ op: 'retire', name: table.name }])}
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
  return readJson(database, remains, copySchema);
}
