/**
 * What the console asks of its approvals function. A message is signed with the console's key, because that function
 * believes the name in it, and many roles of an account may invoke any function.
 */
import { createHmac, timingSafeEqual } from 'node:crypto';
import { z } from 'zod';
import { pinnedSubjectSchema } from '../reports/approvals/pinned-subject.js';
import { PayloadError } from './payloads.js';

const messageSchema = z.discriminatedUnion('action', [
  z.strictObject({ action: z.literal('migrate') }),
  z.strictObject({
    action: z.enum(['approve', 'reject', 'revoke']),
    subjects: z.array(pinnedSubjectSchema),
    by: z.string(),
    verified: z.boolean(),
    issuer: z.string().optional(),
    subject: z.string().optional(),
    comment: z.string().optional(),
    // With it, a message that is sent again adds nothing.
    idempotencyKey: z.string(),
  }),
]);

const envelopeSchema = z.strictObject({ message: z.string(), signature: z.string().regex(/^[0-9a-f]{64}$/) });

export function signMessage(content: object, key: string): z.infer<typeof envelopeSchema> {
  const message = JSON.stringify(content);
  return { message, signature: signatureOf(message, key).toString('hex') };
}

export function readSignedMessage(event: unknown, key: string): z.infer<typeof messageSchema> {
  const envelope = envelopeSchema.safeParse(event).data;
  if (!envelope || !timingSafeEqual(Buffer.from(envelope.signature, 'hex'), signatureOf(envelope.message, key))) {
    throw new PayloadError("This function takes only messages that are signed with the console's key.");
  }
  return messageSchema.parse(JSON.parse(envelope.message));
}

/** The prefix keeps it apart from the signatures of cookies. */
function signatureOf(message: string, key: string): Buffer {
  return createHmac('sha256', key).update(`annals console message\n${message}`).digest();
}
