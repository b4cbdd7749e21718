import { expect, it } from 'vitest';
import { CURRENT_SALES, salesProject, salesReport, totals } from '../../support/reports.js';

const SALES = { model: 'totals', period: 'month', key: 'item' };

const board = (query: string, materialized = 'table') => ({
  'models/board.sql': `{{ config(materialized='${materialized}') }}\n${query}`,
});
const reports = (all: object) => ({ 'annals.yml': JSON.stringify({ reports: all }) });
const names = ({ nodes }: { nodes: { name: string }[] }) => nodes.map(({ name }) => name);

it('builds what refers to a view after the report and its approvals file, and replays a report on it', async () => {
  const project = await salesProject({
    ...board("select month, sum(amount) as total from {{ ref('sales_current') }} group by 1"),
    ...reports({ sales: { ...SALES, approvals: 'signed' }, pack: { model: 'board', period: 'month', track: true } }),
    'tests/calm.sql': "select * from {{ ref('sales_restatements') }} where month = 'feb'",
  });
  const { annals, sql, write, cli } = project;
  await project.build();
  await sql('update app.sales set amount = amount + 1');
  write({ 'seeds/signed.csv': 'month,correct_version\njan,1\n' });
  expect((await annals('plan', 'pack')).reports[0].warnings).toEqual([expect.stringContaining('as it stands')]);
  await project.build();
  expect(await sql('select * from analytics.board order by 1')).toEqual([
    ['feb', '31'],
    ['jan', '30'],
  ]);
  expect(await annals('replay', 'pack', 'feb', '1')).toMatchObject({ reproduces: 1 });
  expect((await annals('explain', 'pack', 'feb')).changes).toMatchObject([{ change: '1', data: '1' }]);

  expect(names(await annals('build', '-s', 'board'))).not.toContain('sales');
  expect(names(await annals('build', '-s', '+board'))).toEqual(expect.arrayContaining(['totals', 'sales', 'signed']));
  expect(names(await annals('build', '-s', 'totals+'))).toEqual(expect.arrayContaining(['board', 'pack', 'calm']));
  expect(names(await annals('test', '-s', 'sales'))).toEqual(['calm']);
  const shown = await cli('show', '--inline', "select sum(amount) from {{ ref('sales_approved') }}");
  expect(shown.stdout).toContain('30');

  write(totals('select 1 / 0 as month'));
  expect((await cli('build')).output).toMatch(/skip +model +board/);
});

it('makes placeholders under --empty, and keeps views on a report through a change of its columns', async () => {
  const project = await salesProject({
    ...totals("select month, item, amount from {{ source('app', 'sales') }}"),
    ...salesReport({ ...SALES, figures: 'amount' }),
    ...board(
      "select item, amount, amount_change from {{ ref('sales_current') }} left join {{ ref('sales_restatements') }} using (month)",
      'view',
    ),
  });
  const { sql, write } = project;
  expect(await project.build('--empty')).toMatchObject({ status: 'skipped' });
  expect(await sql('table analytics.board')).toEqual([]);
  expect(await project.build()).toMatchObject({ status: 'success', warnings: [] });
  expect(await sql("select obj_description('analytics_history.sales_current'::regclass)")).toEqual([[null]]);

  write(totals(`select month, item, amount::numeric, id from ${CURRENT_SALES}`));
  await project.build('-s', 'totals');
  expect(await sql('select sum(amount), pg_typeof(min(amount))::text from analytics.board')).toEqual([
    ['60', 'numeric'],
  ]);
});

it('lets a model keep its name, and refuses a cycle and a shared relation', async () => {
  const { write, cli, annals } = await salesProject({
    ...board("select * from {{ ref('totals') }}, {{ ref('totals_approved') }} as approved"),
    ...reports({ totals: SALES }),
  });
  const compiled = async () => (await annals('compile', '-s', 'board')).nodes[0].sql;
  expect(await compiled()).toMatch(/"analytics"."totals", .*"analytics_history"."totals_approved"/);
  const refusal = async () => (await cli('parse')).output;

  write(totals("select * from {{ ref('totals_current') }}"));
  expect(await refusal()).toMatch(/cycle: .*the report totals/);

  write({ ...totals('select 1'), ...reports({ totals: SALES, totals_current: SALES }) });
  expect(await refusal()).toContain('would both write analytics_history.totals_current');
});

it('gives the longest name all its views, which snapshots, exposures and transfers reach too', async () => {
  const long = 'r'.repeat(54);
  const { annals, sql } = await salesProject({
    'annals.yml': JSON.stringify({
      reports: { [long]: SALES },
      transfers: { copy: { from: `${long}_current`, to: 'app.copy', key: ['month', 'item'] } },
    }),
    'snapshots/restated.yml': JSON.stringify({
      snapshots: [
        {
          name: 'restated',
          relation: `ref('${long}_restatements')`,
          config: { unique_key: 'month', strategy: 'check', check_cols: 'all' },
        },
      ],
    }),
    'models/exposures.yml': JSON.stringify({
      exposures: [
        { name: 'board', type: 'dashboard', owner: { name: 'ann' }, depends_on: [`ref('${long}_approved')`] },
      ],
    }),
  });
  expect(names(await annals('build', '-s', '+exposure:board'))).toEqual(['sales_snapshot', 'totals', long]);
  await annals('approve', long, 'jan', '1');
  await sql('update app.sales set amount = amount + 1');
  await annals('build');
  await annals('transfer', 'copy');
  expect(await sql(`select month from analytics_history.${long}_restatements`)).toEqual([['jan']]);
  expect(await sql('select month, rows_changed from analytics.restated')).toEqual([['jan', '2']]);
  expect(await sql('select sum(amount) from app.copy')).toEqual([['61']]);
});

it("erases a person from a table that was built from a report's view", async () => {
  const { build, annals, sql } = await salesProject({
    ...totals(`select id, month, item, amount from ${CURRENT_SALES}`),
    ...board("select id, item from {{ ref('sales_current') }}"),
  });
  await build();
  await annals('approve', 'sales', 'jan', '1');
  await sql("update app.sales set amount = amount + id where month = 'jan'");
  await build();
  await sql('delete from app.sales where id = 2');
  await annals('erase', 'sales_snapshot', '2', '--delete-rows', '--reason', 'asked', '--yes');
  expect(await sql('select id from analytics.board order by 1')).toEqual([['1'], ['3']]);
  expect(await sql('select count(*) from annals.report_comparisons')).toEqual([['0']]);
  expect(await sql('select rows_changed from analytics_history.sales_restatements')).toEqual([['1']]);
});
