/**
 * What snapshots, reports and history models share. `HistoryTable` gives the SQL for one table in one shape, `claim`
 * matches a node with its table, `evolution` changes the columns, `write-batch` writes, and `known-at` reads the past.
 */
import { allOf, ident, join, qualified, raw, type Sql, sql } from '../database/sql.js';
import { AnnalsError } from '../errors.js';
import {
  CLOSED_BY,
  type HistoryColumn,
  OPENED_BY,
  type Shape,
  type TableIdentity,
  type TableRecord,
  thisBatch,
} from '../ledger/batches.js';
import { run, type Step } from '../ledger/steps.js';
import { insertSuperseded, supersededRows } from '../ledger/superseded.js';
import { isDeleted, isNotDeleted } from '../project/deleted-flag.js';
import { findRole, isDataColumn, isInQuery, type Role } from './columns.js';

export const openedBy: Sql = ident(OPENED_BY);
export const closedBy: Sql = ident(CLOSED_BY);

export interface RowsWanted {
  /** By default all of the table's. */
  readonly columns?: readonly HistoryColumn[];
  /** What each column is called in the result. By default as in the table. */
  readonly nameOf?: (column: HistoryColumn) => Sql;
  /** A query to read in the table's place. */
  readonly stored?: Sql | undefined;
  /** A condition on the table's rows. */
  readonly inTable?: Sql;
  /** A condition on `batch`, `opened_by` and `closed_by` of the superseded rows. */
  readonly inSuperseded?: Sql;
  /** Also select `superseded_by`: the batch that replaced or removed the row, or NULL. */
  readonly supersededBy?: boolean;
}

export class HistoryTable {
  readonly identity: TableIdentity;
  readonly shape: Shape;

  constructor(identity: TableIdentity, shape: Shape) {
    this.identity = identity;
    this.shape = shape;
  }

  /** The table as its last batch left it. */
  static of(record: TableRecord): HistoryTable {
    return new HistoryTable(record, record.last);
  }

  get name(): Sql {
    return qualified(this.identity.relation);
  }

  /** The number of the batch that is being written. */
  get batch(): Sql {
    return thisBatch(this.identity);
  }

  /** The columns that came from the node's query, now or earlier. */
  get dataColumns(): HistoryColumn[] {
    return this.shape.columns.filter(isDataColumn);
  }

  /** The columns that the query returns. */
  get queryColumns(): HistoryColumn[] {
    return this.shape.columns.filter(isInQuery);
  }

  column(role: Role): HistoryColumn {
    return columnWithRole(this.identity, this.shape.columns, role);
  }

  /** The table's rows together with those that batches replaced or removed, with `opened_by` and `closed_by`. */
  withSupersededRows(wanted: RowsWanted = {}): Sql {
    const { columns = this.shape.columns, nameOf, inTable = raw('true'), inSuperseded, supersededBy = false } = wanted;
    const selected = columns.map((column) =>
      nameOf ? sql`${ident(column.name)} as ${nameOf(column)}` : ident(column.name),
    );
    return sql`
      select ${join(selected)},
        ${openedBy} as opened_by, ${this.#isSnapshot ? closedBy : sql`null::integer`} as closed_by${raw(supersededBy ? ', null::integer as superseded_by' : '')}
      from ${wanted.stored ? sql`(${wanted.stored}) as stored` : this.name}
      where ${inTable}
      union all
      ${supersededRows(this.identity.id, columns, inSuperseded, supersededBy)}`;
  }

  /** Keeps rows before this batch replaces or removes them. `rows` is a from clause that calls them `stored`. */
  supersede(rows: Sql): Step {
    const closer = this.#isSnapshot ? sql`stored.${closedBy}` : sql`null`;
    return run(insertSuperseded(this.identity, this.shape.columns, closer, rows), { batchCounts: ['superseded'] });
  }

  get #isSnapshot(): boolean {
    return this.identity.kind === 'snapshot';
  }

  // The rest is for snapshots, whose rows have dbt's columns.

  get scdId(): Sql {
    return ident(this.column('scd_id').name);
  }

  get updatedAt(): Sql {
    return ident(this.column('updated_at').name);
  }

  get validFrom(): Sql {
    return ident(this.column('valid_from').name);
  }

  get validTo(): Sql {
    return ident(this.column('valid_to').name);
  }

  /** `dbt_is_deleted`, if the table has it. */
  get deletedFlag(): Sql | undefined {
    const flag = findRole(this.shape.columns, 'is_deleted');
    return flag && ident(flag.name);
  }

  /** The type of `dbt_valid_from`. */
  get timeType(): string {
    return this.column('valid_from').type;
  }

  /** What `dbt_valid_to` holds in a current row. */
  get endOfCurrent(): Sql {
    return sql`${this.shape.marker}::${raw(this.column('valid_to').type)}`;
  }

  get isCurrent(): Sql {
    return this.shape.marker === null ? sql`${this.validTo} is null` : sql`${this.validTo} = ${this.endOfCurrent}`;
  }

  get isClosed(): Sql {
    if (this.shape.marker === null) return sql`${this.validTo} is not null`;
    return sql`${this.validTo} is distinct from ${this.endOfCurrent}`;
  }

  /** True of a row that stands for a deletion. */
  get isDeleted(): Sql {
    return isDeleted(this.deletedFlag);
  }

  get isNotDeleted(): Sql {
    return isNotDeleted(this.deletedFlag);
  }

  /** True of a current row that does not stand for a deletion. */
  get isCurrentAndNotDeleted(): Sql {
    return allOf([this.isCurrent, this.deletedFlag && this.isNotDeleted]);
  }

  /** True of a row that someone else inserted or closed since our last batch. */
  get isUnadopted(): Sql {
    return sql`(${openedBy} is null or (${closedBy} is null and ${this.isClosed}))`;
  }
}

/** For code that has a table's columns before it has the rest of its shape. */
export function columnWithRole(identity: TableIdentity, columns: readonly HistoryColumn[], role: Role): HistoryColumn {
  const column = findRole(columns, role);
  if (column) return column;
  throw new AnnalsError(
    'not_a_snapshot',
    `The table ${qualified(identity.relation).text} has no column for dbt_${role}, so it is not a snapshot of this ` +
      `configuration. Check snapshot_meta_column_names, or give ${identity.name} another alias.`,
  );
}
