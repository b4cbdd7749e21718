import { describe, expect, it } from 'vitest';
import { type Files, snapshotOf, testProject } from '../support/project.js';

const CHECK = { unique_key: 'id', strategy: 'check', check_cols: 'all' };
const TIMESTAMP = { unique_key: 'id', strategy: 'timestamp', updated_at: 'at' };
const TABLE = 'analytics.orders_snapshot';

/** A snapshot after its first run. `next` changes the source and builds a day later, giving [opened, closed]. */
async function snapshotted(config: Record<string, unknown>, setup: string, files: Files = {}) {
  const project = await testProject({ files: { ...snapshotOf('orders', config), ...files } });
  let day = 10;
  const attempt = async (change = 'select') => {
    await project.sql(change);
    return project.cli('build', '--at', `2025-01-${++day}`, '--json');
  };
  const next = async (change?: string) => {
    const { status, stdout } = await attempt(change);
    expect(status, stdout).toBe(0);
    const node = JSON.parse(stdout).nodes.find(({ kind }) => kind === 'snapshot');
    return [node.opened, node.closed];
  };
  const declare = (annals) => project.write(snapshotOf('orders', { ...config, meta: { annals } }));
  const restored = async () => {
    await project.annals('verify');
    await project.sql('drop schema if exists annals, analytics, analytics_history cascade');
    await project.annals('restore');
    await project.annals('verify');
  };
  await next(setup);
  return { ...project, attempt, next, declare, restored };
}

it('refuses an empty source from ten keys on, and takes one whose keys are all new', async () => {
  const fill = (from, to) => `truncate app.orders; insert into app.orders select generate_series(${from}, ${to})`;
  const config = { ...CHECK, hard_deletes: 'invalidate' };
  const { next, attempt } = await snapshotted(config, `create table app.orders (id int); ${fill(1, 9)}`);
  expect(await next('truncate app.orders')).toEqual([0, 9]);
  await next(fill(11, 20));
  expect((await attempt('truncate app.orders')).output).toContain('10 of its 10 keys as deleted');
  expect(await next(fill(21, 30))).toEqual([10, 10]);
});

it('gives a new column to the keys that missed its first run, until each has been read', async () => {
  const { next, sql, annals } = await snapshotted(
    CHECK,
    'create table app.orders as select generate_series(1, 3) as id',
  );
  expect(await next('alter table app.orders add note text; delete from app.orders where id > 1')).toEqual([0, 0]);
  expect(await next("insert into app.orders values (2, 'had it'), (3, null)")).toEqual([0, 0]);
  await annals('undo', 'orders_snapshot', '--at', '2025-01-13T12:00');
  expect(await next()).toEqual([0, 0]);
  expect(await next("update app.orders set note = 'got it' where id in (1, 3)")).toEqual([2, 2]);
  expect(await sql(`select note from ${TABLE} where id = 2`)).toEqual([['had it']]);
  await annals('verify');
});

describe('a column that leaves as another arrives', () => {
  const SETUP = `
    create table app.orders as
    select n as id, n * 100 as amount, n % 2 = 0 as paid, timestamp '2025-01-01' as at from generate_series(1, 6) as n`;

  it('stops the run if it was retyped too and some rows changed, and not for other values', async () => {
    const { attempt, next, declare } = await snapshotted(TIMESTAMP, SETUP);
    await next('alter table app.orders drop paid, add sent boolean default false');
    const { output } = await attempt(`
      alter table app.orders rename amount to gross; alter table app.orders alter gross type numeric(9, 2);
      update app.orders set gross = 1, at = '2025-01-02' where id < 3`);
    expect(output).toContain('meta.annals.renamed: {amount: gross}');
    declare({ dropped: ['amount'] });
    expect(await next()).toEqual([2, 2]);
  });

  it.each([TIMESTAMP, CHECK])('is joined with it by a late `renamed`, under the $strategy strategy', async (config) => {
    const project = await snapshotted(config, SETUP);
    const { next, declare, sql } = project;
    await next("update app.orders set amount = 7, at = '2025-01-02' where id = 1");
    declare({ dropped: ['amount'] });
    await next('alter table app.orders rename amount to gross');
    await next("update app.orders set gross = null, at = '2025-01-03' where id = 1");
    const known = () => project.annals('history', 'orders_snapshot', '1', '--known-at', '2025-01-14');
    const before = await known();

    declare({ renamed: { amount: 'gross' } });
    expect(await next("update app.orders set gross = 8, at = '2025-01-04' where id = 2")).toEqual([1, 1]);
    const batches = await sql('select count(*) from annals.batches');
    expect(await next()).toEqual([0, 0]);
    expect(await sql('select count(*) from annals.batches')).toEqual(batches);

    await project.restored();
    const history = `select string_agg(coalesce(gross::text, '-'), ' ' order by id, dbt_valid_from) from ${TABLE} where id < 4`;
    expect(await sql(history)).toEqual([['100 7 - 200 8 300']]);
    expect(await known()).toEqual(before);
  });
});

