import { ident, join, nothing, raw, type Sql, sql } from '../../database/sql.js';
import { widened } from '../../history/conversions.js';
import { collate } from '../../history/operations.js';
import { run, type Step } from '../../ledger/steps.js';
import { QUERY } from '../user-sql.js';
import { type Comparison, neverSaw, respellingsIn } from './comparison.js';
import type { Definition } from './definition.js';
import type { IndexPlan } from './indexes.js';
import { isRespelt, type Respelling } from './respelling.js';
import type { SourcePass } from './source-pass.js';
import { clockAs } from './table.js';
import { keyColumns, sameKey, selectKey, type Term } from './terms.js';

/**
 * The source's rows that need attention, and the keys that left it. `annals_change` is one of:
 * new, revived, changed, gone, amended, behind (its time went backwards), repeated (unchanged, but it may be a duplicate).
 */
export const CHANGES: Sql = raw('pg_temp.annals_changes');

/** Everything that one run of a snapshot is planned from. */
export interface Pass extends Definition {
  readonly comparison: Comparison;
  readonly clock: string;
  readonly timezone: string;
  readonly source: SourcePass;
}

/** Reads the source, once, against the current rows. */
export function stageChanges(pass: Pass, indexes: Pick<IndexPlan, 'keyIsIndexed' | 'isCovered'>): Step[] {
  const { table, comparison, fed, node } = pass;
  const { key, learnt } = comparison;
  const chains = node.snapshot.onDuplicateKey === 'history';
  const respelt = respeltValues(pass);

  const stored = [
    selectKey(key),
    ...checkedValues(comparison.checked),
    ...learnt.map(
      (column) => sql`${ident(column.name)} is null and ${neverSaw(pass, column)} as annals_unseen_${column.id}`,
    ),
    ...respelt.map(({ column }) => sql`${ident(column.name)} as annals_was_${column.id}`),
    sql`${table.updatedAt} as annals_time`,
    sql`not ${table.isLive} as annals_deleted`,
  ];
  const differs = anyOf(comparison.checked.map((term, index) => differsIn(term, index, comparison)));
  const isLater = sql`(source.annals_time > stored.annals_time or (source.annals_time is not null and stored.annals_time is null))`;
  const isCompared = chains ? sql`source.annals_newest` : sql`true`;
  const learns = anyOf([
    ...learnt.map(({ id, name }) => sql`(stored.annals_unseen_${id} and source.${ident(name)} is not null)`),
    ...respelt.map(isRespeltHere),
    ...(comparison.learnsTime ? [sql`source.annals_at is distinct from stored.annals_time`] : []),
  ]);

  const change = sql`
    case
      when source.annals_copies is null then case when not stored.annals_deleted then 'gone' end
      when stored.annals_deleted is null then 'new'
      when stored.annals_deleted then 'revived'
      when ${isLater} or (${isCompared} and ${differs}) then 'changed'
      when source.annals_copies > 1 then 'repeated'
      when ${isCompared} and ${learns} then 'amended'
      when ${isCompared} and ${comparison.time !== undefined} and source.annals_time < stored.annals_time then 'behind'
      when ${mayRepeatUnseen(pass)} and num_nulls(${join(keyColumns(key, 'source'))}) > 0 then 'repeated'
    end`;
  const keys = keyColumns(key).map((column) => sql`coalesce(source.${column}, stored.${column}) as ${column}`);
  const flags = [
    sql`${differs} as annals_differs`,
    sql`${isCompared} and ${learns} as annals_learns`,
    ...respelt.map((one) => sql`${isRespeltHere(one)} as annals_respelt_${one.column.id}`),
  ];
  return [
    run(sql`
      create temp table annals_changes as
      select *
      from (
        select ${join(fed.map(({ name }) => sql`source.${ident(name)}`))}, ${join(keys)},
          source.annals_at, source.annals_copies, ${join(flags)}, ${change} as annals_change
        from (${sourceRows(pass)}) as source
        ${joinCurrentRows(pass, indexes, join(stored))}
      ) as compared
      where annals_change is not null`),
    ...(mayRepeatUnseen(pass) ? [countNullKeys(pass)] : []),
    run(sql`analyze ${CHANGES} (annals_change)`),
  ];
}

/** The respellings of the values that this run or the next compares. */
export function respeltValues({ checked, comparison }: Pass): Respelling[] {
  return respellingsIn([...checked, ...comparison.checked], comparison);
}

function isRespeltHere(respelling: Respelling): Sql {
  const { id, name } = respelling.column;
  return sql`(${isRespelt(respelling, sql`stored.annals_was_${id}`, sql`source.${ident(name)}`)} is true)`;
}

