/** How recent a source's newest row must be, and what `source freshness` finds. */
import { z } from 'zod';
import { count } from './load/schemas.js';

export const FRESHNESS_COMMAND = 'source freshness';

const SECONDS_IN = { minute: 60, hour: 3600, day: 86_400 };

const limit = z
  .object({ count: count.nullable().default(null), period: z.enum(['minute', 'hour', 'day']).nullable().default(null) })
  .nullable()
  .prefault({});

/** As dbt writes it. A limit that is null switches an inherited one off, and one without a count or a period keeps it. */
export const criteriaSchema = z.object({
  warn_after: limit,
  error_after: limit,
  filter: z.string().nullable().default(null),
});

export type Criteria = z.output<typeof criteriaSchema>;
export type AgeLimit = Criteria['warn_after'];

/** In the details of a source's entry. The times are in UTC, as `2026-01-01T00:00:00.000000Z`. */
export const findingSchema = z.object({ loadedAt: z.string(), checkedAt: z.string(), ageSeconds: z.number() });

export type Finding = z.infer<typeof findingSchema>;

export function secondsOf(given: AgeLimit): number | undefined {
  return given?.period && given.count !== null ? given.count * SECONDS_IN[given.period] : undefined;
}

export function hasLimit(criteria: Criteria | null | undefined): criteria is Criteria {
  return [criteria?.warn_after, criteria?.error_after].some((given) => secondsOf(given ?? null) !== undefined);
}
