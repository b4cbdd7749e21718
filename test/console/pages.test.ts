import fc from 'fast-check';
import { expect, test } from 'vitest';
import { exactSum } from '../../lib/console/decimal.js';
import { DRIVERS } from '../support/databases.js';
import { snapshotOf, sources, testProject } from '../support/project.js';
import { CURRENT_SALES, salesProject, salesReport, totals } from '../support/reports.js';
import { textOf } from './reader.js';

test.each(DRIVERS)('figures are exact, and a waterfall adds up, on %s', async (driver) => {
  const project = await salesProject({}, { driver });
  await project.sql(`
    alter table app.sales alter amount type numeric;
    update app.sales set amount = 9007199254740993.10 where id = 1`);
  await project.build();
  await project.sql(
    `update app.sales set amount = amount + 0.01 where id = 1; insert into app.sales values (4, 'jan', 'oil', 0.2)`,
  );
  await project.build();

  const text = textOf((await project.annals('site')).folder, 'report-sales--jan');
  expect(text).toContain('Sum of all rows 9,007,199,254,741,013.10 9,007,199,254,741,013.31');
  expect(text).toContain('oil no row 0.2');
  expect(text).toContain(
    'Rows added or removed Version 2 amount 9,007,199,254,741,013.10 +0.01 0.00 +0.20 9,007,199,254,741,013.31',
  );
  expect(text).toContain('The axis does not start at zero');
  expect(text).toContain('Awaiting approval');
});

test('sums of decimals equal those of PostgreSQL', async () => {
  const { sql } = await testProject();
  const terms = fc.array(fc.stringMatching(/^-?\d{1,25}(\.\d{1,6})?$/), { maxLength: 4 });
  const cases = fc.sample(fc.tuple(terms, terms), { seed: 1, numRuns: 200 });
  const expressions = cases.map(([added, taken]) =>
    ['0', ...added.map((term) => `+ numeric '${term}'`), ...taken.map((term) => `- numeric '${term}'`)].join(' '),
  );
  expect([cases.map(([added, taken]) => exactSum(added, taken))]).toEqual(
    await sql(`select ${expressions.join(', ')}`),
  );
});

test('NULL, NaN, floats and money are shown as they are, in a report with no period and no key', async () => {
  const project = await salesProject({
    ...salesReport({}),
    ...totals(`
      select sum(amount)::money as cash, sum(amount) * 1e20::float8 as huge, nullif(sum(amount), 60) as late,
        case when sum(amount) > 60 then 'NaN'::numeric else 1 end as odd
      from ${CURRENT_SALES}`),
  });
  await project.build();
  await project.sql('update app.sales set amount = 11 where id = 1');
  await project.build();

  const text = textOf((await project.annals('site')).folder, 'report-sales--all');
  expect(text).toContain(
    'cash 60.00 61.00 huge 6,000,000,000,000,000,000,000 6,100,000,000,000,000,000,000 late null 61 odd 1 NaN',
  );
  expect(text).toContain('annals approve sales 2');
  expect(text).not.toMatch(/undefined|Version 1 1 From/);
});

test("a period of two columns is named as JSON, and times are in the project's zone", async () => {
  const project = await salesProject({
    ...salesReport({ period: ['year', 'month'], key: 'item', keep: 'every_run' }, { timezone: 'Asia/Tokyo' }),
    ...totals(`select 2024 as year, month, item, amount from ${CURRENT_SALES}`),
  });
  await project.build();
  await project.annals('approve', 'sales', '["2024","jan"]', '1');
  await project.build();

  const text = textOf((await project.annals('site')).folder, 'report-sales--2024-jan');
  expect(text).toMatch(/Approved\. Version 1 .* Version 2 holds the same rows/);
  expect(text).toContain('2 2 Mar 2024, 09:00 unchanged');
  expect(text).toContain('annals approve sales &#39;[&quot;2024&quot;,&quot;jan&quot;]&#39; 2');
});

