import { readFile } from 'node:fs/promises';
import { relative } from 'node:path';
import { z } from 'zod';
import { messageOf, systemErrorCode, UsageError } from '../../errors.js';
import { decodeText } from '../../files/text/decode.js';
import { validate } from '../../files/validate.js';
import { parseEventTime } from '../../project/event-time.js';
import type { Invocation } from '../invocation.js';
import { resultsPath } from './file.js';

const moment = z.iso.datetime({ offset: true }).transform((text) => new Date(text).toISOString());
const eventTime = z.string().transform(parseEventTime).pipe(z.string('must be a time'));
const spans = z.array(z.tuple([eventTime, eventTime]));
const mapping = z.record(z.string(), z.unknown());
const words = z.array(z.string()).default([]);

/** What a retry needs of a file that annals or dbt wrote. */
const resultsSchema = z.object({
  metadata: z.object({
    invocation_id: z.string().nullish(),
    generated_at: moment,
    invocation_started_at: moment.nullish(),
  }),
  results: z.array(
    z.object({
      unique_id: z.string(),
      status: z.string(),
      batch_results: z.object({ successful: spans, failed: spans }).nullish(),
    }),
  ),
  args: z.object({
    which: z.string(),
    select: words,
    exclude: words,
    vars: mapping.default({}),
    target: z.string().nullish(),
    profile: z.string().nullish(),
    threads: z.int().min(1).nullish(),
    empty: z.boolean().nullish(),
    full_refresh: z.boolean().nullish(),
    fail_fast: z.boolean().nullish(),
    store_failures: z.boolean().nullish(),
    warn_error_options: mapping.nullish(),
    event_time_start: eventTime.nullish(),
    event_time_end: eventTime.nullish(),
    macro: z.string().default(''),
    args: mapping.default({}),
    defer: z.boolean().nullish(),
    sample: z.unknown().optional(),
    /** Absent if dbt wrote the file. */
    annals: z.object({ clock: z.iso.datetime().optional(), at: z.iso.datetime().optional() }).optional(),
  }),
});

export type EarlierResults = z.infer<typeof resultsSchema> & { readonly file: string };

export async function readRunResults(invocation: Invocation): Promise<EarlierResults> {
  const path = await resultsPath(invocation);
  const file = relative(invocation.root, path);
  const location = { file };
  let document: unknown;
  try {
    document = JSON.parse(decodeText(await readFile(path), file));
  } catch (error) {
    if (error instanceof UsageError) throw error;
    if (systemErrorCode(error) === 'ENOENT') {
      const message =
        'There is no such file, so no run to retry. A run writes it when it ends. Run the command itself.';
      throw new UsageError('nothing_to_retry', message, { location });
    }
    const message = `The file cannot be read: ${messageOf(error)}. Run the command itself again.`;
    throw new UsageError('unreadable_file', message, { location });
  }
  return { ...validate(resultsSchema, document, { file }), file };
}
