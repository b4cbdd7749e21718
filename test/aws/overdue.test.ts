import { CloudWatchClient } from '@aws-sdk/client-cloudwatch';
import { expect, it, onTestFinished } from 'vitest';
import { isOverdue } from '../../lib/aws/overdue.js';
import { overdueDimensions, type Timetable } from '../../lib/aws/schedule.js';
import { clientConfig } from '../support/aws.js';
import { startGateway } from '../support/aws-gateway.js';
import { smallServices } from '../support/small-services.js';

const HALF_HOUR = 30 * 60_000;

/** A job that has been watched since `deployed`, and succeeded at these times. Gives the check at a time. */
async function watched(given: Partial<Timetable>, deployed: string, ...successes: string[]) {
  const job = { name: 'job', schedule: '', timezone: 'UTC', ...given };
  const { services, metrics } = smallServices();
  const gateway = await startGateway(async (call) => services[call.service]?.(call));
  onTestFinished(gateway.stop);
  const put = (name: string, dimensions: Record<string, string>, time: number) =>
    metrics.push({ name, dimensions: { Deployment: 'Annals', ...dimensions }, value: 0, time });
  for (let turn = 0; turn < 5000; turn++)
    put('JobOverdue', overdueDimensions(job), Date.parse(deployed) + turn * HALF_HOUR);
  for (const time of successes) put('JobSucceeded', { Job: 'job' }, Date.parse(time));
  const client = new CloudWatchClient(clientConfig(gateway.url));
  return (now: string, changed: Partial<Timetable> = {}) =>
    isOverdue(client, 'Annals', { ...job, ...changed }, new Date(now));
}

it('a job is overdue once its timeout and half an hour have passed, until it succeeds', async () => {
  const job = { schedule: 'cron(0 4 * * ? *)', timezone: 'Europe/Paris', timeoutSeconds: 3600 };
  const at = await watched(job, '2027-01-01T00:00Z', '2027-01-04T03:02Z', '2027-01-05T11:00Z');
  expect(await at('2027-01-05T04:25Z')).toBe(false);
  expect(await at('2027-01-05T04:35Z')).toBe(true);
  expect(await at('2027-01-05T11:10Z')).toBe(false);
});

it('a job for weekdays is not overdue on Sunday', async () => {
  const at = await watched({ schedule: 'cron(0 4 ? * 2-6 *)' }, '2027-01-01T00:00Z', '2027-01-08T04:02Z');
  expect(await at('2027-01-10T12:00Z')).toBe(false);
  expect(await at('2027-01-11T12:00Z')).toBe(true);
});

it('a monthly job is watched too', async () => {
  const at = await watched({ schedule: 'cron(0 4 L * ? *)' }, '2027-01-01T00:00Z', '2027-01-31T04:02Z');
  expect(await at('2027-02-27T12:00Z')).toBe(false);
  expect(await at('2027-03-20T12:00Z')).toBe(true);
});

it('a rate is overdue when a whole interval had no success', async () => {
  const at = await watched({ schedule: 'rate(6 hours)' }, '2027-01-01T00:00Z', '2027-01-05T00:02Z');
  expect(await at('2027-01-05T08:00Z')).toBe(false);
  expect(await at('2027-01-05T09:00Z')).toBe(true);
});

it('neither a new job nor a new schedule is overdue for a time before it was deployed', async () => {
  const at = await watched({ schedule: 'cron(0 4 * * ? *)' }, '2027-01-05T12:00Z');
  expect(await at('2027-01-05T18:00Z')).toBe(false);
  expect(await at('2027-01-06T18:00Z')).toBe(true);
  expect(await at('2027-01-06T18:00Z', { schedule: 'cron(0 5 * * ? *)' })).toBe(false);
});
