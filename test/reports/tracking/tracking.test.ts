import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { DRIVERS, describeWithServer } from '../../support/databases.js';
import { neighbour } from '../../support/neighbours.js';
import { snapshotOf } from '../../support/project.js';
import { salesReport, totals } from '../../support/reports.js';
import { playScenario } from '../../support/scenario.js';
import { SALES, SUMS, trackedProject } from '../../support/tracking.js';

const BAG = `
  create table app.sales (id int, month text, item text, amount int);
  insert into app.sales values (1, 'jan', 'tea', 10), (1, 'jan', 'tea', 10), (null, 'jan', null, 5)`;
const JANUARY = "select sum(amount) from analytics.totals where month = 'jan'";

describe('a tracked report', () => {
  it('plays its scenario', () => playScenario('explain/tracked-sources.json', {}));

  it('replays and explains after its source is emptied and dropped', async () => {
    const { build, replays, sql, annals } = await trackedProject();
    expect(await build("insert into app.sales select n, 'mar', 'tea', 1 from generate_series(10, 200) as n")).toEqual(
      [],
    );
    expect(await build('update app.sales set amount = 15 where id = 1')).toEqual([]);
    expect(await build('truncate app.sales')).toEqual([]);
    await sql('drop table app.sales cascade');

    expect(await replays()).toEqual([true, true, true]);
    const { changes } = await annals('explain', 'sales', 'jan', '--from', '1', '--to', '2');
    expect(changes).toMatchObject([{ key: { item: 'tea' }, data: '5', logic: '0' }]);
  });

  it('loses a bad load from its history when the run is undone, and still replays each version', async () => {
    const { build, replays, sql, annals } = await trackedProject();
    await build('alter table app.sales add rate numeric default 1.5');
    await build('update app.sales set amount = 999, rate = 9 where id = 1');
    const [[bad]] = await sql('select id from annals.runs order by clock desc limit 1');
    await build('update app.sales set amount = 11, rate = 1.50 where id = 1; alter table app.sales add fee float8');
    await build('update app.sales set amount = 12 where id = 1');

    const { nodes } = await annals('undo', '--run', bad);
    expect(nodes).toMatchObject([{ name: 'app.sales', status: 'success' }]);
    const history = `
      select concat_ws(' ', amount, rate, annals_valid_from::date, annals_valid_to::date) from analytics_tracked.app__sales
      where id = 1 order by annals_valid_from`;
    expect((await sql(history)).flat()).toEqual([
      '10 1.5 2024-03-01 2024-03-03',
      '11 1.50 2024-03-03 2024-03-04',
      '12 1.50 2024-03-04',
    ]);
    expect(await replays()).toEqual([true, true, true, true]);
    expect(await build()).toEqual([]);
    expect(await sql(JANUARY)).toEqual([['32']]);
    await annals('verify');
  });

  it('takes back the last batch of an input by its name', async () => {
    const { build, annals } = await trackedProject();
    await build();
    await build('delete from app.sales');
    await annals('undo', 'app.sales');
    expect((await annals('as-of', 'app.sales', '2024-03-02')).rows).toHaveLength(3);
  });

  it.each(DRIVERS)('counts rows without a key as a bag on %s', async (driver) => {
    const { build, replays, keyOf, sql } = await trackedProject({}, BAG, { driver });
    expect(await build()).toEqual([]);
    await build('delete from app.sales where ctid = (select min(ctid) from app.sales)');
    await build("alter table app.sales add note text; insert into app.sales values (1, 'jan', 'tea', 10, 'again')");
    expect(await keyOf()).toEqual(['"annals_row_key"']);
    expect(await sql('select count(*) from analytics_tracked.app__sales')).toEqual([['4']]);
    expect(await replays()).toEqual([true, true, true]);
  });

  it('takes a column with a unique test for the key of a source that has none', async () => {
    const columns = '[{name: amount, data_tests: [unique]}, {name: id, data_tests: [unique]}]';
    const tested = `sources: [{name: app, tables: [{name: sales, columns: ${columns}}]}]`;
    const table = "create table app.sales as select 1 as id, 'jan' as month, 'tea' as item, 10 as amount";
    const { build, annals } = await trackedProject({ 'models/sources.yml': tested }, table);
    await build();
    await build('update app.sales set amount = 11');
    expect((await annals('explain', 'sales', 'jan')).causes).toMatchObject([{ key: { id: '1' }, change: 'changed' }]);
  });

  it('follows a key that comes, changes and goes', async () => {
    const { build, replays, keyOf } = await trackedProject({}, BAG);
    const keys: unknown[] = [];
    for (const change of [
      'create unique index by_id on app.sales (id) where false',
      "truncate app.sales; insert into app.sales values (1, 'jan', 'tea', 1), (2, 'jan', null, 2); create unique index a on app.sales (id)",
      "insert into app.sales values (null, 'jan', 'jam', 3); create unique index b on app.sales (month, item)",
      'update app.sales set amount = 4; alter table app.sales add code serial primary key; drop index app.b',
      'update app.sales set amount = 5; alter table app.sales alter code type text',
      'update app.sales set amount = 6; alter table app.sales drop code',
    ]) {
      expect(await build(change)).toEqual([]);
      keys.push(`${await keyOf()}`);
    }
    expect(keys).toEqual(['"annals_row_key"', '"id"', '"month","item"', '"code"', '"code"', '"annals_row_key"']);
    expect(await replays()).toEqual(Array(6).fill(true));
  });

  it.each(['primary key', ''])('keeps odd columns exactly, with the key "%s"', async (key) => {
    const { build, replays, sql } = await trackedProject(
      {
        'models/staged.sql': `select * from ${SALES}`,
        ...totals(
          "select 'jan' as month, id as item, staged::text as amount, mood < 'glad' as is_low from {{ ref('staged') }}",
        ),
      },
      `create type app.mood as enum ('sad', 'glad'); create domain app.cents as int not null; create type app.pair as (a int, b text);
      create table app.sales (
        id int ${key}, "Odd ""{{ name }}" text collate "C", dbt_valid_to date, j json, p point, n numeric, f float8, mood app.mood,
        cents app.cents, pair app.pair, list int[], span interval, code char(3), at timestamptz, cash money, bytes bytea
      );
      insert into app.sales values
        (1, 'a', null, '{"a":  1}', '(1,2)', 1.5, 0, 'sad', 1, (null, null), '[0:1]={1,2}', '1 day', 'a', 'infinity', 1, '\\x00')`,
    );
    const changes = ['j = \'{"a":1}\'', 'n = 1.50', "f = '-0'", 'pair = null', "span = '24 hours'", "mood = 'glad'"];
    expect(await build()).toEqual([]);
    for (const change of changes) {
      expect(await build(`update app.sales set ${change}`)).toEqual([]);
      expect(await sql('select amount from analytics.totals'), change).toEqual(
        await sql('select sales::text from app.sales'),
      );
    }
    expect(await replays()).toEqual(Array(7).fill(true));
  });

  it.each([undefined, BAG])('replays each version through changes of the schema', async (table) => {
    const { build, replays, sql } = await trackedProject(
      {
        'models/staged.sql': `select * from ${SALES}`,
        ...totals(
          "select month, item, sum(amount / 3)::text || string_agg(staged::text, '' order by id) as amount from {{ ref('staged') }} group by 1, 2",
        ),
      },
      table,
    );
    await build();
    const changes = [
      "add note text default 'x'",
      'alter amount type numeric(9, 2)',
      'alter amount type smallint',
      'rename note to remark',
      'drop remark',
      'add note int default 7',
      "alter note drop default, alter note type date using '2024-01-01'",
      'drop note, add note boolean',
    ];
    for (const change of changes) {
      expect(await build(`drop view analytics.staged; alter table app.sales ${change}`), change).toEqual([]);
      expect(await sql('select amount from analytics.totals order by 1'), change).toEqual(
        await sql(
          "select sum(amount / 3)::text || string_agg(sales::text, '' order by id) from app.sales group by month, item order by 1",
        ),
      );
    }
    const found = await replays();
    expect(found.length).toBeGreaterThan(6);
    expect(found).not.toContain(false);
  });

  it('never casts a value that the source no longer has', async () => {
    const { build, replays, cli, sql } = await trackedProject({
      'models/staged.sql': `select * from ${SALES} where 100 / amount > 0`,
    });
    await sql('update app.sales set amount = 0 where id = 1');
    expect((await cli('build', '--at', '2024-01-01')).status).toBe(1);
    await build('update app.sales set amount = 1 where id = 1');
    expect(await replays()).toEqual([true]);
  });

  it('tracks an incremental model by its unique_key, and has the indexes of its inputs', async () => {
    const { build, replays, keyOf, sql, annals } = await trackedProject({
      'models/staged.sql': `{{ config(materialized='incremental', unique_key='id', indexes=[{'columns': ['item']}]) }}
        select *, now() as loaded from ${SALES}`,
    });
    await build();
    await build('delete from app.sales where id = 2; update app.sales set amount = 11 where id = 1');
    await build('select', '--full-refresh');
    expect(await keyOf()).toEqual(['"id"']);
    expect(await replays()).toEqual([true, true, true]);
    expect((await annals('explain', 'sales', 'jan')).causes).toMatchObject([{ input: 'staged', key: { id: '2' } }]);
    const indexes =
      "select count(*) from pg_indexes where schemaname = 'analytics_tracked' and indexdef like '%(item)'";
    expect(await sql(indexes)).toEqual([['1']]);
  });

  it('takes two sources of one name, each of which names its columns', async () => {
    const rowsOf = (source: string) => `select month, item, sales.amount from {{ source('${source}', 'sales') }}`;
    const { build, replays } = await trackedProject({
      'models/sources.yml': 'sources: [{name: app, tables: [{name: sales}]}, {name: old, tables: [{name: sales}]}]',
      'models/staged.sql': `${rowsOf('app')} union all ${rowsOf('old')}`,
    });
    expect(await build('create schema old; create table old.sales as table app.sales')).toEqual([]);
    expect(await replays()).toEqual([true]);
  });

  it('tracks a source that names a seed once the seed is loaded', async () => {
    const { build, write, sql } = await trackedProject({
      'models/sources.yml': 'sources: [{name: app, schema: analytics, tables: [{name: sales, identifier: z_sales}]}]',
      'seeds/z_sales.csv': 'month,item,amount\njan,tea,1\n',
      'models/staged.sql': `{{ config(materialized='ephemeral') }} select * from ${SALES}`,
    });
    expect(await build()).toEqual([]);
    write({ 'seeds/z_sales.csv': 'month,item,amount\njan,tea,2\n' });
    expect(await build()).toEqual([]);
    expect(await sql(JANUARY)).toEqual([['2']]);
  });

  it('explains the first change after the line was added', async () => {
    const { build, write, cli, annals } = await trackedProject(
      salesReport({ period: 'month', key: 'item' }, { schema: 'analytics' }),
    );
    await build();
    await build('update app.sales set amount = 11 where id = 1');
    expect((await cli('replay', 'sales', 'jan', '2')).stderr).toContain(
      'add this line to the report in annals.yml:\n\n  track: true',
    );
    write(salesReport({ period: 'month', key: 'item', track: true }, { schema: 'analytics' }));
    await build();
    await build('update app.sales set amount = 13 where id = 1');
    expect(await annals('explain', 'sales', 'jan')).toMatchObject({ from: { version: 2 }, changes: [{ data: '2' }] });
    expect((await cli('replay', 'sales', 'jan', '1')).stderr).toContain('The report has track: true');
    await annals('verify');
  });

  it('is archived, verified and restored, and stays off the pages', async () => {
    const { build, replays, sql, annals, root } = await trackedProject();
    await build("alter table app.sales add email text default 'ann@example.com'");
    await build('update app.sales set amount = 11 where id = 1');
    await annals('site');
    const pages = readdirSync(join(root, '.annals/site'), { recursive: true, withFileTypes: true }).filter((one) =>
      one.isFile(),
    );
    expect(pages.filter((page) => readFileSync(join(page.parentPath, page.name), 'utf8').includes('ann@'))).toEqual([]);

    await sql('drop schema annals, analytics, analytics_history, analytics_tracked cascade');
    await annals('restore');
    await annals('verify');
    expect(await build('update app.sales set amount = 12 where id = 1')).toEqual([]);
    expect(await replays()).toEqual([true, true, true]);
  });

  it('says in doctor what it will store, and stores nothing there or in a dry run', async () => {
    const { cli, sql, annals } = await trackedProject();
    expect((await cli('doctor')).stdout).toMatch(
      /tracked app.sales: For sales, analytics_tracked.app__sales and the archive .* 3 rows .* id, month, item, amount. Its key is id./,
    );
    expect((await annals('build', '--dry-run')).nodes).toContainEqual(
      expect.objectContaining({ kind: 'tracked', opened: 3 }),
    );
    expect(await sql("select from pg_namespace where nspname = 'analytics_tracked'")).toEqual([]);
  });
});

