import { z } from 'zod';
import { retry } from '../database/retry.js';
import { factsOf, logger } from './handler.js';
import { parsePayload } from './payloads.js';

const eventSchema = z.object({
  RequestType: z.enum(['Create', 'Update', 'Delete']),
  ResponseURL: z.url(),
  StackId: z.string(),
  RequestId: z.string(),
  LogicalResourceId: z.string(),
  ResourceProperties: z.unknown(),
});

/** Serves a custom resource that is never taken down. CloudFormation waits for an answer, so a failure gives one too. */
export async function serveResource(event: unknown, provide: (properties: unknown) => Promise<void>): Promise<void> {
  const { RequestType, ResponseURL, ResourceProperties, ...ids } = parsePayload(
    eventSchema,
    event,
    'Only CloudFormation should invoke this function.',
  );
  let outcome: { Status: string; Reason?: string } = { Status: 'SUCCESS' };
  try {
    if (RequestType !== 'Delete') await provide(ResourceProperties);
  } catch (error) {
    const facts = factsOf(error);
    logger.error('resource failed', { ...facts });
    outcome = { Status: 'FAILED', Reason: JSON.stringify(facts) };
  }
  // As bytes, because the URL is signed for a request without a content type.
  const body = Buffer.from(JSON.stringify({ ...ids, ...outcome, PhysicalResourceId: ids.LogicalResourceId }));
  const answer = async (): Promise<void> => {
    const response = await fetch(ResponseURL, { method: 'PUT', body, signal: AbortSignal.timeout(10_000) });
    if (!response.ok) throw new Error(`CloudFormation answered ${response.status}`);
  };
  await retry(answer, () => 5);
}
