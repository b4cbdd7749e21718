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
  PhysicalResourceId: z.string().optional(),
  ResourceProperties: z.unknown(),
});

/** Each is given the resource's properties. */
interface ResourceActions {
  /** At its creation and at each update. */
  readonly provide?: (properties: unknown) => Promise<void>;
  readonly remove?: (properties: unknown) => Promise<void>;
}

/** Serves a custom resource. CloudFormation waits for an answer, so a failure gives one too. */
export async function serveResource(event: unknown, { provide, remove }: ResourceActions): Promise<void> {
  const { RequestType, ResponseURL, ResourceProperties, ...ids } = parsePayload(
    eventSchema,
    event,
    'Only CloudFormation should invoke this function.',
  );
  let outcome: { Status: string; Reason?: string } = { Status: 'SUCCESS' };
  try {
    await (RequestType === 'Delete' ? remove : provide)?.(ResourceProperties);
  } catch (error) {
    const facts = factsOf(error);
    logger.error('resource failed', { ...facts });
    outcome = { Status: 'FAILED', Reason: JSON.stringify(facts) };
  }
  // After a cancelled creation, the id is one that CloudFormation made up. An answer to a deletion may not change it.
  const { PhysicalResourceId = ids.LogicalResourceId } = ids;
  // As bytes, because the URL is signed for a request without a content type.
  const body = Buffer.from(JSON.stringify({ ...ids, ...outcome, PhysicalResourceId }));
  const answer = async (): Promise<void> => {
    const response = await fetch(ResponseURL, { method: 'PUT', body, signal: AbortSignal.timeout(10_000) });
    if (!response.ok) throw new Error(`CloudFormation answered ${response.status}`);
  };
  await retry(answer, () => 5);
}
