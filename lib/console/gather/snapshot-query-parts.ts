import type { Database, ReadOptions } from '../../database/database.js';
import { sessionSettings } from '../../database/settings.js';
import { ident, join, raw, type Sql, sql } from '../../database/sql.js';
import { closedBy, HistoryTable, openedBy } from '../../history/history-table.js';
import { readColumnSpans, type TableRecord } from '../../ledger/batches.js';
import { valueText } from '../../reports/digest.js';

/** The parts that queries of one snapshot share. */
export interface SnapshotQueryParts {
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

export async function snapshotQueryParts(
  database: Database,
  record: TableRecord,
  timezone: string,
): Promise<SnapshotQueryParts> {
  const table = HistoryTable.of(record);
  const { columns, key, marker } = table.shape;
  const values = table.dataColumns.filter(({ name }) => !key.includes(ident(name).text));
  const spans = await readColumnSpans(database, record.id);
  const compared = values.map((column) => {
    const [first, last] = spans.get(column.id) ?? [1, record.last.number];
    return sql`
      case when coalesce(${openedBy}, ${last}) between ${first} and ${last}
        then quote_nullable(${valueText(ident(column.name), column.type)}) end`;
  });

  return {
    keyNames: key.map((part) => columns.find(({ name }) => ident(name).text === part)?.name ?? part),
    columnNames: values.map(({ name }) => name),
    versions: sql`(
      select array[${join(key.map((part) => sql`(${raw(part)}\n)::text`))}] collate "C" as key, ${table.scdId} as id,
        ${table.validFrom} as starts, nullif(${table.validTo}, ${marker}) as ends,
        ${table.isDeleted} as deleted,
        ${openedBy} as opened_by, ${closedBy} as closed_by,
        array[${join(values.map(({ name }) => sql`${ident(name)}::text`))}]::text[] as cells,
        array[${join(compared)}]::text[] as compared
      from ${table.name}
    )`,
    // The planner has no statistics for these keys, and a nested loop over them would be quadratic.
    options: {
      settings: { ...sessionSettings(timezone), enable_nestloop: 'off', enable_mergejoin: 'off', jit: 'off' },
    },
  };
}
