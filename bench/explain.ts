// Single runs of explain on a report that joins 1M tracked orders in 25 months with 10,000 customers. In each case 1%
// of the orders changed, and 5 of them moved the month.
import assert from 'node:assert/strict';
import { explain, ledgerApprovals, loadProject, openArchive, openSession, runProject } from '../lib/index.js';
import { KEYS } from './items.js';
import { withWorkbench } from './workbench.js';

const MONTHS = 25;
const CAUSES = 5;

const FILES = {
  'dbt_project.yml': 'name: bench',
  'annals.yml': 'reports: {revenue: {model: fct_revenue, period: month, key: [region], track: true}}',
  'models/sources.yml': 'sources: [{name: app, tables: [{name: orders}, {name: customers}]}]',
  'models/fct_revenue.sql': `
    {{ config(materialized='table') }}
    select date_trunc('month', ordered_on)::date as month, region, sum(amount) as revenue
    from {{ source('app', 'orders') }} as orders
    join {{ source('app', 'customers') }} as customers on customers.id = orders.customer_id
    where status <> 'void'
    group by 1, 2`,
};

const SOURCES = `
  create schema app;
  create table app.customers (id int primary key, region text, email text);
  insert into app.customers select id, 'region ' || id % 8, id || '@example.com' from generate_series(0, 9999) as id;
  create table app.orders (id int primary key, customer_id int, ordered_on date, amount numeric(12, 2), status text, note text);
  insert into app.orders
  select id, id % 10000, date '2024-01-01' + id % ${MONTHS} * interval '1 month' + id % 28 * interval '1 day',
    1 + id % 99991 / 100.0, 'open', 'note ' || id
  from generate_series(1, ${KEYS}) as id`;

/** Each changes 1% of the orders, and moves nothing of the first month by that. */
const CASES = {
  'the others changed in a column that is not read': "note = 'seen' where id % 100 = 0",
  'the others are of another month': 'amount = amount + 1 where id % 100 = 1',
  'the others are of this month, and read': "status = 'paid' where id % 100 = 0",
};

await withWorkbench(async ({ database, root, sql, write }) => {
  write(FILES);
  const project = await loadProject(root, { env: {}, vars: {} });
  const stores = { database, archive: await openArchive('none', root), approvals: ledgerApprovals(database) };
  const build = async (): Promise<void> => {
    const { status, nodes } = await runProject(project, stores, { command: 'build' }, {});
    assert.equal(status, 'success', JSON.stringify(nodes));
    await database.executeAlone('vacuum analyze');
  };
  await sql(SOURCES);
  await build();
  const session = await openSession(project, stores);

  const step = 100 * Math.floor(KEYS / 100 / (CAUSES + 1));
  const moved = Array.from({ length: CAUSES }, (_, index) => step * (index + 1));
  const results = [];
  for (const [name, change] of Object.entries(CASES)) {
    await sql(`update app.orders set ${change}; update app.orders set amount = amount + 100 where id in (${moved})`);
    await build();
    const started = performance.now();
    const { causes, search } = await explain(session, { report: 'revenue', period: '2024-01' });
    const seconds = Number(((performance.now() - started) / 1000).toFixed(1));
    const total = causes.flatMap(({ effects }) => effects).reduce((sum, { change }) => sum + Number(change), 0);
    assert.equal(total, 100 * CAUSES, 'the causes add up');
    results.push({ case: name, seconds, causes: causes.filter(({ key }) => key).length, ...search });
  }
  console.table(results);
});
