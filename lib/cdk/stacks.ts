import { type App, Stack, aws_secretsmanager as secretsmanager } from 'aws-cdk-lib';
import { z } from 'zod';
import { UsageError } from '../errors.js';
import { readProject } from './read-project.js';
import { Service } from './service.js';
import { Storage } from './storage.js';

const contextSchema = z.object({
  project: z.string().min(1),
  name: z
    .string()
    .regex(/^[A-Za-z][A-Za-z0-9-]{0,49}$/)
    .default('Annals'),
  envSecrets: z.record(z.string(), z.string().startsWith('arn:')).default({}),
});

/** The app of cdk.json: the parts of the construct, in a stack that holds the data and one that does not. */
export function addStacks(app: App): { stateful: Stack; stateless: Stack } {
  const context = contextSchema.safeParse(app.node.getAllContext()).data;
  if (!context) {
    throw new UsageError(
      'bad_usage',
      'The context needs project, a folder, and may have name, of up to 50 letters, digits and hyphens: ' +
        '-c project=../analytics -c name=Annals. In cdk.json, envSecrets maps variables to the ARNs of secrets.',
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
  new Service(stateless, new Storage(stateful, {}), project, { envSecrets: Object.fromEntries(envSecrets) });
  return { stateful, stateless };
}
