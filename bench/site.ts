// The time and size of `annals site` on a snapshot of 1M keys, and a report of 60 periods on it, after 8 runs.
//   ANNALS_BENCH_DB=postgres://user@localhost/postgres npx tsx bench/site.ts [ROWS [FOLDER]]
// The role must be able to create a database. Name a folder to keep the site.
import assert from 'node:assert/strict';
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { writeSite } from '../lib/console/write-site.js';
import { ledgerApprovals } from '../lib/ledger/approvals.js';
import { loadProject } from '../lib/project/load-project.js';
import { openExistingSession } from '../lib/run/open-session.js';
import { runProject } from '../lib/run/run-project.js';
import { openArchive } from '../lib/stores/objects/open-archive.js';
import { withWorkbench } from './workbench.js';

const ROWS = Number(process.argv[2] ?? 1_000_000);
const RUNS = 8;

const FILES = {
  'dbt_project.yml': 'name: bench',
  'annals.yml': 'reports: {sales: {model: fct_sales, period: month, key: [product]}}',
  'models/sources.yml': 'sources: [{name: app, tables: [{name: orders}]}]',
  'snapshots/orders.yml': `
    snapshots:
      - name: orders_snapshot
        relation: source('app', 'orders')
        config: {unique_key: id, strategy: check, check_cols: all}`,
  'models/fct_sales.sql': `
    {{ config(materialized='table') }}
    select month, product, sum(amount) as revenue, count(*) filter (where status = 'paid') as paid_orders
    from {{ ref('orders_snapshot') }}
    where dbt_valid_to is null
    group by month, product`,
};

const SOURCE = `
  create schema app;
  create table app.orders as
  select id, (date '2020-01-01' + id % 60 * interval '1 month')::date as month, 'product ' || id % 199 as product,
    'open' as status, (id % 99991 / 100.0)::numeric(12, 2) as amount
  from generate_series(1, ${ROWS}) as id`;

await withWorkbench(async ({ database, root, sql, write }) => {
  write(FILES);
  const project = await loadProject(root, { env: {}, vars: {} });
  const stores = { database, archive: await openArchive('archive', root), approvals: ledgerApprovals(database) };
  await sql(SOURCE);
  for (let run = 1; run <= RUNS; run++) {
    const { status, nodes } = await runProject(project, stores, { command: 'build' }, {});
    assert.equal(status, 'success', JSON.stringify(nodes));
    await sql(`
      update app.orders set amount = amount + ${run}, status = case when id % 3 = 0 then 'paid' else status end
      where id % ${[101, 53, 211, 97][run % 4]} = 0`);
  }
  await sql('analyze');

  const folder = process.argv[3] ?? join(root, 'site');
  const started = performance.now();
  const { pages, bytes, warnings } = await writeSite(await openExistingSession(project, stores), folder);
  assert.deepEqual(warnings, []);
  const seconds = ((performance.now() - started) / 1000).toFixed(1);
  const largest = Math.max(...pages.map((page) => statSync(join(folder, page)).size));
  console.log(
    `${seconds} s for ${pages.length} pages: ${Math.round(bytes / 1000)} kB, the largest ${Math.round(largest / 1000)} kB.`,
  );
});
