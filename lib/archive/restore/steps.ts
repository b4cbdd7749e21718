import { z } from 'zod';
import { type Database, OutcomeUnknownError } from '../../database/database.js';
import { CANONICAL_SETTINGS } from '../../database/settings.js';
import { json, sql } from '../../database/sql.js';
import { errorCodeSchema } from '../../error-codes.js';
import { AnnalsError } from '../../errors.js';
import { fromPieces, inPieces } from '../../ledger/json-queries.js';
import { run, type Step } from '../../ledger/steps.js';
import type { LedgerRecord, Shelf } from '../format/entries.js';

/** A request escapes its steps several times over, and the Data API takes 4 MiB. */
const TURN_CHARACTERS = 300_000;

/** Each attempt waits for the one before, for as long as the Data API lets it. */
const MOST_ATTEMPTS = 60;

const answerSchema = z.union([
  z.object({ warnings: z.array(z.string()) }),
  z.object({ refusal: z.object({ code: errorCodeSchema, message: z.string() }) }),
]);

/** What every part of a restore works with. */
export interface Restoration {
  readonly database: Database;
  readonly shelf: Shelf;
  readonly scopeId: string;
  readonly acceptLoss: boolean;
  readonly warn: (message: string) => void;
}

/** One transaction. Steps without a `turn` must be safe to repeat. */
export async function takeTurn(
  { database, scopeId, warn }: Restoration,
  steps: readonly Step[],
  turn?: { readonly work: string; readonly number: number },
): Promise<void> {
  const call = sql`
    annals.restore_steps(
      ${scopeId}::uuid, ${turn?.work ?? null}, ${turn?.number ?? sql`null`}, ${json(steps)}, ${json(CANONICAL_SETTINGS)}
    )`;
  for (let attempt = 1; ; attempt++) {
    try {
      const answer = fromPieces(await database.submit(inPieces(call)), answerSchema);
      if ('refusal' in answer) throw new AnnalsError(answer.refusal.code, answer.refusal.message);
      for (const message of answer.warnings) warn(message);
      return;
    } catch (error) {
      if (!(error instanceof OutcomeUnknownError) || attempt === MOST_ATTEMPTS) throw error;
    }
  }
}

/** The steps that put rows back into the ledger, each small enough for one turn. */
export function recordSteps(records: readonly LedgerRecord[]): Step[] {
  const groups: LedgerRecord[][] = [];
  let size = Number.POSITIVE_INFINITY;
  for (const record of records) {
    const { length } = JSON.stringify(record);
    if (size + length > TURN_CHARACTERS) {
      groups.push([]);
      size = 0;
    }
    groups.at(-1)?.push(record);
    size += length;
  }
  return groups.map((group) => run(sql`select annals.restore_records(${json(group)})`));
}

/** Gathers steps into turns of a bounded size. */
export class TurnBuilder {
  #steps: Step[] = [];
  #size = 0;

  /** Gives the turns that these steps have filled. */
  *add(steps: readonly Step[]): Generator<Step[]> {
    for (const step of steps) {
      this.#steps.push(step);
      this.#size += JSON.stringify(step).length;
      if (this.#size > TURN_CHARACTERS) yield this.take();
    }
  }

  take(): Step[] {
    const steps = this.#steps;
    this.#steps = [];
    this.#size = 0;
    return steps;
  }
}
