import { z } from 'zod';
import { AnnalsError } from '../errors.js';
import { sha256 } from '../text/hash.js';
import type { ApprovalRecord } from './approval-store.js';

const eventSchema = z.object({
  format: z.literal(1),
  scope: z.string(),
  report: z.string(),
  sequence: z.int().positive(),
  /** The hash of the event before this one. */
  previous: z.string().nullable(),
  action: z.enum(['approve', 'revoke']),
  period: z.array(z.string().nullable()),
  /** The version that is approved, or whose approval is taken back. */
  version: z.int().positive(),
  digest: z.string(),
  by: z.string(),
  /** Whether AWS vouched for `by`. */
  verified: z.boolean(),
  comment: z.string().nullable(),
  /** The clock, which `--at` can pin, and the real time. */
  at: z.iso.datetime(),
  recordedAt: z.iso.datetime(),
  /** Names the request, so that sending it again adds nothing. */
  key: z.string(),
});

export type ApprovalEvent = z.infer<typeof eventSchema>;

/** An event with the hash that the next one names. */
export interface Approval extends ApprovalEvent {
  readonly hash: string;
}

export function seal(event: ApprovalEvent): ApprovalRecord {
  const body = JSON.stringify(eventSchema.parse(event));
  return { scope: event.scope, report: event.report, sequence: event.sequence, body, hash: sha256(body) };
}

/** The events of records that follow `head`, or start a log. Refuses a record that was edited, moved or left out. */
export function openChain(records: readonly ApprovalRecord[], head?: Pick<Approval, 'sequence' | 'hash'>): Approval[] {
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
