/**
 * The second stage: reads the source once against the current rows, and stages what differs. `rules` says what counts
 * as a change, `classify` is that as SQL, `method` picks the way to set the rows side by side, and `fresh-rows` and
 * `joins` are its SQL.
 */
import type { Settings } from '../../database/database.js';
import { allOf, join, type Sql, sql } from '../../database/sql.js';
import { FRESH_QUERY } from '../../ledger/source-reads.js';
import { named, run, type Step, when } from '../../ledger/steps.js';
import { CHANGES } from '../changes-table.js';
import { keyColumns, sameKey } from '../keys.js';
import type { SnapshotRun } from '../snapshot-run.js';
import { mayHideDuplicates } from './classify.js';
import { compareFreshRows } from './fresh-rows.js';
import { joinAll, lookUpEach } from './joins.js';
import { type Comparing, describeMethod } from './method.js';

/**
 * Memory to sort and hash a million keys. The planner cannot know that few rows have changed, and would avoid
 * parallel workers for the cost of passing them all on.
 */
export const COMPARING_SETTINGS: Settings = { work_mem: '128MB', parallel_tuple_cost: '0.005' };

/** A query of the changes. Of a method's comparisons the first applies whose condition holds, and the last has none. */
export interface Comparison {
  readonly name: string;
  readonly condition?: Sql;
  readonly changes: Sql;
}

export function comparisonsOf(snapshot: SnapshotRun, method: Comparing): Comparison[] {
  const name = describeMethod(method);
  switch (method.way) {
    case 'row age': {
      const condition = sql`to_regclass(${FRESH_QUERY.text}) is not null`;
      const instead = 'compare everything instead, if the source or the snapshot has changed since this plan was made';
      return [
        { name, condition, changes: compareFreshRows(snapshot) },
        { name: instead, changes: joinAll(snapshot) },
      ];
    }
    case 'log':
      return [
        { name: 'compare everything instead, if the log turns out not to be enough', changes: joinAll(snapshot) },
      ];
    case 'look up':
      return [{ name, changes: lookUpEach(snapshot) }];
    case 'join':
      return [{ name, changes: joinAll(snapshot) }];
  }
}

/** Stages the changes, unless `mayBeStaged` and the cut has done so. */
export function compareSteps(snapshot: SnapshotRun, method: Comparing, mayBeStaged = false): Step[] {
  const steps = comparisonsOf(snapshot, method).flatMap(({ name, condition, changes }, index) => {
    const stage = [
      run(sql`
        create temp table annals_changes as
        ${changes}`),
    ];
    const conditions = [(mayBeStaged || index > 0) && sql`to_regclass(${CHANGES.text}) is null`, condition];
    return named(name, conditions.some(Boolean) ? when(allOf(conditions), stage) : stage);
  });
  return [
    ...steps,
    ...named(
      'count the changes',
      mayHideDuplicates(snapshot) ? countKeysWithNulls(snapshot) : [],
      run(sql`analyze ${CHANGES} (annals_change)`),
    ),
  ];
}

function countKeysWithNulls({ rules: { key } }: SnapshotRun): Step {
  const parts = join(keyColumns(key));
  return run(sql`
    update ${CHANGES} as change set annals_copies = repeated.copies
    from (
      select ${parts}, count(*) as copies
      from ${CHANGES}
      where num_nulls(${parts}) > 0
      group by ${parts}
      having count(*) > 1
    ) as repeated
    where ${sameKey(keyColumns(key, 'change'), keyColumns(key, 'repeated'))}`);
}
