import { type Sql, sql } from '../database/sql.js';
import type { SnapshotOptions } from '../project/manifest.js';

const MOST_DELETED = { count: 100, percent: 50 };
/** A list of fewer rows, such as today's open tickets, may well be empty. */
const FEWEST_EMPTIED = 10;

export interface DeletionLimit {
  /** No deletion of up to this many rows is refused, so nothing else needs to be counted. */
  readonly alwaysAllowed: number;
  /** With this many rows, deleting `gone` of them is allowed, so no more need be counted. NULL if no number is enough. */
  enoughLive(gone: Sql): Sql;
  /** True of too many deletions: `gone` of `live` rows, from a source that `isEmpty` or not. */
  isExceeded(counts: { readonly gone: Sql; readonly live: Sql; readonly isEmpty: Sql }): Sql;
}

/** A load that failed or was cut short looks just like a deletion of its rows. */
export function deletionLimit(maxDeleted: SnapshotOptions['maxDeleted']): DeletionLimit {
  const isOverShare = (gone: Sql, live: Sql, percent: number): Sql =>
    sql`${gone} * 100 > ${live} * ${String(percent)}::numeric`;
  const enoughFor = (percent: number) => (gone: Sql) =>
    sql`(ceil(${gone} * 100 / nullif(${String(percent)}::numeric, 0)) + 1)::bigint`;
  if (!maxDeleted) {
    return {
      alwaysAllowed: FEWEST_EMPTIED - 1,
      enoughLive: enoughFor(MOST_DELETED.percent),
      isExceeded: ({ gone, live, isEmpty }) => sql`
        (${gone} > ${MOST_DELETED.count} and ${isOverShare(gone, live, MOST_DELETED.percent)})
        or (${gone} >= ${FEWEST_EMPTIED} and ${isEmpty})`,
    };
  }
  if ('count' in maxDeleted) {
    return {
      alwaysAllowed: maxDeleted.count,
      enoughLive: () => sql`null`,
      isExceeded: ({ gone }) => sql`${gone} > ${maxDeleted.count}`,
    };
  }
  return {
    alwaysAllowed: 0,
    enoughLive: enoughFor(maxDeleted.percent),
    isExceeded: ({ gone, live }) => isOverShare(gone, live, maxDeleted.percent),
  };
}
