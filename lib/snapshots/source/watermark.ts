import { z } from 'zod';
import { json, raw, type Sql, sql } from '../../database/sql.js';
import { AnnalsError } from '../../errors.js';
import type { Claim } from '../../history/claim.js';
import { isMoment } from '../../history/conversions.js';
import { named, note, type Step } from '../../ledger/steps.js';
import { CHANGES } from '../changes-table.js';
import type { Definition } from '../definition.js';

/** What a run with a watermark leaves for the next. */
const memoSchema = z.object({ highest: z.string(), fullPassAt: z.string(), batch: z.number() });

export interface Watermark {
  /** Nothing when this run reads the whole source. */
  readonly since: Sql | undefined;
  readonly remember: readonly Step[];
}

export function planWatermark(
  { node, table, keepsShape }: Definition,
  claim: Claim,
  lastMemo: unknown,
  clock: string,
): Watermark | undefined {
  const { watermark } = node.snapshot;
  if (!watermark) return undefined;
  if (!isMoment(table.timeType)) {
    const message = `watermark needs an updated_at that is a date or a timestamp, not ${table.timeType}.`;
    throw new AnnalsError('bad_config', message, { location: { file: node.path } });
  }

  // After an undo, a repair or a change of shape, what the last run saw no longer counts.
  const memo = memoSchema.safeParse(lastMemo).data;
  const isMemoValid = memo?.batch === claim.last?.number && keepsShape;
  const isFullReadDue = Date.parse(clock) - Date.parse(memo?.fullPassAt ?? '') >= watermark.fullScanEverySeconds * 1000;
  const partial = isMemoValid && !isFullReadDue ? memo : undefined;
  const type = raw(table.timeType);
  const highest = partial
    ? sql`greatest(${partial.highest}::${type}, (select max(annals_at) from ${CHANGES}))`
    : sql`(select max(${table.updatedAt}) from ${table.name} where ${table.isCurrentAndNotDeleted})`;
  // A time in the future must not hide the rows before it.
  const nextMemo = sql`
    select jsonb_build_object(
      'highest', least(coalesce(${highest}, '-infinity'), ${clock}::timestamptz::${type})::text,
      'fullPassAt', ${partial?.fullPassAt ?? clock}::text,
      'batch', ${table.batch} - 1
    )`;
  return {
    since: partial && sql`${partial.highest}::${type} - ${`${watermark.marginSeconds} seconds`}::interval`,
    remember: named(
      'keep the watermark for the next run',
      note('memo', nextMemo),
      note('partial', sql`select ${json(partial !== undefined)}`),
    ),
  };
}
