import { raw, type Sql, sql } from '../../database/sql.js';
import { run, type Step, when } from '../../ledger/steps.js';
import { sourceRows } from '../source/source-rows.js';
import { hasKeyOf, keyColumns, sameKey } from '../terms.js';
import type { IndexPlan } from '../write/indexes.js';
import type { Pass } from './changes.js';

/** The step that stages the changes from joins of `source` with `stored`, which together have each key once. */
type Stage = (joins: readonly Sql[]) => Step;

/** Merging is half the work of hashing. With no scan large enough to share, each worker takes a whole join. */
const MERGE_SETTINGS = [
  ['enable_hashjoin', 'off'],
  ['min_parallel_table_scan_size', '1TB'],
  ['min_parallel_index_scan_size', '1TB'],
] as const;

/** Sets each row of the source beside these values of its key's current row, in the quickest way that applies. */
export function pairRows(
  pass: Pass,
  { keyIsIndexed, cover }: Pick<IndexPlan, 'keyIsIndexed' | 'cover'>,
  values: Sql,
  stage: Stage,
): Step[] {
  const { table, source, comparison } = pass;
  const current = sql`select ${values} from ${table.name} as stored where ${table.isCurrent}`;
  if (source.since && keyIsIndexed) return [stage([lookUpEach(pass, current)])];

  const covered = cover ? sql`${current} and ${cover.fits}` : current;
  const stored = cover ? sql`${covered} union all ${current} and not ${cover.fits}` : current;
  const whole = stage([joinAll(pass, sourceRows(pass), stored)]);
  const isReadFromIndex = keyIsIndexed && (comparison.checked.length === 0 || cover !== undefined);
  if (source.middleKey === undefined || !isReadFromIndex) return [whole];

  const merged = [
    ...MERGE_SETTINGS.map(([name, value]) => run(sql`set local ${raw(name)} = ${value}`)),
    stage(halves(pass, covered, source.middleKey)),
    ...MERGE_SETTINGS.map(([name]) => run(sql`set local ${raw(name)} to default`)),
  ];
  if (!cover) return merged;
  return [...when(cover.holdsAll, merged), ...when(sql`to_regclass('pg_temp.annals_changes') is null`, [whole])];
}

/** For a key of one part. Its halves are joined side by side, and NULL, which is in neither, apart. */
function halves(pass: Pass, current: Sql, middleKey: string): Sql[] {
  const middle = sql`${middleKey}::${raw(pass.comparison.key[0]?.type ?? 'text')}`;
  return [sql`< ${middle}`, sql`>= ${middle}`, sql`is not distinct from null`].map((range) => {
    const inRange = (rows: Sql): Sql => sql`select * from (${rows}) as side where annals_key_1 ${range}`;
    return joinAll(pass, inRange(sourceRows(pass)), inRange(current));
  });
}

/** `offset 0` keeps the planner from reading all current rows for the few of the source. */
function lookUpEach(pass: Pass, current: Sql): Sql {
  const isSameKey = hasKeyOf(pass.comparison.key, 'source');
  return sql`(${sourceRows(pass)}) as source
        left join lateral (${current} and ${isSameKey} offset 0) as stored on true`;
}

function joinAll({ comparison: { key }, node, source }: Pass, rows: Sql, current: Sql): Sql {
  const seesDeletions = node.snapshot.hardDeletes !== 'ignore' && !source.since;
  return sql`(${rows}) as source
        ${raw(seesDeletions ? 'full' : 'left')} join (${current}) as stored
          on ${sameKey(keyColumns(key, 'source'), keyColumns(key, 'stored'))}`;
}
