/** A plan whose middle is known only once its beginning has run, so that its transaction must stay open in between. */
import { z } from 'zod';
import { type Database, type OpenTransaction, SqlError } from '../database/database.js';
import { LOCK_NOT_AVAILABLE } from '../database/lock-retries.js';
import { json, sql } from '../database/sql.js';
import { type Answer, anyAnswerSchema, type Plan } from './apply.js';
import { submitJson } from './json-queries.js';
import type { Step } from './steps.js';

const partAnswerSchema = anyAnswerSchema.or(z.object({ paused: z.string() }));

export interface OpenPlan {
  readonly transaction: OpenTransaction;
  /** The database with its single statements sent to that transaction. */
  readonly database: Database;
  /** Executes more steps, as if they stood in the plan. */
  perform(steps: readonly Step[]): Promise<void>;
}

/** Some steps did not get through, so the whole transaction was rolled back, with the entry that `answer` may have. */
export class PartFailed extends Error {
  constructor(readonly answer: Answer) {
    super('A part of a plan failed.');
  }
}

/**
 * Executes the plan's steps, then `middle`, then the steps that it gives, and commits all that with the entry.
 * Unlike one statement, this cannot go on without its client.
 * @throws PartFailed
 */
export function applyInParts(
  outer: Database,
  plan: Plan,
  middle: (open: OpenPlan) => Promise<readonly Step[]>,
): Promise<Answer> {
  // Settings that hooks have changed stay changed. Only this one ends with each call.
  const settings = { lock_timeout: plan.settings.lock_timeout ?? '0' };
  return outer.transact(
    async (transaction) => {
      const database: Database = { ...outer, query: transaction.query, submit: transaction.query };
      const send = (part: Partial<Plan>): Promise<z.infer<typeof partAnswerSchema>> =>
        submitJson(database, sql`annals.apply(${json({ ...plan, ...part })})`, partAnswerSchema).catch(
          throwLockTimeoutAsAnswer,
        );

      // A long wait would use up the 45 seconds of a call.
      const first = await send({ pauses: true, waitsBriefly: outer.driver === 'data-api' });
      if (!('paused' in first)) return first;
      let resumes = first.paused;
      const perform = async (steps: readonly Step[]): Promise<void> => {
        const answer = await send({ steps, settings, resumes, pauses: true });
        if (!('paused' in answer)) throw new PartFailed(answer);
        resumes = answer.paused;
      };
      const steps = await middle({ transaction, database, perform });
      const last = anyAnswerSchema.parse(await send({ steps, settings, resumes }));
      if (!('entry' in last) || last.entry.status !== 'success') throw new PartFailed(last);
      return last;
    },
    { settings: plan.settings },
  );
}

/** Otherwise `transact` would try again by itself, also after a cancellation or a hand-over. */
function throwLockTimeoutAsAnswer(error: unknown): never {
  const isLocked = error instanceof SqlError && error.fields.sqlState === LOCK_NOT_AVAILABLE;
  throw isLocked ? new PartFailed({ locked: true }) : error;
}
