import { randomUUID } from 'node:crypto';
import { describe, expect, it, onTestFinished } from 'vitest';
import { openPg } from '../../lib/database/pg/database.js';
import { DRIVERS, describeWithServer } from '../support/databases.js';
import { sources, type TestProject, testProject } from '../support/project.js';
import { startServe } from '../support/serve.js';
import { pagesOf } from './reader.js';

const ODD = ' a"\\,{b} <i>&\'%/? ';
const snapshot = (name: string, table: string, config: object) => ({
  name,
  relation: `source('app', '${table}')`,
  config: { strategy: 'check', check_cols: 'all', ...config },
});
const snapshots = (...all: object[]) => ({ 'snapshots/all.yml': JSON.stringify({ snapshots: all }) });
const query = (values: Record<string, string>) => `?${new URLSearchParams(values)}`;
const snapshotOn = ({ annals }: TestProject, day: number) => annals('snapshot', '--at', `2026-01-0${day}T12:00:00Z`);

describe.each(DRIVERS)('the pages of a snapshot on %s', (driver) => {
  it('find any key, and read the table as of a time and as known at a time', async () => {
    const project = await testProject({
      driver,
      files: {
        ...sources('orders', 'lines'),
        ...snapshots(
          snapshot('orders', 'orders', {
            unique_key: 'id',
            hard_deletes: 'invalidate',
            dbt_valid_to_current: "date '9999-12-31'",
          }),
          snapshot('lines', 'lines', { unique_key: ['code', 'n'], hard_deletes: 'new_record' }),
          snapshot('joined', 'lines', { unique_key: "concat(n, ':', length(code))" }),
        ),
      },
    });
    await project.sql(`
      create table app.orders as select id, 'open' as status, (id * 1000.5)::numeric as amount from generate_series(1, 60) as id;
      create table app.lines (code text, n int, note text);
      insert into app.lines values ($$${ODD}$$, 1, 'odd'), (null, 2, 'of null'), ('null', 2, 'of the word'), ('', 3, 'of empty')`);
    await snapshotOn(project, 1);
    await project.sql(`
      update app.orders set status = 'paid' where id in (7, 8); delete from app.orders where id = 9;
      delete from app.lines where n = 1`);
    await snapshotOn(project, 2);
    await project.sql(
      "update app.orders set status = 'wrong' where id = 7; insert into app.orders values (9, 'back', 9004.5)",
    );
    await snapshotOn(project, 3);
    await project.annals('undo', 'orders', '--at', '2026-01-05T12:00:00Z');
    await project.sql(
      "alter table app.orders add region text default 'north'; update app.orders set status = 'paid' where id = 7",
    );
    await snapshotOn(project, 6);
    const open = await pagesOf(project);
    const timeline = async (name: string, parts: Record<string, string>) =>
      (await open(`/snapshots/${name}/key${query(parts)}`)).text;

    expect((await open('/snapshots')).rowNames).toEqual(['joined', 'lines', 'orders']);
    expect((await open('/snapshots/orders')).text).toMatch(
      /Current rows 60 one for each id Versions 63 .* Times recorded 5 .* Undo/,
    );
    expect((await open('/snapshots/orders/columns')).text).toMatch(/in 2 updates.* status 2 100% $/);
    expect((await open('/snapshots/orders/key')).rowNames).toContain('9');

    expect(await timeline('orders', { part1: ' 7 ' })).toMatch(
      /2 versions Changed 2026-01-02 12:00:00 Current status open → paid All values/,
    );
    expect(await timeline('orders', { part1: '9' })).toMatch(
      /Came back 2026-01-06 .* Deleted 2026-01-02 .* First seen 2026-01-01 .* 9,004.5/,
    );
    for (const part1 of ['61', 'seven', "' or true --"])
      expect(await timeline('orders', { part1 })).toContain('No row has had the id');
    expect(await timeline('lines', { part1: ODD, part2: '1' })).toMatch(/Deleted 2026-01-02 .* note odd/);
    expect(await timeline('lines', { part2: '2' })).toContain('of null');
    expect(await timeline('lines', { part1: 'null', part2: '2' })).toContain('of the word');
    expect(await timeline('lines', { part2: '3' })).toContain('of empty');
    expect(await timeline('joined', { part1: '2:4' })).toContain('of the word');
    const lines = await open('/snapshots/lines/rows?as_of=2026-01-02');
    expect(lines.html).not.toContain('<i>&');
    expect((await open(lines.linkTo('1') ?? '')).text).toContain('note odd');
    expect((await open('/snapshots/lines/key?key=%5B')).status).toBe(400);

    const rows = (values: Record<string, string>) => open(`/snapshots/orders/rows${query(values)}`);
    const first = await rows({});
    const second = await open(first.linkTo('Next') ?? '');
    expect([...first.rowNames, ...second.rowNames]).toEqual(Array.from({ length: 60 }, (_, index) => `${index + 1}`));
    expect((await rows({ sort: 'amount', order: 'desc' })).text).toContain('Valid from 60 open 60,030.0 north');
    for (const sorting of [{}, { sort: 'amount' }]) {
      expect((await rows({ ...sorting, page: '99' })).rowNames).toEqual(second.rowNames);
    }
    expect((await rows({ q: '60,030.0' })).rowNames).toEqual(['60']);
    const rare = await rows({ q: '0', page: '99', sort: 'amount' });
    expect([rare.rowNames, rare.text]).toEqual([second.rowNames, expect.stringContaining('51–60 of 60')]);
    const byFormerValue = await open(
      (await open('/snapshots/orders/key?part1=open')).linkTo('Search all columns for “open”'),
    );
    expect(byFormerValue.text).toMatch(
      /60 matching versions .* 7 open 7,003.5 no value 2026-01-01 12:00:00 2026-01-02 12:00:00/,
    );
    expect((await open('/snapshots/lines/rows?show=all&q=odd')).text).toContain('1 matching version ');
    expect((await rows({ q: 'PAID' })).rowNames).toEqual(['7', '8']);
    expect((await rows({ as_of: '2026-01-04' })).text).toContain('59 rows as of 2026-01-04');
    expect((await rows({ as_of: '2026-01-04', q: 'wrong' })).rowNames).toEqual([]);
    const known = await rows({ as_of: '2026-01-04', known_at: '2026-01-04 09:00', q: 'wrong' });
    expect(known.rowNames).toEqual(['7']);
    expect(known.text).not.toContain('region');
    expect((await rows({ known_at: '2026-01-02', q: 'open' })).text).toContain('60 matching rows');
    expect((await rows({ known_at: '2025-12-31' })).text).toContain('Nothing was known then');
    expect((await rows({ as_of: '31/01/2026' })).text).toMatch(/Show .* “As of” must be a date/);
  }, 120_000);
});

