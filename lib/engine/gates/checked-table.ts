import type { CheckedTable } from '../../contracts/checks/checked-table.js';
import type { TableColumn } from '../../contracts/checks/columns.js';
import { ident, join, qualified, type Sql, sql } from '../../database/sql.js';
import type { Manifest, SnapshotNode } from '../../project/manifest.js';
import { markerExpression } from '../../snapshots/marker.js';
import type { Gate } from './gates.js';

/** Of a snapshot only the current versions are checked: closed ones repeat keys, and nobody can mend them. */
export function checkedTableOf(
  { nodes }: Manifest,
  { contract, object, node }: Gate,
  columns: readonly TableColumn[] | undefined,
): CheckedTable {
  const subject = { contract, object, relation: node.relation, columns, nodes };
  if (node.kind !== 'snapshot') return subject;
  return { ...subject, rows: currentRows(node, columns ?? []), tolerated: Object.values(node.snapshot.metaColumns) };
}

function currentRows({ relation, snapshot }: SnapshotNode, columns: readonly TableColumn[]): Sql {
  const { validTo, isDeleted } = snapshot.metaColumns;
  const marker = markerExpression(snapshot);
  const conditions = [
    marker ? sql`(${ident(validTo)} is null or ${ident(validTo)} = (${marker}\n))` : sql`${ident(validTo)} is null`,
    ...(columns.some(({ name }) => name === isDeleted) ? [sql`${ident(isDeleted)} is distinct from 'True'`] : []),
  ];
  return sql`select ${join(columns.map(({ name }) => ident(name)))} from ${qualified(relation)} where ${join(conditions, ' and ')}`;
}
