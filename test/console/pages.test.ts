import { expect, test } from 'vitest';
import { DRIVERS } from '../support/databases.js';
import { CURRENT_SALES, salesProject, salesReport, totals } from '../support/reports.js';
import { asReader, pagesOf } from './reader.js';

const contract = (id: string, table: string) => {
  const amount = { name: 'amount', logicalType: 'integer', logicalTypeOptions: { minimum: 0 } };
  return {
    [`contracts/${id}.odcs.yaml`]: JSON.stringify({
      ...{ apiVersion: 'v3.1.0', kind: 'DataContract', id, version: '1.0.0', status: 'active' },
      schema: [{ name: table, properties: [{ name: 'month' }, { name: 'item' }, amount] }],
    }),
  };
};

test.each(DRIVERS)('the first page has what needs a decision, and only notes the immaterial, on %s', async (driver) => {
  const rules = { figures: ['amount'], materiality: 5, approvers: ['ana', 'ben'], quorum: 2 };
  const settings = { jobs: { nightly: { schedule: 'cron(0 2 * * ? *)', command: 'build' } } };
  const project = await salesProject(
    { ...salesReport({ period: 'month', key: 'item', ...rules }, settings), ...contract('no_losses', 'totals') },
    { driver },
  );
  await project.sql("insert into app.sales values (4, 'mar', 'tea', 1000), (5, 'apr', 'tea', 7)");
  await project.build();
  for (const by of ['ana', 'ben']) {
    for (const month of ['jan', 'feb']) await project.annals('approve', 'sales', month, '1', '--by', by);
  }
  await project.annals('approve', 'sales', 'mar', '1', '--by', 'ana');
  await project.annals('reject', 'sales', 'apr', '1', '--by', 'ben', '--comment', 'Too low');
  await project.sql('update app.sales set amount = amount + case id when 1 then 6 else 1 end where id in (1, 3)');
  await project.build();
  const open = await pagesOf(await asReader(project));

  const first = await open('/');
  expect(first.rowNames).toEqual(['jan', 'apr', 'mar']);
  expect(first.text).toMatch(
    /Restated 1 .* Awaiting approval 2 .* Failed runs 0 .* Failed data checks 0 .* Up to date/,
  );
  expect(first.text).toContain('jan sales amount +6 +20.0% 1 row changed');
  expect(first.text).toContain('Version 2 is not signed Version 1 is approved');
  expect(first.text).toMatch(/apr sales Rejected by ben .* mar sales 1 of 2 signed ana Name not verified Awaits ben/);
  expect((await open(first.linkTo('1 approved period'))).rowNames).toEqual(['feb']);
  expect(first.linkTo('jan')).toBe('/reports/sales/periods/jan');

  const report = await open('/reports/sales');
  expect(report.rowNames).toEqual(['apr', 'mar', 'feb', 'jan']);
  expect(report.text).toMatch(
    /mar Awaiting approval 1,000 .* feb Immaterial change 31 \+1 ana, ben Names not verified .* jan Restated 36 \+6 /,
  );
  expect((await open(report.linkTo('Restated 1'))).rowNames).toEqual(['jan']);
  expect((await open('/reports')).text).toContain('sales apr Awaiting approval 1 2 4 2 Mar 2024');
  expect((await open('/project')).text).toContain('nightly cron(0 2 * * ? *) build Not yet');
  expect((await open('/project/contracts')).text).toMatch(/no_losses 1.0.0 totals Met (\d+) of \1 rules passed 2 Mar/);
  expect((await open('/project/graph')).text).toContain('totals table model sales_snapshot');

  const runs = await open('/runs?q=BUILD&sort=started');
  expect(runs.rowNames).toEqual([expect.stringContaining('1 Mar 2024'), expect.stringContaining('2 Mar 2024')]);
  const [run] = /\/runs\/[\w-]{36}/.exec(runs.html);
  expect((await open(`${run}?sort=name&order=desc&q=sales`)).rowNames).toEqual([
    'sales_snapshot snapshot',
    'sales report',
  ]);

  await project.annals('reject', 'sales', 'jan', '2', '--by', 'ben');
  const decided = await open('/');
  expect(decided.rowNames).toEqual(['apr', 'mar']);
  expect((await open(decided.linkTo('1 rejected change'))).rowNames).toEqual(['jan']);
  expect((await open('/close')).text).toContain('jan Change rejected 1 of 1');

  if (driver !== 'pg') return;
  await project.sql('update app.sales set amount = amount + 1 where id = 1');
  await project.build();
  expect((await open('/')).rowNames).toEqual(['jan', 'apr', 'mar']);
  // The login that can only select reads every page.
  const paths = new Set(['/']);
  for (const path of paths) {
    const { status, html, text } = await open(path);
    expect([status, text], path).toEqual([200, expect.not.stringContaining('could not be read')]);
    for (const [, href] of html.matchAll(/href="(\/[\w/-]*)"/g)) paths.add(href);
  }
  expect([...paths]).toEqual(
    expect.arrayContaining(['/reports/sales/periods/jan/trail', '/close/jan', '/project/graph/drawing']),
  );
});

