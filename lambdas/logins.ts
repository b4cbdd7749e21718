import { GetSecretValueCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { serveResource } from '../lib/aws/custom-resource.js';
import { lambdaHandler, SDK_TIMEOUTS } from '../lib/aws/handler.js';
import { type Login, loginSchema, loginsRequest, provideLogins } from '../lib/aws/logins.js';
import { openDataApi } from '../lib/database/data-api/database.js';
import { WAKING_MS } from '../lib/database/data-api/errors.js';
import { retryUntil } from '../lib/database/retry.js';

const secrets = new SecretsManagerClient(SDK_TIMEOUTS);

async function loginIn(SecretId: string): Promise<Login> {
  const { SecretString = '{}' } = await secrets.send(new GetSecretValueCommand({ SecretId }));
  return loginSchema.parse(JSON.parse(SecretString));
}

async function provide(properties: unknown): Promise<void> {
  const request = loginsRequest.parse(properties);
  const master = openDataApi({
    resourceArn: request.ClusterArn,
    secretArn: request.MasterSecretArn,
    database: request.Database,
  });
  await provideLogins(master, {
    run: await loginIn(request.RunSecretArn),
    loader: await loginIn(request.LoaderSecretArn),
    reader: await loginIn(request.ReaderSecretArn),
  });
}

export const handler = lambdaHandler((event) =>
  serveResource(event, (properties) =>
    // Any error may pass: a new role's permissions take a while to reach every service, and a waking cluster drops calls.
    retryUntil(
      Date.now() + WAKING_MS,
      () => provide(properties),
      () => true,
    ),
  ),
);