test('a report that reads a live table says why its changes are not split', async () => {
  const project = await salesProject(totals("select month, item, amount from {{ source('app', 'sales') }}"));
  await project.build();
  await project.sql('update app.sales set amount = 15 where id = 1');
  await project.build();
  await project.annals('approve', 'sales', 'jan', '2', '--by', 'ann');
  await project.annals('revoke', 'sales', 'jan', '--by', 'bob');
  await project.annals('approve', 'sales', 'feb', '1', '--by', 'ann');

  const { folder } = await project.annals('site');
  const text = textOf(folder, 'report-sales--jan');
  expect(text).toContain('cannot be split into data and logic');
  expect(text).toContain('Figure Version 1 Not split Version 2 amount 30 +5 35');
  expect(text).toMatch(/bob revoked the approval of version 2 .* ann approved version 2/);
  expect(textOf(folder, 'report-sales.html')).toMatch(/jan awaiting approval 35 2 .* feb ✓ approved 30 30 1/);
});

test.each(['invalidate', 'new_record'])(
  'a timeline follows a key through a deletion under %s',
  async (hard_deletes) => {
    const config = { unique_key: ['id', 'shop'], strategy: 'check', check_cols: 'all', hard_deletes };
    const project = await testProject({
      files: snapshotOf('items', { ...config, dbt_valid_to_current: "'9999-12-31'::timestamp" }),
    });
    const days = [
      "create table app.items as select id, 'x' as shop, 1 as price, null::text as note from generate_series(1, 2) as id",
      "update app.items set price = 2; update app.items set note = '' where id = 1",
      'delete from app.items where id = 1',
      "insert into app.items values (1, 'x', 3, '')",
      "alter table app.items add colour text default 'red'; update app.items set price = 9 where id = 2",
    ];
    for (const [day, change] of days.entries()) {
      await project.sql(change);
      await project.annals('snapshot', '--at', `2024-03-0${day + 1}`);
    }

    const text = textOf((await project.annals('site')).folder, 'snapshot-items');
    expect(text).toContain('Current keys 2');
    expect(text).toContain(
      'First seen 2024-03-01 00:00:00 price 1 note null Changed 2024-03-02 00:00:00 price 1 → 2 note null → empty ' +
        'Deleted 2024-03-03 00:00:00 Came back 2024-03-04 00:00:00 price 2 → 3',
    );
    // The new column changed no value.
    expect(text).toContain('in 3 updates');
    expect(text).toContain('Column Updates price 3 note 1 Timelines');
    expect(text).toContain('2 Mar 2024, 00:00 run 2 2 0');
    expect(text).not.toContain('Left out');
  },
);

test('a long history gives bounded pages that say what they leave out', async () => {
  const project = await salesProject();
  await project.sql(`
    truncate app.sales;
    insert into app.sales select id, 'big', 'item ' || id, id from generate_series(1, 300) as id;
    insert into app.sales select 1000 + id, 'a' || id, repeat('x', 5000), 1 from generate_series(1, 40) as id`);
  for (let run = 0; run < 16; run++) {
    await project.build();
    await project.sql("update app.sales set amount = amount + id where month = 'big'");
  }
  await project.annals('approve', 'sales', 'big', '2');

  const { folder, pages, bytes } = await project.annals('site');
  expect(pages).toHaveLength(3 + 36);
  expect(bytes).toBeLessThan(1_000_000);
  expect(textOf(folder, 'index')).toContain('Left out: 1 of 16 runs');
  expect(textOf(folder, 'report-sales.html')).toContain('Left out: the pages of 5 periods');
  const period = textOf(folder, 'report-sales--big');
  expect(period).toContain('item v1 v2 ✓ approved v7 v8');
  expect(period).toContain('amount, sum of all rows 45,150 90,300 316,050');
  expect(period).toContain('Left out: 289 of 300 rows');
  expect(period).toContain('Left out: 4 of 16 versions');
  expect(period).toContain('From logic item 300 amount 600 4,800 +4,200');
  expect(period).toContain(
    'Left out: 250 of 300 changes, none larger than these. See annals explain sales big --from 2 --to 16',
  );
  const snapshot = textOf(folder, 'snapshot-sales');
  expect(snapshot).toContain('Left out: 4 of 16 versions');
  expect(snapshot).toContain('Left out: all keys but these 40');
});

