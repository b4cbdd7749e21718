import { randomUUID } from 'node:crypto';
import { decisionResultSchema, refusalSchema } from '../../aws/approval-answers.js';
import { retry } from '../../database/retry.js';
import { AnnalsError, UsageError } from '../../errors.js';
import type { DecisionRequest, DecisionResult } from '../../reports/approvals/decide.js';
import { explainAws, reasonOf } from './aws-errors.js';
import type { Stack } from './stack.js';

const ATTEMPTS = 3;
/** A little over the function's own time-out. */
const TIMEOUT_MS = 320_000;

export type SignedAnswer = Pick<DecisionResult, 'approvals' | 'states' | 'timezone' | 'warnings'>;

/** Records a decision under the ARN of the caller's credentials. Its key makes a second try harmless. */
export async function sendDecision(
  stack: Stack,
  {
    action,
    subjects,
    comment,
    idempotencyKey,
  }: Pick<DecisionRequest, 'action' | 'subjects' | 'comment' | 'idempotencyKey'>,
): Promise<DecisionResult> {
  const payload = JSON.stringify({ action, reports: subjects, comment, requestKey: idempotencyKey ?? randomUUID() });
  const send = async (): Promise<DecisionResult> => {
    const { status, body } = await callApprovalsUrl(stack, 'POST', payload);
    if (status === 200) return decisionResultSchema.parse(body);
    const { error } = refusalSchema.safeParse(body).data ?? {};
    if (status === 400 && error) throw new UsageError(error.code, error.message);
    throw unreachable(error?.message.replace(/\.$/, '') ?? `HTTP ${status}`);
  };
  return retry(send, (error) =>
    error instanceof AnnalsError && error.code === 'approvals_unreachable' ? ATTEMPTS : 1,
  );
}

export async function callApprovalsUrl(
  { lambda, outputs }: Stack,
  method: 'GET' | 'POST',
  body?: string,
): Promise<{ status: number; body: unknown }> {
  const url = new URL(outputs.ApprovalsUrl);
  const { protocol, hostname, host, pathname: path } = url;
  const unsigned = { method, protocol, hostname, path, headers: { host, 'content-type': 'application/json' }, body };
  // A function URL is signed for as Lambda itself is.
  const { headers } = await (await lambda.config.signer()).sign(unsigned).catch(explainAws('Signing', url.href));
  const response = await fetch(url, {
    method,
    headers,
    body,
    redirect: 'error',
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch((cause) => {
    throw unreachable(reasonOf(cause));
  });
  const answer: unknown = await response.json().catch(() => undefined);
  if (response.status !== 403) return { status: response.status, body: answer };
  throw new AnnalsError(
    'access_denied',
    `You may not call ${url.href}. It takes lambda:InvokeFunctionUrl and lambda:InvokeFunction, which grantApprove gives.`,
  );
}

function unreachable(reason: string): AnnalsError {
  return new AnnalsError(
    'approvals_unreachable',
    `The approvals URL failed: ${reason}. The decision may be on record all the same: see annals versions.`,
  );
}
