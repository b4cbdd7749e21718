import { scheduledJobs } from '../../aws/schedule.js';
import { messageOf, UsageError } from '../../errors.js';
import type { Job, Manifest } from '../../project/manifest.js';
import { selectNodes } from '../../project/selection/selection.js';
import { scheduleNodes } from '../../run/order.js';
import { reportsToRecord } from '../../run/record-run.js';
import { scheduleFault } from './schedule.js';

const LONGEST_TIMEOUT_DAYS = 7;

/** What would fail a deployment, or make a job do nothing on every run. */
export function jobFaults(manifest: Manifest): { name: string; fault: string }[] {
  return [
    ...Object.entries(manifest.jobs).map(([name, job]) => ({ name, fault: jobFault(job, manifest) })),
    ...scheduledJobs(manifest).map(({ name, schedule, timezone }) => {
      const fault = scheduleFault(schedule, timezone);
      return { name, fault: fault && `The schedule "${schedule}" ${fault}` };
    }),
  ].flatMap(({ name, fault }) => (fault ? { name, fault } : []));
}

function jobFault(job: Job, manifest: Manifest): string | undefined {
  if ((job.timeoutSeconds ?? 0) > LONGEST_TIMEOUT_DAYS * 86_400) {
    return `Its timeout may be at most ${LONGEST_TIMEOUT_DAYS} days.`;
  }
  if (job.command === 'record') return recordFault(job, manifest);
  if (job.command === 'verify' || !job.enabled || manifest.isOutline) return undefined;
  const { ids } = selectNodes(manifest, job);
  if (scheduleNodes(manifest, ids, job.command).length > 0) return undefined;
  return `Its selection holds nothing for ${job.command} to do. Change its command, select or exclude.`;
}

function recordFault(job: Job, manifest: Manifest): string | undefined {
  try {
    reportsToRecord({ root: '', manifest }, job);
    return undefined;
  } catch (error) {
    if (error instanceof UsageError) return messageOf(error);
    throw error;
  }
}
