import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { type Database, OutcomeUnknownError, type Settings, SqlError } from '../database/database.js';
import { lockNotAvailable } from '../database/lock-retries.js';
import { json, sql } from '../database/sql.js';
import { failureSchema } from './describe.js';
import { type Entry, entrySchema, type Input } from './entries.js';
import { queryJson, submitJson } from './json-queries.js';
import type { Step } from './steps.js';

export interface Plan {
  readonly run: string;
  readonly node: string;
  readonly name: string;
  readonly kind: string;
  readonly schema: string;
  readonly table: string;
  readonly settings: Settings;
  readonly elapsedMs: number;
  readonly dryRun?: boolean;
  /** It may come after an entry of its node that has a later clock. */
  readonly takesAnyClock?: boolean | undefined;
  /** A failure makes the entry `skipped`, with a warning that starts with this text. */
  readonly skipsOnFailure?: string | undefined;
  /** Under `--empty`. The entry says so, and history then refuses to read what the plan built. */
  readonly empty?: boolean;
  /** The steps add to a table, and keep its other rows. */
  readonly extendsTable?: boolean | undefined;
  readonly inputs: readonly Input[];
  readonly steps: readonly Step[];
  readonly writesHistory?: boolean | undefined;
  readonly materialized?: string | undefined;
  /** With holes for its inputs. */
  readonly sql?: string | undefined;
  readonly templateHash?: string | undefined;
  readonly upload?: string | undefined;
  /** Pairs of a secret's value and what the entry's messages say in its place. */
  readonly masks?: readonly (readonly [string, string])[];
  /** For `applyInParts`: more steps will follow in this transaction, or how far earlier ones got. */
  readonly pauses?: boolean;
  readonly resumes?: string;
  /** The wait for another run's node times out as that for a table does. */
  readonly waitsBriefly?: boolean;
  /** How the node ended without any work in the database. */
  readonly outcome?: Pick<Entry, 'status'> &
    Partial<Pick<Entry, 'error' | 'warnings' | 'details'>> & { readonly entry?: Pick<Entry, 'opened' | 'closed'> };
}

export interface StopSignals {
  /** Cancels the statement, which then ends as a failure. */
  readonly cancel?: AbortSignal | undefined;
  /** Stops the waiting and leaves the statement running. */
  readonly handOver?: AbortSignal | undefined;
}

const answerSchema = z.union([
  z.object({ entry: entrySchema, failure: failureSchema.nullish() }),
  z.object({ again: z.literal(true), found: z.unknown().optional() }),
]);
export const anyAnswerSchema = answerSchema.or(z.object({ locked: z.literal(true) }));
const watchSchema = z.object({ busy: z.boolean(), entry: entrySchema.nullable() });

/**
 * `again`: nothing was written, so plan anew; `found` is what a failed `expect` step found.
 * `running`: it was handed over unfinished.
 */
export type Applied = z.infer<typeof answerSchema> | { running: true };

export type Answer = z.infer<typeof anyAnswerSchema>;
/** One attempt at a plan. */
export type Send = (plan: Plan) => Promise<Answer>;

export const DEADLOCK = '40P01';
const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 5_000;

/**
 * Commits a plan's work with its entry, once, however often it is sent. After a lock time-out the same plan is sent
 * again, so that nothing that led to it is repeated.
 */
export function applyPlan(
  database: Database,
  plan: Plan,
  signals: StopSignals = {},
  send: Send = (sent) => submitPlan(database, sent, signals),
): Promise<Applied> {
  return database.retryOnLocks(
    (more) => sendPlan(database, { ...plan, settings: { ...plan.settings, ...more } }, signals, send),
    eitherSignal(signals),
  );
}

export function submitPlan(database: Database, plan: Plan, signals: StopSignals = {}): Promise<Answer> {
  return submitJson(database, sql`annals.apply(${json(plan)})`, anyAnswerSchema, signals);
}

export function eitherSignal({ cancel, handOver }: StopSignals): AbortSignal {
  return AbortSignal.any([cancel, handOver].flatMap((signal) => signal ?? []));
}

async function sendPlan(database: Database, plan: Plan, signals: StopSignals, send: Send): Promise<Applied> {
  // Should the cancellation itself fail, the statement simply runs to its end.
  const cancel = (): void => void cancelWork(database, plan).catch(() => undefined);
  signals.cancel?.addEventListener('abort', cancel);
  try {
    const answer = await send(plan);
    if ('locked' in answer) throw lockNotAvailable();
    return answer;
  } catch (error) {
    if (error instanceof SqlError && error.fields.sqlState === DEADLOCK) return { again: true };
    if (!(error instanceof OutcomeUnknownError)) throw error;
    return (await awaitWork(database, plan, signals)) ?? { again: true };
  } finally {
    signals.cancel?.removeEventListener('abort', cancel);
  }
}

/** Waits for a statement whose reply will not come. Gives nothing when it neither runs nor left an entry. */
export async function awaitWork(
  database: Database,
  work: Pick<Plan, 'run' | 'node'>,
  { cancel, handOver }: StopSignals,
): Promise<{ entry: Entry } | { running: true } | undefined> {
  for (let pause = FIRST_PAUSE_MS; ; pause = Math.min(pause * 2, LONGEST_PAUSE_MS)) {
    const { busy, entry } = await queryJson(database, sql`annals.watch(${work.run}::uuid, ${work.node})`, watchSchema);
    if (entry) return { entry };
    if (!busy) return undefined;
    if (cancel?.aborted) await cancelWork(database, work);
    else if (handOver?.aborted) return { running: true };
    await sleep(pause);
  }
}

async function cancelWork(database: Database, { run, node }: Pick<Plan, 'run' | 'node'>): Promise<void> {
  await database.query(sql`select pg_cancel_backend(pid)::text from annals.workers(${run}::uuid, ${node}) as pid`);
}

export async function makeSchemas(database: Database, names: Iterable<string>): Promise<void> {
  await database.query(sql`select annals.make_schemas(${json([...new Set(names)])})::text`);
}
