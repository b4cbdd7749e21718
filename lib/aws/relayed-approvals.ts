import { InvokeCommand, LambdaClient } from '@aws-sdk/client-lambda';
import { z } from 'zod';
import { retry } from '../database/retry.js';
import { AnnalsError } from '../errors.js';
import type { ApprovalRecord, ApprovalStore } from '../stores/approvals/approval-store.js';
import { refusalSchema } from './approval-answers.js';

const answerSchema = z.union([z.object({ appended: z.boolean() }), refusalSchema]);

const ATTEMPTS = 4;

/** Reads `record` itself, and appends through the approvals function, which alone may write it. */
export function relayedApprovals(record: ApprovalStore, functionName: string): ApprovalStore {
  const client = new LambdaClient({ requestHandler: { connectionTimeout: 3_000, socketTimeout: 60_000 } });

  async function send(relayed: ApprovalRecord): Promise<z.infer<typeof answerSchema>> {
    const Payload = JSON.stringify({ action: 'append', record: relayed });
    const reply = await client.send(new InvokeCommand({ FunctionName: functionName, Payload }));
    if (reply.FunctionError) throw new AnnalsError('approvals_function_failed', `${functionName} failed.`);
    return answerSchema.parse(JSON.parse(reply.Payload?.transformToString() ?? 'null'));
  }

  return {
    ...record,
    async append(relayed) {
      // Safe to send again: appending the same record twice is one append.
      const answer = await retry(
        () => send(relayed),
        () => ATTEMPTS,
      ).catch((cause) => {
        throw new AnnalsError('approvals_unreachable', `The function ${functionName} failed. See its log.`, { cause });
      });
      if ('error' in answer) throw new AnnalsError(answer.error.code, answer.error.message);
      return answer.appended;
    },
  };
}
