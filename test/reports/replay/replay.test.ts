import { describe, expect, test } from 'vitest';
import { volatileFunction } from '../../../lib/reports/replay/obstacles.js';
import { DRIVERS } from '../../support/databases.js';
import { CURRENT_SALES, incomeStory, JANUARY, salesProject, salesReport, totals } from '../../support/reports.js';

const replay = (logic: number, data: number) => [
  'replay',
  'sales',
  'jan',
  '--logic-of',
  `${logic}`,
  '--data-of',
  `${data}`,
];

describe('replay', () => {
  test.each(DRIVERS)('needs neither the models nor the sources, and writes nothing (%s)', async (driver) => {
    const { annals, write, sql, cli } = await incomeStory({ driver });
    write({ 'annals.yml': null, 'models/fct_income.sql': null, 'models/stg_costs.sql': null });
    await sql('drop schema app, analytics cascade');
    const counts = 'select (select count(*) from annals.runs), (select count(*) from pg_class)';
    const before = await sql(counts);
    const run = (logic: string, data: string) =>
      annals('replay', 'income', JANUARY, '--logic-of', logic, '--data-of', data);
    expect(await run('1', '1')).toMatchObject({ reproduces: 1 });
    expect(await run('1', '3')).toMatchObject({ reproduces: 2 });
    expect(await run('3', '1')).toMatchObject({
      reproduces: null,
      rows: [{ income: '300' }, { income: '101' }, { income: '201' }],
    });
    const { stdout } = await cli('explain', 'income', JANUARY, '--from', '1');
    expect(stdout).toMatch(/clothing +income +100 +52 +-48 +-50 +\+2\n/);
    expect(stdout).toMatch(
      /costs_snapshot +cost_id=3 +month_year: Junkuary 2022 → January 2022 +clothing +income +-50\n/,
    );
    expect(stdout).toContain('- select cost_id, month_year, product_category, cost + tax as final_cost');
    expect(stdout).not.toContain('run_timestamp');
    expect(await sql(counts)).toEqual(before);
  });

  test('follows what a stale table had read, not what is there now', async () => {
    const { build, sql, annals, write } = await salesProject({
      'models/stale.sql': `{{ config(materialized='table') }} select item, month, amount from ${CURRENT_SALES}`,
      ...totals(`select month, item, amount, was as old from {{ ref('sales_snapshot') }}
        join (select item, month, amount as was from {{ ref('stale') }}) as earlier using (item, month)
        where dbt_valid_to is null`),
    });
    await build();
    await sql('update app.sales set amount = 11 where id = 1');
    write({
      'models/stale.sql': `{{ config(materialized='table') }} select item, month, 0 as amount from ${CURRENT_SALES}`,
    });
    await build('--exclude', 'stale');
    expect(await annals(...replay(2, 2))).toMatchObject({ reproduces: 2, rows: [{}, { amount: '11', old: '10' }] });
    expect((await annals('versions', 'sales', 'jan')).versions[1]).toMatchObject({ cause: 'data', logic: 1 });
  });

  test('seeds and vars are logic, and inputs keep their names', async () => {
    const { build, write, annals, versions } = await salesProject({
      'seeds/rates.csv': 'item,rate\ntea,2\njam,3\n',
      'models/kept.sql': `{{ config(materialized='ephemeral') }} select * from ${CURRENT_SALES}`,
      ...totals(`with sales_snapshot as (select 1) select month, rates.item, amount * rates.rate + {{ var('fee', 0) }} as amount
        from {{ ref('kept') }} as kept join {{ ref('rates') }} on rates.item = kept.item -- the end`),
    });
    await build();
    write({ 'seeds/rates.csv': 'item,rate\ntea,2\njam,4\n' });
    await build();
    await build('--vars', '{fee: 1}');
    expect(await versions()).toEqual(['feb 1', 'feb 2 logic', 'jan 1', 'jan 2 logic', 'jan 3 logic']);
    expect(await annals(...replay(1, 1))).toMatchObject({ reproduces: 1 });
    expect(await annals('explain', 'sales', 'jan', '--from', '1', '--to', '2')).toMatchObject({
      changes: [{ key: { item: 'jam' }, data: '0', logic: '20' }],
      logic: [{ name: 'rates', kind: 'seed', diff: expect.stringContaining('-jam,3\n+jam,4') }],
    });
  });

  test('old logic runs on a snapshot whose column was renamed and widened since', async () => {
    const { build, write, sql, annals } = await salesProject();
    await build();
    await sql('alter table app.sales rename amount to net; alter table app.sales alter net type numeric');
    await sql('update app.sales set net = 10.5 where id = 1');
    const config = {
      unique_key: 'id',
      strategy: 'check',
      check_cols: 'all',
      meta: { annals: { renamed: { amount: 'net' } } },
    };
    write({
      'snapshots/sales.yml': JSON.stringify({
        snapshots: [{ name: 'sales_snapshot', relation: "source('app', 'sales')", config }],
      }),
      ...totals(`select month, item, net as amount from ${CURRENT_SALES}`),
    });
    await build();
    expect(await annals(...replay(1, 1))).toMatchObject({ reproduces: 1 });
    expect((await annals('explain', 'sales', 'jan')).changes).toMatchObject([{ data: '0.5', logic: '0.0' }]);
  });

  test('refuses logic that reads a column which the older data did not have', async () => {
    const { build, write, sql, cli } = await salesProject();
    await build();
    await sql('alter table app.sales add tax int default 1');
    write(totals(`select month, item, amount - tax as amount from ${CURRENT_SALES}`));
    await build();
    expect(await cli(...replay(2, 1))).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('sales_snapshot.tax'),
    });
  });

  test.each([
    [
      'a live source',
      totals("select month, item, amount from {{ source('app', 'sales') }}"),
      'app.sales, which keeps no past.\nFor later versions, add this line to the report in annals.yml:\n\n  track: true',
      'track: true',
    ],
    [
      'an incremental model',
      totals(
        `select month, item, amount from ${CURRENT_SALES} {% if is_incremental() %} and false {% endif %}`,
        'incremental',
      ),
      'track: true',
    ],
    [
      'now() in a macro',
      {
        'macros/m.sql': '{% macro today() %}NOW (){% endmacro %}',
        ...totals(`select month, item, amount from ${CURRENT_SALES} and {{ today() }} > '2000-01-01'`),
      },
      'totals calls now()',
    ],
  ])(
    'a report on %s gets versions, but replay and doctor say what is in the way',
    async (_name, files, said, advised = said) => {
      const { build, cli, versions } = await salesProject(files);
      await build();
      expect(await versions()).toEqual(['feb 1', 'jan 1']);
      expect(await cli(...replay(1, 1))).toMatchObject({
        status: 1,
        stdout: '',
        stderr: expect.stringContaining(said),
      });
      expect(await cli('doctor')).toMatchObject({ status: 0, stdout: expect.stringContaining(advised) });
    },
  );

  test('the clock in a comment or a string is no obstacle', async () => {
    const { build, annals } = await salesProject(
      totals(`select month, item, 'now()' as "current_date" from ${CURRENT_SALES} -- now()`),
    );
    await build();
    expect(await annals(...replay(1, 1))).toMatchObject({ reproduces: 1 });
    const { findings } = await annals('doctor');
    expect(findings.filter(({ check }) => check === 'replay')).toMatchObject([{ status: 'ok' }]);
  });

  test.each([
    ['select month, item, amount from app.sales', 'reads app.sales by name'],
    [`select month, item, app.rate() from ${CURRENT_SALES}`, 'calls app.rate()'],
  ])('what goes around ref is found: %s', async (query, said) => {
    const { build, cli, sql } = await salesProject(totals(query));
    await sql('create function app.rate() returns bigint stable language sql as $$ select count(*) from app.sales $$');
    await build();
    expect((await cli(...replay(1, 1))).stderr).toContain(said);
  });

  test('a version that a hook made is not reproduced, and its logic is not trusted on other data', async () => {
    const hook = "{{ config(post_hook='update {{ this }} set amount = amount + 1') }}";
    const { build, cli, sql, annals } = await salesProject(
      totals(`${hook} select month, item, amount from ${CURRENT_SALES}`),
    );
    await build();
    await sql('update app.sales set amount = 0');
    await build();
    expect(await cli(...replay(1, 1))).toMatchObject({ status: 1, stdout: expect.stringContaining('Not reproduced') });
    expect(await cli(...replay(1, 2))).toMatchObject({ status: 1, stdout: '' });
    expect(await annals('explain', 'sales', 'jan')).toMatchObject({
      obstacles: [{ code: 'not_reproduced' }],
      changes: [
        { change: '-20', data: null },
        { change: '-10', data: null },
      ],
    });
  });
});

