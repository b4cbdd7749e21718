import { ident, join, raw, sql } from '../../database/sql.js';
import { QUERY } from '../../engine/user-sql.js';
import { isMoment } from '../../history/conversions.js';
import { closedBy, openedBy } from '../../history/history-table.js';
import { run, type Step, warnIf, when } from '../../ledger/steps.js';
import { CHANGES, type Pass } from '../compare/changes.js';
import { guardDuplicates, guardKeyless, warnOfTimes } from '../guards/guards.js';
import { clockAs, scdIdOf } from '../table.js';
import { isKeyless, keyColumns, keyText, listing, selectKey } from '../terms.js';
import type { IndexPlan } from './indexes.js';

/** With a key of one part and a real time, two rows cannot have one id unless they have one key. */
export function loadsAtOnce({ node, key, table }: Pass): boolean {
  return key.length === 1 && isMoment(table.timeType) && node.snapshot.onDuplicateKey === 'error';
}

/** Makes the table straight from the query, which PostgreSQL can do in parallel, and checks it afterwards. */
export function firstLoad(pass: Pass, indexes: IndexPlan): Step[] {
  const { node, table, fed, key, updatedAt, clock } = pass;
  const now = clockAs(table.timeType, clock);
  const time = updatedAt?.value ?? now;
  const values = [
    ...fed.map(({ name }) => ident(name)),
    sql`${scdIdOf([...key.map(({ value }) => value), time])} as ${table.scdId}`,
    sql`${time}::${raw(table.timeType)} as ${table.updatedAt}`,
    sql`coalesce(${time}, ${now})::${raw(table.timeType)} as ${table.validFrom}`,
    sql`${table.endOfCurrent} as ${table.validTo}`,
    ...(table.deletedFlag ? [sql`'False'::text as ${table.deletedFlag}`] : []),
    sql`1 as ${openedBy}`,
    sql`null::integer as ${closedBy}`,
  ];
  const parts = keyColumns(key);
  const loaded = sql`(
    select *, ${selectKey(key)}, ${table.updatedAt} as annals_at, 'new' as annals_change from ${table.name}
  ) as loaded`;
  const undated = listing(
    `In ${node.name}, updated_at is null for these keys: `,
    sql`select ${keyText(parts)} as item from ${CHANGES} where annals_at is null`,
    ". They start at the run's clock.",
  );
  return [
    run(sql`create table ${table.name} as select ${join(values)} from ${QUERY}`, {
      batchCounts: ['opened'],
      entryCounts: ['opened'],
    }),
    ...indexes.create,
    // One scan finds the few rows that a guard may object to.
    run(sql`
      create temp table annals_changes as
      select *, 1::bigint as annals_copies from ${loaded}
      where ${isKeyless(parts)} or annals_at is null or annals_at > (select ${now})`),
    guardKeyless(pass),
    ...when(sql`not ${indexes.provesKeyUnique}`, [
      run(sql`
        insert into ${CHANGES}
        select * from (select *, count(*) over (partition by ${join(parts)}) as annals_copies from ${loaded}) as counted
        where annals_copies > 1`),
      ...guardDuplicates(pass),
    ]),
    ...warnOfTimes(pass),
    ...(updatedAt ? [warnIf('start_moved', undated)] : []),
  ];
}
