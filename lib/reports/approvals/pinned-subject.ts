import { z } from 'zod';

/** What a decision in the console is about: the very version that its page showed. */
export const pinnedSubjectSchema = z.strictObject({
  report: z.string().min(1),
  period: z.array(z.string().nullable()),
  version: z.int().positive(),
  digest: z.string().min(1),
});
