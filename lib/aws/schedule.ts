import type { Job, Manifest } from '../project/manifest.js';
import { cronOf } from './cron.js';

export const RATE = /^rate\(([1-9]\d*) (minute|hour|day)s?\)$/;
export const CRON = /^cron\((.*)\)$/;
export const ONCE = /^at\((\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)\)$/;

const UNIT_MS: Readonly<Record<string, number>> = { minute: 60_000, hour: 3_600_000, day: 86_400_000 };

/** A run that its job gives no `timeout` is cancelled after this long, so that none keeps the cluster awake for good. */
export const DEFAULT_TIMEOUT_SECONDS = 24 * 3600;

export interface Timetable extends Pick<Job, 'timeoutSeconds'> {
  readonly name: string;
  readonly schedule: string;
  readonly timezone: string;
}

export type ScheduledJob = Job & Timetable;

export function scheduledJobs({ jobs, timezone }: Pick<Manifest, 'jobs' | 'timezone'>): ScheduledJob[] {
  return Object.entries(jobs).flatMap(([name, { schedule, ...job }]) =>
    schedule === undefined ? [] : { ...job, name, schedule, timezone: job.timezone ?? timezone },
  );
}

/** The dimensions of `JobOverdue`. A new schedule makes a new metric, and so is not judged by the old one's runs. */
export function overdueDimensions({ name, schedule, timezone }: Timetable): Record<string, string> {
  return { Job: name, Schedule: `${schedule} ${timezone}` };
}

/** The latest time such that the schedule has surely fired between it and `moment`. */
export function lastDue({ schedule, timezone }: Timetable, moment: Date): Date | undefined {
  const [, count, unit = ''] = RATE.exec(schedule) ?? [];
  if (count) return new Date(moment.getTime() - Number(count) * (UNIT_MS[unit] ?? 0));
  const [, fields] = CRON.exec(schedule) ?? [];
  return fields ? cronOf(fields, timezone).previousRuns(1, moment)[0] : undefined;
}
