import { ident, join, json, qualified, type Sql, sql } from '../../database/sql.js';
import { type HistoryColumn, OPENED_BY, type TableIdentity } from '../../ledger/batches.js';
import { run, type Step } from '../../ledger/steps.js';
import type { Erasure } from './replace-files.js';

const WITHHELD = 'The text of this message was erased.';

/** Shorter values would match messages by chance. */
const SHORTEST_VALUE = 4;

/** Takes an erasure's versions out of a snapshot, its superseded rows and the ledger's messages. They hold no key. */
export function erasureSteps(
  scopeId: string,
  table: TableIdentity,
  columns: readonly HistoryColumn[],
  { salt, id_hashes }: Erasure,
): Step[] {
  const target = qualified(table.relation);
  const id = columns.find(({ role }) => role === 'scd_id');
  if (!id) throw new RangeError(`${table.name} is no snapshot`);
  const isErased = (scdId: Sql): Sql =>
    sql`annals.salted(${salt}, ${scdId}) in (select jsonb_array_elements_text(${json(id_hashes)}))`;
  const own = columns.filter(({ role }) => role === undefined || role === 'scd_id');
  const holdsValue = (text: Sql): Sql => sql`exists (
    select from pg_temp.annals_erased, unnest(cells) as cell
    where length(cell) >= ${SHORTEST_VALUE} and strpos(${text}, left(cell, 60)) > 0
  )`;
  const isOwnEntry = sql`node in (${table.node}, ${`repair.${table.node}`}, ${`undo.${table.node}`})`;
  const isInTable = sql`${ident(id.name)}::text in (select id from pg_temp.annals_erased)`;

  return [
    run(sql`
      create temp table annals_erased as
      select ${ident(id.name)}::text as id, array[${join(own.map(({ name }) => sql`${ident(name)}::text collate "default"`))}] as cells
      from ${target}
      where ${isErased(sql`${ident(id.name)}::text`)}
      union all
      select cells->>${String(id.id)}, array[${join(own.map((column) => sql`cells->>${String(column.id)}`))}]
      from annals.superseded
      where table_id = ${table.id}::uuid and ${isErased(sql`cells->>${String(id.id)}`)}`),
    // A row that no batch opened must not count against those that were.
    run(sql`delete from ${target} where ${isInTable} and ${ident(OPENED_BY)} is null`, { entryCounts: ['closed'] }),
    run(sql`delete from ${target} where ${isInTable}`, { batchCounts: ['superseded'], entryCounts: ['closed'] }),
    run(sql`
      delete from annals.superseded
      where table_id = ${table.id}::uuid and cells->>${String(id.id)} in (select id from pg_temp.annals_erased)`),
    run(sql`
      update annals.entries as entry
      set error_message = case when error_message is not null then ${WITHHELD} end,
        warnings = to_jsonb(array(
          select warning || jsonb_build_object('message', ${WITHHELD}::text) from jsonb_array_elements(warnings) as warning
        )),
        details = annals.archived_form('entries', entry)->'details'
      where scope_id = ${scopeId}::uuid
        and (error_message is not null or warnings <> '[]' or details <> '{}')
        and (${isOwnEntry} or ${holdsValue(sql`concat(error_message, jsonb_path_query_array(warnings, '$[*].message'), details)`)})`),
    run(sql`drop table pg_temp.annals_erased`),
  ];
}
