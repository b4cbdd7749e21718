import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { periodName } from '../../lib/reports/read/periods.js';
import { CURRENT_SALES, salesProject, salesReport, totals } from '../support/reports.js';

test('latest and approved name a version, and a month names its first day', async () => {
  const { build, sql, annals, cli, write } = await salesProject({
    ...totals(`select to_date(month || '2026', 'monYYYY') as month, item, amount from ${CURRENT_SALES}`),
    ...salesReport({ period: 'month', key: 'item', approvals: 'signed' }),
  });
  const change = async () => {
    await sql('update app.sales set amount = amount + 1 where id = 1');
    await build();
  };
  await build();
  expect(await cli('replay', 'sales', '2026-01', 'approved')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('No version of sales for 2026-01-01 is approved'),
  });
  expect(await annals('approve', 'sales', '2026-01', 'Latest')).toMatchObject({ period: ['2026-01-01'], version: 1 });
  await change();
  expect(await annals('replay', 'sales', '2026-01', 'approved')).toMatchObject({ logicOf: 1, reproduces: 1 });
  expect(await annals('replay', 'sales', '2026-01', '1', '--data-of', 'latest')).toMatchObject({ reproduces: 2 });
  expect(await cli('replay', 'sales', '2026-01')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('REPORT PERIOD VERSION'),
  });

  // The row approves once, also when a spreadsheet has respelt it.
  write({ 'seeds/signed.csv': 'month,correct_version\n2026-01,latest\n' });
  await build();
  write({ 'seeds/signed.csv': 'month,correct_version\n2026-01-01,latest\n' });
  await change();
  const { from, to } = await annals('explain', 'sales', '2026-01', '--from', 'approved', '--to', 'latest');
  expect([from.version, to.version]).toEqual([2, 3]);
});

test('a row whose key is NULL is recorded, explained, archived and restored like any other', async () => {
  const { build, sql, annals } = await salesProject(salesReport({ key: 'item' }));
  await sql("update app.sales set item = null where id = 1; update app.sales set item = 'NULL' where id = 2");
  await build();
  await sql('update app.sales set amount = 11 where id = 1');
  await build();
  await annals('verify');
  await sql('drop table analytics_history.sales_rows cascade');
  await annals('restore');
  expect(await annals('replay', 'sales', '2')).toMatchObject({ reproduces: 2 });
  expect(await annals('explain', 'sales')).toMatchObject({
    changes: [{ key: { item: null }, from: '10', to: '11', data: '1' }],
    added: [],
  });
});

test("a period that is a timestamptz is shown in the project's zone, and stays in UTC for programs", async () => {
  const { build, sql, annals, cli, write, root } = await salesProject({
    ...totals(`select '2026-01-01'::timestamptz as month, sum(amount) as amount from ${CURRENT_SALES}`),
    'annals.yml': 'timezone: Europe/Berlin\nreports: {sales: {model: totals, period: month, approvals: signed}}',
  });
  const local = '2026-01-01 00:00:00+01';
  const says = async (...argv: string[]) => (await cli(...argv)).output;
  await build();
  expect(await says('approve', 'sales', '2026-01', '1')).toContain(local);
  await sql('update app.sales set amount = amount + 1');
  for (const command of ['plan', 'build', 'versions', 'explain sales 2026-01', 'replay sales 2026-01 1']) {
    expect(await says(...command.split(' ')), command).toContain(local);
  }
  expect(await annals('explain', 'sales', local)).toMatchObject({ period: ['2025-12-31 23:00:00+00'] });
  await annals('site', '--out', 'pages');
  const pages = readdirSync(join(root, 'pages'), { recursive: true, encoding: 'utf8' })
    .filter((name) => name.endsWith('.html'))
    .map((name) => readFileSync(join(root, 'pages', name), 'utf8'));
  for (const title of [local, 'January 2026']) expect(pages.join()).toContain(`<title>${title}`);
  const exported = (await cli('approvals', 'export', 'sales')).stdout;
  expect(exported).toContain(local);
  write({ 'seeds/signed.csv': exported });
  await annals('approvals', 'import', 'sales');
  expect((await annals('versions', 'sales')).approvals).toHaveLength(1);

  for (const [value, zone, name] of [
    ['2026-06-30 18:30:00.25+00', 'Asia/Kolkata', '2026-07-01 00:00:00.25+05:30'],
    ['2026-01-01 05:00:00+00', 'America/New_York', '2026-01-01 00:00:00-05'],
    ['2026-01-01 00:00:00+00', 'America/New_York', '2026-01-01 00:00:00+00'],
    ['2026-01-01 10:00:00+00', 'UTC', '2026-01-01 10:00:00+00'],
    ['2026-13-01 10:00:00+00', 'Europe/Berlin', '2026-13-01 10:00:00+00'],
  ] as const) {
    expect(periodName([value, 'EU'], zone)).toBe(`${name}, EU`);
    expect(await sql(`select annals.local_period_name('["${value}", "EU"]', '${zone}')`)).toEqual([[`${name}, EU`]]);
  }
});
