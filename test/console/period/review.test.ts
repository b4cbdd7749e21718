import { expect, test } from 'vitest';
import { DRIVERS } from '../../support/databases.js';
import { CURRENT_SALES, salesProject, salesReport, totals } from '../../support/reports.js';
import { asReader } from '../reader.js';
import { periodReader } from './period-reader.js';

const JAN = '/reports/sales/periods/jan';

/** Version 2 has other data and other logic. In jam, the two cancel. */
async function restated(options = {}) {
  const project = await salesProject(salesReport({ period: 'month', key: 'item', figures: ['amount'] }), options);
  await project.sql(`
    alter table app.sales alter amount type numeric;
    update app.sales set amount = 9007199254740993.10 where id = 1;
    insert into app.sales values (5, 'jan', 'ham', 7)`);
  await project.build();
  await project.sql(`
    update app.sales set amount = amount + 0.01 where id = 1;
    update app.sales set amount = 18 where id = 2;
    delete from app.sales where id = 5;
    insert into app.sales values (4, 'jan', '<b>oil', 100)`);
  project.write(totals(`select month, item, amount + 2 as amount from ${CURRENT_SALES}`));
  await project.build();
  return project;
}

test.each(DRIVERS)('a review has exact figures, and its explanation adds up, on %s', async (driver) => {
  const project = await restated({ driver });
  const { open, download, workbook } = await periodReader(await asReader(project));
  const review = await open(JAN);
  expect(review.text).toContain(
    'amount in version 2 9,007,199,254,741,117.11 +97.01 (under 0.1%) from 9,007,199,254,741,020.10',
  );
  expect(review.text).toContain('1 row changed, 1 row added, 1 row removed');
  expect(review.rows('Changes')).toEqual([
    '<b>oil|amount|Row added|102|+102|',
    'ham|amount|7|Row removed|-7|-100.0%',
    'tea|amount|9,007,199,254,740,993.10|9,007,199,254,740,995.11|+2.01|under 0.1%',
  ]);
  expect(review.html).not.toContain('<b>oil');
  expect(review.text).not.toContain('From logic');

  const why = await open(review.linkTo('See why it changed: data, logic and source rows'));
  expect(why.html).toContain(
    'Version 1 9,007,199,254,741,020.10; From data +91.01; From logic +6.00; Version 2 9,007,199,254,741,117.11',
  );
  expect(why.rows('Data against logic')).toEqual([
    '<b>oil|amount|+102|+100|+2',
    'ham|amount|-7|-7|0',
    'tea|amount|+2.01|+0.01|+2.00',
    'jam|amount|0|-2|+2',
  ]);
  expect(why.rows('Source rows')).toHaveLength(4);
  expect((await open(why.linkTo('id=2'))).text).toMatch(/amount.*20.*18|amount.*18.*20/);
  const ofOil = await open(review.linkTo('Why'));
  expect(ofOil.rows('Source rows')).toEqual([expect.stringMatching(/^id=4 .*\|<b>oil\|amount\|\+100$/)]);
  expect(ofOil.rows('Data against logic')).toEqual(['<b>oil|amount|+102|+100|+2']);
  expect((await open(`${JAN}/why?row=am`)).rows('Source rows')).toEqual([]);
  expect(why.rows('Source rows')[2]).toBe('id=2 sales_snapshot|amount: 20 → 18|jam|amount|-2');
  expect(why.text).toMatch(
    /The calculation totals was edited .*- select month, item, amount from .*\+ select month, item, amount \+ 2/,
  );
  expect((await download(why.linkTo('CSV'))).text).toContain('jam,amount,both,0,-2,2\n');
  expect((await download(`${JAN}/causes/download`)).text).toContain(
    'sales_snapshot,id=2,amount: 20 → 18,item=jam,amount,,-2\n',
  );
  expect((await download(review.linkTo('CSV'))).text).toContain('ham,removed,amount,7,,-7,-100.0\n');

  const sheets = await workbook(review.linkTo('Workbook for an auditor'));
  expect(sheets.Totals[1]).toEqual(['amount', '9007199254741020.10', '9007199254741117.11', 97.01, 91.01, 6]);
  expect(sheets.Versions[2].slice(0, 5)).toEqual([2, null, new Date('2024-03-02'), 'Data and logic changed', 3]);
  expect(sheets['Rows of version 1']).toContainEqual(['jan', 'ham', 7]);
  expect(sheets['Rows of version 2']).toContainEqual(['jan', '<b>oil', 102]);
  expect([sheets.Changes, sheets['Data and logic'], sheets['Source rows']].map(({ length }) => length)).toEqual([
    4, 5, 5,
  ]);
  expect(sheets['Changed formulas']).toContainEqual(['totals', 'added', expect.stringContaining('amount + 2')]);

  expect((await open(`${JAN}?from=2&to=1`)).rows('Changes')[0]).toBe('<b>oil|amount|102|Row removed|-102|-100.0%');
  expect((await open(`${JAN}?from=2&to=2`)).text).toContain('The two versions have the same values');
  expect((await open(`${JAN}/rows?version=1`)).rows('Rows')).toEqual([
    'ham|7',
    'jam|20',
    'tea|9,007,199,254,740,993.10',
  ]);
  expect((await open(`${JAN}/trail`)).rows('Versions')[0]).toMatch(
    /^Version 2\|2 Mar 2024, 00:00\|Data and logic changed\|9,007,199,254,741,117.11\|3\|/,
  );
  const faults = [`${JAN}?to=3`, `${JAN}x`, `${JAN}?to=x`, `${JAN}/why?to=1`, `${JAN}/rows/download?part=2`];
  for (const [index, url] of faults.entries())
    expect((await open(url)).status, url).toBe([404, 404, 400, 400, 404][index]);
  expect((await open(`${JAN}/changes`)).rows('Changes')).toEqual(review.rows('Changes'));

  if (driver !== 'pg') return;
  // A kept explanation must not outlive an erasure.
  expect(why.text).toContain('id=5');
  await project.annals('erase', 'sales_snapshot', '5', '--delete-rows', '--by', 'ana', '--reason', 'asked', '--yes');
  const after = await open(`${JAN}/why`);
  expect(after.text).toContain('cannot be split');
  expect(after.text).not.toContain('id=5');
});