describe('a version that could not be tracked', () => {
  it.each([
    [
      'a group by the primary key',
      totals(`select month, item, amount from ${SALES} group by id`),
      'select',
      'totals cannot read the tracked rows',
    ],
    ['a column with a name of ours', {}, 'alter table app.sales add annals_valid_to int', 'app.sales was not tracked'],
    [
      'a system column',
      { 'models/staged.sql': `select *, xmin::text as stamp from ${SALES}` },
      'select',
      'cannot read the tracked rows',
    ],
    [
      'a pre-hook',
      totals(`{{ config(pre_hook='update app.sales set amount = amount + 1') }} ${SUMS}`),
      'update app.sales set amount = amount - 1',
      'A pre-hook of totals',
    ],
    [
      'a hook upstream',
      {
        'models/staged.sql': `{{ config(post_hook="update {{ source('app', 'sales') }} set amount = amount + 1") }} select * from ${SALES}`,
      },
      'update app.sales set amount = amount - 1',
      'A hook of staged',
    ],
    [
      'a function, a trigger and a view',
      totals(`{{ config(pre_hook='select app.outer_call()') }} ${SUMS}`),
      `update app.sales set amount = amount - 1;
      create view app.all_sales as table app.sales;
      create table app.log (n int);
      create function app.bump() returns trigger language plpgsql as
        'begin update app.all_sales set amount = amount + 1; return null; end';
      create trigger bump after insert on app.log execute function app.bump();
      create function app.outer_call() returns void language sql begin atomic insert into app.log values (1); end`,
      'A pre-hook of totals',
    ],
    [
      'a statement that a procedure builds',
      { 'models/staged.sql': `{% do run_query("call app.bump('sa' || 'les')") %} select * from ${SALES}` },
      `update app.sales set amount = amount - 1;
      create procedure app.bump(name text) language plpgsql as
        $$ begin execute format('update app.%I set amount = amount + 1', name); end $$`,
      'A template query of staged',
    ],
    [
      'a statement that a template builds',
      {
        'models/staged.sql': `
          {% do run_query('update ' ~ source('app', 'sales') ~ ' set amount = amount + 1') %} select * from ${SALES}`,
      },
      'update app.sales set amount = amount - 1',
      'A template query of staged',
    ],
  ])('is right, and says why: %s', async (_name, files, change, why) => {
    const { build, sql, cli } = await trackedProject(files);
    const warnings = await build(change, '--warn-error', '--fail-fast');
    expect(warnings.at(-1)).toMatch(new RegExp(`No version of sales from this run can be replayed. .*${why}`));
    expect(await sql(JANUARY)).toEqual([['30']]);
    expect((await cli('versions', 'sales', 'jan')).stdout).toMatch(
      new RegExp(`Not tracked \\(jan, version 1\\): .*${why}`),
    );
    expect(await cli('replay', 'sales', 'jan', '1')).toMatchObject({ status: 1, stderr: expect.stringContaining(why) });
  });

  it('does not come of a hook that writes elsewhere, or of a secret in a view', async () => {
    const staged = `{{ config(post_hook="select app.note('{{ this.name }}')") }}
      select * from ${SALES} where item <> '{{ env_var('PII_SALT') }}'`;
    const { build, replays } = await trackedProject({ 'models/staged.sql': staged }, undefined, {
      env: { PII_SALT: 'hunter2' },
    });
    const warnings = await build(`
      create table app.log (name text, sales int);
      create function app.note(text) returns void language sql as 'insert into app.log select $1, count(*) from app.sales'`);
    expect([warnings, await replays()]).toEqual([[], [true]]);
  });

  it("does not come of a write to a table of the input's name, or of a comment", async () => {
    const staged = `
      {{ config(materialized='table', schema='staging', alias='sales', post_hook='delete from {{ this }} where false') }}
      {% if execute %}{% do run_query('delete from audit.sales') %}{% endif %}
      -- We update sales daily.
      select * from ${SALES}`;
    const { build, replays } = await trackedProject({ 'models/staged.sql': staged });
    const warnings = await build('create schema audit; create table audit.sales (n int)');
    expect([warnings, await replays()]).toEqual([[], [true]]);
  });

  it('is followed by tracked ones once a lost table is restored', async () => {
    const { build, sql, annals, replays } = await trackedProject();
    await build();
    await sql('drop table analytics_tracked.app__sales');
    expect((await build('update app.sales set amount = 11 where id = 1')).join()).toContain('annals restore');
    expect((await annals('restore')).tables).toMatchObject([{ kind: 'tracked' }]);
    expect(await build()).toEqual([]);
    expect(await replays()).toEqual([true, true]);
  });
});

