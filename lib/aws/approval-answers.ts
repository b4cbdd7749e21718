/** What the approvals functions answer, as their callers read it. */
import { z } from 'zod';
import { errorCodeSchema } from '../error-codes.js';
import { STATUSES } from '../reports/approvals/states.js';
import { approvalSchema } from '../stores/approvals/approval-event.js';

const names = z.array(z.string()).readonly();

export const decisionResultSchema = z.object({
  approvals: z.array(approvalSchema).readonly(),
  states: z
    .array(
      z.object({ status: z.enum(STATUSES), signers: names, missing: names, needed: z.number(), quorum: z.number() }),
    )
    .readonly(),
  repeated: z.boolean(),
  timezone: z.string(),
  warnings: names,
});

export const refusalSchema = z.object({ error: z.object({ code: errorCodeSchema, message: z.string() }) });
