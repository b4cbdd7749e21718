import { z } from 'zod';
import { type Database, SqlError } from '../../database/database.js';
import { CANONICAL_SETTINGS } from '../../database/settings.js';
import {
  describeRelation,
  ident,
  join,
  qualified,
  quoteIdent,
  type Relation,
  type Sql,
  sql,
} from '../../database/sql.js';
import { UsageError } from '../../errors.js';
import { didYouMean } from '../../files/text/suggest.js';
import { readJson } from '../../ledger/json-queries.js';

/** How a table is best snapshotted. */
export interface SnapshotSettings {
  readonly relation: Relation;
  readonly key: readonly string[];
  /** Absent: the check strategy. */
  readonly updatedAt: string | undefined;
}

const CHANGE_TIME = /^(last_?)?(updated?|modified|changed)(_?(at|on|time|timestamp|ts|date))?$/i;
const LISTED = 30;
const NO_PRIVILEGE = '42501';

const tableSchema = z.object({
  schema: z.string(),
  name: z.string(),
  columns: z.array(z.string()),
  times: z.array(z.string()),
  isView: z.boolean(),
  unique: z.object({ names: z.array(z.string()), isRequired: z.boolean() }).nullable(),
});

type Table = z.infer<typeof tableSchema>;

/** `unique` is the primary key, else the narrowest unique index, by preference one whose columns are not null. */
const TABLES = sql`
  select jsonb_build_object(
    'schema', nspname, 'name', relname, 'isView', relkind = 'v',
    'columns', array(select attname from pg_attribute where attrelid = class.oid and attnum > 0 and not attisdropped),
    'times', array(
      select attname from pg_attribute
      where attrelid = class.oid and attnum > 0 and atttypid in ('timestamp'::regtype, 'timestamptz'::regtype)
      order by attnum
    ),
    'unique', (
      select jsonb_build_object('names', names, 'isRequired', is_required) from pg_index, lateral (
        select array_agg(attname order by place) as names, bool_and(attnotnull) as is_required
        from unnest(indkey) with ordinality as part (number, place)
        join pg_attribute on (attrelid, attnum) = (indrelid, number)
        where place <= indnkeyatts
      ) as parts
      where indrelid = class.oid and indisunique and indisvalid and indpred is null and indexprs is null
      order by indisprimary desc, is_required desc, indnkeyatts, indexrelid
      limit 1
    )
  )
  from pg_class as class
  join pg_namespace on pg_namespace.oid = relnamespace
  where relkind in ('r', 'p', 'v', 'm', 'f') and not relispartition and nspname !~ '^(pg_|information_schema$|annals$)'
  order by nspname, relname`;

/** A table without a key is refused if it was named, and left out with a warning if it came by `schema.*`. */
export async function chooseSnapshotSettings(
  database: Database,
  names: readonly string[],
  warn: (problem: string) => void,
): Promise<SnapshotSettings[]> {
  const tables = await readJson(database, TABLES, tableSchema);
  if (names.length === 0) {
    const listed = tables.slice(0, LISTED).map(describeRelation).join(' ');
    const there =
      tables.length === 0
        ? 'The database has none yet.'
        : `The database has: ${listed}${tables.length > LISTED ? ' …' : ''}`;
    throw new UsageError('bad_usage', `Name the tables to snapshot, with --tables. ${there}`);
  }
  const named = names.filter((name) => !name.endsWith('.*')).map((name) => findTable(tables, name));
  const byWildcard = names.filter((name) => name.endsWith('.*')).flatMap((name) => tablesIn(tables, name.slice(0, -2)));
  const choices: SnapshotSettings[] = [];
  for (const table of new Set([...named, ...byWildcard])) {
    const relation = { schema: table.schema, name: table.name };
    const key = await keyOf(database, table);
    const noKeyMessage = `${describeRelation(table)} has no primary key, no unique index without NULLs and no id column whose values are unique.`;
    if (key) choices.push({ relation, key, updatedAt: await changeTime(database, table) });
    else if (!named.includes(table)) warn(`${noKeyMessage} It is left out.`);
    else
      throw new UsageError(
        'no_key',
        `${noKeyMessage} Give it one, or leave it out here and write its snapshot by hand.`,
      );
  }
  return choices;
}

function tablesIn(tables: readonly Table[], schema: string): Table[] {
  const found = tables.filter((table) => table.schema === schema && !table.isView);
  if (found.length > 0) return found;
  const schemas = tables.map((table) => table.schema);
  throw new UsageError('unknown_table', `The database has no tables in ${schema}.${didYouMean(schema, schemas)}`);
}

function findTable(tables: readonly Table[], written: string): Table {
  const [table, another] = tables.filter((one) => describeRelation(one) === written || one.name === written);
  if (table && !another) return table;
  if (table && another) {
    throw new UsageError(
      'bad_usage',
      `${written} may be ${describeRelation(table)} or ${describeRelation(another)}. Name its schema.`,
    );
  }
  const names = tables.map((one) => (written.includes('.') ? describeRelation(one) : one.name));
  const hint = tables.some(({ schema }) => schema === written)
    ? ` For all the tables of that schema, write '${written}.*'.`
    : didYouMean(written, names);
  throw new UsageError('unknown_table', `The database has no table ${written}.${hint}`);
}

async function keyOf(database: Database, table: Table): Promise<string[] | undefined> {
  const { unique } = table;
  if (unique?.isRequired) return unique.names;
  const usual = ['id', `${table.name}_id`, `${table.name.replace(/s$/i, '')}_id`].map((name) => name.toLowerCase());
  for (const name of table.columns.filter((column) => usual.includes(column.toLowerCase()))) {
    if (await isTrueOfTable(database, table, sql`count(distinct ${ident(name)}) = count(*)`)) return [name];
  }
  if (!unique) return undefined;
  const filled = unique.names.map((name) => sql`count(${ident(name)}) = count(*)`);
  return (await isTrueOfTable(database, table, join(filled, ' and '))) ? unique.names : undefined;
}

async function changeTime(database: Database, table: Table): Promise<string | undefined> {
  for (const name of table.times.filter((column) => CHANGE_TIME.test(column))) {
    if (await isTrueOfTable(database, table, sql`count(${ident(name)}) = count(*)`)) return name;
  }
  return undefined;
}

async function isTrueOfTable(database: Database, table: Relation, condition: Sql): Promise<boolean> {
  const query = sql`select ${condition} from ${qualified(table)}`;
  try {
    const { rows } = await database.execute([query.text], { settings: CANONICAL_SETTINGS, readOnly: true });
    return rows[0]?.[0] === 'true';
  } catch (error) {
    if (!(error instanceof SqlError) || error.fields.sqlState !== NO_PRIVILEGE) throw error;
    const [[role] = []] = await database.query(sql`select current_user::text`);
    const grants = [`usage on schema ${quoteIdent(table.schema)}`, `select on ${qualified(table).text}`];
    const lines = grants.map((grant) => `\n  grant ${grant} to ${quoteIdent(role ?? '')};`).join('');
    throw new UsageError('no_rights', `${role} may not read ${describeRelation(table)}. Its owner can run:${lines}`);
  }
}
