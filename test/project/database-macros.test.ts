import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { renderHost } from '../../lib/engine/render-host.js';
import { migrate } from '../../lib/ledger/migrate.js';
import { openTestDatabase, type TestDatabase } from '../support/databases.js';
import { manifestOf, rendered, renderNamed, rowsOf, SOURCES } from '../support/project-templates.js';

let opened: TestDatabase;
beforeAll(async () => {
  opened = await openTestDatabase('pglite');
  await migrate(opened.database);
  await rowsOf(
    opened.database,
    `create schema app;
     create table app.orders (id bigint, code varchar(5), total numeric(30, 2), "Note" text);
     insert into app.orders values (1, 'a', 1, 'x'), (1, 'it''s', 2, null), (null, 'z', 3, 'x'), (null, null, 4, 'x');

     create schema analytics;
     create table analytics.tiers (id int, tier text, dbt_valid_from timestamp, dbt_valid_to timestamp, dbt_is_deleted text);
     insert into analytics.tiers values
       (1, 'free', '2026-01-01', '2026-02-01', 'False'), (1, 'pro', '2026-02-01', '2026-04-01', 'False'),
       (1, 'pro', '2026-04-01', null, 'True'), (2, 'free', '2026-01-01', null, null);
     create table analytics.homes (person int, city text, starts date, ends date);
     insert into analytics.homes values
       (1, 'Oslo', '2026-01-15', '2026-02-01'), (1, 'Rome', '2026-02-01', '2026-03-01'),
       (1, 'Bern', '2026-03-01', '9999-12-31'), (2, 'Lima', '2025-01-01', '9999-12-31')`,
  );
});
afterAll(() => opened.close());

function host() {
  return renderHost({
    project: { manifest: {} },
    database: opened.database,
    databaseName: opened.name,
    settings: { TimeZone: 'UTC' },
    selected: [],
    fullRefresh: false,
    log: () => {},
    run: { id: 'run-1', clock: '2026-01-01T00:00:00.000000Z', command: 'build' },
  });
}

async function resultOf(text, files = {}) {
  return rowsOf(opened.database, await rendered(text, files, host()));
}

describe('queries from a template', () => {
  test('give exact values by position and by name', async () => {
    const text = `
      {% set t = run_query("select 9007199254740993 as i, 12345678901234567890.10 as n, true as b, null as z,
        timestamptz '2026-01-01 00:00:00.000001+00' as at, date 'infinity' as d") %}
      {% if execute %}{% set r = t.rows[0] %}
        {{ r.i + 1 }} {{ r['n'] * 2 }} {{ r.n / 3 }} {{ r.n > 1 }} {{ r[2] }} {{ r.z }} {{ r.at }} {{ r.d }}
        {{ t.columns['i'].values() }} {{ t.column_names[-1] }} {{ t | length }}
      {% endif %}`;
    expect(await rendered(text, {}, host())).toBe(
      '9007199254740994 24691357802469135780.20 4115226300411522630.033333333 True True None ' +
        '2026-01-01 00:00:00.000001+00:00 infinity (9007199254740993,) d 1',
    );
  });

  test('run through statement, and not at the parse', async () => {
    const text = `{% call statement('s', fetch_result=true) %}select 1, 'a'{% endcall %}{{ load_result('s')['data'] }}`;
    expect(await rendered(text, {}, host())).toBe("[(1, 'a')]");
  });

  test('the adapter describes, makes and drops', async () => {
    const text = `
      {% for c in adapter.get_columns_in_relation(source('app', 'orders')) %}{{ c.quoted }} {{ c.data_type }} {{ c.is_number() }}, {% endfor %}
      {% set made = api.Relation.create(schema='extra', identifier='v') %}
      {% do adapter.create_schema(made) %}{% do run_query('create view ' ~ made ~ ' as select 1') %}
      {{ adapter.get_relation(none, 'extra', 'v').is_view }} {{ adapter.list_relations(none, 'extra') | length }}
      {% do adapter.drop_relation(made) %}{{ load_relation(made) }}`;
    expect(await rendered(text, SOURCES, host())).toBe(
      '"id" bigint True, "code" character varying(5) False, "total" numeric(30,2) True, "Note" text False, True 1 None',
    );
  });
});

test.each([
  [`dateadd('quarter', -1, "date '2026-05-31'")`, '2026-02-28 00:00:00'],
  [`last_day("date '2024-01-05'", 'quarter')`, '2024-03-31'],
  [`datediff("'2025-12-31'", "'2026-01-01'", 'year')`, '1'],
  [`datediff("'2026-04-01'", "'2025-12-31'", 'quarter')`, '-2'],
  [`datediff("'2026-01-03'", "'2026-01-04'", 'week')`, '1'],
  [`datediff("'2026-01-04'", "'2026-01-10'", 'week')`, '0'],
  [`datediff("'2026-01-01 23:59'", "'2026-01-03'", 'day')`, '2'],
  [`datediff("'2026-01-01 00:59:59'", "'2026-01-01 01:00'", 'hour')`, '1'],
  [`datediff("'2026-01-01'", "'2026-01-01 00:00:01.5'", 'millisecond')`, '1500'],
  [`split_part("'a,b,c'", "','", -1)`, 'c'],
  [`hash(dbt.concat(["'a'", "''"]))`, '0cc175b9c0f1b6a831c399e269772661'],
  [`listagg('n::text', "'-'", 'order by n desc', 2) ~ ' from generate_series(1, 3) as n'`, '3-2'],
  ['array_append(dbt.array_construct(), 1)', '{1}'],
  ['date(2026, 2, 3)', '2026-02-03'],
])('dbt.%s', async (call, expected) => {
  expect(await resultOf(`select {{ dbt.${call} }}`)).toEqual([[expected]]);
});