describeWithServer('a login that cannot write', () => {
  it('reads and downloads snapshots, and is shown neither tracked inputs nor secrets', async () => {
    const project = await testProject({
      driver: 'pg',
      env: { PII_SALT: 'hunter2' },
      files: {
        ...sources('people'),
        ...snapshots(snapshot('people', 'people', { unique_key: 'id' })),
        'snapshots/salted.sql': `{% snapshot salted %}
          {{ config(strategy='check', check_cols='all', unique_key="md5('" ~ env_var('PII_SALT', 'unset') ~ "' || id)") }}
          select id from {{ source('app', 'people') }} {% endsnapshot %}`,
        'models/total.sql': "select count(*) as n from {{ source('app', 'people') }}",
        'annals.yml': 'reports: {heads: {model: total, track: true}}',
      },
    });
    await project.sql(
      "create type app.mood as enum ('glad'); create table app.people as select 1 as id, 'glad'::app.mood as mood",
    );
    await project.annals('build');
    const role = `reader_${randomUUID().slice(0, 8)}`;
    await project.sql("alter type app.mood rename value 'glad' to 'happy'");
    await project.asSuperuser(`
      create role ${role} login password 'reader' in role pg_read_all_data;
      alter role ${role} set default_transaction_read_only = on`);
    const database = openPg({
      url: Object.assign(new URL(project.url ?? ''), { username: role, password: 'reader' }).href,
    });
    onTestFinished(async () => {
      await database.close();
      await project.asSuperuser(`drop role ${role}`);
    });
    const open = await pagesOf({ root: project.root, database });
    const served = new URL((await startServe({ root: project.root, database }, { env: { PII_SALT: 'hunter2' } })).url);
    const get = (path: string) => fetch(`${served.origin}/snapshots/${path}${served.search}&part1=1`);

    expect((await open('/snapshots')).rowNames).toEqual(['people', 'salted']);
    for (const page of ['', '/rows', '/key', '/columns', '/rows/download']) {
      expect((await open(`/snapshots/app.people${page}`)).status).toBe(404);
    }
    for (const page of ['/rows', '/rows?as_of=2100-01-01&known_at=2100-01-01', '/key?part1=1']) {
      expect((await open(`/snapshots/people${page}`)).text).toContain('glad');
    }
    for (const page of ['', '/rows', '/key']) {
      const reply = await get(`salted${page}`);
      expect([reply.status, (await reply.text()).includes('hunter2')]).toEqual([200, false]);
    }
    expect(await (await get('people/rows/download')).text()).toMatch(/^id,mood,Valid from,Valid to\r?\n1,glad,/);
  }, 120_000);
});
