import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { json, type Relation, sql } from '../database/sql.js';
import type { NodeContext } from '../engine/context.js';
import { AnnalsError } from '../errors.js';
import { sha256 } from '../files/text/hash.js';

/** The sole right to run one transfer, from the copy of its source to its entry. */
export interface Lease {
  /** This run has an entry for the transfer already, or a later run has overtaken it. */
  readonly isNeedless: boolean;
  /** A name for a working table, which goes with the lease. */
  table(purpose: string): Relation;
  /** Throws if the run was cancelled, or the lease is known to be lost. */
  check(): void;
  /** The same, after asking the ledger. */
  confirm(): Promise<void>;
  /** Never fails: a lease expires, and the next holder drops its tables. */
  release(): Promise<void>;
}

const RENEW_MS = 5_000;
const POLL_MS = 250;
/** How long a killed transfer holds up the next. */
const TERM = sql`interval '30 seconds'`;

/** Waits until no other process runs the transfer. */
export async function takeLease(node: string, context: NodeContext): Promise<Lease> {
  const { database, scope, run, cancel } = context;
  const holder = randomBytes(6).toString('hex');
  const prefix = `transfer_${sha256(scope.id + node).slice(0, 16)}_`;
  const mine = sql`scope_id = ${scope.id}::uuid and node = ${node} and holder = ${holder}`;
  const hasEnded = sql`exists (select from annals.entries where run_id = ${run.id}::uuid and node = ${node})`;
  // One process owns an embedded database, and a dry run commits nothing.
  const isShared = database.driver !== 'pglite' && !context.dryRun;
  let isLost = false;

  const check = (): void => {
    if (cancel?.aborted) {
      throw cancel.reason instanceof AnnalsError
        ? cancel.reason
        : new AnnalsError('cancelled', 'The run was cancelled.');
    }
    if (isLost) throw new AnnalsError('lease_lost', 'The transfer was ended or taken over elsewhere. Run it again.');
  };
  const renew = async (): Promise<void> => {
    const renewed = await database.query(sql`
      update annals.leases set expires_at = clock_timestamp() + ${TERM} where ${mine} and not ${hasEnded}
      returning holder`);
    isLost ||= renewed.length === 0;
  };
  const dropTables = (start: string): Promise<unknown> =>
    database.query(sql`
      select annals.execute_all(array(
        select 'drop table if exists annals.' || quote_ident(relname) from pg_class
        where relnamespace = 'annals'::regnamespace and relkind = 'r' and starts_with(relname, ${start})
      ))::text`);

  const acquire = sql`
    insert into annals.leases as lease (scope_id, node, holder, expires_at)
    values (${scope.id}::uuid, ${node}, ${holder}, clock_timestamp() + ${TERM})
    on conflict (scope_id, node) do update set holder = excluded.holder, expires_at = excluded.expires_at
    where lease.expires_at < clock_timestamp() or lease.holder = excluded.holder
    returning holder`;
  while (isShared && (await database.query(acquire)).length === 0) {
    check();
    await sleep(POLL_MS);
  }
  await dropTables(prefix);
  const [needless] = await database.query(sql`
    select (${hasEnded} or annals.clock_objection(run, ${json({ node })}) is not null)::text
    from annals.runs as run where id = ${run.id}::uuid`);
  const timer = isShared ? setInterval(() => renew().catch(() => undefined), RENEW_MS).unref() : undefined;

  return {
    isNeedless: needless?.[0] === 'true',
    table: (purpose) => ({ schema: 'annals', name: `${prefix}${holder}_${purpose}` }),
    check,
    async confirm() {
      if (isShared) await renew();
      check();
    },
    async release() {
      clearInterval(timer);
      await dropTables(prefix + holder).catch(() => undefined);
      await database.query(sql`delete from annals.leases where ${mine}`).catch(() => undefined);
    },
  };
}