it('keeps the labels of enums that are swapped, in arrays and domains, in snapshots, models and reports', async () => {
  const project = await snapshotted(
    CHECK,
    `create type app.tier as enum ('free', 'pro'); create domain app.plan as app.tier;
     create table app.orders as select 1 as id, 'free'::app.plan as plan, '{{free,pro}}'::app.tier[] as tiers`,
    {
      'models/log.sql': `{{ config(materialized='incremental', full_refresh=false) }}
        select plan::app.tier as tier from {{ source('app', 'orders') }}`,
      'models/latest.sql': "select plan::app.tier as tier from {{ source('app', 'orders') }}",
      'annals.yml': 'reports: {tiers: {model: latest}}',
    },
  );
  const types = `select pg_typeof(plan)::text from ${TABLE} limit 1`;
  await project.next("alter type app.tier add value 'trial' before 'free'");
  expect(await project.sql(types)).toEqual([['app.plan']]);

  const rename = (from, to) => `alter type app.tier rename value '${from}' to '${to}';`;
  await project.sql(rename('free', 'x') + rename('pro', 'free') + rename('x', 'paid'));
  const { rows } = await project.annals('as-of', 'orders_snapshot', '2025-01-12');
  expect(rows[0].slice(1, 3)).toEqual(['free', '{{free,pro}}']);
  expect(await project.next()).toEqual([1, 1]);
  await project.restored();
  expect(await project.sql(`select plan, tiers from ${TABLE} order by dbt_valid_from`)).toEqual([
    ['free', '{{free,pro}}'],
    ['paid', '{{paid,free}}'],
  ]);
  expect((await project.sql('select tier from analytics.log order by 1')).flat()).toEqual(['free', 'free', 'paid']);
  expect((await project.sql('select tier from analytics_history.tiers order by version')).flat()).toEqual([
    'free',
    'paid',
  ]);
});

it('gives the same past between the rename of a label and the next run, from superseded rows too', async () => {
  const { next, sql, annals } = await snapshotted(
    CHECK,
    "create type app.state as enum ('new'); create table app.orders as select 1 as id, 'new'::app.state as state",
    {
      'models/states.sql': "select state, 0.1::float8 as share from {{ ref('orders_snapshot') }}",
      'annals.yml': 'reports: {r: {model: states}}',
    },
  );
  await next('alter table app.orders add note text default 1');
  const known = () =>
    Promise.all(
      ['2025-01-11', '2025-01-12'].map((day) => annals('history', 'orders_snapshot', '1', '--known-at', day)),
    );
  const before = await known();
  await sql("alter type app.state rename value 'new' to 'open'");
  expect((await known()).map(({ rows }) => rows)).toEqual(before.map(({ rows }) => rows));
  const replayed = await annals('replay', 'r', '--logic-of', '1', '--data-of', '1');
  expect(replayed).toMatchObject({ reproduces: 1, hasFloatNoise: false, rows: [{ state: 'new' }] });
  await annals('versions', 'r', '--evidence', 'evidence');
});

it('makes no version of a key that missed the run in which its values were spelt anew', async () => {
  const { next, sql } = await snapshotted(
    CHECK,
    `create table app.orders as
     select n as id, '00' || n as code, n as zip, 0.1::real as share, true as paid from generate_series(1, 4) as n`,
  );
  const retype = `
    delete from app.orders where id > 1;
    alter table app.orders alter code type int using code::int, alter zip type text using '0' || zip,
      alter share type float8, alter paid type int using paid::int`;
  expect(await next(retype)).toEqual([0, 0]);
  await next("update app.orders set zip = '001'");
  const returning = "(2, 2, '02', 0.1::real, 1), (3, 4, '03', 0.1::real, 1), (4, 4, '4', 0.1::real, 1)";
  expect(await next(`insert into app.orders values ${returning}`)).toEqual([1, 1]);
  // Once a key has been read under the new type, another spelling is a change.
  expect(await next("update app.orders set zip = '004' where id = 4")).toEqual([1, 1]);
  const history = `select concat_ws(' ', id, code, zip, paid) from ${TABLE} order by id, dbt_valid_from`;
  expect((await sql(history)).flat()).toEqual([
    '1 1 01 1',
    '1 1 001 1',
    '2 2 02 1',
    '3 003 3 true',
    '3 4 03 1',
    '4 4 4 1',
    '4 4 004 1',
  ]);
});

it('refuses a key that returns in the spelling of a type that its column got meanwhile', async () => {
  const { next, attempt } = await snapshotted(
    TIMESTAMP,
    "create table app.orders (id text, at date default '2025-01-01'); insert into app.orders values ('12'), ('007')",
  );
  await next("delete from app.orders where id = '007'; alter table app.orders alter id type int using id::int");
  expect(await next('insert into app.orders values (8)')).toEqual([1, 0]);
  expect((await attempt('insert into app.orders values (7)')).output).toContain('7 (was 007)');
});