function joinCurrentRows(
  { table, comparison: { key }, node, source }: Pass,
  { keyIsIndexed, isCovered }: Pick<IndexPlan, 'keyIsIndexed' | 'isCovered'>,
  values: Sql,
): Sql {
  const rows = sql`select ${values} from ${table.name} as stored where ${table.isCurrent}`;
  if (source.since && keyIsIndexed) {
    const isSameKey = sameKey(
      key.map(({ comparable }) => comparable),
      keyColumns(key, 'source'),
    );
    return sql`left join lateral (${rows} and ${isSameKey} offset 0) as stored on true`;
  }
  return sql`
    ${raw(node.snapshot.hardDeletes === 'ignore' || source.since ? 'left' : 'full')} join (
      ${isCovered ? sql`${rows} and ${isCovered} union all ${rows} and not ${isCovered}` : rows}
    ) as stored on ${sameKey(keyColumns(key, 'source'), keyColumns(key, 'stored'))}`;
}

/** A unique index lets a key with a NULL part repeat, so such rows are all staged, and counted there. */
function mayRepeatUnseen({ source, comparison }: Pass): boolean {
  return source.isUnique && comparison.key.length > 1;
}

function countNullKeys({ comparison: { key } }: Pass): Step {
  const parts = join(keyColumns(key));
  return run(sql`
    update ${CHANGES} as change set annals_copies = repeated.copies
    from (
      select ${parts}, count(*) as copies from ${CHANGES} where num_nulls(${parts}) > 0 group by ${parts} having count(*) > 1
    ) as repeated
    where ${sameKey(keyColumns(key, 'change'), keyColumns(key, 'repeated'))}`);
}

/** A time of the source's in the type of the table's. */
function inTableTime(term: Term, { table, timezone }: Pass): Sql {
  return widened(term.value, { from: term.type, to: table.timeType, timezone });
}

/** The query's rows in the table's types, with their key, their times and how often the key occurs. */
function sourceRows(pass: Pass): Sql {
  const { fed, comparison, updatedAt, table, timezone, node, source } = pass;
  const mode = node.snapshot.onDuplicateKey;
  const key = join(keyColumns(comparison.key));
  const typed = fed.map(
    ({ name, type, queryType, collation }) =>
      sql`${widened(ident(name), { from: queryType, to: type, timezone })}${collate(collation)} as ${ident(name)}`,
  );
  // A chain is told from what is already recorded by its time, whatever the strategy.
  const time = comparison.time ?? (mode === 'history' && !comparison.learnsTime ? updatedAt : undefined);
  const derived = [
    selectKey(comparison.key),
    ...checkedValues(comparison.checked),
    sql`${updatedAt ? inTableTime(updatedAt, pass) : clockAs(table.timeType, pass.clock)} as annals_at`,
    sql`${time ? inTableTime(time, pass) : sql`null::${raw(table.timeType)}`} as annals_time`,
  ];
  const isOrdered = mode === 'latest' || mode === 'history';
  const distinct = isOrdered ? sql`distinct on (annals_row::text)` : nothing;
  const recent = source.since && updatedAt ? sql` where ${updatedAt.value} >= ${source.since}` : nothing;
  const rows = sql`select ${distinct} *, ${join(derived)} from (select ${join(typed)} from ${QUERY}) as annals_row${recent}`;
  const copies = source.isUnique ? sql`1::bigint` : sql`count(*) over (partition by ${key})`;
  if (!isOrdered) return sql`select *, ${copies} as annals_copies from (${rows}) as keyed`;

  const ranked = sql`
    select *, count(*) over (partition by ${key}, annals_at) as annals_copies,
      rank() over (partition by ${key} order by annals_at desc nulls last) = 1 as annals_newest
    from (${rows}) as keyed`;
  return mode === 'latest' ? sql`select * from (${ranked}) as ranked where annals_newest` : ranked;
}

function checkedValues(checked: readonly Term[]): Sql[] {
  return checked.map(({ comparable }, index) => sql`${comparable} as annals_check_${index + 1}`);
}

function differsIn(term: Term, index: number, comparison: Comparison): Sql {
  const unseen = comparison.learnt.filter(({ id }) => term.columns.some((column) => column.id === id));
  const conditions = [
    sql`source.annals_check_${index + 1} is distinct from stored.annals_check_${index + 1}`,
    ...unseen.map(({ id }) => sql`not stored.annals_unseen_${id}`),
    ...respellingsIn([term], comparison).map((one) => sql`not ${isRespeltHere(one)}`),
  ];
  return sql`(${join(conditions, ' and ')})`;
}

export function anyOf(conditions: readonly Sql[]): Sql {
  return conditions.length === 0 ? sql`false` : sql`(${join(conditions, ' or ')})`;
}
