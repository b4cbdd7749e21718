import { z } from 'zod';
import { AnnalsError, UsageError } from '../../errors.js';
import { sha256 } from '../../files/text/hash.js';
import type { ApprovalRecord } from './approval-store.js';

/** The views read every body as jsonb, which has no room for NUL or half a surrogate pair. */
const text = z.string().regex(/^[^\0\p{Cs}]*$/u, 'has a character that PostgreSQL cannot store');

const LONGEST_BODY_BYTES = 20_000;

const eventSchema = z.object({
  format: z.literal(1),
  scope: z.string(),
  report: z.string(),
  sequence: z.int().positive(),
  /** The hash of the event before this one. */
  previous: z.string().nullable(),
  /** `erase` decides nothing. It says that an erasure changed the version's digest from `previousDigest` to `digest`. */
  action: z.enum(['approve', 'revoke', 'erase']),
  period: z.array(text.nullable()),
  /** The version that is approved, or whose approval is taken back. */
  version: z.int().positive(),
  digest: z.string(),
  previousDigest: z.string().optional(),
  by: text.min(1).max(2048),
  /** Whether AWS vouched for `by`. */
  verified: z.boolean(),
  comment: text.max(4000).nullable(),
  /** The clock, which `--at` can pin, and the real time. */
  at: z.iso.datetime(),
  recordedAt: z.iso.datetime(),
  /** Names the request, so that sending it again adds nothing. */
  key: text.min(1).max(200),
  /** Ties it to the earlier events of its period, without those of others. Release 0.1.0 wrote none. */
  periodTrail: z.string().optional(),
});

export type ApprovalEvent = z.infer<typeof eventSchema>;

/** An event with the hash that the next one names. */
export interface Approval extends ApprovalEvent {
  readonly hash: string;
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
    const event = sha256(record.body) === record.hash ? parseBody(record.body) : undefined;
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

function parseBody(body: string): ApprovalEvent | undefined {
  try {
    return eventSchema.parse(JSON.parse(body));
  } catch {
    return undefined;
  }
}
