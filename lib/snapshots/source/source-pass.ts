import { z } from 'zod';
import { foldIdentifier } from '../../database/fold-identifier.js';
import { json, raw, type Sql, sql } from '../../database/sql.js';
import { isColumnName, withoutAlias } from '../../engine/expressions.js';
import { AnnalsError } from '../../errors.js';
import type { Claim } from '../../history/claim.js';
import { isMoment } from '../../history/conversions.js';
import type { Description } from '../../ledger/describe.js';
import { expect, note, type Step } from '../../ledger/steps.js';
import type { SnapshotOptions } from '../../project/manifest.js';
import type { Comparison } from '../compare/comparison.js';
import type { Definition } from '../definition.js';

/** How much of the source a run reads, and what it may take for granted. */
export interface SourcePass {
  /** PostgreSQL knows that the key is unique, from an index or a `group by`, so the rows need no sorting. */
  readonly isUnique: boolean;
  /** A key near the middle of a large source that can be read in the order of its keys. */
  readonly middleKey: string | undefined;
  /** Only rows whose `updated_at` is past this are read, and no deletion is seen. */
  readonly since: Sql | undefined;
  readonly before: readonly Step[];
  readonly after: readonly Step[];
}

/** What a run with a watermark leaves for the next. */
const memoSchema = z.object({ highest: z.string(), fullPassAt: z.string(), batch: z.number() });

/** The key's columns, if it is nothing but columns. */
export function plainKey({ uniqueKey }: SnapshotOptions): string[] | undefined {
  const parts = uniqueKey.map(withoutAlias);
  return parts.every(isColumnName) ? parts.map(foldIdentifier) : undefined;
}

export function sourcePass(
  definition: Definition,
  comparison: Comparison,
  description: Description,
  claim: Claim,
  clock: string,
): SourcePass {
  const { node, fed, key, table, operations } = definition;
  const names = plainKey(node.snapshot) ?? [];
  const isAsProven = key.every(({ columns }, index) => {
    const column = fed.find(({ name }) => name === names[index]);
    return column !== undefined && column.id === columns[0]?.id && column.type === column.queryType;
  });
  const isUnique = description.unique && isAsProven && comparison.key === key;
  const before = isUnique ? [expect(sql`annals.proves_unique(${json(names)})`)] : [];
  const keepsShape = operations.length + claim.operations.length === 0;
  // The modes that choose among a key's rows would go through the whole source for each half.
  const canHalve = isUnique && keepsShape && ['error', 'skip'].includes(node.snapshot.onDuplicateKey);
  const middleKey = canHalve ? (description.middleKey ?? undefined) : undefined;
  const { watermark } = node.snapshot;
  if (!watermark) return { isUnique, middleKey, since: undefined, before, after: [] };
  if (!isMoment(table.timeType)) {
    throw new AnnalsError(
      'bad_config',
      `watermark needs an updated_at that is a date or a timestamp, not ${table.timeType}.`,
      {
        location: { file: node.path },
      },
    );
  }

  // After an undo, a repair or a change of shape, what the last run saw no longer counts.
  const memo = memoSchema.safeParse(description.target.memo).data;
  const isSettled = memo?.batch === claim.last?.number && keepsShape;
  const isDue = Date.parse(clock) - Date.parse(memo?.fullPassAt ?? '') >= watermark.fullScanEverySeconds * 1000;
  const partial = isSettled && !isDue ? memo : undefined;
  const type = raw(table.timeType);
  const highest = partial
    ? sql`greatest(${partial.highest}::${type}, (select max(annals_at) from pg_temp.annals_changes))`
    : sql`(select max(${table.updatedAt}) from ${table.name} where ${table.isCurrent} and ${table.isNotDeleted})`;
  // A time in the future must not hide the rows before it.
  const remember = sql`
    select jsonb_build_object(
      'highest', least(coalesce(${highest}, '-infinity'), ${clock}::timestamptz::${type})::text,
      'fullPassAt', ${partial?.fullPassAt ?? clock}::text,
      'batch', ${table.batch} - 1
    )`;
  return {
    isUnique,
    middleKey,
    since: partial && sql`${partial.highest}::${type} - ${`${watermark.marginSeconds} seconds`}::interval`,
    before,
    after: [note('memo', remember)],
  };
}
