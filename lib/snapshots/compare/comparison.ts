import { json, type Sql, sql } from '../../database/sql.js';
import { columnsIn } from '../../engine/expressions.js';
import { AnnalsError } from '../../errors.js';
import type { Claim } from '../../history/claim.js';
import { columnWithRole, openedBy } from '../../history/history-table.js';
import type { HistoryColumn } from '../../ledger/batches.js';
import { comparisonSchema, type Definition } from '../definition.js';
import { columnTerm, earlierTerm, keyName, type Term } from '../terms.js';
import { type Respelling, respellingOf } from './respelling.js';

/**
 * How this run matches and compares rows. It is the configured way, except in the first run after a change of
 * configuration, which must not mistake that change for one of the data.
 */
export interface Comparison {
  readonly key: readonly Term[];
  readonly keyChanged: boolean;
  /** A row has changed if this is later than its `dbt_updated_at`… */
  readonly time: Term | undefined;
  /** …or if one of these differs. */
  readonly checked: readonly Term[];
  /** Columns that matter from now on. Where a current row never saw one, it takes the source's value in place. */
  readonly learnt: readonly HistoryColumn[];
  /** Current rows take the source's time as `dbt_updated_at`, which the timestamp strategy compares from now on. */
  readonly learnsTime: boolean;
  /** Where a checked value is only spelt anew, the current row takes that spelling in place. */
  readonly respellings: readonly Respelling[];
}

export function comparisonOf(definition: Definition, claim: Claim): Comparison {
  const { fed, described, key, updatedAt, checked } = definition;
  const byTime = definition.node.snapshot.strategy === 'timestamp';
  const { last } = claim;
  const then = last?.columns ?? claim.columns;
  const earlier = (text: string): Term | undefined => earlierTerm(text, then, fed, described);
  // A table that was repaired before its first run has no comparison on record.
  const before = comparisonSchema.safeParse(last?.config).data;

  // dbt, which wrote a table that we adopt, saw every column that the table has.
  const watched = before && last ? [...before.checked, ...last.key].flatMap((text) => columnsIn(text, then)) : then;
  const isNew = ({ id }: HistoryColumn): boolean => !watched.some((column) => column.id === id && column.fed);
  const learnt = claim.exists
    ? fed.filter(
        (column) =>
          isNew(column) && [...checked, ...key].some((term) => term.columns.some(({ id }) => id === column.id)),
      )
    : [];

  const oldKey = last?.key.map(earlier);
  const keyChanged = oldKey !== undefined && keyName(oldKey.flatMap((term) => term ?? [])) !== keyName(key);
  const unstored = key.flatMap((term) => term.columns).find(({ id }) => !then.some((one) => one.id === id && one.fed));
  const configured = {
    key: claim.exists && unstored ? bridgingKey(definition, unstored, oldKey) : key,
    keyChanged: keyChanged || oldKey?.includes(undefined) === true,
    time: byTime ? updatedAt : undefined,
    checked,
    learnt,
    learnsTime: false,
    respellings: fed.flatMap((column) => {
      const earlierType = before?.queryTypes[column.id] ?? then.find(({ id }) => id === column.id)?.type;
      return respellingOf(column, earlierType ?? column.queryType, column.queryType) ?? [];
    }),
  };
  if (!before) return configured;

  const oldTime = before.strategy === 'timestamp' && before.updatedAt !== null ? earlier(before.updatedAt) : undefined;
  if (before.strategy === 'check' ? !byTime : byTime && oldTime?.text === updatedAt?.text) return configured;
  const oldWay = { time: oldTime, checked: before.checked.flatMap((text) => earlier(text) ?? []) };
  if (oldWay.time || (before.strategy === 'check' && oldWay.checked.length > 0)) {
    return { ...configured, ...oldWay, learnsTime: byTime };
  }
  // What the old way needs has left the query, so the values themselves are compared.
  if (!byTime) return configured;
  const everything = fed.map((column) => columnTerm(column, described));
  return { ...configured, time: undefined, checked: everything, learnt: fed.filter(isNew), learnsTime: true };
}

/** The respellings of the columns that these terms read. */
export function respellingsIn(terms: readonly Term[], { respellings }: Comparison): Respelling[] {
  return respellings.filter(({ column }) => terms.some(({ columns }) => columns.some(({ id }) => id === column.id)));
}

/** True of a stored row whose NULL in this column means that the column was not looked at. */
export function neverSaw({ table }: Definition, { id }: HistoryColumn): Sql {
  const history = sql`table_id = ${table.identity.id}::uuid`;
  const blind = sql`select number from annals.batches where ${history} and not columns @> ${json([{ id, fed: true }])}`;
  const idCell = String(columnWithRole(table.identity, table.shape.columns, 'scd_id').id);
  // An amended or restored row has a later number than the batch that first wrote it.
  return sql`(
    ${openedBy} in (${blind})
    or ${table.scdId} in (select cells->>${idCell} from annals.superseded where ${history} and opened_by in (${blind}))
  ) is true`;
}

/** The key has a column that the stored rows lack, so they are matched the old way once more and learn it. */
function bridgingKey(
  { node }: Definition,
  column: HistoryColumn,
  oldKey: readonly (Term | undefined)[] | undefined,
): Term[] {
  if (oldKey?.every((term) => term !== undefined)) return [...oldKey];
  throw new AnnalsError(
    'key_not_stored',
    `unique_key needs ${column.name}, which the rows of ${node.name} do not have, so none would match the source. ` +
      'If the column was renamed, declare that in meta.annals.renamed. If it is new, run once with the old key and ' +
      'with the column among the checked ones.',
    { location: { file: node.path } },
  );
}
