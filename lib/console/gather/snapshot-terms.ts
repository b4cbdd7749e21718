import { z } from 'zod';
import type { Database, ReadOptions } from '../../database/database.js';
import { sessionSettings } from '../../database/settings.js';
import { ident, join, qualified, raw, type Sql, sql } from '../../database/sql.js';
import { CLOSED_BY, OPENED_BY, type TableRecord } from '../../ledger/batches.js';
import { readJson } from '../../ledger/json-queries.js';
import { valueText } from '../../reports/digest.js';

/** The parts that queries of one snapshot share. */
export interface SnapshotTerms {
  readonly keyNames: readonly string[];
  /** The columns that are neither dbt's nor the key. */
  readonly columnNames: readonly string[];
  /**
   * A subquery of all versions, as `key`, `id`, `starts`, `ends`, `deleted`, `opened_by`, `closed_by`, `cells` and
   * `compared`. In `compared` a NULL means that the column was not being read, and is no value that could change.
   */
  readonly versions: Sql;
  readonly options: ReadOptions;
}

const spanSchema = z.tuple([z.number(), z.tuple([z.number(), z.number()])]);

export async function snapshotTerms(database: Database, table: TableRecord, timezone: string): Promise<SnapshotTerms> {
  const { columns, key, marker } = table.last;
  const roleIn = (wanted: string): Sql[] =>
    columns.filter(({ role }) => role === wanted).map(({ name }) => ident(name));
  const [id, starts, ends, deleted] = ['scd_id', 'valid_from', 'valid_to', 'is_deleted'].map((role) => roleIn(role)[0]);
  const values = columns.filter(({ role, name }) => !role && !key.includes(ident(name).text));

  const spansQuery = sql`
    select jsonb_build_array(shape.id, jsonb_build_array(min(number), max(number)))
    from annals.batches, jsonb_to_recordset(columns) as shape(id integer, fed boolean)
    where table_id = ${table.id}::uuid and shape.fed
    group by shape.id`;
  const spans = new Map(await readJson(database, spansQuery, spanSchema));
  const compared = values.map((column) => {
    const [first, last] = spans.get(column.id) ?? [1, table.last.number];
    return sql`
      case when coalesce(${ident(OPENED_BY)}, ${last}) between ${first} and ${last}
        then quote_nullable(${valueText(ident(column.name), column.type)}) end`;
  });

  return {
    keyNames: key.map((part) => columns.find(({ name }) => ident(name).text === part)?.name ?? part),
    columnNames: values.map(({ name }) => name),
    versions: sql`(
      select array[${join(key.map((part) => sql`(${raw(part)}\n)::text`))}] collate "C" as key, ${id ?? null} as id,
        ${starts ?? null} as starts, nullif(${ends ?? null}, ${marker}) as ends,
        coalesce(lower(${deleted ?? null}::text) = 'true', false) as deleted,
        ${ident(OPENED_BY)} as opened_by, ${ident(CLOSED_BY)} as closed_by,
        array[${join(values.map(({ name }) => sql`${ident(name)}::text`))}]::text[] as cells,
        array[${join(compared)}]::text[] as compared
      from ${qualified(table.relation)}
    )`,
    // The planner has no statistics for these keys, and a nested loop over them would be quadratic.
    options: {
      settings: { ...sessionSettings(timezone), enable_nestloop: 'off', enable_mergejoin: 'off', jit: 'off' },
    },
  };
}
