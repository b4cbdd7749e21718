import { CloudWatchClient } from '@aws-sdk/client-cloudwatch';
import { z } from 'zod';
import { watchEnvironment } from '../lib/aws/environment.js';
import { lambdaHandler, putMetrics, SDK_TIMEOUTS } from '../lib/aws/handler.js';
import { isOverdue } from '../lib/aws/overdue.js';
import { parsePayload } from '../lib/aws/payloads.js';
import { overdueDimensions } from '../lib/aws/schedule.js';

const timetable = z.strictObject({
  name: z.string(),
  schedule: z.string(),
  timezone: z.string(),
  timeoutSeconds: z.number().optional(),
});

const client = new CloudWatchClient(SDK_TIMEOUTS);

export const handler = lambdaHandler(async (event) => {
  const job = parsePayload(timetable, event, 'Only its own rules should invoke this function.');
  const { ANNALS_DEPLOYMENT: Deployment } = watchEnvironment.parse(process.env);
  const overdue = await isOverdue(client, Deployment, job, new Date());
  putMetrics({ Deployment, ...overdueDimensions(job) }, { JobOverdue: Number(overdue) });
  return { overdue };
});
