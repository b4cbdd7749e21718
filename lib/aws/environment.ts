import { z } from 'zod';

const name = z.string().min(1);

/** What every function that works on history is told. It holds addresses only, never a secret's value. */
export const storesEnvironment = z.object({
  ANNALS_DEPLOYMENT: name,
  ANNALS_CLUSTER_ARN: name,
  ANNALS_SECRET_ARN: name,
  ANNALS_DATABASE: name,
  ANNALS_BUCKET: name,
  ANNALS_ARCHIVE_PREFIX: name,
  ANNALS_APPROVALS_TABLE: name,
});
export type StoresEnvironment = z.infer<typeof storesEnvironment>;

export const runEnvironment = storesEnvironment.extend({
  ANNALS_APPROVALS_FUNCTION: name,
  ANNALS_STATE_MACHINE_ARN: name,
  ANNALS_TOPIC_ARN: name,
  ANNALS_GIT_COMMIT: name.optional(),
});
export type RunEnvironment = z.infer<typeof runEnvironment>;

export const watchEnvironment = storesEnvironment.pick({ ANNALS_DEPLOYMENT: true });
