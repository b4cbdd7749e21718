import type { aws_lambda as lambda } from 'aws-cdk-lib';
import { addressOf } from './cluster-address.js';
import { allowSecret } from './grants.js';
import type { LineageProps } from './props.js';
import type { Storage } from './storage.js';

export function sendLineage(
  run: lambda.Function,
  { access }: Storage,
  { url, endpoint, namespace, apiKey }: LineageProps,
): void {
  const environment = {
    OPENLINEAGE_URL: url,
    OPENLINEAGE_ENDPOINT: endpoint,
    OPENLINEAGE_NAMESPACE: namespace,
    ANNALS_CLUSTER_ADDRESS: addressOf(access.cluster),
    ANNALS_LINEAGE_KEY_ARN: apiKey?.secretArn,
  };
  for (const [name, value] of Object.entries(environment)) if (value !== undefined) run.addEnvironment(name, value);
  if (apiKey) allowSecret(run, apiKey);
}
