// A report of 1M rows in 120 periods, one of which changes: what is stored, and the run's time against the model's.
//
// The model has a join and an aggregate over two snapshots. The report's time does not shrink with a cheaper model, so
// the ratio holds only for a model of this cost. A plain copy of the rows is timed for scale.
import assert from 'node:assert/strict';
import { ledgerApprovals, loadProject, openArchive, runProject } from '../lib/index.js';
import { KEYS } from './items.js';
import { median, ratio, timed, withWorkbench } from './workbench.js';

const PERIODS = 120;
const ROUNDS = 5;

/** As in the income story: revenue less the sum of the costs, from two snapshots. */
const FILES = {
  'dbt_project.yml': 'name: bench',
  'annals.yml': 'reports: {income: {model: fct_income, period: month, key: [product], ignore: [run_timestamp]}}',
  'models/sources.yml': 'sources: [{name: app, tables: [{name: revenues}, {name: costs}]}]',
  'snapshots/all.yml': JSON.stringify({
    snapshots: ['revenues', 'costs'].map((table) => ({
      name: `${table}_snapshot`,
      relation: `source('app', '${table}')`,
      config: { unique_key: 'id', strategy: 'check', check_cols: 'all' },
    })),
  }),
  'models/fct_income.sql': `
    {{ config(materialized='table') }}
    select month, product, revenue, revenue - coalesce(sum(cost), 0) as income,
      '{{ run_started_at }}'::timestamp as run_timestamp
    from {{ ref('revenues_snapshot') }} as revenues
    left join (select * from {{ ref('costs_snapshot') }} where dbt_valid_to is null) as costs using (month, product)
    where revenues.dbt_valid_to is null
    group by month, product, revenue`,
};

const SOURCES = `
  create schema app;
  create table app.revenues as
  select id, (date '2015-01-01' + id % ${PERIODS} * interval '1 month')::date as month,
    'product ' || id / ${PERIODS} as product, (id % 99991 / 100.0)::numeric(12, 2) as revenue
  from generate_series(1, ${KEYS}) as id;
  create table app.costs as select id, month, product, (revenue / 3)::numeric(12, 2) as cost from app.revenues where id % 10 = 0`;

await withWorkbench(async ({ database, root, sql, write }) => {
  write(FILES);
  const project = await loadProject(root, { env: {}, vars: {} });
  const stores = { database, archive: await openArchive('archive', root), approvals: ledgerApprovals(database) };
  const run = async (command: 'snapshot' | 'run') => {
    const started = performance.now();
    const { status, nodes } = await runProject(project, stores, { command }, {});
    assert.equal(status, 'success', JSON.stringify(nodes));
    const [model, report] = ['model', 'report'].map((kind) => nodes.find((node) => node.kind === kind));
    return {
      total: Math.round(performance.now() - started),
      model: model?.ms ?? 0,
      report: report?.ms ?? 0,
      stored: report?.opened,
    };
  };

  await sql(SOURCES);
  await run('snapshot');
  await database.executeAlone('vacuum analyze');
  const results = [{ round: 'first versions', ...(await run('run')) }];
  for (let round = 1; round <= ROUNDS; round++) {
    await sql(`update app.revenues set revenue = revenue + 1 where id = ${round}`);
    await run('snapshot');
    const result = await run('run');
    assert.equal(result.stored, Math.floor((KEYS - round) / PERIODS) + 1, 'only the changed period is stored');
    results.push({ round: 'one period changed', ...result });
  }
  console.table(results);
  const copy = await timed(() => sql('create table app.copy as select * from analytics.fct_income'));
  const times = median(results.slice(1).map(({ total, model }) => ratio(total, model)));
  console.log(`Times in ms. The whole run, archive included, takes ${times} times the model (median; the aim is 2).`);
  console.log(`For scale, the cheapest model of these rows, a plain copy, takes ${copy} ms.`);
});
