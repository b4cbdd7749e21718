import { readFileSync } from 'node:fs';
import { DuckDBInstance } from '@duckdb/node-api';
import { describe, expect, it } from 'vitest';
import { archiveFolder, expectRestorable, expectSound, PEOPLE, peopleProject } from '../support/archives.js';
import { DRIVERS } from '../support/databases.js';
import { snapshotOf, sources, testProject } from '../support/project.js';

const VALUES: [type: string, ...values: string[]][] = [
  ['boolean', 'true', 'false'],
  ['smallint', '-32768', '32767'],
  ['integer', '-2147483648', '2147483647'],
  ['bigint', '-9223372036854775808', '9007199254740993'],
  ['numeric', '1234567890123456789012345678901234567890.12345678900', '-Infinity'],
  ['numeric(10,2)', 'NaN', '1.50'],
  ['real', '0.1', '-0'],
  ['double precision', '5e-324', 'NaN'],
  ['money', '-12.34', '92233720368547758.07'],
  ['text', '', '\uFEFF"a" \\ \'b\'\r\n\t\u0001\u007f\u2028 😀 :name $1 ?'],
  ['character(5)', 'a', ' b '],
  ['text collate "C"', 'null', 'NULL'],
  ['bytea', '\\x00ff', '\\x'],
  ['date', '0044-03-15 BC', 'infinity'],
  ['timestamp', '2024-03-10 02:30:00.000001', '294276-12-31 23:59:59.999999'],
  ['timestamptz', '1800-01-01 00:00:00.5+05:45', '-infinity'],
  ['timetz', '24:00:00+14', '01:02:03.456789-03:30'],
  ['interval', '-1 year 2 mons -3 days 04:05:06.000007', '0'],
  ['json', '{"b": 1,  "b": 1e400}', 'null'],
  ['jsonb', '{"__proto__": 12345678901234567890.10}', '"\\u00e9"'],
  ['uuid', '00000000-0000-0000-0000-000000000000'],
  ['inet', '10.0.0.1', '::1/64'],
  ['bit varying', '101', ''],
  ['integer[]', '[0:1]={1,NULL}', '{{1,2},{3,4}}'],
  ['text[]', '{"",NULL,"NULL","a,b"}', '{}'],
  ['tstzrange', '[2024-01-01 00:00+01,)', 'empty'],
  ['point', '(0.1,1e300)'],
  ['tsvector', "'a':1 'b c':2"],
  ['app.mood', 'so so', "it's good"],
  ['app.mood[]', '{"so so"}'],
  ['app.code', 'abc'],
  ['app.pair', '("so so",)', '(,)'],
  ['app.span', '[0.5,1.5)'],
];

const quoted = (value?: string) => (value === undefined ? 'null' : `'${value.replaceAll("'", "''")}'`);

async function duck(query: string) {
  const instance = await DuckDBInstance.create(':memory:', { autoinstall_known_extensions: 'false' });
  const connection = await instance.connect();
  try {
    return (await connection.runAndReadAll(query)).getRowsJson();
  } finally {
    connection.closeSync();
    instance.closeSync();
  }
}

describe.each(DRIVERS)('values through the archive on %s', (driver) => {
  it('come back exactly, in every type, into a database without the types', async () => {
    const files = {
      ...snapshotOf('things', { unique_key: 'id', strategy: 'check', check_cols: ['turn'] }),
      'annals.yml': 'timezone: America/New_York',
      'models/kept.sql': `{{ config(materialized='incremental', full_refresh=false, unique_key='id') }}
        select * from {{ source('app', 'things') }}`,
    };
    const project = await testProject({ driver, files });
    const rows = [1, 2, 3].map((id) => `(${id}, 1, ${VALUES.map((values) => quoted(values[id])).join()})`);
    await project.sql(`
      create type app.mood as enum ('so so', 'it''s good');
      create domain app.code as varchar(3) check (value <> '');
      create type app.pair as (mood app.mood, code app.code);
      create type app.span as range (subtype = float8);
      create table app.things (id int, turn int, ${VALUES.map(([type], index) => `v${index} ${type}`).join()});
      insert into app.things values ${rows.join()}`);
    await project.annals('build');
    await project.sql('update app.things set turn = 2');
    await project.annals('build');
    await expectSound(project);
    // A run spells superseded times in the project's zone, and a restore in UTC.
    await project.sql(`
      update annals.superseded set cells = cells || jsonb_build_object('18', ((cells->>'18')::timestamptz)::text,
        '28', ((cells->>'28')::tstzrange)::text)`);
    await expectRestorable(project, { driver });
  });

  it('may be larger than one reply', async () => {
    const project = await peopleProject({ driver });
    await project.build(`
      insert into app.people
      select n, (select string_agg(md5(n || '.' || part) || 'é"', '') from generate_series(1, 3000) as part), n
      from generate_series(1, 12) as n`);
    await expectRestorable(project, { driver });
  });
});

