import { InvokeCommand, LambdaClient } from '@aws-sdk/client-lambda';
import type { Context } from 'aws-lambda';
import { openDataApi } from '../database/data-api/database.js';
import { DatabaseWakingError } from '../database/database.js';
import { within } from '../database/within.js';
import { AnnalsError, UsageError } from '../errors.js';
import { hasLedger, pendingMigrations } from '../ledger/migrate.js';
import type { Project } from '../project/manifest.js';
import type { DecisionRequest, DecisionResult } from '../reports/approvals/decide.js';
import type { ReportSession } from '../reports/report-table.js';
import { openExistingSession } from '../run/open-session.js';
import { decisionResultSchema, refusalSchema } from './approval-answers.js';
import { signMessage } from './console-messages.js';
import type { ConsoleEnvironment } from './environment.js';
import { readSecret } from './read-secret.js';

/** It is short, because a retry that Lambda froze would go on at the next request, and wake the cluster for nothing. */
const WAKING_MS = 1_500;
/** A cluster that is waking may also hold a call without answering, and so does a migration. */
const OPENING_MS = 8_000;
/** So much of the invocation's time is kept for answering that the request took too long. */
const ANSWERING_MS = 2_000;

interface ConsoleBackend {
  read<T>(work: (session: ReportSession) => Promise<T>): Promise<T>;
  decide(request: DecisionRequest): Promise<DecisionResult>;
  /** Has the approvals function bring the ledger up to date. */
  migrate(): Promise<unknown>;
}

/** Reads with the console's login, and leaves every write to the console's approvals function. */
export function consoleBackend(
  project: Project,
  environment: ConsoleEnvironment,
): (invocation: Context) => ConsoleBackend {
  const lambda = new LambdaClient({ requestHandler: { connectionTimeout: 3_000 } });
  const database = openDataApi({
    resourceArn: environment.ANNALS_CLUSTER_ARN,
    secretArn: environment.ANNALS_SECRET_ARN,
    database: environment.ANNALS_DATABASE,
    wakingMs: WAKING_MS,
  });
  let isMigrated = false;

  async function ask(message: DecisionRequest | { readonly action: 'migrate' }): Promise<unknown> {
    const FunctionName = environment.ANNALS_DECISIONS_FUNCTION;
    const Payload = JSON.stringify(signMessage(message, await readSecret(environment.ANNALS_CONSOLE_KEY_ARN)));
    const reply = await lambda.send(new InvokeCommand({ FunctionName, Payload }));
    if (reply.FunctionError)
      throw new AnnalsError('approvals_function_failed', `The function ${FunctionName} failed. See its log.`);
    const answer: unknown = JSON.parse(reply.Payload?.transformToString() ?? 'null');
    const refusal = refusalSchema.safeParse(answer).data?.error;
    if (refusal) throw new UsageError(refusal.code, refusal.message);
    return answer;
  }

  const migrate = (): Promise<unknown> => ask({ action: 'migrate' });

  async function open(): Promise<ReportSession> {
    // After an upgrade, the pages would otherwise fail until the next run.
    if (!isMigrated && (await hasLedger(database))) {
      if ((await pendingMigrations(database)).length > 0) await migrate();
      isMigrated = true;
    }
    return openExistingSession(project, { database });
  }

  return (invocation) => {
    function read<T>(work: (session: ReportSession) => Promise<T>): Promise<T> {
      const opening = within(OPENING_MS, open(), () => {
        throw new DatabaseWakingError('The database has not answered yet.');
      });
      return within(invocation.getRemainingTimeInMillis() - ANSWERING_MS, opening.then(work), () => {
        throw new AnnalsError('request_too_slow', 'The request took too long.');
      });
    }

    // It reads first, so that a paused cluster is reported at once, and the decision is not recorded unseen a minute later.
    return { read, migrate, decide: (request) => read(async () => decisionResultSchema.parse(await ask(request))) };
  };
}
