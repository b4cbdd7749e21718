import { ident, raw, type Sql, sql } from '../../database/sql.js';
import { columnsIn } from '../../engine/expressions.js';
import { AnnalsError } from '../../errors.js';
import type { Claim } from '../../history/claim.js';
import { isInQuery } from '../../history/columns.js';
import { type HistoryTable, openedBy } from '../../history/history-table.js';
import type { HistoryColumn } from '../../ledger/batches.js';
import type { Target } from '../../ledger/describe.js';
import { batchesWithoutColumn, supersededCellsOpenedBy } from '../../ledger/snapshots.js';
import { unreadIds } from '../../ledger/unread-cells.js';
import { type Definition, type QueryColumn, recordedRulesSchema } from '../definition.js';
import { keyName } from '../keys.js';
import { columnTerm, earlierTerm, type Term } from '../terms.js';
import { lastingRespellingOf, type MissedRespelling, type Respelling, respellingOf } from './respelling.js';

/**
 * How this run matches rows, and what it counts as a change. That is as configured, except in the first run after a
 * change of configuration, which must not mistake that change for one of the data.
 */
export interface ChangeRules {
  readonly key: readonly Term[];
  readonly keyChanged: boolean;
  /** The stored rows lack a column of the configured key, so `key` is the last batch's for one more run. */
  readonly usesOldKey: boolean;
  /** A row has changed if this is later than its `dbt_updated_at`… */
  readonly time: Term | undefined;
  /** …or if one of these differs. */
  readonly checked: readonly Term[];
  /** Columns that are compared from now on. A current row that was written without one takes its value in place. */
  readonly newlyCompared: readonly HistoryColumn[];
  /** The same for columns that are compared already, and the rows whose key has not been in the source since. */
  readonly stillUnread: readonly HistoryColumn[];
  /** Current rows take the source's time as `dbt_updated_at`, which the timestamp strategy compares from now on. */
  readonly takesSourceTime: boolean;
  /** Where a checked value is only spelt anew, the current row takes that spelling in place. */
  readonly respellings: readonly Respelling[];
  /** The same for the rows whose key has not been in the source since an earlier run's change of type. */
  readonly missedRespellings: readonly MissedRespelling[];
  /** Those of this run, which a key that is not in the source will have missed. */
  readonly newRespellings: readonly MissedRespelling[];
}

export function changeRules(
  definition: Definition,
  claim: Claim,
  { unreadColumns, earlierSpellings }: Target,
): ChangeRules {
  const { queryColumns, described, key, updatedAt, checked } = definition;
  const byTime = definition.node.snapshot.strategy === 'timestamp';
  const { last } = claim;
  const earlierColumns = last?.columns ?? claim.columns;
  const earlier = (text: string): Term | undefined => earlierTerm(text, earlierColumns, queryColumns, described);
  // A table that was repaired before its first run has no rules on record.
  const before = recordedRulesSchema.safeParse(last?.config).data;

  // dbt, which wrote a table that we adopt, read every column that the table has.
  const comparedBefore =
    before && last
      ? [...before.checked, ...last.key].flatMap((text) => columnsIn(text, earlierColumns))
      : earlierColumns;
  const isNew = (column: HistoryColumn): boolean => !includes(comparedBefore.filter(isInQuery), column);
  const comparedNow = columnsOf([...checked, ...key]);

  const oldKey = last?.key.map(earlier);
  const isOtherKey = oldKey !== undefined && keyName(oldKey.flatMap((term) => term ?? [])) !== keyName(key);
  const matchesStored = claim.exists && definition.node.tracks === undefined;
  const unstored =
    matchesStored && columnsOf(key).find((column) => !includes(earlierColumns.filter(isInQuery), column));
  const earlierTypeOf = ({ id, queryType }: QueryColumn): string =>
    before?.queryTypes[id] ?? earlierColumns.find((column) => column.id === id)?.type ?? queryType;
  const compared = queryColumns.filter((column) => includes(comparedNow, column));
  // A key has no lasting respelling, since every run would search all keys for it.
  const lastingOf = (column: QueryColumn): Respelling | undefined =>
    includes(columnsOf(key), column) ? undefined : lastingRespellingOf(column);
  const missedSince = (column: QueryColumn, earlierType: string): MissedRespelling[] => {
    const respelling = respellingOf(column, earlierType, column.queryType);
    return respelling && respelling.storedAs !== lastingOf(column)?.storedAs ? [{ ...respelling, earlierType }] : [];
  };
  const configured: ChangeRules = {
    key: unstored ? requireOldKey(definition, unstored, oldKey) : key,
    keyChanged: isOtherKey || oldKey?.includes(undefined) === true,
    usesOldKey: Boolean(unstored),
    time: byTime ? updatedAt : undefined,
    checked,
    newlyCompared: claim.exists ? queryColumns.filter((column) => isNew(column) && includes(comparedNow, column)) : [],
    stillUnread: queryColumns.filter(
      (column) => unreadColumns.includes(column.id) && !isNew(column) && includes(comparedNow, column),
    ),
    takesSourceTime: false,
    respellings: queryColumns.flatMap(
      (column) => respellingOf(column, earlierTypeOf(column), column.queryType) ?? lastingOf(column) ?? [],
    ),
    missedRespellings: compared.flatMap((column) =>
      earlierSpellings.filter((one) => one.column === column.id).flatMap(({ type }) => missedSince(column, type)),
    ),
    newRespellings: compared.flatMap((column) => missedSince(column, earlierTypeOf(column))),
  };
  if (!before) return configured;

  const oldTime = before.strategy === 'timestamp' && before.updatedAt !== null ? earlier(before.updatedAt) : undefined;
  const isSameStrategy = before.strategy === 'check' ? !byTime : byTime && oldTime?.text === updatedAt?.text;
  if (isSameStrategy) return configured;
  const oldRules = { time: oldTime, checked: before.checked.flatMap((text) => earlier(text) ?? []) };
  if (oldRules.time || (before.strategy === 'check' && oldRules.checked.length > 0)) {
    return { ...configured, ...oldRules, takesSourceTime: byTime };
  }
  // What the old rules need has left the query, so the values themselves are compared.
  if (!byTime) return configured;
  return {
    ...configured,
    time: undefined,
    checked: queryColumns.map((column) => columnTerm(column, described)),
    newlyCompared: queryColumns.filter(isNew),
    takesSourceTime: true,
  };
}

