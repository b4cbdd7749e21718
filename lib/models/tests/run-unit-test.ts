import { type Column, SqlError, type Table } from '../../database/database.js';
import { describeRelation, ident, join, raw, type Sql, sql } from '../../database/sql.js';
import type { NodeContext } from '../../engine/context.js';
import { type Ending, execute, isOwnFailure } from '../../engine/execute.js';
import { type NodeHost, renderHost } from '../../engine/render-host.js';
import { explainFailure, sqlFailureOf } from '../../engine/sql-failure.js';
import { onlyQuery } from '../../engine/user-sql.js';
import { AnnalsError } from '../../errors.js';
import { type Cte, withCtes } from '../../project/inline-ephemeral.js';
import type { UnitTestNode } from '../../project/manifest.js';
import { type GivenInput, renderUnitTest } from '../../project/render-unit-test.js';
import type { RenderedSql } from '../../project/rendering.js';
import { secretsOf } from '../../project/secrets/secrets.js';
import { columnsNamed, fixtureQuery } from './fixture-sql.js';
import { describeDifference } from './row-difference.js';

/** Runs the model's query on the test's fixtures, in a transaction that can only read, and compares the rows. */
export function runUnitTest(test: UnitTestNode, context: NodeContext): Promise<Ending> {
  return execute(test, context, async () => {
    const startedAt = performance.now();
    const host = renderHost(context);
    const { query, inputs } = await renderUnitTest(context.project.manifest, test, host);
    const ctes: Cte[] = [];
    for (const input of inputs) ctes.push({ name: input.cte, query: await givenQuery(input, host) });
    const actual = withCtes(onlyQuery(query), ctes);
    host.onCompiled?.(test.id, { sql: actual.sql, ms: Math.round(performance.now() - startedAt) });

    const { columns } = await read(context, host, `select * from (${actual.sql}\n) as actual limit 0`, actual);
    refuseRepeatedNames(columns, actual);
    const { expected, compared } = expectation(test, columns);
    const list = join(compared.map((column) => sql`${comparedValue(column)} as ${ident(column.name)}`));
    const both = sql`
      select true, ${list} from (${raw(actual.sql)}\n) as actual
      union all
      select false, ${list} from (${raw(expected.sql)}\n) as expected`;
    const table = await read(context, host, both.text, expected);
    const difference = describeDifference(table);
    const details = { failures: difference ? '1' : '0', comparedRows: table.rows.length };

    const warnings = host.warnings.map((message) => ({ code: 'template_warning', message }));
    if (!difference) return { steps: [], outcome: { status: 'pass', warnings, details } };
    const message = secretsOf(context.project).hide(`${test.path}: ${difference}`);
    const error = { code: 'test_failed', message } as const;
    return { steps: [], outcome: { status: 'fail', warnings, details, error } };
  });
}

/** As in dbt, rows get their types from the input's table or view, which must therefore exist. */
async function givenQuery({ node, fixture }: GivenInput, host: NodeHost): Promise<RenderedSql> {
  if (!('rows' in fixture)) return onlyQuery(fixture);
  const columns = await host.columnsOf(node.relation);
  if (columns.length === 0) {
    throw new AnnalsError(
      'missing_table',
      `These rows take their types from ${describeRelation(node.relation)}, which does not exist. ` +
        'Build it first, or write them with format: sql, as an ephemeral model always needs.',
      { location: fixture.location },
    );
  }
  columnsNamed(fixture, columns, node.name);
  return fixtureQuery(fixture, columns);
}

/** As in dbt, an interval of 24 hours equals one of a day, and the padding of a `char(n)` counts. */
function comparedValue({ name, type }: Column): Sql {
  if (type === 'interval') return sql`justify_hours(${ident(name)})`;
  if (/^character\(\d+\)$/.test(type)) return sql`case when ${ident(name)} is not null then concat(${ident(name)}) end`;
  return ident(name);
}

/** No table could be made of such a query, though the columns that the test compares may be fine. */
function refuseRepeatedNames(columns: readonly Column[], query: RenderedSql): void {
  const names = columns.map(({ name }) => name);
  const repeated = names.find((name, at) => names.indexOf(name) < at);
  if (repeated === undefined) return;
  throw new AnnalsError('sql_error', `The model has two columns named ${repeated}. Rename or remove one.`, {
    location: { file: query.locate(0).file },
  });
}

/** Rows are compared in the columns that they name, and a query in all of the model's. */
function expectation(
  { expected }: UnitTestNode,
  columns: readonly Column[],
): { expected: RenderedSql; compared: readonly Column[] } {
  if ('query' in expected) {
    const { text, file, line } = expected.query;
    return { expected: onlyQuery({ sql: text, locate: () => ({ file, line }) }), compared: columns };
  }
  const compared = expected.rows.length > 0 ? columnsNamed(expected, columns, 'the model') : columns;
  if (compared.length === 0 || expected.rows.some((row) => Object.keys(row).length !== compared.length)) {
    const message = 'Each expected row must name the same columns, and at least one. Write null for no value.';
    throw new AnnalsError('bad_config', message, { location: expected.location });
  }
  return { expected: fixtureQuery(expected, compared), compared };
}

/** It sees the temporary tables and settings that the templates made. An error is placed in `origin`. */
async function read(context: NodeContext, host: NodeHost, query: string, origin: RenderedSql): Promise<Table> {
  const { database, settings, project } = context;
  const secrets = secretsOf(project);
  const setup = await Promise.all((host.session?.setup() ?? []).map((statement) => secrets.reveal(statement)));
  try {
    const pages: Table[] = [];
    for await (const page of database.read(await secrets.reveal(query), { settings, setup })) pages.push(page);
    return { columns: pages[0]?.columns ?? [], rows: pages.flatMap(({ rows }) => rows) };
  } catch (error) {
    if (!(error instanceof SqlError) || !isOwnFailure(error)) throw error;
    const message = await explainFailure(context, origin, sqlFailureOf(error));
    throw new SqlError(message, { sqlState: error.fields.sqlState });
  }
}
