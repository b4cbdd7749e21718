import { json, sql } from '../../database/sql.js';
import type { LedgerRecord } from '../../ledger/archive-records.js';
import { type RestorePosition, runRestoreSteps } from '../../ledger/restores.js';
import { run, type Step } from '../../ledger/steps.js';
import type { RestoreContext } from './context.js';

/** A request escapes its steps several times over, and the Data API takes 4 MiB. */
const TRANSACTION_CHARACTERS = 300_000;

/** One transaction. Without a `position` the steps must be safe to repeat. */
export async function commitSteps(
  { database, scopeId, warn }: RestoreContext,
  steps: readonly Step[],
  position?: RestorePosition,
): Promise<void> {
  for (const message of await runRestoreSteps(database, scopeId, steps, position)) warn(message);
}

/** The steps that put rows back into the ledger, each small enough for one transaction. */
export function recordSteps(records: readonly LedgerRecord[]): Step[] {
  const groups: LedgerRecord[][] = [];
  let size = Number.POSITIVE_INFINITY;
  for (const record of records) {
    const { length } = JSON.stringify(record);
    if (size + length > TRANSACTION_CHARACTERS) {
      groups.push([]);
      size = 0;
    }
    groups.at(-1)?.push(record);
    size += length;
  }
  return groups.map((group) => run(sql`select annals.restore_records(${json(group)})`));
}

/** Gathers steps into transactions of a bounded size. */
export class TransactionBuilder {
  #steps: Step[] = [];
  #size = 0;

  /** Gives the transactions that these steps have filled. */
  *add(steps: readonly Step[]): Generator<Step[]> {
    for (const step of steps) yield* this.addTogether([step]);
  }

  /** The same for steps that must share a transaction, as those that share a temporary table must. */
  *addTogether(steps: readonly Step[]): Generator<Step[]> {
    this.#steps.push(...steps);
    for (const step of steps) this.#size += JSON.stringify(step).length;
    if (this.#size > TRANSACTION_CHARACTERS) yield this.take();
  }

  take(): Step[] {
    const steps = this.#steps;
    this.#steps = [];
    this.#size = 0;
    return steps;
  }
}