test('a failed run stays in view after later runs pass, with its whole message', async () => {
  const message = `${'long 語語語 '.repeat(5000)}end`;
  const project = await salesProject(
    {
      'models/broken.sql': `select '${message}'::integer as one`,
      'models/huge.sql': "{{ config(materialized='table') }} select (repeat('x', 300000) || 'y')::integer as one",
    },
    { driver: 'data-api' },
  );
  await project.attempt();
  project.write({ 'models/broken.sql': 'select 1 as one', 'models/huge.sql': null });
  await project.build();
  await project.sql(`
    insert into annals.runs (id, scope_id, key, command, request, clock, pinned, caller, status, started_at, finished_at)
    select gen_random_uuid(), id, n, 'snapshot', '{}', now(), false, 'caller ' || n, 'success', now(), now()
    from annals.scopes, generate_series(1, 120) as n`);
  expect(await project.sql('select count(error_message) from annals.entries')).toEqual([['2']]);
  const open = await pagesOf(project);

  const first = await open('/');
  expect(first.text).toMatch(
    /Failed runs 1 .* Failed A later run passed .* (broken: .*long 語語語|huge: .*xxx).*… 1 more step failed/,
  );
  const run = await open(/\/runs\/[\w-]{36}/.exec(first.html)[0]);
  expect(run.rowNames.slice(0, 2).sort()).toEqual(['broken model', 'huge model']);
  expect(run.text).toContain(message);
  expect(run.text).toMatch(/x \[\d+ characters left out\] x+y/);

  const callers = [];
  for (let url = '/runs?q=caller'; url; ) {
    const page = await open(url);
    callers.push(...page.text.match(/caller \d+/g));
    url = page.linkTo('Next');
  }
  expect([callers.length, new Set(callers).size]).toEqual([120, 120]);
  expect((await open('/runs?page=99')).text).toContain('101–122 of 122');
  expect((await open('/runs?q=%25')).text).toContain('Nothing matches “%”');

  await project.sql("update annals.runs set started_at = now() - interval '40 days' where status = 'error'");
  await project.sql("update annals.runs set status = 'running', started_at = now() - interval '1 day' where key = '1'");
  const later = await open('/');
  expect(later.text).toMatch(/Failed runs 1 .* caller 1 Not finished/);
  expect((await open(later.linkTo('1 earlier run'))).rowNames).toHaveLength(2);

  const statuses = {
    '/runs/x': 404,
    '/runs?page=x': 400,
    '/runs?sort=constructor': 200,
    '/reports/%': 404,
    '/reports/x': 404,
    '/runs?q=%00': 404,
  };
  for (const [url, status] of Object.entries(statuses)) expect((await open(url)).status, url).toBe(status);
});

test('a broken contract and an archive that lags need attention until they are mended', async () => {
  const project = await salesProject({
    'models/later.sql': 'select 1 as amount',
    ...contract('no_losses', 'totals'),
    ...contract('unrun', 'later'),
  });
  await project.build('--exclude', 'later');
  await project.sql('update app.sales set amount = -1 where id = 1');
  await project.attempt('--exclude', 'later', '--archive', 'none');
  const open = await pagesOf(project);
  const { text } = await open('/');
  expect(text).toContain('The archive is 1 write behind');
  expect(text).toMatch(/Failed data checks 1 .* no_losses 1.0.0 totals Not met .* 2 Mar 2024.* amount.minimum: /);
  expect((await open('/project/contracts')).text).toContain('unrun 1.0.0 later Not checked');
  expect((await open('/project/archive')).text).toContain('sales_snapshot 2 1 1');

  await project.sql('update app.sales set amount = 1 where id = 1');
  await project.build('--exclude', 'later');
  expect((await open('/')).text).toMatch(/Failed data checks 0 .* Up to date/);
});

test("a period's headline is one of the report's figures, and never a guess", async () => {
  const report = { period: ['month', 'year'], key: 'item' };
  const project = await salesProject({
    ...totals(`select month, year, item, 0.25 as share, amount + 9007199254740993.10 as amount
      from generate_series(2023, 2024) as year, ${CURRENT_SALES}`),
    ...salesReport(report),
  });
  await project.build();
  const unnamed = await (await pagesOf(project))('/reports/sales');
  expect(unnamed.rowNames).toEqual(['feb · 2024', 'jan · 2024', 'feb · 2023', 'jan · 2023']);
  expect(unnamed.text).not.toMatch(/share|amount|0\.5/);

  project.write(salesReport({ ...report, figures: ['amount'] }));
  await project.build();
  const { text } = await (await pagesOf(project))('/reports/sales');
  expect(text).toContain('jan · 2024 Awaiting approval 18,014,398,509,482,016.20');
  expect(text).not.toMatch(/share|0\.5/);
});
