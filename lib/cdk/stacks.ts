import { type App, CfnOutput, Stack, aws_secretsmanager as secretsmanager } from 'aws-cdk-lib';
import { z } from 'zod';
import { UsageError } from '../errors.js';
import { firstClusterName } from './cluster.js';
import type { ConsoleProps } from './console/props.js';
import type { Backup } from './props.js';
import { readProject } from './read-project.js';
import { Rollback } from './rollback.js';
import { Service } from './service.js';
import { Storage } from './storage.js';

const names = z.array(z.string()).optional();

const oidcSchema = z.strictObject({
  issuer: z.string(),
  clientId: z.string(),
  clientSecret: z.string().startsWith('arn:', "must be the secret's complete ARN").optional(),
  scopes: names,
  nameClaim: z.string().optional(),
  groupsClaim: z.string().optional(),
});

/** `-c console=true` arrives as text. */
const consoleSchema = z.preprocess(
  (given) => (`${given}` === 'true' ? {} : `${given}` === 'false' ? undefined : given),
  z.strictObject({ oidc: oidcSchema.optional(), viewers: names, approvers: names }).optional(),
);

const contextSchema = z.object({
  project: z.string().min(1),
  name: z
    .string()
    .regex(/^[A-Za-z][A-Za-z0-9-]{0,49}$/)
    .default('Annals'),
  envSecrets: z.record(z.string(), z.string().startsWith('arn:')).default({}),
  // `-c glue=false` arrives as text.
  glue: z.union([z.boolean(), z.stringbool()]).default(true),
  // The cluster checks it, and says what is wrong.
  restoreFrom: z.custom<Backup>().optional(),
});

/** CDK's name for the output through which the stateless stack imports the first cluster's name. */
const FIRST_CLUSTER_OUTPUT = 'ExportsOutputRefStorageClusterB0B064DBB2A7C18B';

/**
 * The app of cdk.json: the parts of the construct, in a stack that holds the data and one that does not. The second
 * imports the user pool, so to turn the console off, first run `cdk deploy Annals --exclusively`.
 */
export function addStacks(app: App): { stateful: Stack; stateless: Stack } {
  const context = contextSchema.safeParse(app.node.getAllContext()).data;
  if (!context) {
    throw new UsageError(
      'bad_usage',
      'The context needs project, a folder, and may have name, of up to 50 letters, digits and hyphens: ' +
        '-c project=../analytics -c name=Annals. glue is true or false. In cdk.json, envSecrets maps variables to the ARNs of secrets.',
    );
  }
  const stateful = new Stack(app, `${context.name}Stateful`, {
    description: 'annals: the database, the archive and the approvals',
    terminationProtection: true,
  });
  const stateless = new Stack(app, context.name, { description: 'annals: functions, schedules and alarms' });
  const project = readProject(stateless, context);
  const envSecrets = Object.entries(context.envSecrets).map(([name, arn]) => [
    name,
    secretsmanager.Secret.fromSecretCompleteArn(stateless, `EnvSecret-${name}`, arn),
  ]);
  const props = { envSecrets: Object.fromEntries(envSecrets), console: consoleOfContext(stateless) };
  const { glue, restoreFrom } = context;
  const storage = new Storage(stateful, { ...props, glue, restoreFrom });
  new Rollback(storage);
  new Service(stateless, storage, project, props);
  // This stack is deployed first, and CloudFormation refuses to drop an export that the other one still imports.
  if (restoreFrom) {
    const exportName = `${stateful.stackName}:${FIRST_CLUSTER_OUTPUT}`;
    new CfnOutput(stateful, FIRST_CLUSTER_OUTPUT, { exportName, value: firstClusterName(storage) });
  }
  return { stateful, stateless };
}

function consoleOfContext(stack: Stack): ConsoleProps | undefined {
  const { data, error } = consoleSchema.safeParse(stack.node.tryGetContext('console'));
  if (error) {
    const faults = error.issues.map(({ path, message }) => `${['console', ...path].join('.')}: ${message}.`);
    throw new UsageError(
      'bad_usage',
      `The context's console is true, or {oidc, viewers, approvers}. ${faults.join(' ')}`,
    );
  }
  if (!data?.oidc) return data && { ...data, oidc: undefined };
  const arn = data.oidc.clientSecret;
  const clientSecret = arn ? secretsmanager.Secret.fromSecretCompleteArn(stack, 'ClientSecret', arn) : undefined;
  return { ...data, oidc: { ...data.oidc, clientSecret } };
}
