import type { APIGatewayProxyStructuredResultV2 } from 'aws-lambda';
import { z } from 'zod';
import { AnnalsError } from '../errors.js';
import { type DecisionRequest, type DecisionResult, decide, isRefusal } from '../reports/approvals/decide.js';
import type { ApprovalSession } from '../reports/approvals/mirror.js';
import { appendRelayed } from '../reports/approvals/relayed.js';
import { announcingApprovals } from '../run/notify/notify.js';
import type { Approval } from '../stores/approvals/approval-event.js';
import type { refusalSchema } from './approval-answers.js';
import { readSignedMessage } from './console-messages.js';
import { approvalsEnvironment } from './environment.js';
import { requestArchiving } from './hand-over.js';
import { factsOf, logger, reportWebhookFailure } from './handler.js';
import {
  APPROVAL_USAGE,
  directApprovalPayload,
  PayloadError,
  parsePayload,
  signedApprovalPayload,
} from './payloads.js';

type OpenSession = () => Promise<ApprovalSession>;

/** `approval` is the first of `approvals`. */
type Answer = DecisionResult & { readonly approval: Approval | undefined };

/** It is returned and not thrown, since its message is for the caller alone. */
type Refusal = z.infer<typeof refusalSchema>;

const urlRequest = z.object({
  requestContext: z.object({
    http: z.object({ method: z.string() }),
    authorizer: z.object({ iam: z.object({ userArn: z.string().startsWith('arn:') }) }),
  }),
  body: z.string().default(''),
  isBase64Encoded: z.boolean().default(false),
});

/** A direct invoke says whatever its caller wrote, so what it records is unverified. */
export async function serveInvoke(
  open: OpenSession,
  event: unknown,
  requestId: string,
): Promise<Answer | { appended: boolean } | Refusal> {
  const payload = parsePayload(directApprovalPayload, event, APPROVAL_USAGE);
  try {
    const session = await open();
    if (payload.action === 'append') return { appended: await appendRelayed(session, payload.record) };
    return await record(session, payload, { by: payload.by, verified: false }, requestId);
  } catch (error) {
    if (!isRefusal(error)) throw error;
    return refusalOf(error);
  }
}

/** Lambda has checked the request's signature, and names who signed it. */
export async function serveUrl(
  open: OpenSession,
  event: unknown,
  requestId: string,
): Promise<APIGatewayProxyStructuredResultV2> {
  const request = urlRequest.safeParse(event).data;
  if (!request) throw new PayloadError('This function serves only signed requests to its URL.');
  const { http, authorizer } = request.requestContext;
  if (http.method !== 'POST') return respond(405, refusalOf(new PayloadError(`Use POST. ${APPROVAL_USAGE}`)));
  try {
    const body = parseJson(Buffer.from(request.body, request.isBase64Encoded ? 'base64' : 'utf8'));
    const payload = parsePayload(signedApprovalPayload, body, APPROVAL_USAGE);
    return respond(200, await record(await open(), payload, { by: authorizer.iam.userArn, verified: true }, requestId));
  } catch (error) {
    if (!(error instanceof AnnalsError)) throw error;
    return respond(isRefusal(error) ? 400 : 503, refusalOf(error));
  }
}

/** The console has signed the person in, and has signed this message with its key. */
export async function serveConsole(
  open: OpenSession,
  event: unknown,
  key: string,
): Promise<DecisionResult | { migrated: true } | Refusal> {
  const message = readSignedMessage(event, key);
  try {
    // Opening a session migrates the ledger.
    const session = await open();
    return message.action === 'migrate' ? { migrated: true } : await decideAndAnnounce(session, message);
  } catch (error) {
    if (!isRefusal(error)) throw error;
    return refusalOf(error);
  }
}

async function record(
  session: ApprovalSession,
  payload: z.infer<typeof signedApprovalPayload>,
  author: { readonly by: string; readonly verified: boolean },
  requestId: string,
): Promise<Answer> {
  const {
    action,
    report = '',
    period,
    version,
    digest,
    reports = [{ report, digest }],
    comment,
    requestKey = requestId,
  } = payload;
  // An unverified request must not be able to use up the key of a verified one.
  const idempotencyKey = `${author.verified ? 'url' : 'invoke'}:${requestKey}`;
  const subjects = reports.map((one) => ({ period, version, ...one }));
  const result = await decideAndAnnounce(session, { action, subjects, comment, ...author, idempotencyKey });
  return { approval: result.approvals[0], ...result };
}

async function decideAndAnnounce(session: ApprovalSession, request: DecisionRequest): Promise<DecisionResult> {
  const result = await announcingApprovals(session, () => decide(session, request), reportWebhookFailure);
  for (const { report, action, sequence, version, verified } of result.approvals) {
    logger.info('approval recorded', { report, action, sequence, version, verified, repeated: result.repeated });
  }
  await requestArchiving(approvalsEnvironment.parse(process.env).ANNALS_STATE_MACHINE_ARN);
  return result;
}

function refusalOf(error: AnnalsError): Refusal {
  logger.warn('approval not recorded', { ...factsOf(error) });
  return { error: { code: error.code, message: error.message } };
}

function parseJson(body: Buffer): unknown {
  try {
    return JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(body));
  } catch {
    throw new PayloadError(`The body is not JSON in UTF-8. ${APPROVAL_USAGE}`);
  }
}

function respond(statusCode: number, body: Answer | Refusal): APIGatewayProxyStructuredResultV2 {
  return { statusCode, headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) };
}
