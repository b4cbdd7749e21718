import type { Database } from '../../../database/database.js';
import { ident, raw, type Sql, sql } from '../../../database/sql.js';
import { closedBy, openedBy } from '../../../history/history-table.js';
import { readColumnSpans } from '../../../ledger/batches.js';
import { valueText } from '../../../reports/digest.js';
import { keyParts, textsOf, valueColumns } from './keys.js';
import type { OpenSnapshot } from './open-snapshot.js';

/**
 * Makes subqueries of the versions that meet a condition, as `key`, `id`, `starts`, `ends`, `deleted`, `opened_by`,
 * `closed_by`, `cells` and `compared`. In `compared` a NULL means that the column was not being read, and is no value
 * that could change.
 */
export async function versionsQuery(
  database: Database,
  { record, table }: OpenSnapshot,
): Promise<(condition?: Sql) => Sql> {
  const values = valueColumns(table);
  const spans = await readColumnSpans(database, record.id);
  const compared = values.map((column) => {
    const [first, last] = spans.get(column.id) ?? [1, record.last.number];
    return sql`
      case when coalesce(${openedBy}, ${last}) between ${first} and ${last}
        then quote_nullable(${valueText(ident(column.name), column.type)}) end`;
  });
  return (condition = raw('true')) => sql`(
    select ${textsOf(keyParts(table))} as key, ${table.scdId} as id,
      ${table.validFrom} as starts, nullif(${table.validTo}, ${table.endOfCurrent}) as ends,
      ${table.isDeleted} as deleted, ${openedBy} as opened_by, ${closedBy} as closed_by,
      ${textsOf(values.map(({ name }) => ident(name)))} as cells, ${textsOf(compared)} as compared
    from ${record.stored ? sql`(${record.stored}) as stored` : table.name}
    where ${condition}
  )`;
}
