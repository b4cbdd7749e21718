import { GetSecretValueCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { type LineageSettings, lineageSettings } from '../run/lineage/settings.js';
import type { RunEnvironment } from './environment.js';
import { factsOf, IMPATIENT, logger } from './handler.js';

/** An imported cluster may not know its address. Its name then stands in for the host. */
export function clusterNamespace(clusterArn: string, address: string | undefined): string {
  return `postgres://${address ?? `${clusterArn.split(':').at(-1)}:5432`}`;
}

/** A key that cannot be read costs the run its lineage, and nothing else. */
export async function deployedLineage(environment: RunEnvironment): Promise<LineageSettings | undefined> {
  const { ANNALS_CLUSTER_ARN, ANNALS_CLUSTER_ADDRESS, ANNALS_LINEAGE_KEY_ARN: SecretId } = environment;
  const settings = lineageSettings(process.env, clusterNamespace(ANNALS_CLUSTER_ARN, ANNALS_CLUSTER_ADDRESS));
  if (!settings || !SecretId) return settings;
  try {
    const { SecretString } = await new SecretsManagerClient(IMPATIENT).send(new GetSecretValueCommand({ SecretId }));
    return { ...settings, apiKey: SecretString?.trim() };
  } catch (error) {
    logger.warn('lineage key not read', { ...factsOf(error) });
    return undefined;
  }
}
