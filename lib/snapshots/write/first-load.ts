import { ident, join, raw, type Sql, sql, wrapped } from '../../database/sql.js';
import { QUERY } from '../../engine/user-sql.js';
import { closedBy, openedBy } from '../../history/history-table.js';
import { named, run, type Step, warnIf, when } from '../../ledger/steps.js';
import { NOT_DELETED } from '../../project/deleted-flag.js';
import { CHANGES } from '../changes-table.js';
import { describeMethod, type Method } from '../compare/method.js';
import { guardDuplicates, guardKeyless } from '../guards/keys.js';
import { warnOfTimes } from '../guards/times.js';
import { isKeyless, keyColumns, keyText, selectKey } from '../keys.js';
import { clockAs, scdIdOf } from '../meta-columns.js';
import type { SnapshotRun } from '../snapshot-run.js';

/** Makes the table straight from the query, which PostgreSQL can do in parallel, and checks it afterwards. */
export function firstLoad(snapshot: SnapshotRun, method: Method): Step[] {
  const { node, table, key, updatedAt, clock, indexes } = snapshot;
  const parts = keyColumns(key);
  const loaded = sql`
    select *, ${selectKey(key)}, ${table.updatedAt} as annals_at, 'new' as annals_change from ${table.name}`;
  const stageOddRows = sql`
    create temp table annals_changes as
    select *, 1::bigint as annals_copies
    from (
      ${loaded}
    ) as loaded
    where ${isKeyless(parts)} or annals_at is null or annals_at > (select ${clockAs(table.timeType, clock)})`;
  const stageDuplicates = sql`
    insert into ${CHANGES}
    select *
    from (
      select *, count(*) over (partition by ${join(parts)}) as annals_copies
      from (
        ${loaded}
      ) as loaded
    ) as counted
    where annals_copies > 1`;
  const undated = warnIf('start_moved', {
    before: `In ${node.name}, updated_at is null for these keys: `,
    items: sql`select ${keyText(parts)} as item from ${CHANGES} where annals_at is null`,
    after: ". They start at the run's clock.",
  });
  return [
    ...named(describeMethod(method), run(creation(snapshot), { batchCounts: ['opened'], entryCounts: ['opened'] })),
    ...indexes.create,
    ...named('find the few rows that a guard may object to', run(stageOddRows)),
    ...guardKeyless(snapshot),
    ...when(sql`not ${indexes.provesKeyUnique}`, [
      ...named('find the duplicate keys', run(stageDuplicates)),
      ...guardDuplicates(snapshot),
    ]),
    ...warnOfTimes(snapshot),
    ...(updatedAt ? named('warn of rows without a time', undated) : []),
  ];
}

function creation({ table, queryColumns, key, updatedAt, clock }: SnapshotRun): Sql {
  const now = clockAs(table.timeType, clock);
  const time = updatedAt?.value ?? now;
  const values = [
    ...queryColumns.map(({ name }) => ident(name)),
    sql`${scdIdOf([...key.map(({ value }) => value), time])} as ${table.scdId}`,
    sql`${time}::${raw(table.timeType)} as ${table.updatedAt}`,
    sql`coalesce(${time}, ${now})::${raw(table.timeType)} as ${table.validFrom}`,
    sql`${table.endOfCurrent} as ${table.validTo}`,
    ...(table.deletedFlag ? [sql`${NOT_DELETED}::text as ${table.deletedFlag}`] : []),
    sql`1 as ${openedBy}`,
    sql`null::integer as ${closedBy}`,
  ];
  return sql`
    create table ${table.name} as
    select ${wrapped(values)}
    from ${QUERY}`;
}
