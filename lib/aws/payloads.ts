import { z } from 'zod';
import { retrySchema } from '../engine/retry.js';
import { UsageError } from '../errors.js';
import { spanSchema } from '../project/event-time.js';
import { transferOptions } from '../project/transfer.js';
import { RUN_COMMANDS } from '../run/request.js';
import { MOST_RECORDS_AT_ONCE } from '../stores/approvals/approval-store.js';

/** A payload that was refused before anything ran. Its message is built from names alone, so it may be logged. */
export class PayloadError extends UsageError {
  constructor(message: string) {
    super('bad_payload', message);
  }
}

/** Well under the 256 KiB of a Step Functions state, which carries the payload of a long run. */
const MOST_PAYLOAD_BYTES = 100_000;

const jobName = z.string().regex(/^[\w.-]{1,64}$/, 'must be the name of a job');
const runKey = z.string().regex(/^[\w.:@/+=-]{1,200}$/, 'must be at most 200 letters, digits and . : @ / + = - _');
const selectors = z.array(z.string().regex(/^[\p{L}\p{N}_.:@/+*?,[\] -]{1,500}$/u, 'must be a node selector'));

const jobPayload = z.strictObject({ job: jobName, runKey: runKey.optional() });
const scheduledPayload = z.strictObject({ job: jobName, scheduledTime: z.iso.datetime('must be a time in UTC') });
const commandPayload = z.strictObject({
  command: z.enum([...RUN_COMMANDS, 'verify']).optional(),
  select: selectors.optional(),
  exclude: selectors.optional(),
  threads: z.int().min(1).max(64).optional(),
  allowMassDelete: z.boolean().optional(),
  eventTime: spanSchema.refine(([start, end]) => start < end, 'must be a start and a later end').optional(),
  retry: retrySchema.optional(),
  ...transferOptions.shape,
  runKey: runKey.optional(),
});

/** What the run function takes: names and flags, and never SQL, vars or a clock. */
export type RunPayload = z.infer<typeof jobPayload | typeof scheduledPayload | typeof commandPayload>;

/** `continued`: it comes from the state machine, which wraps it as `{continue: payload}`. */
export function parseRunPayload(event: unknown): { payload: RunPayload; continued: boolean } {
  const wrapped = z.strictObject({ continue: z.looseObject({ runKey }) }).safeParse(event).data;
  const given = wrapped?.continue ?? event;
  const has = (key: string): boolean => typeof given === 'object' && given !== null && key in given;
  const schema = has('scheduledTime') ? scheduledPayload : has('job') ? jobPayload : commandPayload;
  const usage =
    'Send {}, {job, runKey} or {command, select, exclude, threads, allowMassDelete, eventTime, runKey}. ' +
    'The command transfer also takes id, checks, soda, from and to.';
  return { payload: parsePayload<RunPayload>(schema, given, usage), continued: wrapped !== undefined };
}

/** From the state machine, after a decision on a version. */
export const archivingPayload = z.object({ continue: z.strictObject({ archive: z.literal(true) }) });

/** What the run function sends the transfer function. */
export const transferPayload = z.strictObject({ run: z.uuid(), transfer: jobName });
export type TransferPayload = z.infer<typeof transferPayload>;

const subject = z.strictObject({
  report: z.string().min(1).max(200),
  /** As on the command line, or a value for each column. Absent for a whole-table report. */
  period: z.union([z.string(), z.array(z.string().nullable())]).optional(),
  version: z.union([z.string().min(1).max(200), z.int().positive()]).optional(),
  digest: z.string().max(64).optional(),
});

/** The body of a request to the URL. It has no `by`: AWS says who sent it. */
export const signedApprovalPayload = subject
  .partial()
  .extend({
    action: z.enum(['approve', 'reject', 'revoke']),
    /** In place of `report`. The payload's `period` and `version` hold for those that have none. */
    reports: z.array(subject).min(1).max(MOST_RECORDS_AT_ONCE).optional(),
    comment: z.string().max(4000).optional(),
    /** A request with a key that was used before adds nothing. */
    requestKey: runKey.optional(),
  })
  .superRefine(({ action, report, reports, version, digest }, context) => {
    const refuse = (key: string, message: string): void => context.addIssue({ code: 'custom', path: [key], message });
    if ((report === undefined) === (reports === undefined)) refuse('report', 'give either it or reports');
    if (reports && digest !== undefined) refuse('digest', 'belongs in each of reports');
    const isNamed = version !== undefined || reports?.every((one) => one.version !== undefined);
    if (action !== 'revoke' && !isNamed) refuse('version', 'is missing');
  });

const recordSchema = z.strictObject({
  scope: z.uuid(),
  report: subject.shape.report,
  sequence: z.int().positive(),
  body: z.string(),
  hash: z.string(),
});

/** A direct invoke. `append` is how runs pass on the rows of an approvals CSV. */
export const directApprovalPayload = z.discriminatedUnion('action', [
  signedApprovalPayload.safeExtend({ by: z.string().min(1).max(2048) }),
  z.strictObject({ action: z.literal('append'), record: recordSchema }),
]);

export const APPROVAL_USAGE =
  'Send {action: "approve", report, period, version, digest, comment, requestKey}. The action may also be "reject" or ' +
  '"revoke", and reports: [{report, period, version, digest}] names several. A direct invoke also needs by, which a ' +
  'request to the URL must leave out.';

export function parsePayload<T>(schema: z.ZodType<T>, given: unknown, usage: string): T {
  if (Buffer.byteLength(JSON.stringify(given) ?? '') > MOST_PAYLOAD_BYTES) {
    throw new PayloadError(`The payload is over ${MOST_PAYLOAD_BYTES} bytes. Select by tag or folder.`);
  }
  const parsed = schema.safeParse(given);
  if (parsed.success) return parsed.data;
  const faults = parsed.error.issues.slice(0, 5).map((issue) => {
    if (issue.code !== 'unrecognized_keys') return `${issue.path.join('.') || 'the payload'}: ${issue.message}`;
    const keys = issue.keys.slice(0, 5).map((key) => (/^\w{1,40}$/.test(key) ? key : 'a key'));
    return `${keys.join(', ')}: not allowed here`;
  });
  throw new PayloadError(`${faults.join('; ')}. ${usage}`);
}
