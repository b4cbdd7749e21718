/** The spans of time that a microbatch model is built in. As in dbt, they are in UTC whatever the project's zone. */
import { z } from 'zod';

export const BATCH_SIZES = ['hour', 'day', 'month', 'year'] as const;
export type BatchSize = (typeof BATCH_SIZES)[number];

/** From its start up to its end, each as `2026-01-01T00:00:00Z`. */
export const spanSchema = z.tuple([z.iso.datetime({ precision: 0 }), z.iso.datetime({ precision: 0 })]);
export type Span = z.infer<typeof spanSchema>;

/** How many characters of an ISO time name a batch. */
const LABEL_LENGTHS: Record<BatchSize, number> = { hour: 13, day: 10, month: 7, year: 4 };

const WALL_TIME = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d)(:\d\d)?(:\d\d)?(?:\.\d+)?(?:Z|[+-]\d\d(?::?\d\d)?)?)?$/;

/** A date or time in ISO 8601, as a time in UTC. dbt ignores its zone, and so does this. */
export function parseEventTime(text: string): string | undefined {
  const [, day, hour = '00', minute = ':00', second = ':00'] = WALL_TIME.exec(text) ?? [];
  const time = `${day}T${hour}${minute}${second}Z`;
  return !Number.isNaN(Date.parse(time)) && isoOf(new Date(time)) === time ? time : undefined;
}

/** Such as `2026-01-31` for a day. */
export function batchLabel(time: string, size: BatchSize): string {
  return time.slice(0, LABEL_LENGTHS[size]);
}

/** The start of the batch that lies `offset` batches after the one that holds the time. */
export function batchStart(time: string, size: BatchSize, offset = 0): string {
  const label = batchLabel(time, size);
  const start = new Date(label + '0000-01-01T00:00:00Z'.slice(label.length));
  if (size === 'hour') start.setUTCHours(start.getUTCHours() + offset);
  else if (size === 'day') start.setUTCDate(start.getUTCDate() + offset);
  else start.setUTCMonth(start.getUTCMonth() + offset * (size === 'year' ? 12 : 1));
  return isoOf(start);
}

/** The time itself if a batch starts at it, and otherwise the end of its batch. */
export function batchEnd(time: string, size: BatchSize): string {
  const start = batchStart(time, size);
  return Date.parse(start) === Date.parse(time) ? start : batchStart(time, size, 1);
}

/** A span in batches. One that starts after its end gives one batch that holds nothing, as in dbt. */
export function splitSpan([start, end]: Span, size: BatchSize): Span[] {
  const batches: Span[] = [];
  let from = batchStart(start, size);
  for (let to = batchStart(from, size, 1); to < end; to = batchStart(to, size, 1)) {
    batches.push([from, to]);
    from = to;
  }
  return [...batches, [from, end]];
}

/** Joins the spans that follow each other, so that thousands of batches take little room. */
export function joinSpans(spans: readonly Span[]): Span[] {
  const joined: Span[] = [];
  for (const [start, end] of [...spans].sort()) {
    const last = joined.at(-1);
    if (last?.[1] === start) last[1] = end;
    else joined.push([start, end]);
  }
  return joined;
}

/** How the batches of a model ended, in joined spans. */
export const batchResultsSchema = z.strictObject({ successful: z.array(spanSchema), failed: z.array(spanSchema) });
export type BatchResults = z.infer<typeof batchResultsSchema>;

function isoOf(time: Date): string {
  return time.toISOString().replace('.000Z', 'Z');
}