describeWithServer('a tracked input on a server with other roles', () => {
  it('leaves out the columns that its role may not read', async () => {
    const { build, replays, sql, asSuperuser, name } = await trackedProject();
    await asSuperuser(`
      alter table app.sales add email text, owner to current_user;
      grant select (id, month, item, amount) on app.sales to ${name}`);
    expect(await build()).toEqual([]);
    await asSuperuser('update app.sales set amount = 11 where id = 1');
    expect(await build()).toEqual([]);
    await expect(sql('select email from analytics_tracked.app__sales')).rejects.toThrow('does not exist');
    expect(await replays()).toEqual([true, true]);
  });

  it('hides its superseded rows from those who may read the ledger, and not its table', async () => {
    const { build, annals, sql, asSuperuser } = await trackedProject(
      snapshotOf('sales', { unique_key: 'id', strategy: 'check', check_cols: 'all' }),
    );
    await sql(`
      alter default privileges grant usage on schemas to pg_monitor;
      alter default privileges grant select on tables to pg_monitor`);
    const seen = async () => {
      await asSuperuser(`
        drop table if exists app.seen; create table app.seen (name text); grant all on app.seen to public;
        grant usage on schema app to pg_monitor; set local role pg_monitor;
        insert into app.seen select distinct name from annals.superseded left join annals.tables on id = table_id`);
      return (await sql('select name from app.seen order by 1')).flat();
    };
    await build();
    await build("alter table app.sales add email text default 'ada@example.com'");
    expect(await seen()).toEqual(['sales_snapshot']);

    await sql('drop schema annals, analytics_history, analytics_tracked cascade; drop table analytics.sales_snapshot');
    await annals('restore');
    expect(await seen()).toEqual(['sales_snapshot']);
    await sql('grant select on analytics_tracked.app__sales to pg_monitor');
    expect(await seen()).toEqual(['app.sales', 'sales_snapshot']);
  });

  it('is not read after an edit past its guard, until it is repaired', async () => {
    const { build, replays, sql, asSuperuser, annals } = await trackedProject();
    await build();
    await asSuperuser(
      'set local session_replication_role = replica; update analytics_tracked.app__sales set amount = 0',
    );
    expect((await build()).join()).toContain('annals repair app.sales');
    expect(await sql(JANUARY)).toEqual([['30']]);
    await annals('repair', 'app.sales');
    expect(await build('update app.sales set amount = 11 where id = 1')).toEqual([]);
    expect(await replays()).toEqual([true, true]);
  });
});

