import { InvokeCommand } from '@aws-sdk/client-lambda';
import { z } from 'zod';
import { explainAws } from './aws-errors.js';
import type { Stack } from './stack.js';

const failureSchema = z.object({ errorType: z.string().default('unknown'), errorMessage: z.string().default('') });

interface Reply {
  readonly answer: unknown;
  /** If the function threw: its code, its own message, and a sentence that names the function. */
  readonly failure: { readonly code: string; readonly said: string; readonly problem: string } | undefined;
  readonly requestId: string;
}

export async function invokeFunction({ lambda }: Stack, FunctionName: string, payload: unknown): Promise<Reply> {
  const reply = await lambda
    .send(new InvokeCommand({ FunctionName, Payload: JSON.stringify(payload) }))
    .catch(explainAws('lambda:InvokeFunction', `the function ${FunctionName}`));
  const answer: unknown = JSON.parse(reply.Payload?.transformToString() ?? '{}');
  const requestId = reply.$metadata.requestId ?? '';
  if (!reply.FunctionError) return { answer, failure: undefined, requestId };
  const { errorType: code, errorMessage: said } = failureSchema.parse(answer);
  const problem = `The function ${FunctionName} failed (${said || code}). Its log says more.`;
  return { answer, failure: { code, said, problem }, requestId };
}