it('raises a length or a precision without rewriting the table, which older transactions would see empty', async () => {
  const { next, sql } = await snapshotted(
    CHECK,
    `create table app.orders (id int, a varchar(3), b varchar(3), c numeric(5, 2), d numeric(5, 2), e timestamp(0));
     insert into app.orders values (1, 'a', 'b', 1, 1, '2025-01-01')`,
  );
  const file = `select pg_relation_filenode('${TABLE}')`;
  const before = await sql(file);
  await next(`
    alter table app.orders alter a type varchar(9), alter b type text, alter c type numeric(9, 2),
      alter d type numeric(9, 3), alter e type timestamp, add f int;
    update app.orders set a = 'longer', d = 1.234`);
  expect(await sql(file)).toEqual(before);
  expect(await sql(`select a, d from ${TABLE} order by dbt_valid_from`)).toEqual([
    ['a', '1.00'],
    ['longer', '1.234'],
  ]);
});

it('gives a column that is added or widened its collation, in snapshots and history models', async () => {
  const { next, sql } = await snapshotted(
    CHECK,
    `create table app.orders as select 1 as id, 'a'::varchar(3) collate "POSIX" as name`,
    {
      'models/log.sql': `{{ config(materialized='incremental', full_refresh=false, on_schema_change='sync_all_columns') }}
        select * from {{ source('app', 'orders') }}`,
    },
  );
  await next('alter table app.orders alter name type text collate "POSIX", add code text collate "C"');
  for (const table of [TABLE, 'analytics.log']) {
    const collations = `select distinct pg_collation_for(name), pg_collation_for(code) from ${table}`;
    expect(await sql(collations)).toEqual([['"POSIX"', '"C"']]);
  }
});

it("makes a user's collation again in a restore", async () => {
  const project = await snapshotted(
    CHECK,
    `create collation app.bytes (locale = 'C'); create table app.orders as select 1 as id, 'a' collate app.bytes as name`,
  );
  await project.sql('drop schema annals, analytics cascade; drop collation app.bytes cascade');
  await project.annals('restore');
  expect(await project.sql(`select pg_collation_for(name) from ${TABLE}`)).toEqual([['app.bytes']]);
});

it.each([CHECK, TIMESTAMP])(
  'tells the passes of a repeated hour apart, under the $strategy strategy',
  async (config) => {
    const files = {
      ...snapshotOf('orders', { ...config, hard_deletes: 'invalidate' }),
      'annals.yml': '{timezone: Europe/Paris, reports: {r: {model: notes}}}',
      'models/notes.sql': `
        select time, orders.* from generate_series(timestamptz '2025-10-26 00:05Z', '2025-10-26 02:30Z', '5 min') as time,
          lateral {{ annals.as_of(ref('orders_snapshot'), 'time') }} as orders`,
      'models/notes.yml': `
        unit_tests:
          - name: takes_the_rows_of_the_test
            model: notes
            given: [{input: "ref('orders_snapshot')", rows: [{note: last, dbt_valid_from: '2025-10-26 03:30'}]}]
            expect: {rows: [{note: last}]}`,
    };
    const project = await testProject({ files });
    await project.sql("create table app.orders as select 1 as id, '' as note, timestamp '2000-01-01' as at");
    // Clocks went back at 01:00 UTC, from 03:00 to 02:00.
    const runs = { '25T23:30': 'first', '26T00:10': 'second', '26T00:45': 'third', '26T01:50': 'fourth' };
    for (const [time, note] of Object.entries(runs)) {
      const at = `2025-10-${time}Z`;
      await project.sql(`update app.orders set note = '${note}', at = timestamptz '${at}' at time zone 'Europe/Paris'`);
      await project.annals('snapshot', '--at', at);
    }
    const notes = [];
    for (const time of ['00:05', '00:20', '00:55', '01:05', '01:20', '01:55', '02:30']) {
      notes.push(
        (await project.annals('as-of', 'orders_snapshot', `2025-10-26T${time}Z`)).rows.map((row) => row[1]).join(),
      );
    }
    expect(notes).toEqual(['first', 'second', 'third', 'third', 'third', 'fourth', 'fourth']);

    await project.annals('build', '--exclude', 'orders_snapshot');
    expect(await project.annals('replay', 'r', '1')).toMatchObject({ reproduces: 1 });
    const spans = `
      select note, to_char(min(time), 'HH24:MI'), to_char(max(time), 'HH24:MI'), count(*) from analytics.notes
      group by note order by 2`;
    expect(await project.sql(`set local timezone = 'Europe/Paris'; ${spans}`)).toEqual([
      ['first', '02:05', '02:05', '1'],
      ['second', '02:10', '02:40', '7'],
      ['third', '02:45', '02:45', '13'],
      ['fourth', '02:50', '03:30', '9'],
    ]);
  },
);
