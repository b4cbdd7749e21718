import type { Env } from '../../files/text/secrets.js';

export interface LineageSettings {
  /** Where events are posted, path included. */
  readonly url: string;
  readonly apiKey?: string | undefined;
  readonly jobNamespace: string;
  /** Of the project's database, as `postgres://host:port`. */
  readonly datasetNamespace: string;
}

/** From the variables that OpenLineage's own clients read. Nothing unless `OPENLINEAGE_URL` is set. */
export function lineageSettings(env: Env, datasetNamespace: string): LineageSettings | undefined {
  const { OPENLINEAGE_URL: base, OPENLINEAGE_ENDPOINT: path, OPENLINEAGE_DISABLED: disabled } = env;
  if (!base || disabled?.toLowerCase() === 'true') return undefined;
  return {
    url: `${base.replace(/\/+$/, '')}/${(path || 'api/v1/lineage').replace(/^\/+/, '')}`,
    apiKey: env.OPENLINEAGE_API_KEY || undefined,
    jobNamespace: env.OPENLINEAGE_NAMESPACE || 'annals',
    datasetNamespace,
  };
}
