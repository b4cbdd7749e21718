/**
 * The second stage: reads the source once against the current rows, and stages what differs. `rules` says what counts
 * as a change, `classify` is that as SQL, `method` picks the way to set the rows side by side, and `joins` is its SQL.
 */
import { join, raw, sql } from '../../database/sql.js';
import { named, run, type Step, when } from '../../ledger/steps.js';
import { CHANGES } from '../changes-table.js';
import { keyColumns, sameKey } from '../keys.js';
import type { SnapshotRun } from '../snapshot-run.js';
import { mayHideDuplicates } from './classify.js';
import { joinAll, lookUpEach, mergeHalves } from './joins.js';
import { describeMethod, type Method } from './method.js';

/** Merging is half the work of hashing. With no scan large enough to share, each worker takes a whole join. */
const MERGE_SETTINGS = [
  ['enable_hashjoin', 'off'],
  ['min_parallel_table_scan_size', '1TB'],
  ['min_parallel_index_scan_size', '1TB'],
] as const;

export function compareSteps(snapshot: SnapshotRun, method: Exclude<Method, { way: 'load' }>): Step[] {
  return named(
    describeMethod(method),
    stageChanges(snapshot, method),
    mayHideDuplicates(snapshot) ? countKeysWithNulls(snapshot) : [],
    run(sql`analyze ${CHANGES} (annals_change)`),
  );
}

function stageChanges(snapshot: SnapshotRun, method: Exclude<Method, { way: 'load' }>): Step[] {
  if (method.way === 'look up') return [lookUpEach(snapshot)];
  if (method.way === 'join') return [joinAll(snapshot)];

  const merge = [
    ...MERGE_SETTINGS.map(([name, value]) => run(sql`set local ${raw(name)} = ${value}`)),
    mergeHalves(snapshot, method.middleKey),
    ...MERGE_SETTINGS.map(([name]) => run(sql`set local ${raw(name)} to default`)),
  ];
  const { valuesIndex } = snapshot.indexes;
  if (!valuesIndex) return merge;
  const wasNotMerged = sql`to_regclass(${CHANGES.text}) is null`;
  return [
    ...when(valuesIndex.holdsAll, merge),
    ...named(
      'compare by one join instead, if a row is too large for the index',
      when(wasNotMerged, [joinAll(snapshot)]),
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
