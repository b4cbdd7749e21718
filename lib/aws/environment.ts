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
  ANNALS_CONSOLE_URL: name.optional(),
});
export type StoresEnvironment = z.infer<typeof storesEnvironment>;

/** The ARN of each secret variable's secret, by its name. */
const secretArns = z.preprocess((text) => JSON.parse(String(text ?? '{}')), z.record(name, name));

export const approvalsEnvironment = storesEnvironment.extend({
  ANNALS_STATE_MACHINE_ARN: name,
  ANNALS_ENV_SECRETS: secretArns,
});

export const runEnvironment = storesEnvironment.extend({
  ANNALS_APPROVALS_FUNCTION: name,
  ANNALS_STATE_MACHINE_ARN: name,
  ANNALS_TOPIC_ARN: name,
  ANNALS_GLUE_DATABASE: name.optional(),
  ANNALS_CLUSTER_IS_RESTORED: z.literal('true').optional(),
  ANNALS_GIT_COMMIT: name.optional(),
  ANNALS_TRANSFER_FUNCTION: name.optional(),
  ANNALS_CLUSTER_ADDRESS: name.optional(),
  ANNALS_LINEAGE_KEY_ARN: name.optional(),
  ANNALS_ENV_SECRETS: secretArns,
});
export type RunEnvironment = z.infer<typeof runEnvironment>;

const deployedConnection = z.discriminatedUnion('type', [
  z.object({ type: z.literal('url'), secretArn: name }),
  z.object({
    type: z.literal('data-api'),
    resourceArn: name,
    secretArn: name,
    database: name,
    address: name.optional(),
  }),
  // Each table's name in annals.yml, and its real one.
  z.object({ type: z.literal('dynamodb'), tables: z.array(z.tuple([name, name])) }),
]);
export type DeployedConnection = z.infer<typeof deployedConnection>;

export const transferEnvironment = storesEnvironment.extend({
  ANNALS_CONNECTIONS: z.preprocess((text) => JSON.parse(String(text)), z.record(name, deployedConnection)),
});

export const consoleKeyEnvironment = z.object({ ANNALS_CONSOLE_KEY_ARN: name });

/** Beside these, the console has the variables of its sign-in. Its `ANNALS_SECRET_ARN` is a login that cannot write. */
export const consoleEnvironment = consoleKeyEnvironment.extend({
  ANNALS_CLUSTER_ARN: name,
  ANNALS_SECRET_ARN: name,
  ANNALS_DATABASE: name,
  ANNALS_DECISIONS_FUNCTION: name,
  ANNALS_CONSOLE_URL: name,
  ANNALS_CONSOLE_CLIENT_SECRET_ARN: name.optional(),
});
export type ConsoleEnvironment = z.infer<typeof consoleEnvironment>;

export const watchEnvironment = storesEnvironment.pick({ ANNALS_DEPLOYMENT: true });
