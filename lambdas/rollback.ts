import { serveResource } from '../lib/aws/custom-resource.js';
import { lambdaHandler } from '../lib/aws/handler.js';
import { liftProtection, protectedResource, rollbackEnvironment } from '../lib/aws/rollback.js';
import { retryUntil } from '../lib/database/retry.js';

const RETRY_MS = 3 * 60_000;

async function remove(properties: unknown): Promise<void> {
  const [resource, environment] = [protectedResource.parse(properties), rollbackEnvironment.parse(process.env)];
  // Every error is retried: a new policy takes a while to reach every service, and a new cluster or table may still be busy.
  await retryUntil(
    Date.now() + RETRY_MS,
    () => liftProtection(resource, environment),
    () => true,
  );
}

export const handler = lambdaHandler((event) => serveResource(event, { remove }));
