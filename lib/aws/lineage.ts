import { GetSecretValueCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { type LineageSettings, lineageSettings } from '../run/lineage/settings.js';
import type { RunEnvironment } from './environment.js';
import { factsOf, logger, SDK_TIMEOUTS } from './handler.js';

/** An imported cluster may not know its address. Its name then stands in for the host. */
export function clusterNamespace(clusterArn: string, address: string | undefined): string {
  return `postgres://${address ?? `${clusterArn.split(':').at(-1)}:5432`}`;
}

/** If the key cannot be read, the run goes on without lineage. */
export async function deployedLineage(environment: RunEnvironment): Promise<LineageSettings | undefined> {
  const { ANNALS_CLUSTER_ARN, ANNALS_CLUSTER_ADDRESS, ANNALS_LINEAGE_KEY_ARN: SecretId } = environment;
  const settings = lineageSettings(process.env, clusterNamespace(ANNALS_CLUSTER_ARN, ANNALS_CLUSTER_ADDRESS));
  if (!settings || !SecretId) return settings;
  try {
    const { SecretString } = await new SecretsManagerClient(SDK_TIMEOUTS).send(new GetSecretValueCommand({ SecretId }));
    return { ...settings, apiKey: SecretString?.trim() };
  } catch (error) {
    logger.warn('lineage key not read', { ...factsOf(error) });
    return undefined;
  }
}
