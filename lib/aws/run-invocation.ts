import type { Context } from 'aws-lambda';
import { AnnalsError } from '../errors.js';
import type { Stores } from '../history/session.js';
import type { Entry } from '../ledger/entries.js';
import type { Run } from '../ledger/runs.js';
import type { Project } from '../project/manifest.js';
import type { RunControls } from '../run/request.js';
import type { RunResult } from '../run/result.js';
import { runProject } from '../run/run-project.js';
import { runVerification } from '../run/run-verification.js';
import { archiveLagSeconds } from './archive-lag.js';
import type { RunEnvironment } from './environment.js';
import { fitResult } from './fit-result.js';
import { updateCatalogue } from './glue-catalogue.js';
import { handOver, msUntilHandOver } from './hand-over.js';
import { logger, putMetrics } from './handler.js';
import { deployedLineage } from './lineage.js';
import { oweEvents } from './outbox.js';
import { parseRunPayload } from './payloads.js';
import { publishEvents } from './publish-events.js';
import { relayedTransfers } from './relayed-transfers.js';
import { orderOf, type RunOrder } from './run-order.js';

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
  const { payload, continued } = parseRunPayload(event);
  const order = orderOf(project.manifest, payload, context.awsRequestId);
  const { run, result } = await advance(deployment, order, context);
  const { status } = result;
  logger.info(status === 'running' ? 'run handed over' : 'run ended', {
    run: run.id,
    job: run.job,
    status,
    nodes: result.nodes.length,
  });

  if (status === 'running') {
    if (!continued) await handOver(environment.ANNALS_STATE_MACHINE_ARN, run.id, order.again, context.awsRequestId);
  } else {
    const publisher = { database: stores.database, environment, project: project.manifest.project };
    const published = await publishEvents(publisher, run, continued ? `continue:${run.id}` : context.awsRequestId);
    await measure(deployment, run, result);
    const scope = { project: project.manifest.project, targetSchema: project.manifest.target.schema };
    await updateCatalogue(stores.database, scope, environment.ANNALS_GLUE_DATABASE);
    // A throw gets it retried, and in the end raises an alarm. A caller who may be waiting gets the result instead.
    if (!published && (continued || 'scheduledTime' in payload)) {
      throw new AnnalsError('events_not_sent', 'The run has ended, and some of its events are still owed.');
    }
  }
  return continued ? { run: run.id, status } : fitResult(result);
}

async function advance(
  { environment, project, stores }: Deployment,
  order: RunOrder,
  context: Context,
): Promise<{ run: Run; result: RunResult }> {
  const cancel = new AbortController();
  let timer: NodeJS.Timeout | undefined;
  let run: Run | undefined;
  const controls: RunControls = {
    cancel: cancel.signal,
    handOver: AbortSignal.timeout(msUntilHandOver(context.getRemainingTimeInMillis())),
    transfer: environment.ANNALS_TRANSFER_FUNCTION ? relayedTransfers(environment.ANNALS_TRANSFER_FUNCTION) : undefined,
    lineage: await deployedLineage(environment),
    async onStart(started) {
      run = started;
      // From the run's start, which may have been many invocations ago.
      const left = Date.parse(started.startedAt) + order.timeoutSeconds * 1000 - Date.now();
      if (left > 0) timer = setTimeout(() => cancel.abort(), left);
      else cancel.abort();
      await oweEvents(stores.database, started);
    },
    onEntry: (entry) => logEntry(run, entry),
  };
  const { command, ...request } = { ...order.request, gitCommit: environment.ANNALS_GIT_COMMIT };
  try {
    const result = await (command === 'verify'
      ? runVerification(project, stores, request, controls)
      : runProject(project, stores, { ...request, command }, controls));
    if (!run) throw new Error('The run never started.');
    return { run, result };
  } finally {
    clearTimeout(timer);
  }
}

function logEntry(run: Run | undefined, { name, kind, status, opened, closed, ms, warnings, error }: Entry): void {
  const facts = { code: error?.code, sqlState: error?.sqlState, warnings: warnings.map(({ code }) => code) };
  logger[error ? 'warn' : 'info']('node ended', { run: run?.id, name, kind, status, opened, closed, ms, ...facts });
}

async function measure({ environment, stores }: Deployment, run: Run, result: RunResult): Promise<void> {
  const Deployment = environment.ANNALS_DEPLOYMENT;
  const succeeded = result.status === 'success';
  putMetrics(
    { Deployment },
    {
      RunsSucceeded: Number(succeeded),
      RunsFailed: Number(!succeeded),
      RunSeconds: ((run.finishedAt ? Date.parse(run.finishedAt) : Date.now()) - Date.parse(run.startedAt)) / 1000,
      RowsWritten: result.nodes.reduce((sum, { opened }) => sum + opened, 0),
      ArchiveLagSeconds: await archiveLagSeconds(stores.database, run),
    },
  );
  if (succeeded && run.job) putMetrics({ Deployment, Job: run.job }, { JobSucceeded: 1 });
}
