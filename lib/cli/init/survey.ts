import { z } from 'zod';
import type { Database } from '../../database/database.js';
import { CANONICAL_SETTINGS } from '../../database/settings.js';
import { describeRelation, ident, qualified, type Relation, type Sql, sql } from '../../database/sql.js';
import { UsageError } from '../../errors.js';
import { readJson } from '../../ledger/json-queries.js';
import { didYouMean } from '../../text/suggest.js';

/** How a table is best snapshotted. */
export interface Choice {
  readonly relation: Relation;
  readonly key: readonly string[];
  /** Absent: the check strategy. */
  readonly updatedAt: string | undefined;
}

const CHANGE_TIME = /^(last_?)?(updated?|modified|changed)(_?(at|on|time|timestamp|ts|date))?$/i;
const LISTED = 30;

const tableSchema = z.object({
  schema: z.string(),
  name: z.string(),
  columns: z.array(z.string()),
  times: z.array(z.string()),
  key: z.array(z.string()).nullable(),
});

type Table = z.infer<typeof tableSchema>;

/** The key is the primary key, else the narrowest unique index. */
const TABLES = sql`
  select jsonb_build_object(
    'schema', nspname, 'name', relname,
    'columns', array(select attname from pg_attribute where attrelid = class.oid and attnum > 0 and not attisdropped),
    'times', array(
      select attname from pg_attribute
      where attrelid = class.oid and attnum > 0 and atttypid in ('timestamp'::regtype, 'timestamptz'::regtype)
      order by attnum
    ),
    'key', (
      select names from pg_index, lateral (
        select array_agg(attname order by place) as names, bool_and(attnotnull) as is_required
        from unnest(indkey) with ordinality as part (number, place)
        join pg_attribute on (attrelid, attnum) = (indrelid, number)
        where place <= indnkeyatts
      ) as parts
      where indrelid = class.oid and indisunique and indisvalid and indpred is null and indexprs is null and is_required
      order by indisprimary desc, indnkeyatts, indexrelid
      limit 1
    )
  )
  from pg_class as class
  join pg_namespace on pg_namespace.oid = relnamespace
  where relkind in ('r', 'p', 'v', 'm', 'f') and not relispartition and nspname !~ '^(pg_|information_schema$|annals$)'
  order by nspname, relname`;

export async function surveyTables(database: Database, names: readonly string[]): Promise<Choice[]> {
  const tables = await readJson(database, TABLES, tableSchema);
  if (names.length === 0) {
    const listed = tables.slice(0, LISTED).map(describeRelation).join(' ');
    const there =
      tables.length === 0
        ? 'The database has none yet.'
        : `The database has: ${listed}${tables.length > LISTED ? ' …' : ''}`;
    throw new UsageError('bad_usage', `Name the tables to snapshot, with --tables. ${there}`);
  }
  const choices: Choice[] = [];
  for (const table of new Set(names.map((name) => findTable(tables, name)))) {
    const relation = { schema: table.schema, name: table.name };
    choices.push({
      relation,
      key: table.key ?? (await guessKey(database, table)),
      updatedAt: await changeTime(database, table),
    });
  }
  return choices;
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
  throw new UsageError('unknown_table', `The database has no table ${written}.${didYouMean(written, names)}`);
}

async function guessKey(database: Database, table: Table): Promise<string[]> {
  const usual = ['id', `${table.name}_id`, `${table.name.replace(/s$/i, '')}_id`].map((name) => name.toLowerCase());
  for (const name of table.columns.filter((column) => usual.includes(column.toLowerCase()))) {
    if (await holds(database, table, sql`count(distinct ${ident(name)}) = count(*)`)) return [name];
  }
  throw new UsageError(
    'no_key',
    `${describeRelation(table)} has no primary key, no unique index and no id column whose values are unique. ` +
      'Give it one, or leave it out here and write its snapshot by hand.',
  );
}

async function changeTime(database: Database, table: Table): Promise<string | undefined> {
  for (const name of table.times.filter((column) => CHANGE_TIME.test(column))) {
    if (await holds(database, table, sql`count(${ident(name)}) = count(*)`)) return name;
  }
  return undefined;
}

async function holds(database: Database, table: Relation, condition: Sql): Promise<boolean> {
  const query = sql`select ${condition} from ${qualified(table)}`;
  return (
    (await database.execute([query.text], { settings: CANONICAL_SETTINGS, readOnly: true })).rows[0]?.[0] === 'true'
  );
}
