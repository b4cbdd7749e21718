import type { Column } from '../database/database.js';
import { ident, join, nothing, qualified, raw, type Sql, sql } from '../database/sql.js';
import { findColumn, isColumnName, requireColumn } from '../engine/expressions.js';
import { selectColumns } from '../engine/replace.js';
import { QUERY } from '../engine/user-sql.js';
import { AnnalsError } from '../errors.js';
import { OPENED_BY } from '../ledger/batches.js';
import { run, type Step, when } from '../ledger/steps.js';
import type { ModelNode } from '../project/manifest.js';

/** The query's rows, read once before the table is touched: the query may read the table. */
const INCOMING: Sql = raw('pg_temp.annals_incoming');

/** dbt's aliases, which `incremental_predicates` use. */
const STORED = raw('dbt_internal_dest');
const SOURCE = raw('dbt_internal_source');

/** What a history model adds to a write. */
interface Keeping {
  readonly batch: Sql;
  /** Keeps the rows of a query of the table aside. */
  readonly supersede: (rows: Sql) => Step;
}

export function stageIncoming(values: readonly Sql[]): Step[] {
  return [
    run(sql`create temp table annals_incoming as select ${join(values)} from ${QUERY}`),
    run(sql`drop view ${QUERY}`),
  ];
}

/** Writes the staged rows by the model's strategy. `columns` are those that both they and the table have. */
export function writeIncoming(node: ModelNode, columns: readonly Column[], keeping?: Keeping): Step[] {
  const { strategy, uniqueKey } = node.incremental;
  const table = qualified(node.relation);
  const insert = run(
    sql`
      insert into ${table} (${selectColumns(columns)}${keeping ? sql`, ${ident(OPENED_BY)}` : nothing})
      select ${selectColumns(columns)}${keeping ? sql`, ${keeping.batch}` : nothing} from ${INCOMING}`,
    { batchCounts: ['opened'], entryCounts: ['opened'] },
  );
  if (strategy === 'append' || uniqueKey.length === 0) return [insert];

  const key = uniqueKey.map((entry) => {
    const written = entry.trim();
    if (isColumnName(written)) return ident(requireColumn(written, columns, 'unique_key', node.path).name);
    if (strategy === 'delete+insert') return raw(written);
    throw new AnnalsError(
      'bad_config',
      `The merge strategy needs columns as its unique_key, not ${written}. Use delete+insert.`,
      {
        location: { file: node.path },
      },
    );
  });
  // Unlike dbt, a NULL matches a NULL. Arrays do that, but hide the key from an index, so they serve only if needed.
  const hasNulls = sql`exists (select from ${INCOMING} where num_nulls(${join(key)}) > 0)`;
  const write = (wrap: (part: Sql) => Sql): Step[] =>
    strategy === 'merge' ? merge(node, columns, key, wrap, keeping) : remove(node, key, columns, wrap, keeping);
  return [
    run(sql`analyze ${INCOMING}`),
    ...when(
      sql`not ${hasNulls}`,
      write((part) => part),
    ),
    ...when(
      hasNulls,
      write((part) => sql`array[${part}]`),
    ),
    ...(strategy === 'merge' ? [] : [insert]),
  ];
}

function remove(
  node: ModelNode,
  key: readonly Sql[],
  columns: readonly Column[],
  wrap: (part: Sql) => Sql,
  keeping?: Keeping,
): Step[] {
  const parts = join(key.map(wrap));
  const replaced = sql`
    from ${qualified(node.relation)} as ${STORED}
    where (${parts}) in (select ${parts} from ${inTableTypes(columns)} as ${SOURCE})${predicates(node)}`;
  return [
    ...(keeping ? [keeping.supersede(sql`select * ${replaced}`)] : []),
    run(sql`delete ${replaced}`, { entryCounts: ['closed'] }),
  ];
}

function merge(
  node: ModelNode,
  columns: readonly Column[],
  key: readonly Sql[],
  wrap: (part: Sql) => Sql,
  keeping?: Keeping,
): Step[] {
  const table = sql`${qualified(node.relation)} as ${STORED}`;
  const sides = (alias: Sql, source = false): Sql[] =>
    key.map((part) => {
      const type = columns.find(({ name }) => ident(name).text === part.text)?.type ?? 'text';
      return wrap(source ? sql`${alias}.${part}::${raw(type)}` : sql`${alias}.${part}`);
    });
  const matches = sql`(${join(sides(STORED))}) = (${join(sides(SOURCE, true))})${predicates(node)}`;
  const fromSource = ({ name }: Column): [Sql, Sql] => [ident(name), sql`${SOURCE}.${ident(name)}`];
  const own: [Sql, Sql][] = keeping ? [[ident(OPENED_BY), keeping.batch]] : [];
  const updates = [...updatedColumns(node, columns).map(fromSource), ...own];
  const inserts = [...columns.map(fromSource), ...own];
  return [
    ...(keeping
      ? [
          keeping.supersede(
            sql`select * from ${table} where exists (select from ${INCOMING} as ${SOURCE} where ${matches})`,
          ),
        ]
      : []),
    run(
      sql`
        merge into ${table}
        using ${INCOMING} as ${SOURCE} on ${matches}
        when matched then update set ${join(updates.map(([column, value]) => sql`${column} = ${value}`))}
        when not matched then insert (${join(inserts.map(([column]) => column))})
          values (${join(inserts.map(([, value]) => value))})`,
      { batchCounts: ['opened'], entryCounts: ['opened'] },
    ),
  ];
}

/** Two arrays can be compared only if they are of one type. */
function inTableTypes(columns: readonly Column[]): Sql {
  return sql`(select ${join(columns.map(({ name, type }) => sql`${ident(name)}::${raw(type)} as ${ident(name)}`))} from ${INCOMING})`;
}

function updatedColumns({ incremental, path }: ModelNode, columns: readonly Column[]): readonly Column[] {
  const { mergeUpdateColumns, mergeExcludeColumns } = incremental;
  if (mergeUpdateColumns.length > 0) {
    return mergeUpdateColumns.map((name) => requireColumn(name, columns, 'merge_update_columns', path));
  }
  const excluded = mergeExcludeColumns.map((name) => findColumn(name, columns));
  return columns.filter((column) => !excluded.includes(column));
}

function predicates({ incremental }: ModelNode): Sql {
  return join(
    incremental.predicates.map((predicate) => sql` and (${raw(predicate)}\n)`),
    '',
  );
}
