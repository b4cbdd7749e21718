import { expect, it } from 'vitest';
import { readProfile } from '../../lib/project/profiles.js';
import { testProject } from '../support/project.js';
import { manifestOf, nodeNamed } from '../support/project-templates.js';
import { scratchFolder } from '../support/scratch-folder.js';

const cellsOf = (query: string) => `run_query(${JSON.stringify(query)})[0] | join('|')`;

/** Each expression, and what dbt prints for it. */
const PRINTED = [
  [
    cellsOf(`select array[1, null], array['a', 'b "c"', 'NULL'], '{{t},{f}}'::bool[]`),
    String.raw`[1, null]|["a", "b \"c\"", "NULL"]|[[true], [false]]`,
  ],
  [cellsOf(`select '{"a":[1.0]}'::json, '"a"'::jsonb, 2::float`), '{"a": [1.0]}|a|2.0'],
  ["run_query('select 1 as a, 2 as a').column_names", "('a', 'a_2')"],
  ["adapter.get_column_schema_from_query(get_empty_subquery_sql('select 1 as a'))[0].name", 'a'],
  ["get_quoted_csv(['a', 'B'])", '"a", "B"'],
  [`[dbt.get_powers_of_two(100), dbt.get_intervals_between("'2020-01-01'", "'2020-01-09'", 'day')]`, '[7, 8]'],
  ["['app' in list_schemas('').columns[0].values(), check_schema_exists('', 'app')[0][0]]", '[True, 1]'],
  [
    "[diff_of_two_dicts({'a': ['x', 'y']}, {'A': ['X']}), try_or_compiler_error('no', range, 2) | list]",
    "[{'a': ['y']}, [0, 1]]",
  ],
  [
    "[config.model.name, config.get('unique_key', 1), config.get('other', 1), config.meta_get('tags')]",
    "['m', None, 1, None]",
  ],
  [
    "[this.quote_policy.identifier, this.include(database=false).include_policy.database, this.quoted('x')]",
    `[True, False, '"x"']`,
  ],
];

it('prints what dbt prints', async () => {
  const rows = PRINTED.map(([expression]) => `($$ {{- ${expression} if execute }}$$)`);
  const { annals, sql } = await testProject({ files: { 'models/m.sql': `values ${rows.join()}` } });
  await annals('run');
  expect((await sql('table analytics.m')).flat()).toEqual(PRINTED.map(([, text]) => text));
});

it('lets a query of a template commit midway and vacuum, and says where one fails', async () => {
  const script = 'begin; create table if not exists app.t as select 1; commit; vacuum app.t; select 1 / 0';
  const { cli, sql } = await testProject({ files: { 'models/m.sql': `select 1\n{% do run_query('${script}') %}` } });
  expect((await cli('run', '--dry-run')).output).toContain('models/m.sql:2: division by zero');
  expect(await sql("select to_regclass('app.t')::text")).toEqual([[null]]);
  expect((await cli('run')).output).toContain('models/m.sql:2: division by zero');
  expect(await sql('select sql_state from annals.entries')).toEqual([['22012']]);
  expect(await sql("select reltuples from pg_class where oid = 'app.t'::regclass")).toEqual([['1']]);
});

it('tells on-run-end how many rows a node wrote, and how many a test found', async () => {
  const audit = `create table app.audit as values {% for r in results %}
    ('{{ r.node.name }} {{ r.adapter_response.get("rows_affected") }} {{ r.failures }}'){{ ',' if not loop.last }}{% endfor %}`;
  const { annals, sql } = await testProject({
    files: {
      'dbt_project.yml': JSON.stringify({ name: 'shop', 'on-run-end': audit }),
      'models/m.sql': "{{ config(materialized='table') }} select generate_series(1, 3) as n",
      'tests/big.sql': "{{ config(severity='warn') }} select * from {{ ref('m') }} where n > 1",
    },
  });
  await annals('build');
  expect(await sql('table app.audit')).toEqual([['m 3 None'], ['big 1 2']]);
});

it("takes whole column definitions as a seed's types and as a contract's custom constraints", async () => {
  const contracted = (name: string, expression: string, config: object) => ({
    name,
    config: { contract: { enforced: true }, ...config },
    columns: [{ name: 'code', data_type: 'text', constraints: [{ type: 'custom', expression }] }],
  });
  const { annals, sql } = await testProject({
    files: {
      'seeds/codes.csv': 'id,code\n7,01\n',
      'models/built.sql': "select code from {{ ref('codes') }}",
      'models/kept.sql': "select code from {{ ref('codes') }}",
      'models/checked.sql': "select code from {{ ref('codes') }}",
      'models/p.yml': JSON.stringify({
        seeds: [{ name: 'codes', config: { column_types: { id: 'serial primary key', code: 'varchar(5) not null' } } }],
        models: [
          contracted('built', `collate "C" not null default 'x'`, { materialized: 'table' }),
          contracted('checked', "check (code <> '')", { materialized: 'table' }),
          contracted('kept', "default 'y'", {
            materialized: 'incremental',
            full_refresh: false,
            on_schema_change: 'fail',
          }),
        ],
      }),
    },
  });
  await annals('build');
  await sql('create view app.mine as select * from analytics.built join analytics.codes using (code)');
  await sql('alter table analytics.checked enable row level security');
  await annals('build');
  expect(await sql("select relrowsecurity, relchecks from pg_class where relname = 'checked'")).toEqual([
    ['true', '1'],
  ]);
  await annals('build', '--full-refresh');
  expect(await sql('table app.mine')).toEqual([['01', '7']]);
  expect(
    await sql(`
      select concat_ws(' ', table_name, column_name, data_type, is_nullable, collation_name, left(column_default, 3))
      from information_schema.columns where table_schema = 'analytics' and column_name !~ '^annals' order by 1`),
  ).toEqual([
    ["built code text NO C 'x'"],
    ['checked code text YES'],
    ['codes code character varying NO'],
    ['codes id integer NO nex'],
    ["kept code text YES 'y'"],
  ]);
});

it("shows templates the profile's user and database, but no secret", async () => {
  const dev = { type: 'postgres', user: 'ann', dbname: 'prod', host: "{{ env_var('DBT_ENV_SECRET_HOST') }}", port: 6 };
  const root = scratchFolder({ 'profiles.yml': JSON.stringify({ p: { target: 'dev', outputs: { dev } } }) });
  const target = await readProfile({ root, profileName: 'p', env: { DBT_ENV_SECRET_HOST: 'hidden' } });
  const model = "{{ config(alias=[target.user, target.dbname, target.host, target.port] | join('_')) }} select 1";
  const manifest = await manifestOf({ 'models/m.sql': model }, { target });
  expect(nodeNamed(manifest, 'm').relation.name).toBe('ann_prod_None_6');
});
