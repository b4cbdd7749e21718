import { ident, join, raw, type Sql, sql } from '../database/sql.js';
import type { Batch, History, HistoryColumn, Shape } from '../ledger/batches.js';
import { hasRole } from './columns.js';
import { narrowed } from './conversions.js';
import { closedBy, HistoryTable, openedBy } from './history-table.js';

export interface KnownAtOptions {
  /**
   * The batch whose column names and end marker the rows take; by default the one asked for. Types are those of
   * the later of the two, which hold every value.
   */
  readonly shapeOf?: number;
  /** A batch whose types the rows take, if it is later still. */
  readonly typesOf?: number;
  /** Also select `annals_opened_by` and, for a snapshot, `annals_closed_by`. */
  readonly ownColumns?: boolean;
}

/** A query of a history table as it stood when `batch` had committed. Before batch 1 it has no rows. */
export function knownAt(history: History, batch: number, options: KnownAtOptions = {}): Sql {
  return select(history, batch, options, sql`${openedBy} <= ${batch}`, sql`batch > ${batch} and opened_by <= ${batch}`);
}

/** The rows of {@link knownAt} that a batch between `batch` and `other` opened, closed or replaced. No others differ. */
export function touchedBetween(history: History, batch: number, other: number, options: KnownAtOptions): Sql {
  return selectByTouch(history, batch, other, options, (isTouched) => sql`(${isTouched})`);
}

/** The other rows of {@link knownAt}, which both batches had. */
export function untouchedBetween(history: History, batch: number, other: number, options: KnownAtOptions): Sql {
  return selectByTouch(history, batch, other, options, (isTouched) => sql`(${isTouched}) is not true`);
}

function selectByTouch(
  history: History,
  batch: number,
  other: number,
  options: KnownAtOptions,
  isWanted: (isTouched: Sql) => Sql,
): Sql {
  const isBetween = (number: Sql): Sql =>
    sql`${number} between ${Math.min(batch, other) + 1} and ${Math.max(batch, other)}`;
  const wanted = (...numbers: Sql[]): Sql => isWanted(join(numbers.map(isBetween), ' or '));
  const inTable = sql`${openedBy} <= ${batch} and ${wanted(openedBy, closedBy)}`;
  const inSuperseded = sql`batch > ${batch} and opened_by <= ${batch} and ${wanted(sql`opened_by`, sql`closed_by`, sql`batch`)}`;
  return select(history, batch, options, inTable, inSuperseded);
}

/** The rows of {@link knownAt} that `batch` wrote, with our own columns. They are found through indexes. */
export function writtenBy(history: History, batch: number, change: 'opened' | 'closed'): Sql {
  const matches = (opened: Sql, closed: Sql): Sql =>
    change === 'opened' ? sql`${opened} = ${batch}` : sql`${closed} = ${batch} and ${opened} < ${batch}`;
  const inSuperseded = sql`batch > ${batch} and ${matches(raw('opened_by'), raw('closed_by'))}`;
  return select(history, batch, { ownColumns: true }, matches(openedBy, closedBy), inSuperseded);
}

/** The rows that `batch` replaced or removed, as they were, in its shape and with our own columns. */
export function supersededBy(history: History, batch: number): Sql {
  // A repair supersedes rows that dbt closed and no batch did, and their ends are what it keeps them for.
  return select(history, batch, { ownColumns: true, storedEnds: true }, sql`false`, sql`batch = ${batch}`);
}

/** The table's shape after a batch. */
export function batchOf(history: History, number: number): Shape & { readonly number: number } {
  const change = history.changes.findLast((batch) => batch.number <= number);
  if (!change || number > history.last.number) throw new RangeError(`${history.name} has no batch ${number}`);
  const { columns, key, marker, config } = change;
  return { number, columns, key, marker, config };
}

export function changesAfter({ changes }: History, number: number): Batch[] {
  return changes.filter((batch) => batch.number > number);
}

function select(
  history: History,
  batch: number,
  options: KnownAtOptions & { readonly storedEnds?: boolean },
  inTable: Sql,
  inSuperseded: Sql,
): Sql {
  const shape = batchOf(history, options.shapeOf ?? Math.max(batch, 1));
  const typed = batchOf(history, Math.max(batch, shape.number, options.typesOf ?? 0));
  const isSnapshot = history.kind === 'snapshot';

  const valueAtTheTime = (column: HistoryColumn): Sql => {
    const { id } = column;
    const value = changesAfter(history, typed.number)
      .flatMap(({ operations }) => operations)
      .reduceRight(
        (wide, operation) => (operation.op === 'retype' && operation.column === id ? narrowed(wide, operation) : wide),
        byId(column),
      );
    if (!hasRole(column, 'valid_to') || options.storedEnds) return value;
    const type = raw(typed.columns.find((one) => one.id === id)?.type ?? 'text');
    return sql`case when closed_by <= ${batch} then ${value} else ${shape.marker}::${type} end`;
  };

  const selected = shape.columns.map((column) => sql`${valueAtTheTime(column)} as ${ident(column.name)}`);
  if (options.ownColumns) {
    selected.push(sql`opened_by as ${openedBy}`);
    if (isSnapshot) selected.push(sql`case when closed_by <= ${batch} then closed_by end as ${closedBy}`);
  }

  const rows = HistoryTable.of(history).withSupersededRows({
    nameOf: byId,
    stored: history.stored,
    inTable,
    inSuperseded,
  });
  return sql`
    select ${join(selected)}
    from (${rows}) as known`;
}

/** Names change from batch to batch, and ids do not. */
function byId({ id }: HistoryColumn): Sql {
  return ident(`column_${id}`);
}
