import type { Column } from '../database/database.js';
import { ident, join, nothing, qualified, raw, type Sql, sql } from '../database/sql.js';
import { findColumn, isColumnName, requireColumn } from '../engine/expressions.js';
import { selectColumns } from '../engine/replace.js';
import { QUERY } from '../engine/user-sql.js';
import { AnnalsError } from '../errors.js';
import { type HistoryTable, openedBy } from '../history/history-table.js';
import { named, run, type Step, when } from '../ledger/steps.js';
import type { ModelNode } from '../project/manifest.js';

/** The query's rows, read once before the table is touched: the query may read the table. */
export const INCOMING: Sql = raw('pg_temp.annals_incoming');

/** dbt's aliases, which `incremental_predicates` use. */
const STORED = raw('dbt_internal_dest');
const SOURCE = raw('dbt_internal_source');

/** Turns a part of the key into the value that is compared. */
type Comparable = (part: Sql) => Sql;

export function stageIncoming(values: readonly Sql[]): Step[] {
  return named(
    "stage the query's rows",
    run(sql`create temp table annals_incoming as select ${join(values)} from ${QUERY}`),
    run(sql`drop view ${QUERY}`),
  );
}

/**
 * Writes the staged rows by the model's strategy. `columns` are those that both they and the table have. With `history`,
 * new rows get its batch number, and replaced ones are kept.
 */
export function writeIncoming(node: ModelNode, columns: readonly Column[], history?: HistoryTable): Step[] {
  const { strategy, uniqueKey } = node.incremental;
  const table = qualified(node.relation);
  const insert = named(
    'insert the rows',
    run(
      sql`
      insert into ${table} (${selectColumns(columns)}${history ? sql`, ${openedBy}` : nothing})
      select ${selectColumns(columns)}${history ? sql`, ${history.batch}` : nothing} from ${INCOMING}`,
      { batchCounts: ['opened'], entryCounts: ['opened'] },
    ),
  );
  if (strategy === 'append' || uniqueKey.length === 0) return insert;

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
  const write = (comparable: Comparable): Step[] =>
    strategy === 'merge'
      ? merge(node, columns, key, comparable, history)
      : deleteReplaced(node, columns, key, comparable, history);
  return [
    ...named("stage the query's rows", run(sql`analyze ${INCOMING}`)),
    ...when(
      sql`not ${hasNulls}`,
      write((part) => part),
    ),
    ...when(
      hasNulls,
      write((part) => sql`array[${part}]`),
    ),
    ...(strategy === 'merge' ? [] : insert),
  ];
}

function deleteReplaced(
  node: ModelNode,
  columns: readonly Column[],
  key: readonly Sql[],
  comparable: Comparable,
  history?: HistoryTable,
): Step[] {
  const parts = join(key.map(comparable));
  const replaced = sql`
    from ${qualified(node.relation)} as ${STORED}
    where (${parts}) in (select ${parts} from ${inTableTypes(columns)} as ${SOURCE})${predicates(node)}`;
  return [
    ...keepReplaced(history, sql`select * ${replaced}`),
    ...named('delete the rows that are replaced', run(sql`delete ${replaced}`, { entryCounts: ['closed'] })),
  ];
}

function merge(
  node: ModelNode,
  columns: readonly Column[],
  key: readonly Sql[],
  comparable: Comparable,
  history?: HistoryTable,
): Step[] {
  const table = sql`${qualified(node.relation)} as ${STORED}`;
  const sides = (alias: Sql, source = false): Sql[] =>
    key.map((part) => {
      const type = columns.find(({ name }) => ident(name).text === part.text)?.type ?? 'text';
      return comparable(source ? sql`${alias}.${part}::${raw(type)}` : sql`${alias}.${part}`);
    });
  const matches = sql`(${join(sides(STORED))}) = (${join(sides(SOURCE, true))})${predicates(node)}`;
  const fromSource = ({ name }: Column): [Sql, Sql] => [ident(name), sql`${SOURCE}.${ident(name)}`];
  const batchNumber: [Sql, Sql][] = history ? [[openedBy, history.batch]] : [];
  const updates = [...updatedColumns(node, columns).map(fromSource), ...batchNumber];
  const inserts = [...columns.map(fromSource), ...batchNumber];
  return [
    ...keepReplaced(
      history,
      sql`select * from ${table} where exists (select from ${INCOMING} as ${SOURCE} where ${matches})`,
    ),
    ...named(
      'merge the rows',
      run(
        sql`
        merge into ${table}
        using ${INCOMING} as ${SOURCE} on ${matches}
        when matched then update set ${join(updates.map(([column, value]) => sql`${column} = ${value}`))}
        when not matched then insert (${join(inserts.map(([column]) => column))})
          values (${join(inserts.map(([, value]) => value))})`,
        { batchCounts: ['opened'], entryCounts: ['opened'] },
      ),
    ),
  ];
}

function keepReplaced(history: HistoryTable | undefined, rows: Sql): Step[] {
  return history ? named('keep the rows that are replaced', history.supersede(sql`(${rows}) as stored`)) : [];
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
