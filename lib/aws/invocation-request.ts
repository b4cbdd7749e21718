import { UsageError } from '../errors.js';
import type { Job, Manifest } from '../project/manifest.js';
import { selectNodes } from '../project/selection/selection.js';
import type { RunRequest } from '../run/request.js';
import { scheduleTransfers } from '../run/schedule-transfers.js';
import { PayloadError, type RunPayload } from './payloads.js';
import { DEFAULT_TIMEOUT_SECONDS } from './schedule.js';

/** What a payload asks for. */
export interface InvocationRequest {
  readonly request: Omit<RunRequest, 'command'> & { readonly command: Job['command']; readonly runKey: string };
  readonly timeoutSeconds: number;
  /** A payload that takes up the same run. */
  readonly resumeWith: RunPayload;
}

/** Without a key of the caller's, the request's id serves: Lambda keeps it when it retries an event. */
export function requestOf(manifest: Manifest, payload: RunPayload, requestId: string): InvocationRequest {
  const scheduled = 'scheduledTime' in payload;
  const runKey = scheduled ? `${payload.job}@${payload.scheduledTime}` : (payload.runKey ?? requestId);
  const caller = scheduled ? 'schedule' : 'invoke';
  if ('job' in payload) {
    const {
      command,
      select,
      exclude,
      threads,
      transfer,
      timeoutSeconds = DEFAULT_TIMEOUT_SECONDS,
    } = jobNamed(manifest, payload.job);
    const request = { command, select, exclude, threads, transfer, job: payload.job, runKey, caller };
    return { request, timeoutSeconds, resumeWith: { job: payload.job, runKey } };
  }
  const { command = 'build', id, checks, soda, from, to, ...rest } = payload;
  const options = {
    ...rest,
    transfer: (id ?? checks ?? soda ?? from ?? to) ? { id, checks, soda, from, to } : undefined,
  };
  if (manifest.isOutline && command !== 'verify') {
    const jobs = Object.keys(manifest.jobs).join(', ');
    throw new PayloadError(`This deployment builds no models: it records those of dbt. Send {job}, one of: ${jobs}.`);
  }
  checkSelection(manifest, { ...options, command });
  const request = { ...options, command, runKey, caller };
  return { request, timeoutSeconds: DEFAULT_TIMEOUT_SECONDS, resumeWith: { ...payload, runKey } };
}

function jobNamed({ jobs }: Manifest, name: string): Job {
  const job = Object.hasOwn(jobs, name) ? jobs[name] : undefined;
  if (job) return job;
  throw new PayloadError(
    `There is no job ${name}. The deployed annals.yml has: ${Object.keys(jobs).join(', ') || 'none'}.`,
  );
}

function checkSelection(
  manifest: Manifest,
  { command, select = [], exclude = [], transfer }: Omit<InvocationRequest['request'], 'runKey'>,
): void {
  if (command === 'verify' && select.length + exclude.length > 0) {
    throw new PayloadError('verify checks all history, so it takes neither select nor exclude.');
  }
  try {
    selectNodes(manifest, { select, exclude });
    scheduleTransfers(manifest, { command, select, exclude, transfer });
  } catch (error) {
    throw error instanceof UsageError ? new PayloadError(error.message) : error;
  }
}
