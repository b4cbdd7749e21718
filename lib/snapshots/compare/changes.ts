import { anyOf, ident, join, raw, type Sql, sql } from '../../database/sql.js';
import { run, type Step } from '../../ledger/steps.js';
import type { Definition } from '../definition.js';
import type { SourcePass } from '../source/source-pass.js';
import { checkedValues } from '../source/source-rows.js';
import { keyColumns, sameKey, selectKey, type Term } from '../terms.js';
import type { IndexPlan } from '../write/indexes.js';
import { type Comparison, neverSaw, respellingsIn } from './comparison.js';
import { pairRows } from './pairing.js';
import { isRespelt, type Respelling } from './respelling.js';

/**
 * The source's rows that need attention, and the keys that left it. `annals_change` is one of:
 * new, revived, changed, gone, amended, behind (its time went backwards), repeated (unchanged, but it may be a
 * duplicate), or written (changed, and in the table by now).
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
export function stageChanges(pass: Pass, indexes: Pick<IndexPlan, 'keyIsIndexed' | 'cover'>): Step[] {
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
    sql`not ${table.isNotDeleted} as annals_deleted`,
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
  const changesOf = (joined: Sql): Sql => sql`
      select *
      from (
        select ${join(fed.map(({ name }) => sql`source.${ident(name)}`))}, ${join(keys)},
          source.annals_at, source.annals_copies, ${join(flags)}, ${change} as annals_change
        from ${joined}
      ) as compared
      where annals_change is not null`;
  return [
    ...pairRows(pass, indexes, join(stored), (joins) =>
      run(sql`create temp table annals_changes as ${join(joins.map(changesOf), '\n      union all')}`),
    ),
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

function differsIn(term: Term, index: number, comparison: Comparison): Sql {
  const unseen = comparison.learnt.filter(({ id }) => term.columns.some((column) => column.id === id));
  const conditions = [
    sql`source.annals_check_${index + 1} is distinct from stored.annals_check_${index + 1}`,
    ...unseen.map(({ id }) => sql`not stored.annals_unseen_${id}`),
    ...respellingsIn([term], comparison).map((one) => sql`not ${isRespeltHere(one)}`),
  ];
  return sql`(${join(conditions, ' and ')})`;
}