test('dbt.date_spine leaves out its end', async () => {
  expect(
    await resultOf(
      `select date_day::date from ({{ dbt.date_spine('day', "date '2026-01-30'", "date '2026-02-01'") }}) as s`,
    ),
  ).toEqual([['2026-01-30'], ['2026-01-31']]);
});

test.each([
  ['id', 'not_null', [[null], [null]]],
  ['id', 'unique', [['1', '2']]],
  ['id', '{unique: {config: {where: "total > 1"}}}', []],
  ['code', `{accepted_values: {values: [a, "it's"]}}`, [['z', '1']]],
  ['id', '{accepted_values: {arguments: {values: [2], quote: false}}}', [['1', '2']]],
  ['total', `{relationships: {to: "source('app', 'orders')", field: id}}`, [['2.00'], ['3.00'], ['4.00']]],
  ['total', `{at_most: {most: "{{ var('most', 3) }}"}}`, [['4.00']]],
  ['Note, quote: true', 'not_null', [[null]]],
])('the test of %s by %s finds the failing rows', async (column, declared, failing) => {
  const manifest = await manifestOf({
    'models/s.yml': `sources: [{name: app, tables: [{name: orders, columns: [{name: ${column}, tests: [${declared}]}]}]}]`,
    'tests/generic/at_most.sql':
      '{% test at_most(model, column_name, most) %}select {{ column_name }} from {{ model }} where {{ column_name }} > {{ most + 0 }}{% endtest %}',
  });
  const id = Object.keys(manifest.nodes).find((key) => key.startsWith('test.'));
  expect((await rowsOf(opened.database, (await renderNamed(manifest, id, host())).sql)).toSorted()).toEqual(failing);
});

describe('history macros', () => {
  const files = {
    ...SOURCES,
    'snapshots/s.yml': `
snapshots:
  - name: tiers
    relation: source('app', 'orders')
    config: {unique_key: id, strategy: check, check_cols: all}
  - name: homes
    relation: source('app', 'orders')
    config:
      unique_key: person
      strategy: check
      check_cols: all
      dbt_valid_to_current: to_date('9999-12-31')
      snapshot_meta_column_names: {dbt_valid_from: starts, dbt_valid_to: ends}`,
  };

  test.each([
    ['tiers', 'tier', "'2025-12-31'", []],
    ['tiers', 'tier', 'run_started_at', ['free', 'free']],
    ['tiers', 'tier', "'2026-02-01'", ['pro', 'free']],
    ['tiers', 'tier', "'2026-02-01T00:30:00+01:00'", ['free', 'free']],
    ['tiers', 'tier', `"date '2026-03-31' + 1"`, ['free']],
    ['homes', 'city', "'2026-02-28 23:59'", ['Rome', 'Lima']],
    ['homes', 'city', `"'infinity'"`, ['Bern', 'Lima']],
  ])('as_of gives the rows of %s (%s) valid at %s', async (snapshot, column, time, expected) => {
    const rows = await resultOf(`select ${column} from {{ annals.as_of(ref('${snapshot}'), ${time}) }} as s`, files);
    expect(rows.flat().toSorted()).toEqual(expected.toSorted());
  });

  test('as_of takes its time from an earlier table', async () => {
    const text = `select tier from (values (1, date '2026-01-05'), (1, date '2026-03-05')) as o (id, day)
      join lateral {{ annals.as_of(ref('tiers'), 'o.day') }} as t using (id) order by day`;
    expect(await resultOf(text, files)).toEqual([['free'], ['pro']]);
  });

  const both = "{'t': ref('tiers'), 'h': ref('homes')}, key={'t': 'id', 'h': 'person'}";

  test('timeline gives each overlap, without deletions or mere touches', async () => {
    const text = `select id, t_tier, h_city, valid_from::date, valid_to::date from {{ annals.timeline(${both}) }} as s order by 1, 4`;
    expect(await resultOf(text, files)).toEqual([
      ['1', 'free', 'Oslo', '2026-01-15', '2026-02-01'],
      ['1', 'pro', 'Rome', '2026-02-01', '2026-03-01'],
      ['1', 'pro', 'Bern', '2026-03-01', '2026-04-01'],
      ['2', 'free', 'Lima', '2026-01-01', null],
    ]);
  });

  test('timeline takes the columns to show', async () => {
    const text = `select * from {{ annals.timeline(${both}, columns=['upper(h.city) as city']) }} as s where id = 2`;
    expect(await resultOf(text, files)).toEqual([['2', 'LIMA', '2026-01-01 00:00:00', null]]);
  });

  test('they refuse what is not a snapshot', async () => {
    await expect(resultOf("{{ annals.as_of(source('app', 'orders'), 'now()') }}", files)).rejects.toThrow(
      'not a snapshot',
    );
  });
});
