import { findColumn, isColumnName } from '../../../engine/expressions.js';
import { isTracked } from '../../../history/tracked.js';
import type { HistoryColumn, Shape } from '../../../ledger/batches.js';
import { recordedRulesSchema, shapeOn } from '../../definition.js';
import { columnsRead } from '../observations.js';

/** How one observation was held against the table, in today's column names. */
export interface Comparison {
  readonly key: readonly string[];
  readonly strategy: 'timestamp' | 'check';
  readonly updatedAt: string | null;
  readonly hardDeletes: string;
  /** The ids of the columns that it read, and of those among them that it checked. */
  readonly reads: readonly number[];
  readonly checks: readonly number[];
  /** What it checked besides plain columns. */
  readonly expressions: readonly string[];
}

export function comparisonOf(shape: Shape, { columns, config }: Shape): Comparison {
  const today = shapeOn(columns, shape);
  const { strategy, updatedAt, hardDeletes, checked } = recordedRulesSchema.parse(today.config);
  const joined = recordedRulesSchema.safeParse(config).data?.joined ?? [];
  // A rename that was declared late gave the old column's values to the new one.
  const withJoined = (ids: readonly number[]): number[] => [
    ...ids,
    ...joined.flatMap(([from = 0, into = 0]) => (ids.includes(from) && !ids.includes(into) ? into : [])),
  ];
  const reads = withJoined(columnsRead(shape));
  const plain = checked.filter(isColumnName).flatMap((text) => findColumn(text, columns)?.id ?? []);
  return {
    key: today.key,
    strategy,
    updatedAt,
    hardDeletes,
    reads,
    // A tracked input checks every column, some of them by their text.
    checks: isTracked(shape) ? reads : withJoined(plain),
    expressions: checked.filter((text) => !isColumnName(text)),
  };
}

/** The setting by which two observations match rows or date them differently, if there is one. */
export function otherMatching(left: Comparison, right: Comparison): string | undefined {
  if (left.key.join() !== right.key.join()) return 'unique_key';
  if (left.strategy !== right.strategy) return 'strategy';
  return left.updatedAt === right.updatedAt ? undefined : 'updated_at';
}

/** The same for what they count as a change. A column that only one of them has makes no difference. */
export function otherChecking(left: Comparison, right: Comparison): string | undefined {
  if (left.hardDeletes !== right.hardDeletes) return 'hard_deletes';
  const shared = left.reads.filter((id) => right.reads.includes(id));
  const isSame =
    shared.every((id) => left.checks.includes(id) === right.checks.includes(id)) &&
    left.expressions.join() === right.expressions.join();
  return isSame ? undefined : 'list of checked columns';
}

/** The columns that it read, and whose change by itself it would have missed. */
export function uncheckedColumns({ reads, checks, key }: Comparison, columns: readonly HistoryColumn[]): string[] {
  const ofKey = key.filter(isColumnName).map((text) => findColumn(text, columns)?.id);
  return columns.flatMap(({ id, name }) =>
    reads.includes(id) && !checks.includes(id) && !ofKey.includes(id) ? name : [],
  );
}
