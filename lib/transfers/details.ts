import { z } from 'zod';
import type { Entry } from '../ledger/entries.js';

const datasetSchema = z.object({ namespace: z.string(), name: z.string() });
const columnsSchema = z.array(z.object({ name: z.string(), type: z.string() }));

const detailsSchema = z.object({
  contract: z.string().optional(),
  from: z.string(),
  to: z.string(),
  /** As OpenLineage names them, when they are outside the project's database. */
  input: datasetSchema.optional(),
  output: datasetSchema.optional(),
  inputColumns: columnsSchema.optional(),
  outputColumns: columnsSchema.optional(),
});

/** `details.transfer` of an entry: names only. */
export type TransferDetails = z.infer<typeof detailsSchema>;

/** The code of the warning that records a skip. */
export const CHECKS_SKIPPED = 'checks_skipped';

export function transferDetailsOf({ details }: Pick<Entry, 'details'>): TransferDetails | undefined {
  return detailsSchema.safeParse(details.transfer).data;
}
