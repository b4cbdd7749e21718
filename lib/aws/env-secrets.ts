import { GetSecretValueCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import type { Project } from '../project/manifest.js';
import { Secrets } from '../project/secrets/secrets.js';
import { factsOf, logger, SDK_TIMEOUTS } from './handler.js';

/**
 * The project with the values of its secret variables, which `arns` locates by name. They are read at each invocation,
 * so a rotation needs no deployment. One that cannot be read fails only the nodes that use it.
 */
export async function withEnvSecrets(project: Project, arns: Readonly<Record<string, string>>): Promise<Project> {
  const client = new SecretsManagerClient(SDK_TIMEOUTS);
  const values: Record<string, string> = {};
  const unreadable = new Map<string, string>();
  const read = async ([name, SecretId]: [string, string]): Promise<void> => {
    const fault = `The secret of the variable ${name}, ${SecretId},`;
    try {
      const { SecretString } = await client.send(new GetSecretValueCommand({ SecretId }));
      if (SecretString === undefined) unreadable.set(name, `${fault} is binary. Store the value as plain text.`);
      else values[name] = SecretString;
    } catch (error) {
      const facts = factsOf(error);
      logger.warn('secret not read', { name, ...facts });
      unreadable.set(name, `${fault} could not be read (${facts.code}). Check that it exists and has a value.`);
    }
  };
  await Promise.all(Object.entries(arns).map(read));
  client.destroy();
  // The values of `names` are sent to the database, to be masked in its messages. A webhook's has no business there.
  const names = Object.keys(arns).filter((name) => !project.manifest.webhooks?.some(({ urlEnv }) => urlEnv === name));
  return { ...project, secrets: new Secrets(values, { names, declared: project.manifest.envVars, unreadable }) };
}
