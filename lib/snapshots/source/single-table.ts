/**
 * A query that makes each row of its result from one row of one table can be asked about some of the table's rows alone.
 * The ledger's `single-table.sql` finds that out. It does so in the database, under the node's locks, and so the
 * views' SQL, which may hold a secret, is in no plan.
 */
import { type Sql, sql } from '../../database/sql.js';
import { QUERY } from '../../engine/user-sql.js';

/** A jsonb: `why` the node's query is no such query, or else its `table` as an oid, and that as the query reads it in `from`. */
export const SINGLE_TABLE: Sql = sql`annals.single_table(${QUERY.text}::regclass)`;

/** The text of the node's query with `rows` in its table's place. They have all the table's columns, in their order. */
export function queryOver(rows: Sql): Sql {
  return sql`annals.query_over(${SINGLE_TABLE}, ${rows.text})`;
}
