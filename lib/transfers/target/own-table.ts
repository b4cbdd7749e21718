/** A table in the project's database that a transfer makes, and that follows the columns of its source. */
import { describeRelation, ident, join, qualified, type Relation, raw, type Sql, sql } from '../../database/sql.js';
import { emptyTable, selectColumns } from '../../engine/replace.js';
import { withViewsAside } from '../../ledger/dependent-views.js';
import { named, run, type Step, warnIf } from '../../ledger/steps.js';
import type { Stage } from '../active-transfer.js';
import type { TargetTable } from './table.js';

/** The comment of a table that a transfer made, and may therefore rebuild. It survives a dump, and not a drop. */
export const MADE_BY_TRANSFER = 'Landed by annals, which rebuilds it when the columns of its source change.';

const WRITTEN = { entryCounts: ['opened'] } as const;

export function createTable(relation: Relation, stage: Stage, key: readonly string[]): Step[] {
  const table = qualified(relation);
  return named(
    'create the table',
    run(sql`create table ${table} as select * from ${stage.table}`, WRITTEN),
    alter(table, addKey(key)),
    run(sql`comment on table ${table} is ${MADE_BY_TRANSFER}`),
  );
}

/** The table is altered and not replaced, so that it keeps the user's indexes, constraints, triggers, policies and grants. */
export function rebuildTable(relation: Relation, stored: TargetTable, stage: Stage, key: readonly string[]): Step[] {
  const table = qualified(relation);
  const storedTypes = new Map(stored.columns.map(({ name, type }) => [name, type]));
  const dropped = stored.columns.filter(({ name }) => !stage.columns.some((column) => column.name === name));
  const added = stage.columns.filter(({ name }) => !storedTypes.has(name));
  const retyped = stage.columns.filter(({ name, type }) => (storedTypes.get(name) ?? type) !== type);
  const isSameKey = JSON.stringify(key) === JSON.stringify(stored.primaryKey);
  const columns = selectColumns(stage.columns);
  const refill = [
    emptyTable(relation),
    ...(isSameKey ? [] : dropKey(table, stored)),
    ...alter(table, [
      ...dropped.map(({ name }) => sql`drop ${ident(name)}`),
      ...retyped.map(({ name, type }) => sql`alter ${ident(name)} type ${raw(type)} using null`),
      ...added.map(({ name, type }) => sql`add ${ident(name)} ${raw(type)}`),
    ]),
    ...alter(table, isSameKey ? [] : addKey(key)),
    run(sql`insert into ${table} (${columns}) overriding system value select ${columns} from ${stage.table}`, WRITTEN),
  ];
  return named(
    'rebuild the table',
    run(sql`select annals.drop_foreign_keys_to(${table.text})`),
    dropped.length === 0 ? [] : warnOfLostIndexes(relation, dropped),
    dropped.length + retyped.length === 0 ? refill : withViewsAside(relation, refill),
  );
}

function alter(table: Sql, alterations: readonly Sql[]): Step[] {
  return alterations.length === 0 ? [] : [run(sql`alter table ${table} ${join(alterations)}`)];
}

function addKey(key: readonly string[]): Sql[] {
  return key.length === 0 ? [] : [sql`add primary key (${join(key.map(ident))})`];
}

function dropKey(table: Sql, { primaryKey, primaryKeyName }: TargetTable): Step[] {
  if (primaryKeyName === null) return [];
  const allowNulls = primaryKey.map((name) => sql`alter ${ident(name)} drop not null`);
  return [...alter(table, [sql`drop constraint ${ident(primaryKeyName)}`]), ...alter(table, allowNulls)];
}

/** PostgreSQL drops these with their column, and does not say so. */
function warnOfLostIndexes(relation: Relation, dropped: readonly { name: string }[]): Step {
  return warnIf('indexes_dropped', {
    before: `These indexes and constraints of ${describeRelation(relation)} were dropped with a column that left the source: `,
    items: sql`
      select distinct coalesce(conname, relname)::text as item
      from pg_attribute
      join pg_depend on (refclassid, refobjid, refobjsubid) = ('pg_class'::regclass, attrelid, attnum)
      left join pg_constraint on (classid, objid) = ('pg_constraint'::regclass, pg_constraint.oid) and contype <> 'n'
      left join pg_class on (classid, objid) = ('pg_class'::regclass, pg_class.oid) and relkind = 'i'
      where attrelid = ${qualified(relation).text}::regclass and attname in (${join(dropped.map(({ name }) => sql`${name}`))})
        and coalesce(conname, relname) is not null`,
    after: '.',
  });
}