/** The respellings of the columns that these terms read. */
export function respellingsIn(terms: readonly Term[], { respellings }: ChangeRules): Respelling[] {
  return respellings.filter(({ column }) => includes(columnsOf(terms), column));
}

/** The respellings of the values that this run or the next compares. */
export function respeltValues({ checked }: Definition, rules: ChangeRules): (Respelling | MissedRespelling)[] {
  return [...respellingsIn([...checked, ...rules.checked], rules), ...rules.missedRespellings];
}

/** The columns of {@link respeltValues}. */
export function respeltColumns(definition: Definition, rules: ChangeRules): HistoryColumn[] {
  return [...new Set(respeltValues(definition, rules).map(({ column }) => column))];
}

/** True of a stored row that is listed as having its value in the earlier type's spelling. */
export function hasEarlierSpelling(table: HistoryTable, { column, earlierType }: MissedRespelling): Sql {
  return sql`${table.scdId}::text in (${unreadIds({ tableId: table.identity.id, columnId: column.id, earlierType })})`;
}

export function unreadColumns({ newlyCompared, stillUnread }: ChangeRules): HistoryColumn[] {
  return [...newlyCompared, ...stillUnread];
}

/** The columns that some current rows take in place, each with the condition that a stored row is one of those. */
export function unreadCells(
  table: HistoryTable,
  rules: ChangeRules,
  alias?: 'stored',
): { column: HistoryColumn; isUnread: Sql }[] {
  const unreadIf = (column: HistoryColumn, condition: Sql): { column: HistoryColumn; isUnread: Sql } => ({
    column,
    isUnread: sql`${raw(alias ? `${alias}.` : '')}${ident(column.name)} is not distinct from null and ${condition}`,
  });
  return [
    ...rules.newlyCompared.map((column) => unreadIf(column, wasNotRead(table, column))),
    ...rules.stillUnread.map((column) =>
      unreadIf(
        column,
        sql`${table.scdId}::text in (${unreadIds({ tableId: table.identity.id, columnId: column.id })})`,
      ),
    ),
  ];
}

/** True of a stored row whose NULL in this column means that the query did not return the column. */
export function wasNotRead(table: HistoryTable, column: HistoryColumn): Sql {
  const { id } = table.identity;
  const batches = batchesWithoutColumn(id, column.id);
  // An amended or restored row has a later number than the batch that first wrote it.
  return sql`(
      ${openedBy} in (${batches})
      or ${table.scdId} in (${supersededCellsOpenedBy(id, table.column('scd_id').id, batches)})
    ) is true`;
}

function columnsOf(terms: readonly Term[]): HistoryColumn[] {
  return terms.flatMap(({ columns }) => columns);
}

function includes(columns: readonly HistoryColumn[], { id }: HistoryColumn): boolean {
  return columns.some((column) => column.id === id);
}

function requireOldKey(
  { node }: Definition,
  unstored: HistoryColumn,
  oldKey: readonly (Term | undefined)[] | undefined,
): Term[] {
  if (oldKey?.every((term) => term !== undefined)) return [...oldKey];
  throw new AnnalsError(
    'key_not_stored',
    `unique_key needs ${unstored.name}, which the rows of ${node.name} do not have, so none would match the source. ` +
      'If the column was renamed, declare that in meta.annals.renamed. If it is new, run once with the old key and ' +
      'with the column among the checked ones.',
    { location: { file: node.path } },
  );
}
