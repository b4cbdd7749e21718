/** The steps around the triggers that refuse stray writes to history. `functions/guard.sql` has the rules. */
import { qualified, type Sql, sql } from '../database/sql.js';
import type { TableIdentity } from './batches.js';
import { named, refuseIf, run, type Step, warnIf } from './steps.js';

type Guarded = Pick<TableIdentity, 'id' | 'relation'>;

/** Lets the following steps change history, unless someone got past the guard since the last batch. */
export function beginWriting(table: Guarded): Step[] {
  return named(
    'check that nobody got past the guard, and open it',
    refuseIf('history_edited', sql`select annals.begin_writing(${table.id}::uuid, ${oidOf(table)})`),
  );
}

/** Also gives the guard to a table that lacks it. */
export function endWriting({ id }: Pick<Guarded, 'id'>): Step[] {
  return named('close the guard', warnIf('guard_was_off', sql`select annals.end_writing(${id}::uuid)`));
}

/** For what must run with the guard in place, though no batch of this release may have made it yet. */
export function ensureGuard(table: Guarded): Step[] {
  return [...beginWriting(table), ...endWriting(table)];
}

export function takeBackStrayChanges(table: Guarded): Step[] {
  return named(
    'put back the rows that were changed in replica mode',
    warnIf('put_back', sql`select annals.take_back_stray_changes(${table.id}::uuid, ${oidOf(table)})`),
  );
}

/** For a table whose rows have come from the archive. */
export function forgetStrayChanges({ id }: Pick<Guarded, 'id'>): Step {
  return run(sql`delete from annals.stray_rows where table_id = ${id}::uuid`);
}

function oidOf({ relation }: Guarded): Sql {
  return sql`to_regclass(${qualified(relation).text})`;
}
