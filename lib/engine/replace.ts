import { z } from 'zod';
import type { Column } from '../database/database.js';
import { describeRelation, ident, join, json, qualified, type Relation, raw, type Sql, sql } from '../database/sql.js';
import { AnnalsError } from '../errors.js';
import { sha256 } from '../files/text/hash.js';
import { collate } from '../history/operations.js';
import { withViewsAside } from '../ledger/dependent-views.js';
import type { DescribedColumn, Target } from '../ledger/describe.js';
import { named, note, run, type Step, when } from '../ledger/steps.js';
import type { MaterializedNode } from '../project/manifest.js';
import { QUERY } from './user-sql.js';

export interface TableContent {
  readonly columns: readonly (Column & Pick<DescribedColumn, 'collation' | 'base'>)[];
  /** A query of those columns, which may read the table that it replaces. */
  readonly rows: Sql;
  /** What follows `alter table`, such as `add primary key (id)`. */
  readonly constraints?: readonly Sql[];
  /** For `create table`, one for each column, where some say more than a type, such as a default or a collation. */
  readonly definitions?: readonly Sql[] | undefined;
  /** Steps that insert more rows. */
  readonly load?: readonly Step[];
}

type TableNode = Pick<MaterializedNode, 'relation'> &
  Partial<Pick<MaterializedNode, 'unlogged' | 'postHooks' | 'indexes'>>;

const STAGED = raw('pg_temp.annals_staged');

/** The query may read the relation that is replaced, and would then stop it being dropped. */
const DROP_QUERY = run(sql`drop view if exists ${QUERY}`);

/** PostgreSQL's limit, which counts dropped columns too. */
const MOST_COLUMNS = 1600;

/** Of a table that was made from `definitions`: their hash, and the constraints that they gave it. */
const definedSchema = z.object({ definitions: z.string(), constraints: z.array(z.string()) });

/**
 * Gives a table new content. It is refilled in place where it can be, also when columns leave or are added at the end.
 * What depends on it is then not touched, and a reader with an older snapshot still has the old rows.
 */
export function replaceTable(node: TableNode, target: Target, content: TableContent): Step[] {
  return named(target.kind === null ? 'create the table' : 'replace the table', tableSteps(node, target, content));
}

export function emptyTable(relation: Relation): Step {
  return run(sql`select annals.empty_table(${qualified(relation).text})`);
}

/** For a run that keeps the table, so that a later `replaceTable` still knows how it was defined. */
export function keepDefinitions({ memo }: Target): Step[] {
  const defined = definedSchema.safeParse(memo).data;
  return defined ? named('remember how the table was defined', note('memo', sql`select ${json(defined)}`)) : [];
}

function tableSteps(
  node: TableNode,
  target: Target,
  { columns, rows, constraints = [], definitions, load = [] }: TableContent,
): Step[] {
  const table = qualified(node.relation);
  const create = raw(node.unlogged ? 'create unlogged table' : 'create table');
  const counted = { entryCounts: ['opened'] } as const;
  const alter = (alteration: Sql): Step => run(sql`alter table ${table} ${alteration}`);
  const constrain = constraints.map(alter);
  const dropDependents = [DROP_QUERY, run(sql`select annals.drop_foreign_keys_to(${table.text})`)];
  const stage = run(sql`create temp table annals_staged as ${rows}`);
  // Views come back only after this, so that a materialized one has the new rows.
  const fill = [run(sql`insert into ${table} overriding system value select * from ${STAGED}`, counted), ...load];
  const strip = run(sql`select annals.strip_table(${table.text})`);
  const empty = [
    emptyTable(node.relation),
    ...when(
      sql`(select relpersistence = 'u' from pg_class where oid = ${table.text}::regclass) <> ${node.unlogged ?? false}`,
      [alter(raw(node.unlogged ? 'set unlogged' : 'set logged'))],
    ),
  ];
  const defined = definedSchema.safeParse(target.memo).data;

  if (definitions) {
    const hash = sha256(join(definitions).text);
    const remember = note(
      'memo',
      sql`select jsonb_build_object('definitions', ${hash}::text, 'constraints', annals.constraints_of(${table.text}))`,
    );
    if (target.kind === 'table' && defined?.definitions === hash && isSameShape(target.columns, columns)) {
      const own = defined.constraints.map(raw).map(alter);
      return [stage, ...dropDependents, strip, ...empty, ...fill, ...own, remember, ...constrain];
    }
    const define = [run(sql`${create} ${table} (${join(definitions)})`), ...fill];
    const make =
      target.kind === null ? define : [...dropDependents, ...replaceRelation(node.relation, target, ...define)];
    return [stage, ...make, remember, ...constrain];
  }
  if (target.kind === null) return [run(sql`${create} ${table} as ${rows}`, counted), ...load, ...constrain];

  const changes = target.kind === 'table' && !defined ? changesInPlace(target, columns) : undefined;
  if (changes) {
    // Constraints, hooks and indexes expect a new table on every run.
    const addsToTable = constraints.length + (node.postHooks?.length ?? 0) + (node.indexes?.length ?? 0) > 0;
    const { drops, additions } = changes;
    const alterations = [...drops, ...additions];
    const refill = [...(alterations.length > 0 ? [alter(join(alterations))] : []), ...empty, ...fill];
    return [
      stage,
      ...dropDependents,
      ...(addsToTable || drops.length > 0 ? [strip] : []),
      ...(drops.length > 0 ? withViewsAside(node.relation, refill) : refill),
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
      ...load,
    ),
    ...constrain,
  ];
}

