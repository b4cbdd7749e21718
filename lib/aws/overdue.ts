import { type CloudWatchClient, GetMetricStatisticsCommand } from '@aws-sdk/client-cloudwatch';
import { type MetricName, NAMESPACE } from './metric-names.js';
import { lastDue, overdueDimensions, type Timetable } from './schedule.js';

const HOUR_MS = 3_600_000;
/** For a late start and Lambda's retries. */
const GRACE_MS = HOUR_MS / 2;
/** How long a job without a `timeout` may take before it counts as late. */
const USUAL_SECONDS = 2 * 3600;

/**
 * Whether a job has not succeeded, though it was due long enough ago to have ended. It asks CloudWatch and not the ledger,
 * so it does not wake the cluster, and works when the cluster is down.
 */
export async function isOverdue(
  client: CloudWatchClient,
  deployment: string,
  job: Timetable,
  now: Date,
): Promise<boolean> {
  const due = lastDue(job, new Date(now.getTime() - (job.timeoutSeconds ?? USUAL_SECONDS) * 1000 - GRACE_MS));
  if (!due) return false;

  async function hasData(name: MetricName, dimensions: Record<string, string>, from: Date, to: Date): Promise<boolean> {
    const { Datapoints = [] } = await client.send(
      new GetMetricStatisticsCommand({
        Namespace: NAMESPACE,
        MetricName: name,
        Dimensions: Object.entries({ Deployment: deployment, ...dimensions }).map(([Name, Value]) => ({ Name, Value })),
        StartTime: from,
        EndTime: to,
        // Old data is kept by the hour, and an answer has at most 1,440 points.
        Period: Math.ceil((to.getTime() - from.getTime()) / HOUR_MS / 1000) * 3600,
        Statistics: ['SampleCount'],
      }),
    );
    return Datapoints.length > 0;
  }

  if (await hasData('JobSucceeded', { Job: job.name }, due, now)) return false;
  // Each check writes this metric. If it has no data, the job was not deployed or not enabled at that time.
  return hasData('JobOverdue', overdueDimensions(job), new Date(due.getTime() - HOUR_MS), due);
}