describe('erasing from a tracked input', () => {
  const erase = (...argv: string[]) => ['erase', ...argv, '--only-here', '--reason', 'request', '--yes'];

  it('is named by the erasure of a snapshot of the same source, and leaves the figures alone', async () => {
    const { build, annals, sql } = await trackedProject(
      snapshotOf('sales', { unique_key: 'id', strategy: 'check', check_cols: 'all' }),
    );
    await build();
    expect((await annals(...erase('sales_snapshot', '1'))).remains).toEqual([{ name: 'app.sales', kind: 'tracked' }]);
    const { remains, unreplayable } = await annals(...erase('app.sales', '1'));
    expect(remains).toContainEqual({ name: 'sales_snapshot', kind: 'snapshot' });
    expect(unreplayable).toHaveLength(2);

    await build('update app.sales set amount = amount + 1');
    expect(await sql('select count(*) from analytics_tracked.app__sales where id = 1')).toEqual([['0']]);
    expect(await sql(JANUARY)).toEqual([['32']]);
    expect((await annals('replay', 'sales', 'feb', '2')).reproduces).toBe(2);
    await annals('verify');
  });

  it('finds the rows of a bag by a column', async () => {
    const { build, annals, cli, sql } = await trackedProject({}, BAG);
    await build();
    expect((await cli(...erase('app.sales', '1'))).stderr).toContain('--match');
    expect((await cli(...erase('app.sales', 'tea', 'tae', '--match', 'item'))).stderr).toContain('item is tae');
    expect(await annals(...erase('app.sales', 'tea', '--match', 'item'))).toMatchObject({ keys: 2, versions: 2 });
    await build('update app.sales set amount = 6 where id is null');
    expect(await sql('select distinct item from analytics_tracked.app__sales')).toEqual([[null]]);
    expect(await sql(JANUARY)).toEqual([['26']]);
  });
});

describeWithServer('tracking beside a writer', () => {
  it.each(['table', 'view'])('gives versions of a %s that replay to their own digests', async (materialized) => {
    const project = await trackedProject(totals(SUMS, materialized));
    const write = await neighbour(project);
    let isWriting = true;
    const writing = (async () => {
      while (isWriting) await write('update app.sales set amount = amount + 1; select pg_sleep(0.005)');
    })();
    try {
      for (let round = 0; round < 3; round++) expect(await project.build()).toEqual([]);
    } finally {
      isWriting = false;
      await writing;
    }
    expect(await project.replays()).toEqual([true, true, true]);
  });
});
