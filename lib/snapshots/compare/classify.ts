import { allOf, anyOf, ident, join, lines, type Sql, sql, wrapped } from '../../database/sql.js';
import { keyColumns, selectKey } from '../keys.js';
import type { SnapshotRun } from '../snapshot-run.js';
import { comparedTime } from '../source/rows.js';
import { checkedInSource, selectChecked } from '../terms.js';
import { isRespelt, type Respelling } from './respelling.js';
import { respellingsIn, respeltValues, unreadCells, unreadColumns } from './rules.js';

/** What the comparison needs of a current row, as a select list. */
export function storedValues(snapshot: SnapshotRun): Sql {
  const { table, rules } = snapshot;
  const comparesTime = comparedTime(snapshot) !== undefined || rules.takesSourceTime;
  return wrapped([
    selectKey(rules.key),
    ...selectChecked(rules.checked),
    ...unreadCells(table, rules).map(({ column, isUnread }) => sql`${isUnread} as annals_unread_${column.id}`),
    ...respeltValues(snapshot, rules).map(({ column }) => sql`${ident(column.name)} as annals_was_${column.id}`),
    ...(comparesTime ? [sql`${table.updatedAt} as annals_time`] : []),
    sql`${table.isDeleted} as annals_deleted`,
  ]);
}

/** A row of the staged changes, as a select list over a join of `source` with `stored`. */
export function changeValues(snapshot: SnapshotRun): Sql {
  const { node, queryColumns, rules } = snapshot;
  const keepsAllRows = node.snapshot.onDuplicateKey === 'history';
  // Of a key's several rows only the newest is held against the stored values.
  const ifNewest = (condition: Sql | undefined): Sql | undefined =>
    condition && allOf([keepsAllRows && sql`source.annals_newest`, condition]);
  const differs = valuesDiffer(snapshot);
  const amends = ifNewest(needsAmendment(snapshot));
  const isLater =
    comparedTime(snapshot) &&
    sql`source.annals_time > stored.annals_time or (source.annals_time is not null and stored.annals_time is null)`;
  const unread = unreadColumns(rules);
  const hasNullPart = sql`num_nulls(${join(keyColumns(rules.key, 'source'))}) > 0`;

  const cases: [condition: Sql | false | undefined, change: string][] = [
    [sql`stored.annals_deleted is null`, 'new'],
    [snapshot.table.deletedFlag && sql`stored.annals_deleted`, 'revived'],
    [isLater, 'changed'],
    [ifNewest(differs), 'changed'],
    [sql`source.annals_copies > 1`, 'repeated'],
    [amends, 'amended'],
    [rules.time && ifNewest(sql`source.annals_time < stored.annals_time`), 'behind'],
    [mayHideDuplicates(snapshot) && hasNullPart, 'repeated'],
    [unread.length > 0 && anyOf(unread.map(({ id }) => sql`stored.annals_unread_${id}`)), 'read'],
  ];
  const values = [
    ...queryColumns.map(({ name }) => sql`source.${ident(name)}`),
    ...keyColumns(rules.key).map((column) => sql`coalesce(source.${column}, stored.${column}) as ${column}`),
    sql`source.annals_at`,
    sql`source.annals_copies`,
    ...(keepsAllRows ? [sql`${differs ?? false} as annals_differs`, sql`${amends ?? false} as annals_amends`] : []),
    ...respeltValues(snapshot, rules).map((one) => sql`${isRespeltHere(one)} as annals_respelt_${one.column.id}`),
  ];
  return sql`
    ${wrapped(values)},
    case
      when source.annals_copies is null then case when not stored.annals_deleted then 'gone' end
      ${lines(cases.flatMap(([condition, change]) => (condition ? sql`when ${condition} then ${change}` : [])))}
    end as annals_change`;
}

/** A unique index lets a key with a NULL part repeat, so such rows are all staged, and counted there. */
export function mayHideDuplicates({ source, rules }: SnapshotRun): boolean {
  return source.isUnique && rules.key.length > 1;
}

function valuesDiffer({ rules }: SnapshotRun): Sql | undefined {
  const differences = rules.checked.map((term, index) => {
    const unread = unreadColumns(rules).filter(({ id }) => term.columns.some((column) => column.id === id));
    return allOf([
      sql`source.${checkedInSource(term, index)} is distinct from stored.annals_check_${index + 1}`,
      ...unread.map(({ id }) => sql`not stored.annals_unread_${id}`),
      ...respellingsIn([term], rules).map((one) => sql`not ${isRespeltHere(one)}`),
    ]);
  });
  return differences.length > 0 ? anyOf(differences) : undefined;
}

function needsAmendment(snapshot: SnapshotRun): Sql | undefined {
  const { rules } = snapshot;
  const reasons = [
    ...unreadColumns(rules).map(
      ({ id, name }) => sql`(stored.annals_unread_${id} and source.${ident(name)} is not null)`,
    ),
    ...respeltValues(snapshot, rules).map(isRespeltHere),
    ...(rules.takesSourceTime ? [sql`source.annals_at is distinct from stored.annals_time`] : []),
  ];
  return reasons.length > 0 ? anyOf(reasons) : undefined;
}

function isRespeltHere(respelling: Respelling): Sql {
  const { id, name } = respelling.column;
  return sql`(${isRespelt(respelling, sql`stored.annals_was_${id}`, sql`source.${ident(name)}`)} is true)`;
}
