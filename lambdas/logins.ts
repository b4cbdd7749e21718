import { serveResource } from '../lib/aws/custom-resource.js';
import { lambdaHandler } from '../lib/aws/handler.js';
import { type Login, loginSchema, loginsRequest, provideLogins } from '../lib/aws/logins.js';
import { readSecret } from '../lib/aws/read-secret.js';
import { openDataApi } from '../lib/database/data-api/database.js';
import { WAKING_MS } from '../lib/database/data-api/errors.js';
import { retryUntil } from '../lib/database/retry.js';

async function loginIn(secretArn: string): Promise<Login> {
  return loginSchema.parse(JSON.parse(await readSecret(secretArn)));
}

async function provide(properties: unknown): Promise<void> {
  const request = loginsRequest.parse(properties);
  const master = openDataApi({
    resourceArn: request.ClusterArn,
    secretArn: request.MasterSecretArn,
    database: request.Database,
  });
  const logins = {
    run: await loginIn(request.RunSecretArn),
    loader: await loginIn(request.LoaderSecretArn),
    reader: await loginIn(request.ReaderSecretArn),
  };
  const { Console: asked } = request;
  await provideLogins(
    master,
    logins,
    asked && { login: await loginIn(asked.SecretArn), trackedSchema: asked.TrackedSchema },
  );
}

export const handler = lambdaHandler((event) =>
  serveResource(event, {
    // Every error is retried: a new role's permissions take a while to reach every service, and a waking cluster drops calls.
    provide: (properties) =>
      retryUntil(
        Date.now() + WAKING_MS,
        () => provide(properties),
        () => true,
      ),
  }),
);
