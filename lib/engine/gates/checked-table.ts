import type { CheckedTable } from '../../contracts/checks/checked-table.js';
import type { TableColumn } from '../../contracts/checks/columns.js';
import { ident, join, qualified, raw, type Sql, sql } from '../../database/sql.js';
import { isNotDeleted } from '../../project/deleted-flag.js';
import type { Manifest, SnapshotNode } from '../../project/manifest.js';
import type { Gate } from './gates.js';

/** Of a snapshot only the current versions are checked: closed ones repeat keys, and nobody can mend them. */
export function checkedTableOf(
  { nodes }: Manifest,
  { contract, object, node }: Gate,
  columns: readonly TableColumn[] | undefined,
): CheckedTable {
  const table = { contract, object, relation: node.relation, columns, nodes };
  if (node.kind !== 'snapshot') return table;
  return { ...table, rows: currentRows(node, columns ?? []), tolerated: Object.values(node.snapshot.metaColumns) };
}

function currentRows({ relation, snapshot }: SnapshotNode, columns: readonly TableColumn[]): Sql {
  const { metaColumns, validToCurrent } = snapshot;
  const validTo = ident(metaColumns.validTo);
  const isCurrent =
    validToCurrent === undefined
      ? sql`${validTo} is null`
      : sql`(${validTo} is null or ${validTo} = (${raw(validToCurrent)}\n))`;
  const flag = columns.find(({ name }) => name === metaColumns.isDeleted);
  const conditions = flag ? [isCurrent, isNotDeleted(ident(flag.name))] : [isCurrent];
  return sql`select ${join(columns.map(({ name }) => ident(name)))} from ${qualified(relation)} where ${join(conditions, ' and ')}`;
}
