import { join, raw, type Sql, sql } from '../../database/sql.js';
import { run, type Step } from '../../ledger/steps.js';
import type { Pass } from './changes.js';
import type { IndexPlan } from './indexes.js';
import { sourceRows } from './source-rows.js';
import { keyColumns, sameKey } from './terms.js';

type Indexes = Pick<IndexPlan, 'keyIsIndexed' | 'isCovered'>;

export interface Pairings {
  /** Joins of `source` with `stored` that together have each key once. */
  readonly pairs: readonly Sql[];
  readonly before: readonly Step[];
  readonly after: readonly Step[];
}

/** With no scan large enough to share, each worker takes a whole join. */
const SCAN_SIZES = ['min_parallel_table_scan_size', 'min_parallel_index_scan_size'].map(raw);

/** The quickest way to set each row of the source beside these values of its key's current row. */
export function pairings(pass: Pass, indexes: Indexes, values: Sql): Pairings {
  const { table, source, comparison } = pass;
  const current = sql`select ${values} from ${table.name} as stored where ${table.isCurrent}`;
  if (source.since && indexes.keyIsIndexed) return { pairs: [lookUpEach(pass, current)], before: [], after: [] };

  const { isCovered } = indexes;
  const parts = isCovered ? [sql`${current} and ${isCovered}`, sql`${current} and not ${isCovered}`] : [current];
  const isReadFromIndex = indexes.keyIsIndexed && (comparison.checked.length === 0 || isCovered !== undefined);
  const [key] = comparison.key;
  if (!key || source.middleKey === undefined || !isReadFromIndex) {
    return { pairs: [joinAll(pass, sourceRows(pass), parts)], before: [], after: [] };
  }
  // Two sides in one order are merged, which is half the work of hashing one. The halves run side by side.
  const middle = sql`${source.middleKey}::${raw(key.type)}`;
  const ranges = [sql`< ${middle}`, sql`>= ${middle}`, sql`is not distinct from null`];
  return {
    pairs: ranges.map((range) => {
      const inRange = (rows: Sql): Sql =>
        sql`(select * from (${rows}) as side where annals_key_1 ${range} order by annals_key_1)`;
      return joinAll(pass, inRange(sourceRows(pass)), parts.map(inRange));
    }),
    before: SCAN_SIZES.map((setting) => run(sql`set local ${setting} = '1TB'`)),
    after: SCAN_SIZES.map((setting) => run(sql`set local ${setting} to default`)),
  };
}

/** `offset 0` keeps the planner from reading all current rows for the few of the source. */
function lookUpEach(pass: Pass, current: Sql): Sql {
  const { key } = pass.comparison;
  const isSameKey = sameKey(
    key.map(({ comparable }) => comparable),
    keyColumns(key, 'source'),
  );
  return sql`(${sourceRows(pass)}) as source
        left join lateral (${current} and ${isSameKey} offset 0) as stored on true`;
}

function joinAll({ comparison: { key }, node, source }: Pass, rows: Sql, current: readonly Sql[]): Sql {
  const seesDeletions = node.snapshot.hardDeletes !== 'ignore' && !source.since;
  return sql`(${rows}) as source
        ${raw(seesDeletions ? 'full' : 'left')} join (${join(current, ' union all ')}) as stored
          on ${sameKey(keyColumns(key, 'source'), keyColumns(key, 'stored'))}`;
}
