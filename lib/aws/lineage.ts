import { type LineageSettings, lineageSettings } from '../run/lineage/settings.js';
import type { RunEnvironment } from './environment.js';
import { factsOf, logger } from './handler.js';
import { readSecret } from './read-secret.js';

/** An imported cluster may not know its address. Its name then stands in for the host. */
export function clusterNamespace(clusterArn: string, address: string | undefined): string {
  return `postgres://${address ?? `${clusterArn.split(':').at(-1)}:5432`}`;
}

/** If the key cannot be read, the run goes on without lineage. */
export async function deployedLineage(environment: RunEnvironment): Promise<LineageSettings | undefined> {
  const { ANNALS_CLUSTER_ARN, ANNALS_CLUSTER_ADDRESS, ANNALS_LINEAGE_KEY_ARN: keyArn } = environment;
  const settings = lineageSettings(process.env, clusterNamespace(ANNALS_CLUSTER_ARN, ANNALS_CLUSTER_ADDRESS));
  if (!settings || !keyArn) return settings;
  try {
    return { ...settings, apiKey: (await readSecret(keyArn)).trim() };
  } catch (error) {
    logger.warn('lineage key not read', { ...factsOf(error) });
    return undefined;
  }
}
