/**
 * What the Lambda handlers do. `run-invocation`, `transfer-invocation` and `approval-requests` each serve a function.
 * The other files check payloads, hand a long run over to Step Functions, and publish events, metrics and Glue tables.
 */

import type { Context } from 'aws-lambda';
import { AnnalsError } from '../errors.js';
import { describeReached, suspectCopy } from '../history/home.js';
import type { Stores } from '../history/session.js';
import type { Entry } from '../ledger/entries.js';
import { queueEvents } from '../ledger/outbox.js';
import type { Run } from '../ledger/runs.js';
import { findScopeIfLedger } from '../ledger/scopes.js';
import type { Project } from '../project/manifest.js';
import { isStoresFailure } from '../run/check-stores.js';
import { type LifecycleControls, type RunOutcome, runLifecycle } from '../run/lifecycle.js';
import { scopeNameOf } from '../run/open-session.js';
import { recordRun } from '../run/record-run.js';
import type { RunResult } from '../run/result.js';
import { projectRun } from '../run/run-project.js';
import { verificationRun } from '../run/run-verification.js';
import { withVariables } from './dbt-variables.js';
import { withEnvSecrets } from './env-secrets.js';
import type { RunEnvironment } from './environment.js';
import { fitResult } from './fit-result.js';
import { updateCatalogue } from './glue-catalogue.js';
import { handOver, msUntilHandOver } from './hand-over.js';
import { logger, reportWebhookFailure } from './handler.js';
import { type InvocationRequest, requestOf } from './invocation-request.js';
import { deployedLineage } from './lineage.js';
import { parseRunPayload } from './payloads.js';
import { publishEvents } from './publish-events.js';
import { projectOfRecordJob } from './record-job.js';
import { relayedTransfers } from './relayed-transfers.js';
import { putStateMetrics } from './run-metrics.js';

export interface Deployment {
  readonly environment: RunEnvironment;
  readonly project: Project;
  readonly stores: Stores;
}

/** Takes a run as far as one invocation can. The state machine gets only the status, whatever the project's size. */
export async function serveRun(
  deployment: Deployment,
  event: unknown,
  context: Context,
): Promise<RunResult | Pick<RunResult, 'run' | 'status'>> {
  const { environment, project, stores } = deployment;
  const { awsRequestId } = context;
  const { payload, continued } = parseRunPayload(event);
  const asked = requestOf(project.manifest, payload, awsRequestId);
  if (environment.ANNALS_CLUSTER_IS_RESTORED) await refuseUndeclaredCluster(deployment);
  const { run, result, hasUnsentEvents } = await runUntilHandOver(deployment, asked, context, continued);
  const { status } = result;
  const warnings = [...result.warnings];
  logger.info(status === 'running' ? 'run handed over' : 'run ended', {
    run: run.id,
    job: run.job,
    status,
    nodes: result.nodes.length,
  });

  if (status === 'running') {
    if (!continued) await handOver(environment.ANNALS_STATE_MACHINE_ARN, run.id, asked.resumeWith, awsRequestId);
  } else {
    await putStateMetrics(environment.ANNALS_DEPLOYMENT, stores.database, run, status);
    // A copy would describe the original's archive as it was.
    if (environment.ANNALS_GLUE_DATABASE && !result.nodes.some(isStoresFailure))
      warnings.push(
        ...(await updateCatalogue(stores.database, scopeNameOf(project), environment.ANNALS_GLUE_DATABASE)),
      );
    // A throw gets it retried, and in the end raises an alarm. A caller who may be waiting gets the result instead.
    if (hasUnsentEvents && (continued || 'scheduledTime' in payload)) {
      throw new AnnalsError('events_not_sent', 'The run has ended, and some of its events are still unsent.');
    }
  }
  return continued ? { run: run.id, status } : fitResult({ ...result, warnings });
}

/** A run on a copy is recorded. On a restored cluster it would fork the history, and `restore` could no longer catch up. */
async function refuseUndeclaredCluster({ project, stores: { database } }: Deployment): Promise<void> {
  const scope = await findScopeIfLedger(database, scopeNameOf(project));
  const suspected = scope && suspectCopy(scope, await describeReached(database));
  if (suspected) throw suspected;
}

async function runUntilHandOver(
  { environment, project: deployed, stores }: Deployment,
  asked: InvocationRequest,
  context: Context,
  continued: boolean,
): Promise<RunOutcome> {
  const { database } = stores;
  const project = await withEnvSecrets(withVariables(deployed, process.env), environment.ANNALS_ENV_SECRETS);
  const publisher = {
    database,
    environment,
    project: project.manifest.project,
    consoleUrl: project.manifest.consoleUrl,
  };
  const cancel = new AbortController();
  let timer: NodeJS.Timeout | undefined;
  let started: Run | undefined;
  const controls: LifecycleControls = {
    cancel: cancel.signal,
    handOver: AbortSignal.timeout(msUntilHandOver(context.getRemainingTimeInMillis())),
    transfer: environment.ANNALS_TRANSFER_FUNCTION ? relayedTransfers(environment.ANNALS_TRANSFER_FUNCTION) : undefined,
    async onStart(run) {
      started = run;
      // From the run's start, which may have been many invocations ago.
      const left = Date.parse(run.startedAt) + asked.timeoutSeconds * 1000 - Date.now();
      if (left > 0) timer = setTimeout(() => cancel.abort(), left);
      else cancel.abort();
    },
    onEntry: (entry) => logEntry(started, entry),
    onWebhookFailure: reportWebhookFailure,
    events: {
      queue: (run) => queueEvents(database, run),
      send: (run) => publishEvents(publisher, run, continued ? `continue:${run.id}` : context.awsRequestId),
    },
  };
  const { command, ...request } = { ...asked.request, gitCommit: environment.ANNALS_GIT_COMMIT };
  try {
    if (command === 'record') {
      const built = await projectOfRecordJob(project, request.job ?? '', database);
      return await runLifecycle(built, stores, recordRun(built, request), controls);
    }
    const kind =
      command === 'verify'
        ? verificationRun(request)
        : projectRun(project, { ...request, command }, await deployedLineage(environment));
    return await runLifecycle(project, stores, kind, controls);
  } finally {
    clearTimeout(timer);
  }
}

function logEntry(run: Run | undefined, { name, kind, status, opened, closed, ms, warnings, error }: Entry): void {
  const facts = { code: error?.code, sqlState: error?.sqlState, warnings: warnings.map(({ code }) => code) };
  logger[error ? 'warn' : 'info']('node ended', { run: run?.id, name, kind, status, opened, closed, ms, ...facts });
}