it('restores types with their constraints and collations, as the table that was written last has them', async () => {
  const config = { unique_key: 'id', strategy: 'check', check_cols: 'all' };
  const project = await testProject({
    files: { ...snapshotOf('early', config), ...snapshotOf('late', config), ...sources('early', 'late') },
  });
  await project.sql(`
    create type app.mood as enum ('sad');
    create collation app.bytes (locale = 'C');
    create function app.is_known(text) returns boolean return true;
    create domain app.code as text collate app.bytes default 'x' constraint known check (app.is_known(value));
    create domain app.count as integer not null constraint small check (value < 99);
    create type app.span as range (subtype = text, collation = app.bytes);
    create type app.pair as (word text collate "C", count app.count);
    create table app.early (id int, mood app.mood, code app.code);
    create table app.late (like app.early, span app.span, pair app.pair);
    insert into app.early values (1, 'sad', 'a');
    insert into app.late values (1, 'sad', 'a', '[a,b)', '(a,1)')`);
  await project.annals('build');
  await project.sql(`
    alter type app.mood add value 'glad' before 'sad';
    alter domain app.code add constraint "not it's" check (value <> 'it''s')`);
  await project.sql(`update app.late set mood = 'glad'`);
  await project.annals('build');

  const copy = await testProject({ from: project.root });
  const { warnings } = await copy.annals('restore');
  expect(warnings.filter((warning) => !warning.endsWith('made again.')).sort()).toEqual([
    expect.stringMatching(/run: alter domain "app"."code" add constraint "known" CHECK \(app.is_known\(VALUE\)\)$/),
    expect.stringMatching(/run: alter domain "app"."count" set not null$/),
  ]);
  const facts = `
    select enum_range(null::app.mood)::text, typdefault, obj_description(oid, 'pg_type'), typcollation::regcollation::text,
      (select rngcollation::regcollation::text from pg_range where rngtypid = 'app.span'::regtype),
      collation for ((null::app.pair).word)
    from pg_type where oid = 'app.code'::regtype`;
  expect(await copy.sql(facts)).toEqual([['{glad,sad}', "'x'::text", null, 'app.bytes', 'app.bytes', '"C"']]);
  await expect(copy.sql(`select 'it''s'::app.code`)).rejects.toThrow("not it's");
  await expect(copy.sql('select 99::app.count')).rejects.toThrow('small');
});

describe('another reader', () => {
  it('finds one column through renames and odd names, and a new one after a change of encoding', async () => {
    const project = await testProject({ files: snapshotOf('people', PEOPLE) });
    await project.sql(`
      create table app.people (email text, "Größe.x" bigint, "größe x" boolean, "1" int, annals_batch text);
      insert into app.people values ('a😀', 9007199254740993, true, 1, 'mine')`);
    await project.annals('build');
    project.write(snapshotOf('people', { ...PEOPLE, meta: { annals: { renamed: { 'Größe.x': 'size' } } } }));
    await project.sql(`
      alter table app.people rename "Größe.x" to size;
      alter table app.people alter "1" type numeric;
      update app.people set "1" = 1.50, "größe x" = null`);
    await project.annals('build');
    expect(
      await duck(`
        select email, gr_e_x, typeof(gr_e_x), gr_e_x_2, c1, c1_2, annals_batch_2, annals_batch
        from read_parquet('${archiveFolder(project)}/*/*/tables/*/opened/*.parquet', union_by_name = true)
        order by annals_batch`),
    ).toEqual([
      ['a😀', '9007199254740993', 'BIGINT', true, 1, null, 'mine', 1],
      ['a😀', '9007199254740993', 'BIGINT', null, null, '1.50', 'mine', 2],
    ]);
  });

  it('rebuilds a snapshot with the query in the docs', async () => {
    const project = await peopleProject();
    const docs = readFileSync(new URL('../../docs/archive-format.md', import.meta.url), 'utf8');
    const query = /```sql\n(.*?)```/s
      .exec(docs)[1]
      .replace(/'(?=opened|closed)/g, `'${archiveFolder(project)}/*/*/tables/*/`);
    const history = (from: string) => `select email, city, dbt_valid_from, dbt_valid_to from ${from} order by 1, 3`;
    expect(await duck(history(`(${query})`))).toEqual(await project.sql(history('analytics.people_snapshot')));
  });

  it('reads files of several row groups', async () => {
    const model = `{{ config(materialized='incremental', full_refresh=false) }} select * from {{ source('app', 'wide') }}`;
    const project = await testProject({ files: { ...sources('wide'), 'models/kept.sql': model } });
    await project.sql(
      `create table app.wide as select n, repeat(md5(n::text), 300) as body from generate_series(1, 3000) as n`,
    );
    await project.annals('build');
    expect(
      await duck(`
        select count(distinct filename), sum(n), count(*) filter (body = repeat(md5(n::text), 300))
        from read_parquet('${archiveFolder(project)}/*/*/tables/*/opened/*.parquet', filename = true)`),
    ).toEqual([['2', '4501500', '3000']]);
  });
});
