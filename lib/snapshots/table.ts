import { ident, join, qualified, raw, type Sql, sql } from '../database/sql.js';
import { AnnalsError } from '../errors.js';
import { hasZone, isMoment } from '../history/conversions.js';
import {
  CLOSED_BY,
  type HistoryColumn,
  OPENED_BY,
  type Shape,
  type TableIdentity,
  thisBatch,
} from '../ledger/batches.js';
import type { MetaColumns } from '../project/manifest.js';

export const openedBy: Sql = ident(OPENED_BY);
export const closedBy: Sql = ident(CLOSED_BY);

/** A snapshot's table in one shape, as the fragments that its statements are made of. */
export interface SnapshotTable {
  readonly identity: TableIdentity;
  readonly shape: Shape;
  readonly name: Sql;
  readonly batch: Sql;
  readonly scdId: Sql;
  readonly updatedAt: Sql;
  readonly validFrom: Sql;
  readonly validTo: Sql;
  readonly isDeleted: Sql | undefined;
  /** The type of `dbt_valid_from`. */
  readonly timeType: string;
  /** What `dbt_valid_to` holds in a current row. */
  readonly open: Sql;
  readonly isCurrent: Sql;
  /** True unless the row stands for a deletion. */
  readonly isLive: Sql;
  readonly isClosed: Sql;
  /** True of a row that someone else inserted or closed since our last batch. */
  readonly isUnadopted: Sql;
}

export function rolesOf(meta: MetaColumns): Map<string, string> {
  return new Map([
    [meta.scdId, 'scd_id'],
    [meta.updatedAt, 'updated_at'],
    [meta.validFrom, 'valid_from'],
    [meta.validTo, 'valid_to'],
    [meta.isDeleted, 'is_deleted'],
  ]);
}

export function columnWithRole(
  identity: TableIdentity,
  columns: readonly HistoryColumn[],
  role: string,
): HistoryColumn {
  const column = columns.find((candidate) => candidate.role === role);
  if (column) return column;
  throw new AnnalsError(
    'not_a_snapshot',
    `The table ${qualified(identity.relation).text} has no column for dbt_${role}, so it is not a snapshot of this ` +
      `configuration. Check snapshot_meta_column_names, or give ${identity.name} another alias.`,
  );
}

export function snapshotTable(identity: TableIdentity, shape: Shape): SnapshotTable {
  const meta = (role: string): HistoryColumn => columnWithRole(identity, shape.columns, role);
  const flag = shape.columns.find(({ role }) => role === 'is_deleted');
  const validTo = ident(meta('valid_to').name);
  const open = sql`${shape.marker}::${raw(meta('valid_to').type)}`;
  const isClosed = shape.marker === null ? sql`${validTo} is not null` : sql`${validTo} is distinct from ${open}`;
  return {
    identity,
    shape,
    name: qualified(identity.relation),
    batch: thisBatch(identity),
    scdId: ident(meta('scd_id').name),
    updatedAt: ident(meta('updated_at').name),
    validFrom: ident(meta('valid_from').name),
    validTo,
    isDeleted: flag && ident(flag.name),
    timeType: meta('valid_from').type,
    open,
    isCurrent: shape.marker === null ? sql`${validTo} is null` : sql`${validTo} = ${open}`,
    isLive: flag ? sql`${ident(flag.name)} is distinct from 'True'` : sql`true`,
    isClosed,
    isUnadopted: sql`(${openedBy} is null or (${closedBy} is null and ${isClosed}))`,
  };
}

/** The run's clock in the type of the validity columns; NULL where that is no time, such as a version number. */
export function clockAs(type: string, clock: string): Sql {
  if (hasZone(type)) return sql`${clock}::${raw(type)}`;
  if (isMoment(type) || /^(text|character)/.test(type)) return sql`${clock}::timestamptz::timestamp::${raw(type)}`;
  return sql`null::${raw(type)}`;
}

/** dbt's id: the md5 of the parts' texts joined by `|`, NULL counting as empty. */
export function scdIdOf(parts: readonly Sql[]): Sql {
  return sql`md5(${join(
    parts.map((part) => sql`coalesce(${part}::varchar, '') collate "default"`),
    " || '|' || ",
  )})`;
}
