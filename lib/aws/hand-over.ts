import { randomUUID } from 'node:crypto';
import { SFNClient, StartExecutionCommand } from '@aws-sdk/client-sfn';
import type { z } from 'zod';
import { factsOf, logger, SDK_TIMEOUTS } from './handler.js';
import type { archivingPayload, RunPayload } from './payloads.js';

/** A call to the Data API can take 45 s to return, and events and the hand-over itself come after it. */
const MARGIN_MS = 120_000;

const client = new SFNClient(SDK_TIMEOUTS);

export function msUntilHandOver(remainingMs: number): number {
  return Math.max(0, Math.round(remainingMs - Math.min(MARGIN_MS, remainingMs / 2)));
}

/** Named after the run, so that an event that is delivered twice starts one execution. */
export async function handOver(
  stateMachineArn: string,
  run: string,
  payload: RunPayload,
  requestId: string,
): Promise<void> {
  const input = JSON.stringify({ continue: payload });
  const start = (name: string): Promise<unknown> =>
    client.send(new StartExecutionCommand({ stateMachineArn, name, input }));
  try {
    await start(run);
  } catch (error) {
    if (!(error instanceof Error) || error.name !== 'ExecutionAlreadyExists') throw error;
    // That one has ended without finishing the run, and its name cannot be used again.
    await start(`${run}-${requestId}`);
  }
}

/** Has the run function archive a decision, so that Athena shows it. If that fails, the next run archives it. */
export async function requestArchiving(stateMachineArn: string): Promise<void> {
  const payload: z.infer<typeof archivingPayload> = { continue: { archive: true } };
  const execution = { stateMachineArn, name: `archive-${randomUUID()}`, input: JSON.stringify(payload) };
  await client
    .send(new StartExecutionCommand(execution))
    .catch((error) => logger.warn('approval not archived', { ...factsOf(error) }));
}
