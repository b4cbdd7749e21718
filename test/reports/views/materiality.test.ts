import { expect, it } from 'vitest';
import { listReports } from '../../../lib/ledger/report-versions.js';
import { loadProject } from '../../../lib/project/load-project.js';
import { headlineFigures, readRestatements } from '../../../lib/reports/read/restated.js';
import { DRIVERS } from '../../support/databases.js';
import { sources, testProject } from '../../support/project.js';
import { salesProject, salesReport, totals } from '../../support/reports.js';

type Row = readonly [item: string, amount: string | null, note?: string];
type Case = readonly [approved: readonly Row[], latest: readonly Row[], moved: string, material: boolean];

/** Each case is a period: its first rows are approved, and its second rows are recorded after that. */
async function restate(report: object, cases: Record<string, Case>, driver?: (typeof DRIVERS)[number]) {
  const project = await testProject({
    ...(driver && { driver }),
    files: {
      ...sources('sales'),
      ...totals("select * from {{ source('app', 'sales') }}"),
      ...salesReport({ period: 'month', figures: 'amount', approvals: 'signed', ...report }),
      'seeds/signed.csv': `month,correct_version\n${Object.keys(cases)
        .map((name) => `${name},1\n`)
        .join('')}`,
    },
  });
  const load = async (side: 0 | 1) => {
    const rows = Object.entries(cases).flatMap(([month, sides]) =>
      sides[side].map(([item, amount, note]) => ({ month, item, amount, note })),
    );
    await project.sql(`
      create table if not exists app.sales (month text, item text, amount numeric, note text);
      truncate app.sales;
      insert into app.sales select * from jsonb_populate_recordset(null::app.sales, '${JSON.stringify(rows)}')`);
    const { nodes } = await project.annals('build');
    return nodes.find(({ kind }: { kind: string }) => kind === 'report');
  };
  await load(0);
  const node = await load(1);
  const judged = async () =>
    Object.fromEntries(
      (await project.sql('select month, amount_moved, material from analytics_history.sales_restatements')).map(
        ([month, ...rest]) => [month, rest],
      ),
    );
  const expected = Object.fromEntries(
    Object.entries(cases).map(([name, [, , moved, material]]) => [name, [moved, String(material)]]),
  );
  return { ...project, node, judged, expected };
}

const rows = (...amounts: (string | null)[]): Row[] => amounts.map((amount, at) => [`item ${at}`, amount]);

it.each(DRIVERS)(
  'holds each kind of change to an amount, and announces only the material ones (%s)',
  async (driver) => {
    const cases: Record<string, Case> = {
      below: [rows('1000'), rows('1099.99'), '99.99', false],
      exactly: [rows('0.1'), rows('100.1'), '100.0', true],
      huge: [rows('90071992547409930'), rows('90071992547410029'), '99', false],
      fall: [rows('1000'), rows('900'), '100', true],
      offsetting: [rows('500', '500'), rows('600', '400'), '100', true],
      small_offsetting: [rows('500', '500'), rows('560', '440'), '60', false],
      many_small: [rows('1', '1', '1'), rows('41', '41', '41'), '120', true],
      small_row_added: [rows('1000'), rows('1000', '5'), '5', false],
      large_row_removed: [rows('1000', '-200'), rows('1000'), '200', true],
      vanished: [rows('1000'), [], '1000', true],
      null_to_zero: [rows(null), rows('0'), '0', false],
      null_to_much: [rows(null), rows('300'), '300', true],
      not_a_number: [rows('1'), rows('NaN'), 'NaN', true],
      text_only: [[['tea', '1', 'old']], [['tea', '1', 'new']], '0', true],
    };
    const project = await restate({ key: 'item', materiality: 100 }, cases, driver);
    expect(await project.judged()).toEqual(project.expected);

    const material = Object.keys(cases).filter((name) => cases[name]?.[3]);
    const events = await project.sql(`
    select event->>'period' from annals.entries, jsonb_array_elements(details->'events') as event
    where event->>'type' = 'restated'`);
    expect(events.flat().sort()).toEqual(material.sort());
    expect(project.node).toMatchObject({ immaterial: 5, warnings: [expect.stringContaining('and 4 more')] });
    expect(project.node.warnings[0]).not.toContain('below');

    await project.sql('delete from annals.report_comparisons');
    expect(await project.judged()).toEqual(project.expected);
  },
);

it('takes a share of the size of the approved rows, whatever their signs', async () => {
  const project = await restate(
    { key: 'item', materiality: '2.5 %' },
    {
      below: [rows('1000'), rows('1024.99'), '24.99', false],
      exactly: [rows('1000'), rows('1025'), '25', true],
      negative: [rows('-1000'), rows('-1010'), '10', false],
      sums_to_zero: [rows('1000', '-1000'), rows('1010', '-1010'), '10', false],
      from_zero: [rows('0'), rows('0.01'), '0.01', true],
      from_null: [rows(null), rows('0.01'), '0.01', true],
      beside_infinity: [rows('Infinity', '10'), rows('Infinity', '20'), '10', true],
    },
  );
  expect(await project.judged()).toEqual(project.expected);
});

it('pairs rows without a key by their text, and never nets those that it cannot tell apart', async () => {
  const tea = (...amounts: string[]): Row[] => amounts.map((amount) => ['tea', amount]);
  const project = await restate(
    { materiality: 100 },
    {
      paired: [rows('500', '500'), rows('505', '500'), '5', false],
      renamed: [[...rows('1'), ['tea', '500']], [...rows('1'), ['chai', '500']], '500', true],
      only_row_renamed: [[['tea', '1']], [['chai', '1']], '0', true],
      alike: [tea('500', '500', '7'), tea('900', '100', '7'), '1000', true],
      one_more_copy: [tea('7', '7'), tea('7', '7', '7'), '7', false],
    },
  );
  expect(await project.judged()).toEqual(project.expected);
});