test.each([
  ['current_date - 1', 'current_date'],
  ["date 'today'", 'now()'],
  ["cast('now' as timestamp)", 'now()'],
  ['age(born)', 'age()'],
  ['{{ dbt.current_timestamp() }}', 'current_timestamp'],
  ['gen_random_uuid()', 'gen_random_uuid()'],
  ['age(died, born)', undefined],
  ["status = 'today'", undefined],
  ['snow(1), {{ modules.datetime.datetime.now() }}', undefined],
])('%s is unsteady by %s', (code, call) => {
  expect(volatileFunction('m', `select ${code}`)[0]?.message.match(/calls (\S+),/)?.[1]).toBe(call);
});

test('names that annals uses itself, and those that need quotes, are safe as columns', async () => {
  const names = ['period', 'source', 'key', 'side', 'stored', 'cells', 'spelling', '__proto__', 'A "b" %s :c'];
  const columns = names.map((name) => `amount as "${name.replaceAll('"', '""')}"`);
  const { build, sql, annals } = await salesProject({
    ...totals(`select month as comment, item as name, ${columns} from ${CURRENT_SALES}`),
    ...salesReport({ period: 'comment', key: 'NAME', approvals: 'signed' }),
  });
  await build();
  await sql('update app.sales set amount = 11 where id = 1');
  await build();
  await annals('approve', 'sales', 'jan', '1', '--comment', 'fine');
  expect(await sql('select comment, approval_comment from analytics.signed')).toEqual([['jan', 'fine']]);
  expect((await annals('explain', 'sales', 'jan')).changes).toMatchObject(
    names.map((column) => ({ column, data: '1' })),
  );
  expect(Object.keys((await annals(...replay(2, 2))).rows[0])).toEqual(['comment', 'name', ...names]);
});

