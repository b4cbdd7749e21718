import { raw, type Sql } from '../database/sql.js';

/**
 * The temporary table that `compare` fills and the later stages read: the source's rows that need attention, and the
 * keys that left the source. Besides the query's columns and the key, it has:
 *
 * - `annals_at`, the row's `updated_at`, or else the run's clock
 * - `annals_copies`, how many of the source's rows have the key
 * - `annals_change`, one of
 *   - `new`, `changed` and `gone`
 *   - `revived`: the key's current row stands for a deletion
 *   - `amended`: the current row takes a value in place, and no version is made
 *   - `behind`: its time went backwards
 *   - `earlier`: a row of a log from before its key's current version, which may have arrived late
 *   - `repeated`: unchanged, but it may be a duplicate
 *   - `read`: unchanged, and `write/unread-rows` needs to know that the source has its key
 *   - `touched`: it has the same `updated_at` as its current row, and may have other values
 *   - `written`: changed, and in the table by now
 */
export const CHANGES: Sql = raw('pg_temp.annals_changes');
