// A history of 1M rows whose 120 approved periods are all restated: what the run pays, and what readers wait.
import assert from 'node:assert/strict';
import { ledgerApprovals, loadProject, openArchive, runProject } from '../lib/index.js';
import { listReports } from '../lib/ledger/report-versions.js';
import { readRestatements } from '../lib/reports/read/restated.js';
import { KEYS } from './items.js';
import { medianOf, timed, withWorkbench } from './workbench.js';

const ROWS = KEYS / 2;
const PERIODS = 120;
const ROUNDS = 5;

const FILES = {
  'dbt_project.yml': 'name: bench',
  'annals.yml': `reports:
    income: {model: fct_income, period: month, key: product, figures: revenue, materiality: 1%, approvals: signed}`,
  'models/fct_income.sql': "{{ config(materialized='table') }} select month, product, revenue, cost from app.revenues",
  'seeds/signed.csv': `month,correct_version\n${Array.from({ length: PERIODS }, (_, month) => `${month},1\n`).join('')}`,
};

await withWorkbench(async ({ database, root, sql, write }) => {
  write(FILES);
  const project = await loadProject(root, { env: {}, vars: {} });
  const stores = { database, archive: await openArchive('none', root), approvals: ledgerApprovals(database) };
  const run = async () => {
    const { status, nodes } = await runProject(project, stores, { command: 'run' }, {});
    assert.equal(status, 'success', JSON.stringify(nodes));
    return nodes.find(({ kind }) => kind === 'report')?.ms;
  };
  await sql(`
    create schema app;
    create table app.revenues as
    select id, id % ${PERIODS} as month, 'product ' || id / ${PERIODS} as product,
      (id % 99991 / 100.0)::numeric(12, 2) as revenue, id % 97 as cost
    from generate_series(1, ${ROWS}) as id`);
  await run();
  await sql(`update app.revenues set revenue = revenue + 1 where id % 101 = 0 or id <= ${PERIODS}`);
  const restating = await run();
  await database.executeAlone('vacuum analyze');

  const [[scope] = []] = await sql('select id from annals.scopes');
  const [report] = await listReports(database, scope ?? '');
  assert(report);
  const medianTime = (work: () => Promise<unknown>) => medianOf(ROUNDS, () => timed(work));
  const readAll = async () => assert.equal((await readRestatements(database, report)).size, PERIODS);
  const kept = {
    'the report, restating every period': restating,
    'the restatements, as the console reads them': await medianTime(readAll),
    income_restatements: await medianTime(() => sql('table analytics_history.income_restatements')),
    'a sum over income_current': await medianTime(() =>
      sql('select sum(revenue) from analytics_history.income_current'),
    ),
  };
  await sql('delete from annals.report_comparisons');
  console.table({
    ...kept,
    'one period, with nothing kept': await medianTime(() => readRestatements(database, report, '["7"]')),
    'the report, comparing every period again': await run(),
    'the report, with nothing to do': await run(),
  });
});
