import { expect, it } from 'vitest';
import { dbtProject, revenueModels } from '../support/dbt-build.js';

const PLAN = ['plan', '--manifest', 'target/manifest.json'];
const COMPILE = { args: { which: 'compile' } };

it('plans the SQL that dbt compiled, and writes nothing', async () => {
  const { dbt, artifacts, sql, annals, cli, january } = await dbtProject();
  await dbt(revenueModels());
  await annals('record');
  await annals('approve', 'revenue', 'jan', '1', '--by', 'finance');
  expect(await annals(...PLAN, '--fail-on-restated')).toMatchObject({ reports: [{ periods: [], warnings: [] }] });

  await sql('update app.orders set amount = 130 where id = 1');
  artifacts(revenueModels('amount - 1'), COMPILE);
  expect((await annals(...PLAN)).reports[0].periods).toMatchObject([
    { period: ['jan'], restated: true, changes: [{ from: '150', to: '178', data: '30', logic: '-2' }] },
    { period: ['feb'], restated: false, changes: [{ from: '70', to: '69' }] },
  ]);
  expect(await cli(...PLAN, '--fail-on-restated')).toMatchObject({ status: 1 });
  expect(await january()).toEqual(['150']);
  expect(await sql('select sum(revenue)::text from analytics.fct_revenue')).toEqual([['220']]);

  artifacts(revenueModels('amount - 1'), { ...COMPILE, statuses: { fct_revenue: null } });
  expect(await cli(...PLAN)).toMatchObject({
    status: 1,
    output: expect.stringContaining('did not compile fct_revenue'),
  });
});

it('plans an edited seed, and the next run or a rebuild of an incremental model', async () => {
  const { dbt, artifacts, sql, write, annals } = await dbtProject();
  await sql('create schema analytics; create table analytics.rates as select 1 as rate');
  const seed = (checksum: string) => ({
    'seed.shop.rates': {
      relation_name: 'analytics.rates',
      original_file_path: 'seeds/rates.csv',
      checksum: { checksum },
    },
  });
  const models = (rows: string) => ({
    orders: { sql: rows, materialized: 'incremental', more: { raw_code: rows.split(' where')[0] } },
    fct_revenue: {
      sql: 'select month, sum(amount * rate) as revenue from @orders, analytics.rates group by 1',
      materialized: 'table',
      more: { depends_on: { nodes: ['model.shop.orders', 'seed.shop.rates'] } },
    },
  });
  const figures = async () => {
    const [{ periods, warnings }] = (await annals(...PLAN)).reports;
    return [...periods.map((period: { changes: { to: string }[] }) => period.changes[0]?.to), ...warnings];
  };
  await dbt(models('select * from @app.orders'), { nodes: seed('first') });
  await annals('record');

  const next = ' where id > (select max(id) from analytics.orders)';
  await sql("update app.orders set amount = 0 where id = 1; insert into app.orders values (4, 'feb', 5)");
  write({ 'seeds/rates.csv': 'rate\n2\n' });
  artifacts(models(`select * from @app.orders${next}`), { ...COMPILE, nodes: seed('second') });
  expect((await figures()).sort()).toEqual(['150', '300']);

  const edited = 'select id, month, amount + 1 as amount from @app.orders';
  artifacts(models(edited + next), { ...COMPILE, nodes: seed('first') });
  expect(await figures()).toEqual(['76', expect.stringContaining('dbt compile --full-refresh')]);
  artifacts(models(edited), { args: { which: 'compile', full_refresh: true }, nodes: seed('first') });
  expect((await figures()).sort()).toEqual(['52', '77']);
});

it('plans a materialized view by the query that dbt would keep', async () => {
  const { dbt, artifacts, annals } = await dbtProject();
  await dbt(revenueModels('amount', 'materialized_view'));
  await annals('record');
  const edited = revenueModels('amount - 1', 'materialized_view');
  artifacts(edited, COMPILE);
  expect((await annals(...PLAN)).reports).toMatchObject([
    { periods: [], warnings: [expect.stringContaining('keeps its old query')] },
  ]);
  artifacts(edited, { args: { which: 'compile', full_refresh: true } });
  expect((await annals(...PLAN)).reports).toMatchObject([{ periods: [{}, {}], warnings: [] }]);
});
