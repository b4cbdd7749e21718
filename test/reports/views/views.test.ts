import { randomUUID } from 'node:crypto';
import { expect, it } from 'vitest';
import { describeWithServer } from '../../support/databases.js';
import { CURRENT_SALES, salesProject, salesReport, totals } from '../../support/reports.js';

const SALES = 'analytics_history.sales';
const REPORT = { period: 'month', key: 'item' };

it('shows the approved version of each period as current, else the latest, and what was restated', async () => {
  const { build, sql, annals, write } = await salesProject(salesReport({ ...REPORT, figures: 'amount' }));
  await sql("insert into app.sales values (4, 'mar', 'tea', 40)");
  await build();
  await annals('approve', 'sales', 'jan', '1');
  await sql("update app.sales set amount = amount + 1 where item = 'tea'; delete from app.sales where month = 'mar'");
  await build();
  const current = `select month, item, amount::text, version, correct_version from ${SALES}_current order by 1, 2`;
  const expected = [
    ['feb', 'tea', '31', '2', 'false'],
    ['jan', 'jam', '20', '1', 'true'],
    ['jan', 'tea', '10', '1', 'true'],
  ];
  expect(await sql(current)).toEqual(expected);
  const restated = await sql(`select to_jsonb(restated) - 'recorded_at' from ${SALES}_restatements as restated`);
  expect(restated.map(([row]) => JSON.parse(row ?? ''))).toEqual([
    {
      month: 'jan',
      approved_version: 1,
      version: 2,
      cause: 'data',
      material: true,
      rows_added: 0,
      rows_removed: 0,
      rows_changed: 1,
      amount_approved: 30,
      amount_latest: 31,
      amount_change: 1,
      amount_moved: 1,
    },
  ]);

  // A number that becomes text, under a view of somebody's own.
  await sql(`create view app.late as select month from ${SALES}_restatements`);
  write({ ...totals(`select month, item, amount::text from ${CURRENT_SALES}`), ...salesReport(REPORT) });
  await build();
  expect(await sql(current)).toEqual(expected);
  expect(await sql('table app.late')).toEqual([['jan']]);

  await annals('retire', 'sales', '--reason', 'replaced', '--yes');
  const views = await sql("select viewname from pg_views where schemaname = 'analytics_history' order by 1");
  expect(views.flat().map((name) => name?.replace(/_retired_\w{8}/, '+'))).toEqual([
    'sales+',
    'sales+_approved',
    'sales+_current',
    'sales+_restatements',
  ]);
});

it("leaves somebody's own view of the same name alone, and makes a missing one", async () => {
  const { build, sql, write } = await salesProject();
  await build();
  await sql(
    `drop view ${SALES}_current, ${SALES}_restatements; create view ${SALES}_current as select item from ${SALES}`,
  );
  write(totals(`select month, item, amount, 1 as more from ${CURRENT_SALES}`));
  expect((await build()).warnings).toEqual([expect.stringContaining('sales_current is not annals')]);
  expect(await sql(`select distinct * from ${SALES}_current order by 1`)).toEqual([['jam'], ['tea']]);

  await sql(`drop view ${SALES}_current`);
  expect((await build()).warnings).toEqual([]);
  expect(await sql(`select count(*), (select count(*) from ${SALES}_restatements) from ${SALES}_current`)).toEqual([
    ['3', '0'],
  ]);
});

describeWithServer('grants', () => {
  it('let a role read the views and nothing else, through new columns, an erasure and a restore', async () => {
    const role = `Reader ${randomUUID().slice(0, 8)}`;
    const granted = salesReport({ ...REPORT, figures: 'amount', grants: { select: [role] } });
    const { build, sql, annals, write, cli } = await salesProject(granted, { driver: 'pg' });
    expect((await build()).warnings).toEqual([expect.stringContaining(`does not have: ${role}.`)]);
    await sql(`create role "${role}"; grant "${role}" to current_user`);
    const asRole = (query: string) => sql(`set local role "${role}"; ${query}`);
    const readable = async () =>
      (
        await sql(`
          select relname from pg_class
          where relnamespace::regnamespace::text not in ('pg_catalog', 'information_schema') and relkind in ('r', 'v')
            and has_table_privilege('${role}', oid, 'select, insert, update, delete')
          order by 1`)
      ).flat();
    const expectReads = async (change: string) => {
      expect(await readable()).toEqual(['sales', 'sales_approved', 'sales_current', 'sales_restatements']);
      await sql('delete from annals.report_comparisons');
      expect(await asRole(`select amount_change from ${SALES}_restatements`)).toEqual([[change]]);
      expect(await asRole(`select distinct version from ${SALES}_current where month = 'jan'`)).toEqual([['1']]);
    };
    try {
      await build();
      await annals('approve', 'sales', 'jan', '1');
      await sql("update app.sales set amount = amount + id where month = 'jan'");
      write(totals(`select id, month, item, amount::float8 from ${CURRENT_SALES}`));
      await build();
      await expectReads('3');

      await annals('erase', 'sales_snapshot', '3', '--columns', 'item', '--reason', 'asked', '--yes');
      await expectReads('3');

      await sql('drop schema analytics_history cascade');
      await annals('restore');
      await expectReads('3');

      write(salesReport(REPORT));
      await build();
      expect(await readable()).toEqual([]);
      expect((await cli('verify')).status).toBe(0);
    } finally {
      await sql(`drop owned by "${role}"; drop role "${role}"`);
    }
  });
});
