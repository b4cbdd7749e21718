import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Relation } from '../database/sql.js';
import type { NodeContext } from '../engine/context.js';
import { AnnalsError } from '../errors.js';
import { sha256 } from '../files/text/hash.js';
import { acquireLease, dropWorkingTables, isDoneOrOvertaken, releaseLease, renewLease } from '../ledger/leases.js';
import { ledgerSchemaOf } from '../ledger/migrate.js';

/** The sole right to run one transfer, from the copy of its source to its entry. */
export interface Lease {
  /** This run has an entry for the transfer already, or a later run has overtaken it. */
  readonly hasNothingToDo: boolean;
  /** A name for a working table, which is dropped when the lease is released. */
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

/** Waits until no other process runs the transfer. */
export async function takeLease(node: string, context: NodeContext): Promise<Lease> {
  const { database, scope, run, cancel } = context;
  const holder = randomBytes(6).toString('hex');
  const prefix = `transfer_${sha256(scope.id + node).slice(0, 16)}_`;
  const key = { scopeId: scope.id, runId: run.id, node, holder };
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
    if (!(await renewLease(database, key))) isLost = true;
  };

  while (isShared && !(await acquireLease(database, key))) {
    check();
    await sleep(POLL_MS);
  }
  await dropWorkingTables(database, prefix);
  const hasNothingToDo = await isDoneOrOvertaken(database, key);
  const timer = isShared ? setInterval(() => renew().catch(() => undefined), RENEW_MS).unref() : undefined;

  return {
    hasNothingToDo,
    table: (purpose) => ({ schema: ledgerSchemaOf(database), name: `${prefix}${holder}_${purpose}` }),
    check,
    async confirm() {
      if (isShared) await renew();
      check();
    },
    async release() {
      clearInterval(timer);
      await dropWorkingTables(database, prefix + holder).catch(() => undefined);
      await releaseLease(database, key).catch(() => undefined);
    },
  };
}