test('the forms follow the signatures, and pin what the page shows', async () => {
  const project = await salesProject(
    salesReport({ period: 'month', key: 'item', approvers: ['ana', 'ben', 'cho'], quorum: 2, materiality: 5 }),
  );
  await project.build();
  const { open } = await periodReader(project);
  const first = await open(JAN);
  const [{ digest }] = (await project.annals('versions', 'sales', 'jan')).versions;
  expect(first.text).toContain('No version is approved. It needs the signatures of 2 of ana, ben and cho.');
  expect(first.rows('Rows')).toEqual(['jam|20', 'tea|10']);
  expect(first.buttons).toEqual(['Sign version 1', 'Reject version 1']);
  expect(first.subjects).toEqual([{ report: 'sales', period: ['jan'], version: 1, digest }]);
  const viewer = await periodReader(project, { maySign: () => false });
  expect((await viewer.open(JAN)).buttons).toEqual([]);

  await project.annals('approve', 'sales', 'jan', '1', '--by', 'ANA', '--comment', '=1+1 <i>');
  const signed = await open(JAN);
  expect(signed.buttons).toEqual(['Withdraw my signature', 'Reject version 1']);
  expect(signed.text).toMatch(/1 of 2 signed .*=1\+1 <i> ben has not signed cho has not signed/);
  await project.annals('approve', 'sales', 'jan', '1', '--by', 'ben');
  expect((await open(JAN)).buttons).toEqual(['Revoke version 1']);

  await project.sql('update app.sales set amount = 11 where id = 1');
  await project.build();
  expect((await open(JAN)).text).toContain('Version 2 differs from the approved one by less than is material');
  await project.sql('update app.sales set amount = 50 where id = 1');
  await project.build();
  await project.annals('reject', 'sales', 'jan', '3', '--by', 'cho', '--comment', 'Too high');
  const rejected = await open(JAN);
  expect(rejected.text).toContain(
    'cho rejected version 3: Too high Version 1 is the correct one, approved by ana and ben',
  );
  expect(rejected.text).toMatch(/jan Change rejected .* The names ana and ben are not verified: .* one person could/);
  expect(rejected.rows('Changes')).toEqual(['tea|amount|10|50|+40|+400.0%']);
  expect(rejected.buttons).toEqual(['Sign version 3', 'Revoke version 1']);
  expect(rejected.subjects.map(({ version }) => version)).toEqual([3, 1]);
  const older = await open(`${JAN}?to=2`);
  expect(older.text).toContain('This is not the latest version');
  expect(older.subjects[0].version).toBe(2);

  expect((await open(`${JAN}/trail`)).text).toMatch(
    /cho rejected version 3 .* ben approved version 1 .* ANA signed version 1/,
  );
  expect((await open(`${JAN}/trail?trail_q=high`)).text).not.toContain('ben approved');
  expect((await viewer.download(`${JAN}/trail/download`)).text).toContain(`,ANA,no,signed,1,'=1+1 <i>,${digest},`);
  const { Summary } = await viewer.workbook(`${JAN}/workbook/download`);
  expect(Object.fromEntries(Summary)).toMatchObject({
    Status: 'Change rejected',
    'Approved version': '1',
    'Approved by': 'ana and ben',
    Names: expect.stringContaining('ana and ben are not verified'),
    Compared: 'Version 1 with version 3',
  });

  for (const by of ['ana', 'ben']) await project.annals('approve', 'sales', 'jan', '3', '--by', by);
  expect((await open(JAN)).rows('Changes')).toEqual(rejected.rows('Changes'));

  const ids = Array.from({ length: 2100 }, (_, index) => `\n${index + 101}`);
  project.write(totals(`select month, item, amount + 1 as amount from ${CURRENT_SALES} and id not in (${ids})`));
  await project.build();
  const long = await open(`${JAN}/why`);
  expect(long.text).toMatch(/Too many lines differ .* - select month, item, amount from .* 1–500 of 2,10\d/);
  expect((await open(long.linkTo('Last'))).text).toContain('+ 2199, + 2200)');
});