/** Nothing unless the columns that stay keep their types, and come first in their old order. */
function changesInPlace(
  { columns: stored, columnsEverAdded }: Target,
  wanted: TableContent['columns'],
): { drops: Sql[]; additions: Sql[] } | undefined {
  const stays = ({ name }: Column): boolean => wanted.some((column) => column.name === name);
  const kept = stored.filter(stays);
  const added = wanted.slice(kept.length);
  const fits = isSameShape(kept, wanted.slice(0, kept.length)) && columnsEverAdded + added.length <= MOST_COLUMNS;
  // A domain may refuse the NULL that the old rows would get.
  if (added.some(({ base }) => base !== undefined)) return undefined;
  if (!fits || (kept.length === 0 && stored.length + wanted.length > 0)) return undefined;
  return {
    drops: stored.filter((column) => !stays(column)).map(({ name }) => sql`drop ${ident(name)}`),
    additions: added.map(({ name, type, collation }) => sql`add ${ident(name)} ${raw(type)}${collate(collation)}`),
  };
}

/** `mayStay`: the query is that of `QUERY`, so a view that has the same definition is left alone. */
export function replaceView(
  relation: Relation,
  target: Target,
  columns: readonly Column[],
  query: Sql,
  { mayStay = false } = {},
): Step[] {
  const view = qualified(relation);
  const create = run(sql`create view ${view} as\n${query}`);
  if (target.kind === null) return named('create the view', create);
  if (target.kind === 'view' && isSameShape(target.columns, columns.slice(0, target.columns.length))) {
    const replace = run(sql`create or replace view ${view} as\n${query}`);
    // Replacing a view waits for everyone who reads it.
    const differs = sql`
      pg_get_viewdef(${view.text}::regclass) <> pg_get_viewdef(${QUERY.text}::regclass)
      or (select reloptions is not null from pg_class where oid = ${view.text}::regclass)`;
    return named('replace the view', mayStay ? when(differs, [replace]) : replace);
  }
  return named('replace the view', DROP_QUERY, replaceRelation(relation, target, create));
}

export function replaceMaterializedView(relation: Relation, target: Target, query: Sql): Step[] {
  const create = run(sql`create materialized view ${qualified(relation)} as\n${query}\n`, { entryCounts: ['opened'] });
  if (target.kind === null) return named('create the materialized view', create);
  const dropKeys = run(sql`select annals.drop_foreign_keys_to(${qualified(relation).text})`);
  return named('replace the materialized view', DROP_QUERY, dropKeys, replaceRelation(relation, target, create));
}

/** Drops a relation for another of its name, which inherits its grants and the views on it. */
function replaceRelation(relation: Relation, { kind }: Target, ...create: Step[]): Step[] {
  const name = qualified(relation);
  if (kind === 'other') {
    throw new AnnalsError(
      'not_a_table',
      `${describeRelation(relation)} is neither a table nor a view. Drop it, or set an alias.`,
    );
  }
  return withViewsAside(relation, [
    // Grants on the whole relation only: its columns may be others now. And none that row security limited, since the
    // policies are dropped too.
    run(sql`
      create temp table annals_grants as
      select statement from unnest(annals.grants_and_comments_of(${name.text}::regclass)) as statement
      where statement ~ '^grant [A-Z]+ on '
        and not (select relrowsecurity from pg_class where oid = ${name.text}::regclass)`),
    run(sql`drop ${raw(kind === 'materialized_view' ? 'materialized view' : (kind ?? 'table'))} ${name}`),
    ...create,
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
