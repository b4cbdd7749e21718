/** The calls of `functions/row-age.sql`, by which one run's read of a source lets the next read less. */
import { raw, type Sql, sql } from '../database/sql.js';
import { run, type Step } from './steps.js';

/** The node's query on the rows that were written since the last read. It exists only while that is all that can differ. */
export const FRESH_QUERY: Sql = raw('pg_temp.annals_fresh');

/** A jsonb of what is known of this transaction's read of the source. Null before it has begun. */
export const READING: Sql = sql`annals.reading()`;

/** A dry run has all its nodes in one transaction. */
export const FORGET_READING: Sql = sql`set_config('annals.reading', '', true)`;

export function beginRead(tableId: string, expressions: string, byAge: boolean): Step {
  return run(sql`select annals.begin_read(${tableId}::uuid, ${expressions}, ${byAge})`);
}

export function keepRead(tableId: string, liveKeys: Sql): Step {
  return run(sql`select annals.keep_read(${tableId}::uuid, ${liveKeys})`);
}

/** Makes `keepRead` keep nothing. */
export function distrustRead(): Step {
  return run(sql`select set_config('annals.reading', (${READING} - 'stamp')::text, true)`);
}

export function liveKeysAtLastRead(tableId: string): Sql {
  return sql`(select live_keys from annals.source_reads where table_id = ${tableId}::uuid)`;
}