it('adds small restatements up against the approved version, and follows the settings at once', async () => {
  const report = { period: 'month', key: 'item' };
  const project = await salesProject({
    ...totals('select month, item, amount, amount / 1000::float8 as ratio, amount::money as paid from app.sales'),
    ...salesReport({ ...report, materiality: { amount: 5, columns: { Ratio: { share: 0.9 } } } }),
  });
  /** A plan must judge the change as the build then does. */
  const raise = async (material: number) => {
    await project.sql('update app.sales set amount = amount + 3 where id in (1, 3)');
    const { status, stdout } = await project.cli('plan', '--fail-on-restated', '--json');
    expect([status, JSON.parse(stdout)]).toMatchObject([Math.sign(material), { restated: 2, material }]);
    return project.build();
  };
  const read = async () => {
    const [[scope]] = (await project.sql('select id from annals.scopes')) as [[string]];
    const [table] = await listReports(project.database, scope);
    if (!table) throw new Error('The report is missing.');
    return { table, byPeriod: Object.fromEntries(await readRestatements(project.database, table)) };
  };
  await project.build();
  for (const month of ['jan', 'feb']) await project.annals('approve', 'sales', month, '1');

  expect(await raise(0)).toMatchObject({ warnings: [], immaterial: 2 });
  expect((await project.cli('versions', 'sales')).stdout).toContain('restated, below materiality');
  const { table, byPeriod } = await read();
  expect([1, 2].map((rowCount) => headlineFigures(table, rowCount))).toEqual([['amount', 'ratio', 'paid'], []]);
  expect(byPeriod['["jan"]']).toEqual({
    approvedVersion: 1,
    version: 2,
    material: false,
    reached: [],
    rows: { added: 0, removed: 0, changed: 1, textChanged: 0 },
    figures: [],
  });
  expect(byPeriod['["feb"]']?.figures).toMatchObject([
    { column: 'amount', approved: '30', latest: '33', change: '3', moved: '3' },
    { column: 'ratio', change: '0.003' },
    { column: 'paid', change: '3.00' },
  ]);

  expect((await raise(2)).warnings).toEqual([expect.stringContaining('jan has a new version 3')]);
  expect((await project.annals('versions', 'sales', 'jan')).restatements).toMatchObject([
    { period: ['jan'], version: 3, material: true, reached: ['amount', 'paid'] },
  ]);

  project.write(salesReport({ ...report, figures: 'amount', materiality: { columns: { amount: 7, paid: 7 } } }));
  await project.build();
  expect((await read()).byPeriod['["jan"]']).toMatchObject({
    version: 3,
    reached: ['ratio'],
    figures: [{ column: 'amount', approved: '30', latest: '36' }],
  });

  await project.annals('approve', 'sales', 'jan', '2');
  await project.annals('approve', 'sales', 'feb', '3');
  expect(
    await project.sql('select month, approved_version, amount_change from analytics_history.sales_restatements'),
  ).toEqual([['jan', '2', '3']]);
});

it('reads materiality exactly as it is written, and refuses what it cannot mean', async () => {
  const project = await salesProject();
  const read = async (written: string) => {
    project.write({ 'annals.yml': `reports:\n  sales:\n    model: totals\n    materiality: ${written}\n` });
    const report = (await loadProject(project.root)).manifest.nodes['report.shop.sales'];
    return report?.kind === 'report' && report.materiality?.map(Object.values);
  };
  expect(await read('1000.10')).toEqual([[null, '1000.1', null]]);
  expect(await read('1000.0')).toEqual([[null, '1000', null]]);
  expect(await read('{amount: 0.0000001}')).toEqual([[null, '0.0000001', null]]);
  expect(await read('"12345678901234567.89"')).toEqual([[null, '12345678901234567.89', null]]);
  expect(await read('0.07%')).toEqual([[null, null, '0.0007']]);
  expect(await read('{amount: 0, share: 150%, columns: {a: 1%}}')).toEqual([
    [null, '0', '1.50'],
    ['a', null, '0.01'],
  ]);
  for (const [written, problem] of [
    ['1,000', 'without separators'],
    ['$500', 'without separators'],
    ['-5', 'must be an amount'],
    ['12345678901234567.89', 'put it in quotes'],
    ['{share: 5}', 'such as 2% or 0.02'],
    ['{amount: 5%}', 'must be an amount'],
    ['0.05', 'could be a share or an amount'],
    ['{columns: {ratio: 0.5, margin: 0.5}}', 'could be a share or an amount'],
    ['{revenue: 5}', 'columns: {units: 10}'],
    ['{percent: 5}', 'share: 2%'],
    ['[100, 5%]', '{amount: 1000, share: 2%'],
  ] as const) {
    await expect(read(written), written).rejects.toThrow(problem);
  }

  for (const [settings, problem] of [
    [{ figures: 'amont' }, 'Did you mean amount'],
    [{ figures: 'item' }, 'item in its figures, but that column is stored as text. Name any of: amount.'],
    [{ ignore: 'amount', materiality: { columns: { amount: 1 } } }, 'is ignored'],
  ] as const) {
    project.write(salesReport({ period: 'month', ...settings }));
    expect(await project.attempt()).toMatchObject({ status: 1, output: expect.stringContaining(problem) });
  }
});
