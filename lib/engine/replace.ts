import type { Column } from '../database/database.js';
import { describeRelation, ident, join, qualified, type Relation, raw, type Sql, sql } from '../database/sql.js';
import { AnnalsError } from '../errors.js';
import { sha256 } from '../files/text/hash.js';
import { withViewsAside } from '../ledger/dependent-views.js';
import type { Target } from '../ledger/describe.js';
import { named, run, type Step } from '../ledger/steps.js';
import type { MaterializedNode } from '../project/manifest.js';
import { QUERY } from './user-sql.js';

export interface TableContent {
  readonly columns: readonly Column[];
  /** A query of those columns, which may read the table that it replaces. */
  readonly rows: Sql;
  /** What follows `alter table`, such as `add primary key (id)`. */
  readonly constraints?: readonly Sql[];
  /** For `create table`, one for each column, where some say more than a type, such as a default or a collation. */
  readonly definitions?: readonly Sql[] | undefined;
}

type TableNode = Pick<MaterializedNode, 'relation'> &
  Partial<Pick<MaterializedNode, 'unlogged' | 'postHooks' | 'indexes'>>;

const STAGED = raw('pg_temp.annals_staged');

/** The query may read the relation that is replaced, and would then stop it being dropped. */
const DROP_QUERY = run(sql`drop view if exists ${QUERY}`);

/**
 * Gives a table new content. Readers wait only for the last moment. Where the columns match it is refilled in place,
 * so that whatever depends on it is not touched.
 */
export function replaceTable(node: TableNode, target: Target, content: TableContent): Step[] {
  return named(target.kind === null ? 'create the table' : 'replace the table', tableSteps(node, target, content));
}

function tableSteps(
  node: TableNode,
  target: Target,
  { columns, rows, constraints = [], definitions }: TableContent,
): Step[] {
  const table = qualified(node.relation);
  const create = raw(node.unlogged ? 'create unlogged table' : 'create table');
  const counted = { entryCounts: ['opened'] } as const;
  const constrain = constraints.map((constraint) => run(sql`alter table ${table} ${constraint}`));
  const dropDependents = [DROP_QUERY, run(sql`select annals.drop_foreign_keys_to(${table.text})`)];
  const stage = run(sql`create temp table annals_staged as ${rows}`);
  const fill = run(sql`insert into ${table} overriding system value select * from ${STAGED}`, counted);
  if (definitions) {
    const define = run(sql`${create} ${table} (${join(definitions)})`);
    const make =
      target.kind === null ? [define] : [...dropDependents, ...replaceRelation(node.relation, target, define)];
    return [stage, ...make, fill, ...constrain];
  }
  if (target.kind === null) return [run(sql`${create} ${table} as ${rows}`, counted), ...constrain];
  if (target.kind === 'table' && isSameShape(target.columns, columns)) {
    // Constraints, hooks and indexes expect a new table on every run.
    const addsToTable = constraints.length + (node.postHooks?.length ?? 0) + (node.indexes?.length ?? 0) > 0;
    return [
      stage,
      ...dropDependents,
      run(sql`truncate ${table}`),
      ...(addsToTable ? [run(sql`select annals.strip_table(${table.text})`)] : []),
      run(sql`alter table ${table} set ${raw(node.unlogged ? 'unlogged' : 'logged')}`),
      fill,
      ...constrain,
    ];
  }

  // Its name cannot clash: the node's lock is held, and it is gone again before the commit.
  const successor = { ...node.relation, name: `annals_next_${shortHash(node.relation)}` };
  return [
    run(sql`${create} ${qualified(successor)} as ${rows}`, counted),
    ...dropDependents,
    ...replaceRelation(
      node.relation,
      target,
      run(sql`alter table ${qualified(successor)} rename to ${ident(node.relation.name)}`),
    ),
    ...constrain,
  ];
}

export function replaceView(relation: Relation, target: Target, columns: readonly Column[], query: Sql): Step[] {
  const view = qualified(relation);
  const create = run(sql`create view ${view} as\n${query}`);
  if (target.kind === null) return named('create the view', create);
  if (target.kind === 'view' && isSameShape(target.columns, columns.slice(0, target.columns.length))) {
    return named('replace the view', run(sql`create or replace view ${view} as\n${query}`));
  }
  return named('replace the view', DROP_QUERY, replaceRelation(relation, target, create));
}

/** Drops a relation for another of its name, which inherits its grants and the views on it. */
function replaceRelation(relation: Relation, { kind }: Target, create: Step): Step[] {
  const name = qualified(relation);
  if (kind === 'other') {
    throw new AnnalsError(
      'not_a_table',
      `${describeRelation(relation)} is neither a table nor a view. Drop it, or set an alias.`,
    );
  }
  return withViewsAside(relation, [
    // Grants on the whole relation only: its columns may be others now.
    run(sql`
      create temp table annals_grants as
      select statement from unnest(annals.grants_and_comments_of(${name.text}::regclass)) as statement
      where statement ~ '^grant [A-Z]+ on '`),
    run(sql`drop ${raw(kind === 'materialized_view' ? 'materialized view' : (kind ?? 'table'))} ${name}`),
    create,
    run(sql`select annals.execute_all(array(select statement from pg_temp.annals_grants))`),
  ]);
}

export function selectColumns(columns: readonly { readonly name: string }[]): Sql {
  return join(columns.map(({ name }) => ident(name)));
}

function isSameShape(left: readonly Column[], right: readonly Column[]): boolean {
  return (
    left.length === right.length &&
    left.every(({ name, type }, at) => name === right[at]?.name && type === right[at].type)
  );
}

function shortHash(relation: Relation): string {
  return sha256(qualified(relation).text).slice(0, 16);
}
