import { setTimeout as sleep } from 'node:timers/promises';
import { type Sql, sql } from './sql.js';

/** An expression that names a backend for a message. It leaves out the statement, which may hold values. */
export function describeSession(pid: Sql): Sql {
  return sql`
    coalesce(
      (
        select format('process %s (%s)', other.pid, concat_ws(', ',
          'user ' || other.usename, 'application ' || nullif(other.application_name, ''), other.state
        ))
        from pg_stat_activity as other where other.pid = ${pid}
      ),
      'a prepared transaction'
    )`;
}

/**
 * Calls `look` at intervals while `work` goes on, until it finds something. Its failures are ignored: the work
 * must not depend on a second connection.
 */
export async function whileLooking<T>(
  work: () => Promise<T>,
  intervalMs: number,
  look: () => Promise<boolean>,
): Promise<T> {
  const ended = new AbortController();
  const looking = (async () => {
    do await sleep(intervalMs, undefined, { signal: ended.signal });
    while (!(await look().catch(() => false)));
  })().catch(() => undefined);
  try {
    return await work();
  } finally {
    ended.abort();
    await looking;
  }
}
