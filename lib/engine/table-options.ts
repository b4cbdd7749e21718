import { ident, join, json, nothing, qualified, raw, sql } from '../database/sql.js';
import { AnnalsError } from '../errors.js';
import { named, run, type Step } from '../ledger/steps.js';
import type { MaterializedNode } from '../project/manifest.js';
import { withSecretNames } from '../project/secrets/markers.js';
import { findColumn, isColumnName } from './expressions.js';

const PRIVILEGE = /^(select|insert|update|delete|truncate|references|trigger|maintain|all( privileges)?)$/i;

/** The node's `indexes`. As in dbt, they are made along with the table. */
export function configuredIndexes(node: MaterializedNode): Step[] {
  const steps = node.indexes.map(({ columns, unique, type }) => {
    const method = type === undefined ? nothing : sql` using ${ident(type.toLowerCase())}`;
    return run(
      sql`create ${raw(unique ? 'unique index' : 'index')} on ${qualified(node.relation)}${method} (${join(columns.map(raw))})`,
    );
  });
  return named('create the configured indexes', steps);
}

/** The node's `grants` and `persist_docs`. */
export function grantsAndComments(
  node: MaterializedNode,
  kind: 'table' | 'view' | 'materialized view',
  columns: readonly { name: string }[],
): Step[] {
  const relation = qualified(node.relation);
  const steps: Step[] = [];
  const privileges = Object.keys(node.grants);
  const unknown = privileges.find((privilege) => !PRIVILEGE.test(privilege));
  if (unknown !== undefined) {
    throw new AnnalsError('bad_config', `grants has "${unknown}", which is no privilege on a table, such as select.`, {
      location: { file: node.path },
    });
  }
  if (privileges.length > 0) steps.push(run(sql`select annals.set_grants(${relation.text}, ${json(node.grants)})`));
  if (node.persistDocs.relation && node.description) {
    steps.push(run(sql`comment on ${raw(kind)} ${relation} is ${withSecretNames(node.description)}`));
  }
  for (const { name, description } of node.persistDocs.columns ? node.columns : []) {
    const column = isColumnName(name) ? findColumn(name, columns) : columns.find((one) => one.name === name);
    if (column && description)
      steps.push(run(sql`comment on column ${relation}.${ident(column.name)} is ${withSecretNames(description)}`));
  }
  return named('set the grants and comments', steps);
}
