import { expect, it } from 'vitest';
import { sources, testProject } from '../support/project.js';

const yml = (...tests: object[]) => ({ 'models/unit.yml': JSON.stringify({ unit_tests: tests }) });
const statuses = (stdout: string) =>
  Object.fromEntries(JSON.parse(stdout).nodes.map(({ name, status }) => [name, status]));

// Each verdict is that of dbt 1.11.
const COMPARISONS = {
  any_order: [[{ i: 1 }, { i: 2 }, { i: 1 }], [{ I: 1 }, { i: 1 }, { i: 2 }], 'pass'],
  repeated: [[{ i: 1 }, { i: 1 }], [{ i: 1 }], 'fail'],
  none: [[], [], 'pass'],
  none_expected: [[{}], [], 'fail'],
  other_scale: [[{ n: '1.50' }], [{ n: 1.5 }], 'fail'],
  fixed_scale: [[{ m: 1.5 }], [{ m: 1.504 }], 'pass'],
  empty_text: [[{ t: null }], [{ t: '' }], 'fail'],
  null_text: [[{ t: null }], [{ t: 'null' }], 'fail'],
  quotes: [[{ t: "it's \\ :a $1" }], [{ t: "it's \\ :a $1" }], 'pass'],
  json_spaces: [[{ j: '{"a":1}' }], [{ j: '{"a": 1}' }], 'pass'],
  json_order: [[{ j: '{"a":1,"b":2}' }], [{ j: '{"b":2,"a":1}' }], 'fail'],
  hours: [[{ span: '24 hours' }], [{ span: '1 day' }], 'pass'],
  bad_value: [[{ i: 'x' }], [{ i: 1 }], 'error'],
  bad_input_column: [[{ x: 1 }], [{ i: null }], 'error'],
  bad_expected_column: [[{ i: 1 }], [{ i: 1, x: 1 }], 'error'],
  uneven_rows: [[{ i: 1 }, { i: 2 }], [{ i: 1, t: null }, { i: 2 }], 'error'],
} as const;

it.each(['pglite', 'data-api'] as const)('compares rows as dbt does, on %s', async (driver) => {
  const tests = Object.entries(COMPARISONS).map(([name, [given, rows]]) => ({
    name,
    model: 'm',
    given: [{ input: "source('app', 'up')", rows: given }],
    expect: { rows },
  }));
  const model = "with up as (select * from {{ source('app', 'up') }}) select * from up -- end";
  const { cli, sql } = await testProject({
    driver,
    files: { ...sources('up'), 'models/m.sql': model, ...yml(...tests) },
  });
  await sql('create table app.up (i int, t text, n numeric, m numeric(8, 2), j json, span interval)');
  const { stdout, output } = await cli('test', '--json');
  expect(statuses(stdout)).toEqual(Object.fromEntries(Object.entries(COMPARISONS).map(([name, c]) => [name, c[2]])));
  expect(output).toMatch(/missing: +\{n: 1\.5\}\s+unexpected: \{n: 1\.50\}/);
});

it('reads fixtures of every format, and follows overrides and versions', async () => {
  const eph = { input: "ref('eph')", format: 'sql', fixture: 'three' };
  const overrides = { vars: { rate: 10 }, env_vars: { E: 'e' }, macros: { inner: 'x', 'dbt.current_timestamp': 7 } };
  const incremental = (is_incremental: boolean, rows: object[]) => ({
    name: `incremental_${is_incremental}`,
    model: 'added',
    overrides: { macros: { is_incremental } },
    given: [
      { input: "ref('codes')", format: 'csv', rows: 'id,code\n1,\n5,"a,longer one"\n' },
      { input: 'this', rows: [{ id: 3 }] },
    ],
    expect: { rows },
  });
  const { annals, cli, sql } = await testProject({
    files: {
      'dbt_project.yml': 'name: shop\nvars: {rate: 2}\nunit_tests: {shop: {v: {unused: {+enabled: false}}}}\n',
      'seeds/codes.csv': 'id,code\n1,ab\n',
      'seeds/codes.yml': 'seeds: [{name: codes, config: {column_types: {code: varchar(2)}}}]',
      'macros/m.sql': '{% macro inner() %}i{% endmacro %}{% macro outer() %}{{ inner() }}{% endmacro %}',
      'models/eph.sql': "{{ config(materialized='ephemeral') }} select 1 as x",
      'models/m.sql': `{# is_incremental() {{ is_incremental() }} #}
        select x * {{ var('rate') }} as y, '{{ outer() }}{{ env_var('E', '') }}{{ env_var('F', 'f') }}' as t,
          {{ current_timestamp() }} as now from {{ ref('eph') }}`,
      'models/added.sql': `{{ config(materialized='incremental', full_refresh=false) }} select * from {{ ref('codes') }}
        {% if is_incremental() %} where id > (select max(id) from {{ this }}) {% endif %}`,
      'models/v_v1.sql': 'select 1 as v',
      'models/v_v2.sql': 'select 2 as v',
      'models/v.yml': 'models: [{name: v, versions: [{v: 1}, {v: 2}]}]',
      'tests/fixtures/three.sql': 'select {{ 1 + 2 }} as x',
      'tests/fixtures/more/out.csv': '\ufeffy,t,now\r\n30,xef,7\r\n',
      ...yml(
        { name: 'overridden', model: 'm', overrides, given: [eph], expect: { format: 'csv', fixture: 'out' } },
        { name: 'not_given', model: 'm', given: [], expect: { rows: [] } },
        { name: 'no_types', model: 'm', given: [{ input: "ref('eph')", rows: [] }], expect: { rows: [] } },
        incremental(true, [{ id: 5, code: 'a,longer one' }]),
        incremental(false, [{ code: null }, { code: 'a,longer one' }]),
        {
          ...incremental(false, []),
          name: 'of_seed',
          given: [{ input: "ref('codes')" }],
          expect: { format: 'sql', rows: "select 'ab' as code, 1 as id" },
        },
        { name: 'each', model: 'v', given: [], expect: { rows: [{ v: 1 }] } },
        { name: 'one', model: 'v', versions: { exclude: [1] }, given: [], expect: { rows: [{ v: 2 }] } },
        { name: 'unused', model: 'v', given: [], expect: { rows: [] } },
      ),
    },
  });
  await annals('build', '--exclude-resource-type', 'unit_test');
  const history = 'select (select count(*) from annals.batches), count(*) from analytics.added';
  const before = await sql(history);
  expect(statuses((await cli('test', '-s', 'test_type:unit', '--json')).stdout)).toEqual({
    overridden: 'pass',
    not_given: 'error',
    no_types: 'error',
    incremental_true: 'pass',
    incremental_false: 'pass',
    of_seed: 'pass',
    each_v1: 'pass',
    each_v2: 'fail',
    one_v2: 'pass',
  });
  expect(await sql(history)).toEqual(before);
  for (const selection of ['unit_test:shop.one', 'test_name:one', 'one', 'v.v2,test_type:unit,unit_test:o*']) {
    expect((await cli('ls', '-s', selection)).stdout).toBe('unit_test.shop.v.one_v2\n');
  }
});