describe('explain', () => {
  test('does not blame the logic for what an erasure took from the newer data', async () => {
    const project = await salesProject();
    await project.build();
    await project.sql(`insert into app.sales values (4, 'jan', 'pie', 5)`);
    await project.build();
    await project.annals('erase', 'sales_snapshot', '4', '--only-here', '--reason', 'asked', '--yes');
    expect(await project.annals('explain', 'sales', 'jan')).toMatchObject({
      added: [{ cause: null }],
      obstacles: [{ code: 'not_reproduced' }],
    });
    const { status, output } = await project.cli('replay', 'sales', 'jan', '--logic-of', '1', '--data-of', '2');
    expect([status, output]).toEqual([1, expect.stringContaining('cannot be replayed exactly')]);
  });

  test('splits in decimal arithmetic, and says why rows and words changed', async () => {
    const model = (factor: string, word: string, filter = '') =>
      totals(
        `select month, item, amount * ${factor} as exact, amount / 100::float8 as ratio, ${word} as word from ${CURRENT_SALES} ${filter}`,
      );
    const { build, sql, write, annals } = await salesProject(model('1000000000000000000.01', 'item'));
    await build();
    await sql("update app.sales set amount = 30 where id = 1; insert into app.sales values (4, 'jan', 'egg', 1)");
    write(model('1000000000000000000.02', 'upper(item)', "and item <> 'jam'"));
    await build();
    expect(await annals('explain', 'sales', 'jan')).toMatchObject({
      changes: [
        { key: { item: 'tea' }, column: 'exact', data: '20000000000000000000.20', logic: '0.30', cause: 'both' },
        { column: 'ratio', change: '0.2', data: '0.2', logic: '0.0', cause: 'data' },
        { column: 'word', from: 'tea', to: 'TEA', data: null, logic: null, cause: 'logic' },
      ],
      added: [{ key: { item: 'egg' }, cause: 'data' }],
      removed: [{ key: { item: 'jam' }, cause: 'logic' }],
      causes: [
        { input: 'sales_snapshot', key: { id: '1' }, columns: [{ column: 'amount', from: '10', to: '30' }] },
        { input: 'sales_snapshot', key: { id: '4' }, change: 'added' },
      ],
    });
  });

  test('without a key, rows are paired by their words, and those that cannot be are listed whole', async () => {
    const { build, sql, annals } = await salesProject(salesReport({ period: 'month' }));
    await sql("insert into app.sales values (4, 'jan', 'jam', 20), (5, 'jan', 'jam', 20)");
    await build();
    await sql('update app.sales set amount = amount + 1 where id in (1, 4)');
    await build();
    expect(await annals('explain', 'sales', 'jan')).toMatchObject({
      changes: [{ key: { item: 'tea' }, data: '1' }],
      added: [{ row: { item: 'jam', amount: '21' }, cause: 'data' }],
      removed: [{ row: { item: 'jam', amount: '20' }, cause: 'data' }],
    });
  });

  test('explains a period that vanished, and has nothing to say of a first version', async () => {
    const { build, sql, annals, cli } = await salesProject();
    await build();
    await sql("delete from app.sales where month = 'feb'");
    await build();
    expect((await annals('explain', 'sales', 'feb')).removed).toMatchObject([{ key: { item: 'tea' }, cause: 'data' }]);
    expect(await annals('replay', 'sales', 'feb', '--logic-of', '2', '--data-of', '2')).toMatchObject({
      reproduces: 2,
      rows: [],
    });
    expect(await cli('explain', 'sales', 'jan')).toMatchObject({ status: 2 });
  });
});
