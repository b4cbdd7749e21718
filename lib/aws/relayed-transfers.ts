import { InvokeCommand, LambdaClient } from '@aws-sdk/client-lambda';
import { z } from 'zod';
import type { TransferRunner } from '../engine/context.js';
import { recordOutcome } from '../engine/execute.js';
import type { ErrorCode } from '../error-codes.js';
import { AnnalsError } from '../errors.js';
import { awaitWork } from '../ledger/apply.js';
import type { TransferPayload } from './payloads.js';

/** The reply comes when the transfer has ended, up to 15 minutes later. */
const client = new LambdaClient({ requestHandler: { connectionTimeout: 3_000, socketTimeout: 16 * 60_000 } });

const errorSchema = z.object({ errorType: z.string().regex(/^[\w.]{1,100}$/) });

/**
 * Has the transfer function do each transfer, which writes the entry. Asking twice is safe: the second invocation
 * waits for the first and finds its entry. So a run that is handed over just stops listening.
 */
export function relayedTransfers(FunctionName: string): TransferRunner {
  return async (node, context) => {
    const { database, run, cancel, handOver } = context;
    const payload: TransferPayload = { run: run.id, transfer: node.name };
    const abortSignal = AbortSignal.any([cancel, handOver].flatMap((signal) => signal ?? []));
    const reply = await client
      .send(new InvokeCommand({ FunctionName, Payload: JSON.stringify(payload) }), { abortSignal })
      .catch((error: unknown) => (abortSignal.aborted ? undefined : Promise.reject(error)));

    const ended = await awaitWork(database, { run: run.id, node: node.id }, context);
    if (ended) return 'entry' in ended ? ended.entry : undefined;
    // The entry is also what tells the transfer function to stop.
    const fail = (code: ErrorCode, message: string): ReturnType<TransferRunner> =>
      recordOutcome(node, context, { status: 'error', error: { code, message } });
    if (cancel?.aborted) return fail('cancelled', 'The run was cancelled.');
    if (!reply) return undefined;

    const type = errorSchema.safeParse(JSON.parse(reply.Payload?.transformToString() || 'null')).data?.errorType;
    if (type === 'outcome_unknown') throw new AnnalsError(type, 'The database did not say how a statement ended.');
    return fail(
      'transfer_function_failed',
      `The transfer function ended without a result (${type ?? 'unknown'}). Read its log, then run the transfer again. ` +
        'In a VPC it needs a route to the Data API and Secrets Manager.',
    );
  };
}
