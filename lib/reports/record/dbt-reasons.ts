/** Why a table that dbt did build from a manifest may have other rows than that manifest's SQL gives now. */

import { join, qualified, raw, type Sql, sql } from '../../database/sql.js';
import { closedBy, HistoryTable, openedBy } from '../../history/history-table.js';
import { attempt, run, type Step } from '../../ledger/steps.js';
import { isView } from '../../project/node-relation.js';
import { volatileFunction } from '../replay/obstacles.js';
import type { DbtRerun, RerunInput } from './dbt-rerun.js';

/** It has `reason`, its `place` in the order found, and `is_write`: that an input changed after dbt read it. */
export const REASONS: Sql = raw('pg_temp.annals_reasons');

/** The classes of SQLSTATE that users' SQL, their data or their grants can cause. */
export const QUERY_FAULTS: readonly string[] = ['0A', '21', '22', '23', '2F', '38', '39', '42', '55000', 'HV', 'P0'];

const DEPENDS_ON_ORDER =
  /\b(?:(?:row_number|ntile|lag|lead|(?:first|last|nth|any)_value|(?:string|array|jsonb?|jsonb?_object|xml)_?agg)\s*\(|distinct\s+on\b|limit\s+\d|fetch\s+(?:first|next)\b|tablesample\b|rows\s+(?:between|unbounded|\d))/i;

/** Fills `REASONS`. */
export function findReasonsSteps(rerun: DbtRerun): Step[] {
  const { models, inputs } = rerun;
  const tables = models.flatMap(({ node }) => (node && !isView(node) ? node.relation : []));
  // Rows carry the transaction and the command that wrote them. An empty table has only those of its own making.
  const builds = tables.map(
    (table) => sql`(
      select * from (
        (select 0, ${WRITTEN} from ${qualified(table)} limit 1)
        union all
        select 1, ${WRITTEN} from pg_class where oid = ${qualified(table).text}::regclass
      ) as written (place, age, command)
      order by place limit 1)`,
  );
  const firstBuild = sql`select age, command from (${join(builds, ' union all ')}) as builds order by 1 desc, 2 desc limit 1`;
  return [
    ...inputs.flatMap(erasedRowsSteps),
    ...inputs.flatMap((input) => laterWritesSteps(input, firstBuild)),
    ...reasonsInModels(rerun).map((reason) => run(addReason(reason, sql`true`))),
  ];
}

function reasonsInModels({ models, query }: DbtRerun): string[] {
  return [
    ...models.flatMap(({ name, node, sql: text }) => [
      ...(node?.kind === 'model' ? [node.dbt?.otherWriter ?? []].flat() : [`${name} has left the project`]),
      ...(volatileFunction(name, text).length > 0 ? [`${name} reads the clock or a random value`] : []),
      ...(DEPENDS_ON_ORDER.test(text) ? [`${name} may depend on the order of its rows`] : []),
    ]),
    ...('readsUndeclared' in query && query.readsUndeclared ? ['a model reads more than its refs and sources'] : []),
  ];
}

export function addReason(reason: string, condition: Sql, { isWrite = false } = {}): Sql {
  return sql`insert into ${REASONS} (reason, is_write) select ${reason}, ${isWrite} where ${condition}`;
}

/** dbt reads the rows of erased keys while the input has them, and the tracked rows lack those. */
function erasedRowsSteps({ name, relation, tracked }: RerunInput): Step[] {
  if (!tracked) return [];
  const table = HistoryTable.of(tracked.history);
  const hasErasedRows = sql`
    exists (select from annals.erasures where table_id = ${tracked.history.id}::uuid)
    and (select count(*) from ${qualified(relation)}) > (select count(*) from ${table.name} where ${table.isCurrent})`;
  return [attempt(addReason(`${name} still has rows that were erased from its history`, hasErasedRows), QUERY_FAULTS)];
}

/** Of two rows, the one that was written earlier has the greater pair. */
const WRITTEN = raw('age(xmin), -cmin::text::bigint');

function laterWritesSteps({ name, relation, tracked }: RerunInput, firstBuild: Sql): Step[] {
  const oid = sql`annals.relation_oid(${relation.schema}, ${relation.name})`;
  const isPlainTable = sql`exists (select from pg_class where oid = ${oid} and relkind = 'r' and not relhassubclass)`;
  const hasLaterRows = sql`exists (select from ${qualified(relation)} where (${WRITTEN}) < (${firstBuild}))`;
  // A deletion leaves no row to date it by.
  const lostRows = tracked && tracked.batch > 1 ? lostRowsIn(tracked) : sql`pg_stat_get_tuples_deleted(${oid}) > 0`;
  return [
    attempt(addReason(`${name} was written after dbt read it`, hasLaterRows, { isWrite: true }), QUERY_FAULTS),
    run(
      addReason(`${name} may have changed after dbt read it`, sql`not ${isPlainTable} or ${lostRows}`, {
        isWrite: true,
      }),
    ),
  ];
}

function lostRowsIn({ history, batch }: NonNullable<RerunInput['tracked']>): Sql {
  const table = HistoryTable.of(history);
  const keysWhere = (writtenBy: Sql): Sql =>
    sql`select ${join(table.shape.key.map(raw))} from ${table.name} where ${writtenBy} = ${batch}`;
  return sql`exists (${keysWhere(closedBy)} except ${keysWhere(openedBy)})`;
}
