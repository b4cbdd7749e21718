import { allOf, anyOf, ident, join, lines, type Sql, sql, wrapped } from '../../database/sql.js';
import { openedBy } from '../../history/history-table.js';
import type { HistoryColumn } from '../../ledger/batches.js';
import { keyColumns, selectKey } from '../keys.js';
import type { SnapshotRun } from '../snapshot-run.js';
import { comparedTime } from '../source/rows.js';
import { checkedName, isPlainColumn, selectCheckedExpressions } from '../terms.js';
import { isRespelt } from './respelling.js';
import { hasEarlierSpelling, respeltColumns, respeltValues, unreadCells, unreadColumns } from './rules.js';

/** What the comparison needs of a current row, as a select list. */
export function storedValues(snapshot: SnapshotRun): Sql {
  const { table, rules } = snapshot;
  const comparesTime = comparedTime(snapshot) !== undefined || rules.takesSourceTime;
  const columns = [
    ...rules.checked.filter(isPlainColumn).flatMap((term) => term.columns),
    ...unreadColumns(rules),
    ...respeltColumns(snapshot, rules),
  ];
  return wrapped([
    selectKey(rules.key),
    ...[...new Set(columns.map(({ name }) => name))].map(ident),
    ...selectCheckedExpressions(rules.checked),
    ...(unreadColumns(rules).length + rules.missedRespellings.length > 0 ? [openedBy, table.scdId] : []),
    ...(comparesTime ? [sql`${table.updatedAt} as annals_time`] : []),
    sql`${table.isDeleted} as annals_deleted`,
  ]);
}

/** Only `updated_at` is compared, so a row can differ and make no version. */
export function ignoresValues({ rules }: SnapshotRun): boolean {
  return rules.time !== undefined && rules.checked.length === 0;
}

interface ChangeOptions {
  /** Which of the rows that make no version may have other values all the same. */
  readonly isTouched?: Sql | false | undefined;
  readonly at?: Sql;
}

/** A row of the staged changes, as a select list over a join of `source` with `stored`. */
export function changeValues(
  snapshot: SnapshotRun,
  { isTouched, at = sql`source.annals_at` }: ChangeOptions = {},
): Sql {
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
  const unread = unreadCells(snapshot.table, rules, 'stored');
  const missed = rules.missedRespellings.map((one) => hasEarlierSpelling(snapshot.table, one));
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
    [unread.length > 0 && anyOf(unread.map(({ isUnread }) => sql`(${isUnread})`)), 'read'],
    [rules.newRespellings.length > 0 && sql`true`, 'read'],
    [missed.length > 0 && anyOf(missed), 'read'],
    [keepsAllRows && isLater && sql`source.annals_time < stored.annals_time`, 'earlier'],
    [isTouched, 'touched'],
  ];
  const values = [
    ...queryColumns.map(({ name }) => sql`source.${ident(name)}`),
    ...keyColumns(rules.key).map((column) => sql`coalesce(source.${column}, stored.${column}) as ${column}`),
    at,
    sql`source.annals_copies`,
    ...(keepsAllRows ? [sql`${differs ?? false} as annals_differs`, sql`${amends ?? false} as annals_amends`] : []),
    ...respeltColumns(snapshot, rules).map(
      (column) => sql`${isRespeltHere(snapshot, column)} as annals_respelt_${column.id}`,
    ),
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

function valuesDiffer(snapshot: SnapshotRun): Sql | undefined {
  const { rules, table } = snapshot;
  const respelt = respeltColumns(snapshot, rules);
  const cells = unreadCells(table, rules, 'stored');
  const differences = rules.checked.map((term, index) => {
    const isInTerm = (column: HistoryColumn): boolean => term.columns.some(({ id }) => id === column.id);
    const unread = cells.filter(({ column }) => isInTerm(column));
    return allOf([
      sql`source.${checkedName(term, index)} is distinct from stored.${checkedName(term, index)}`,
      ...unread.map(({ isUnread }) => sql`not (${isUnread})`),
      ...respelt.filter(isInTerm).map((column) => sql`not ${isRespeltHere(snapshot, column)}`),
    ]);
  });
  return differences.length > 0 ? anyOf(differences) : undefined;
}

function needsAmendment(snapshot: SnapshotRun): Sql | undefined {
  const { rules } = snapshot;
  const reasons = [
    ...unreadCells(snapshot.table, rules, 'stored').map(
      ({ column, isUnread }) => sql`(${isUnread} and source.${ident(column.name)} is not null)`,
    ),
    ...respeltColumns(snapshot, rules).map((column) => isRespeltHere(snapshot, column)),
    ...(rules.takesSourceTime ? [sql`source.annals_at is distinct from stored.annals_time`] : []),
  ];
  return reasons.length > 0 ? anyOf(reasons) : undefined;
}

function isRespeltHere(snapshot: SnapshotRun, { id, name }: HistoryColumn): Sql {
  const ways = respeltValues(snapshot, snapshot.rules)
    .filter(({ column }) => column.id === id)
    .map((one) =>
      allOf([
        'earlierType' in one && hasEarlierSpelling(snapshot.table, one),
        isRespelt(one, sql`stored.${ident(name)}`, sql`source.${ident(name)}`),
      ]),
    );
  return sql`((${anyOf(ways)}) is true)`;
}