test('past the budget for replays, restated periods go first and the others are compared without one', async () => {
  const project = await salesProject();
  await project.sql(
    "truncate app.sales; insert into app.sales select id, 'm' || id, 'tea', id from generate_series(1, 3) as id",
  );
  await project.build();
  await project.sql('update app.sales set amount = amount + 5');
  await project.build();
  await project.annals('approve', 'sales', 'm2', '1');
  // The budget goes by the ledger's count of a snapshot's rows, which saves writing so many.
  await project.sql(`
    update annals.batches set opened = 3000000
    where number = 1 and table_id in (select id from annals.tables where kind = 'snapshot')`);

  const { folder } = await project.annals('site');
  expect(textOf(folder, 'report-sales--m2')).toMatch(
    /From data From logic tea amount 2 7 \+5 \+5 0 .*1 cause among 3 changed rows .*sales_snapshot id=2 amount: 2 → 7 tea · amount \+5 /,
  );
  const plain = textOf(folder, 'report-sales--m1');
  expect(plain).toContain('Left out: the split into data and logic');
  expect(plain).toContain('Version 2 Change tea amount 1 6 +5 Versions');
});

test('a version too large to compare is still summed', async () => {
  const project = await salesProject({
    ...totals(
      `select 'jan' as month, n as item, amount from generate_series(1, 50001) as n, ${CURRENT_SALES} and id = 1`,
    ),
  });
  await project.build();
  await project.sql('update app.sales set amount = 20');
  await project.build();
  const text = textOf((await project.annals('site')).folder, 'report-sales--jan');
  expect(text).toContain('amount, sum of all rows 500,010 1,000,020');
  expect(text).toContain('Left out: this comparison, because a version has over 50,000 rows');
});

test('the overview shows a failed run, an archive that is behind, and the part of a large graph that leads to history', async () => {
  const views = Array.from({ length: 130 }, (_, index) => [`models/view_${index}.sql`, 'select 1 as one']);
  const project = await salesProject({
    ...sources('sales'),
    ...Object.fromEntries(views),
    'models/broken.sql': 'select nonsense',
  });
  await project.build('--select', '+totals');
  await project.sql('update app.sales set amount = 1');
  await project.attempt('--select', 'sales_snapshot', 'broken', '--archive', 'none');

  const text = textOf((await project.annals('site')).folder, 'index');
  expect(text).toMatch(/Last run failed .* broken: .*nonsense/);
  expect(text).toContain('The archive is owed 1 write');
  expect(text).toContain('sales_snapshot 2 1 1');
  expect(text).toContain('Left out: from the drawing, 131 nodes that lead to no snapshot or report');
});

test('the overview shows how each contract fared when it was last checked', async () => {
  const contract = (id: string, table: string, column: object) => ({
    [`contracts/${id}.odcs.yaml`]: JSON.stringify({
      ...{ apiVersion: 'v3.1.0', kind: 'DataContract', id, version: '1.0.0', status: 'active' },
      schema: [{ name: table, properties: [{ name: 'month' }, { name: 'item' }, column] }],
    }),
  });
  const amount = { name: 'amount', logicalType: 'integer', logicalTypeOptions: { minimum: 0 } };
  const project = await salesProject({
    'models/later.sql': 'select 1 as amount',
    ...contract('no_losses', 'totals', amount),
    ...contract('unrun', 'later', amount),
  });
  const overview = async () => textOf((await project.annals('site')).folder, 'index');
  await project.build('--exclude', 'later');
  expect(await overview()).toMatch(
    /no_losses 1.0.0 totals met (\d+) of \1 rules passed 1 Mar 2024.* unrun 1.0.0 later not checked/,
  );

  await project.sql('update app.sales set amount = -1 where id = 1');
  await project.attempt('--exclude', 'later');
  expect(await overview()).toMatch(
    /no_losses 1.0.0 totals broken \d+ of \d+ rules passed amount.minimum: .* 2 Mar 2024/,
  );
});

test('a table that cannot be read costs only its own page, and fails the command', async () => {
  const project = await salesProject();
  await project.build();
  const [[table]] = await project.sql(
    "select schema_name || '.' || table_name from annals.tables where kind = 'snapshot'",
  );
  await project.sql(`drop table ${table}`);

  const { status, stdout, stderr } = await project.cli('site', '--json');
  expect(status).toBe(1);
  expect(stderr).toContain('The snapshot sales_snapshot could not be read');
  const { folder } = JSON.parse(stdout);
  expect(textOf(folder, 'snapshot-sales')).toContain('does not exist');
  expect(textOf(folder, 'report-sales--jan')).toContain('Sum of all rows 30');
});
