import { z } from 'zod';
import { AnnalsError, UsageError } from '../../errors.js';
import { sha256 } from '../../files/text/hash.js';
import { jsonOrUndefined } from '../../files/text/json.js';
import { STORABLE_TEXT } from '../../files/text/storable.js';
import type { ApprovalRecord } from './approval-store.js';

/** The views read every body as jsonb. */
const text = z.string().regex(STORABLE_TEXT, 'has a character that PostgreSQL cannot store');

const LONGEST_BODY_BYTES = 20_000;

const eventSchema = z.object({
  format: z.literal([1, 2]),
  scope: z.string(),
  report: z.string(),
  sequence: z.int().positive(),
  /** The hash of the event before this one. */
  previous: z.string().nullable(),
  /**
   * Only `approve` and `revoke` change which version is correct. `sign` is a signature that approves nothing yet, and
   * `withdraw` takes one back. `erase` says that an erasure changed the digest from `previousDigest` to `digest`.
   */
  action: z.enum(['sign', 'approve', 'reject', 'revoke', 'withdraw', 'erase']),
  period: z.array(text.nullable()),
  version: z.int().positive(),
  digest: z.string(),
  previousDigest: z.string().optional(),
  by: text.min(1).max(2048),
  /** Whether AWS or an OIDC issuer vouched for `by`. */
  verified: z.boolean(),
  /** The person's account at an OIDC issuer. */
  issuer: text.min(1).max(2048).optional(),
  subject: text.min(1).max(255).optional(),
  comment: text.max(4000).nullable(),
  /** The clock, which `--at` can pin, and the real time. */
  at: z.iso.datetime(),
  recordedAt: z.iso.datetime(),
  /** Names the request, so that sending it again adds nothing. */
  key: text.min(1).max(200),
  /** Ties it to the earlier events of its period, without those of others. Release 0.1.0 wrote none. */
  periodTrail: z.string().optional(),
  /** The id of the report's table. A report that takes a retired one's name goes on with its log. */
  table: z.string().optional(),
  /** Where the report has `approvers`: its quorum, and each signature that counts towards it after this event. */
  quorum: z.int().positive().optional(),
  signers: z.array(z.object({ name: text, verified: z.boolean(), sequence: z.int().positive() })).optional(),
  /** The reports of a decision on several versions. Its events all have the same `key`. */
  together: z.array(z.string()).optional(),
});

export type ApprovalEvent = z.infer<typeof eventSchema>;

/** An event with the hash that the next one names. */
export const approvalSchema = eventSchema.extend({ hash: z.string() });

export type Approval = z.infer<typeof approvalSchema>;

/** A release that knows no quorum refuses format 2, and so never misreads what it does not know. */
export function formatOf({ table, together }: Pick<ApprovalEvent, 'table' | 'together'>): ApprovalEvent['format'] {
  return (table ?? together) === undefined ? 1 : 2;
}

/** The SHA-256 of the events' hashes, joined in hex. */
export function periodTrailOf(earlierOfPeriod: readonly Approval[]): string {
  return sha256(earlierOfPeriod.map(({ hash }) => hash).join(''));
}

export function toApprovalRecord(event: ApprovalEvent): ApprovalRecord {
  const parsed = eventSchema.safeParse(event);
  if (!parsed.success) {
    const problems = parsed.error.issues.map(({ path, message }) => `${String(path[0])}: ${message}`);
    throw new UsageError('bad_approval', `This cannot be recorded. ${problems.join('; ')}.`);
  }
  const body = JSON.stringify(parsed.data);
  if (Buffer.byteLength(body) > LONGEST_BODY_BYTES) {
    throw new UsageError('bad_approval', `An approval is at most ${LONGEST_BODY_BYTES} bytes. Shorten the comment.`);
  }
  return { scope: event.scope, report: event.report, sequence: event.sequence, body, hash: sha256(body) };
}

/** The events of records that follow `head`, or start a log. Refuses a record that was edited, moved or left out. */
export function parseApprovalChain(
  records: readonly ApprovalRecord[],
  head?: Pick<Approval, 'sequence' | 'hash'>,
): Approval[] {
  return records.map((record, index) => {
    const before = records[index - 1] ?? head;
    const sequence = (before?.sequence ?? 0) + 1;
    const event =
      sha256(record.body) === record.hash ? eventSchema.safeParse(jsonOrUndefined(record.body)).data : undefined;
    const isInPlace = event?.scope === record.scope && event.report === record.report && event.sequence === sequence;
    if (!isInPlace || record.sequence !== sequence || event.previous !== (before?.hash ?? null)) {
      throw new AnnalsError(
        'approvals_broken',
        `Event ${sequence} in the approvals of ${record.report} is missing, was altered, or is from a later release ` +
          'of annals. Run annals verify.',
      );
    }
    return { ...event, hash: record.hash };
  });
}