it('reads unquoted times, padding and empty cells as dbt does', async () => {
  const given = (rows: string) => `given: [{input: "source('app', 'up')", ${rows}}]`;
  const { cli, sql } = await testProject({
    files: {
      ...sources('up'),
      'models/m.sql': "select t, t::char(2) as c from {{ source('app', 'up') }}",
      'models/twice.sql': 'select 1 as a, 2 as b, 3 as b',
      'models/unit.yml': `unit_tests:
        - {name: as_written, model: m, ${given('rows: [{t: 2026-01-02 03:04:05}]')}, expect: {rows: [{t: '2026-01-02 03:04:05'}]}}
        - {name: respelt, model: m, ${given('rows: [{t: 2026-1-2 3:04:05.5 -5}, {t: 2026-01-02}]')},
           expect: {rows: [{t: '2026-01-02T03:04:05.500000-05:00'}, {t: '2026-01-02'}]}}
        - {name: unpadded, model: m, ${given('rows: [{t: a}]')}, expect: {rows: [{c: a}]}}
        - {name: padded, model: m, ${given(`format: csv, rows: "t\\na\\n\\n\\"\\""`)}, expect: {rows: [{c: 'a '}, {c: null}]}}
        - {name: two_columns, model: twice, given: [], expect: {rows: [{a: 1}]}}`,
    },
  });
  await sql('create table app.up (t text)');
  expect(statuses((await cli('test', '--json')).stdout)).toEqual({
    as_written: 'fail',
    respelt: 'pass',
    unpadded: 'fail',
    padded: 'pass',
    two_columns: 'error',
  });
});

it('runs after what its model waits for, and holds back the model and all below it', async () => {
  const given = [{ input: "ref('up')", rows: [{ id: 2 }] }];
  const { annals, cli, sql } = await testProject({
    files: {
      'models/up.sql': 'select 1 as id',
      'models/wrong.sql': "{{ config(materialized='ephemeral') }} select id + 1 as id from {{ ref('up') }}",
      'models/below.sql': "select * from {{ ref('wrong') }}",
      'models/writes.sql': "select app.write() as id from {{ ref('up') }}",
      'models/right.sql': `{{ config(materialized='table') }}{% do run_query('create temp table two as select 2 as id') %}
        select id from two join {{ ref('up') }} using (id)`,
      'tests/of_wrong.sql': "select from {{ ref('wrong') }} where false",
      ...yml(
        ...['wrong', 'right', 'writes'].map((model) => ({
          name: `${model}_id`,
          model,
          given,
          expect: { rows: [{ id: 2 }] },
        })),
      ),
    },
  });
  await sql(`create table app.log (n int);
    create function app.write() returns int language sql as 'insert into app.log values (2) returning n'`);
  const expected = {
    up: 'success',
    wrong_id: 'fail',
    below: 'skipped',
    of_wrong: 'skipped',
    writes_id: 'error',
    writes: 'skipped',
    right_id: 'pass',
    right: 'success',
  };
  expect(statuses((await cli('build', '--dry-run', '--json')).stdout)).toEqual(expected);
  expect(statuses((await cli('build', '--json')).stdout)).toEqual(expected);
  expect(await sql('table app.log')).toEqual([]);
  await annals('run', '-s', 'below');
});

it.each([
  [{ model: 'mm' }, /no model named mm\. Did you mean m/],
  [{ expect: {} }, /expect needs rows/],
  [{ expected: {} }, /expected/],
  [{ expect: { rows: 'a\n1' } }, /format: csv or sql/],
  [{ expect: { format: 'csv', fixture: 'absent' } }, /no file absent.csv/],
  [{ given: [{ input: "ref('m')" }] }, /Only a CSV seed/],
  [{ versions: { include: [1] } }, /no version of m/],
  [{ model: 'added' }, /needs overrides/],
  [{ model: 'added', overrides: { macros: { is_incremental: true } } }, /"input: this"/],
])('stops the parse at %j', async (change, message) => {
  const { cli } = await testProject({
    files: {
      'models/m.sql': 'select 1',
      'models/added.sql': 'select {{ is_incremental() }}',
      ...yml({ name: 't', model: 'm', given: [], expect: { rows: [] }, ...change }),
    },
  });
  const { status, output } = await cli('ls');
  expect([status, output]).toEqual([2, expect.stringMatching(message)]);
});
