import { z } from 'zod';
import { batchResultsSchema } from '../project/event-time.js';

const nodeId = z.string().min(1).max(1000);

/** What an earlier run left undone. */
export const retrySchema = z.strictObject({
  /** These take the place of the selection. */
  nodes: z.array(nodeId),
  /** Of microbatch models that got some of their batches done. */
  batches: z.record(nodeId, batchResultsSchema),
  /** When that run started, so that the other microbatch models cover the same batches. */
  clock: z.iso.datetime(),
});

export type Retry = z.infer<typeof retrySchema>;
