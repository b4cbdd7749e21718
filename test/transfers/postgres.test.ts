import pg from 'pg';
import { expect, it, onTestFinished, vi } from 'vitest';
import { type Driver, describeWithServer } from '../support/databases.js';
import { type Files, snapshotOf } from '../support/project.js';
import { contractFile, ID, NAME, transfersFile, twoDatabases } from '../support/transfers.js';

const OUT = { from: 'app.people', to: { connection: 'other', table: 'hot' }, delete_stale: true };
const PEOPLE =
  "create table app.people (id bigint, name text); insert into app.people values (1, 'Ada'), (2, 'Bo'), (3, 'Cy')";
const HOT = 'select id, name from hot order by id';

async function outward(transfer: object = {}, files: Files = {}, driver?: Driver) {
  const project = await twoDatabases(
    { ...contractFile('out', [ID, NAME]), ...transfersFile({ out: { ...OUT, ...transfer } }), ...files },
    driver,
  );
  await project.sql(PEOPLE);
  await project.other('create table hot (id bigint primary key, name text, hits integer default 7)');
  return project;
}

/** Holds a lock on the target until it is let go. */
async function holdTarget(url: string) {
  const client = new pg.Client(url);
  client.on('error', () => {});
  await client.connect();
  onTestFinished(() => client.end());
  await client.query('begin; lock table hot in row exclusive mode');
  const waiter = () =>
    vi.waitUntil(
      async () =>
        (await client.query("select pid from pg_locks where not granted and relation = 'hot'::regclass")).rows[0]?.pid,
      30_000,
    );
  return { waiter, release: () => client.query('commit'), client };
}

describeWithServer('a transfer to another PostgreSQL', () => {
  it.each(['pg', 'pglite', 'data-api'] as const)('keeps every value exact, from %s', async (driver) => {
    const columns = `id bigint, n numeric, f double precision, r real, t text, c character(4), b bytea, ok boolean, at timestamptz,
      d date, i interval, j json, jb jsonb, a text[], u uuid, ip inet, "a:b ""q""" text, __proto__ text`;
    const names = [
      'n',
      'f',
      'r',
      't',
      'c',
      'b',
      'ok',
      'at',
      'd',
      'i',
      'j',
      'jb',
      'a',
      'u',
      'ip',
      'a:b "q"',
      '__proto__',
    ];
    const project = await twoDatabases(
      { ...contractFile('out', [ID, ...names.map((name) => ({ name }))]), ...transfersFile({ out: OUT }) },
      driver,
    );
    await project.sql(String.raw`
      create table app.people (${columns});
      insert into app.people values
        (9223372036854775807, 123456789012345678901234567890.1234567890123456789000, 0.1, 1e-30, E'a "b", \\ (c)\n\t\x1e😀', 'x', '\x00ff', true,
         '2026-03-29 01:30:00.000001+05:45', '0044-03-15 BC', '-1 mon 2 days 00:00:00.000003', '{"a": 1,  "a": 2}', '{"n": 1e-40}',
         array['', null, 'NULL', 'a,b'], gen_random_uuid(), '10.0.0.1', ':x', '$1'),
        (-1, 'NaN', '-0', 'Infinity', '', '', '', false, 'infinity', null, null, 'null', 'null', '{}', null, null, ' ', null)`);
    await project.other(
      `create table hot (${columns}); do $$ begin execute format('alter database %I set datestyle = german', current_database()); end $$`,
    );
    expect(await project.attempt('out')).toMatchObject({ status: 'success', opened: 2 });
    expect(await project.other('select hot::text from hot order by id')).toEqual(
      await project.sql('select people::text from app.people order by id'),
    );
    expect(await project.attempt('out')).toMatchObject({ status: 'success', opened: 0, closed: 0 });
  });

  it('rewrites only the rows that changed, and leaves the columns of the target alone', async () => {
    const { sql, other, attempt } = await outward();
    await attempt('out');
    await other('update hot set hits = 9; create unique index on hot (name)');
    const untouched = await other('select xmin, xmax, ctid from hot where id = 1');
    await sql(
      "delete from app.people where id = 3; update app.people set name = 'Cy' where id = 2; insert into app.people values (4, null)",
    );
    expect(await attempt('out')).toMatchObject({ opened: 2, closed: 1 });
    expect(await other('select * from hot order by id')).toEqual([
      ['1', 'Ada', '9'],
      ['2', 'Cy', '9'],
      ['4', null, '7'],
    ]);
    expect(await other('select xmin, xmax, ctid from hot where id = 1')).toEqual(untouched);
  });

  it('keeps stale rows unless it is told to delete them, and sends only what the contract declares', async () => {
    const { sql, other, attempt } = await outward({ delete_stale: undefined });
    await other("insert into hot values (9, 'Old')");
    await sql('alter table app.people add hits integer default 1');
    expect((await attempt('out')).warnings.join()).toContain('hits');
    expect(await other('select count(*), min(hits) from hot')).toEqual([['4', '7']]);
  });

  it('changes nothing when the last of many batches has a row that the target refuses', async () => {
    const { sql, other, attempt } = await outward();
    await attempt('out');
    await other("alter table hot add check (name <> 'bad')");
    await sql(
      "delete from app.people; insert into app.people select n, case n when 3000 then 'bad' else repeat('x', 2000) end from generate_series(1, 3000) n",
    );
    expect((await attempt('out')).error.code).toBe('invalid_row');
    expect(await other(HOT)).toEqual([
      ['1', 'Ada'],
      ['2', 'Bo'],
      ['3', 'Cy'],
    ]);
  });

  it('refuses a value that the target would round or cut, and converts one that it holds', async () => {
    const project = await twoDatabases({ ...contractFile('out', [ID, { name: 'v' }]), ...transfersFile({ out: OUT }) });
    const cases = [
      ['numeric', 'numeric(3,2)', '0.125', '0.120', '0.12'],
      ['numeric', 'integer', '1.5', '2.00', '2'],
      ['bigint', 'double precision', '9007199254740993', '3', '3'],
      ['double precision', 'real', '0.123456789012', '0.5', '0.5'],
      ['text', 'varchar(3)', 'abc ', 'abc', 'abc'],
      ['text', 'character(3)', 'abcd', 'ab', 'ab'],
      ['text', 'date', '01/02/2026', '2026-01-02', '2026-01-02'],
      ['text', 'uuid', 'no', '00000000000000000000000000000000', '00000000-0000-0000-0000-000000000000'],
      ['timestamptz', 'timestamptz(0)', '2026-01-01 00:00:00.4Z', '2026-01-01 00:00Z', '2026-01-01 00:00:00+00'],
      ['timestamp', 'date', '2026-01-01 10:00', '2026-01-01', '2026-01-01'],
      ['numeric[]', 'numeric(2,1)[]', '{1.25}', '{1.2}', '{1.2}'],
    ];
    for (const [from, to, lossy, exact, stored] of cases) {
      await project.sql(
        `drop table if exists app.people; create table app.people as select 1 as id, '${lossy}'::${from} as v`,
      );
      await project.other(`drop table if exists hot; create table hot (id bigint, v ${to})`);
      expect((await project.attempt('out')).error?.code, `${lossy} as ${to}`).toBe('invalid_row');
      await project.sql(`update app.people set v = '${exact}'`);
      expect((await project.attempt('out')).error).toBeNull();
      expect(await project.other('select v from hot')).toEqual([[stored]]);
    }
  });

  it('refuses a key that repeats or is null, with or without checks', async () => {
    const { sql, write, attempt } = await outward();
    await sql("insert into app.people values (1, 'Again')");
    expect((await attempt('out', '--checks', 'skip')).error.code).toBe('invalid_row');
    write(contractFile('out', [{ name: 'id' }, NAME]));
    expect((await attempt('out')).error).toMatchObject({
      code: 'invalid_row',
      message: expect.stringContaining('(1) is in 2 rows'),
    });
    await sql("update app.people set id = null where name = 'Again'");
    expect((await attempt('out')).error.message).toContain('has a null');
  });

  it('empties the target only with --allow-mass-delete', async () => {
    const { sql, other, attempt } = await outward();
    await attempt('out');
    await sql('delete from app.people');
    expect((await attempt('out')).error).toMatchObject({
      code: 'mass_delete',
      message: expect.stringContaining('--allow-mass-delete'),
    });
    expect(await other(HOT)).toHaveLength(3);
    expect(await attempt('out', '--allow-mass-delete')).toMatchObject({ status: 'success', closed: 3 });
    expect(await attempt('out')).toMatchObject({ status: 'success' });
  });

  it('loads the rows that it checked, and a second run waits its turn', async () => {
    const { sql, other, otherUrl, attempt } = await outward();
    const held = await holdTarget(otherUrl);
    const first = attempt('out');
    await held.waiter();
    await sql("update app.people set id = null, name = 'unchecked' where id = 3");
    const second = attempt('out');
    await vi.waitUntil(async () => (await sql('select from annals.runs')).length === 2, 30_000);
    expect(await other(HOT)).toEqual([]);
    await held.release();
    expect(await first).toMatchObject({ status: 'success' });
    expect((await second).error.code).toBe('invalid_row');
    expect(await other(HOT)).toEqual([
      ['1', 'Ada'],
      ['2', 'Bo'],
      ['3', 'Cy'],
    ]);
  });

  it('fails alone when its connection is cut, and the next run needs no repair', async () => {
    const { other, otherUrl, attempt } = await outward();
    const held = await holdTarget(otherUrl);
    const cut = attempt('out');
    await other(`select pg_terminate_backend(${await held.waiter()})`);
    expect((await cut).error.code).toBe('connection_failed');
    await held.release();
    expect(await attempt('out')).toMatchObject({ status: 'success', opened: 3 });
  });

  it('takes over from a killed transfer once its lease has run out, and drops its copy', async () => {
    const { sql, attempt, other, otherUrl } = await outward();
    const held = await holdTarget(otherUrl);
    const stalled = attempt('out');
    await held.waiter();
    await sql("update annals.leases set holder = 'gone', expires_at = now()");
    await held.release();
    expect((await stalled).error.code).toBe('lease_lost');
    expect(await other(HOT)).toEqual([]);
    expect(await attempt('out')).toMatchObject({ status: 'success' });
  });

  it('does a run key once', async () => {
    const { sql, other, attempt } = await outward();
    await attempt('out', '--run-key', 'k');
    await sql('delete from app.people where id = 1');
    expect(await attempt('out', '--run-key', 'k')).toMatchObject({ opened: 3, closed: 0 });
    expect(await other(HOT)).toHaveLength(3);
    expect((await attempt('out', '--run-key', 'k', '--checks', 'skip')).error.code).toBe('run_key_reused');
  });

  it('sends nothing in a dry run, and still checks', async () => {
    const { sql, other, attempt } = await outward();
    expect((await attempt('out', '--dry-run')).warnings.join()).toContain('3 rows passed');
    expect(await other(HOT)).toEqual([]);
    await sql('insert into app.people values (1)');
    expect((await attempt('out', '--dry-run')).error.code).toBe('invalid_row');
  });

  it('runs its own collect, upsert and delete', async () => {
    const { other, attempt } = await outward(
      {
        collect: "select id, upper(name) || '{to}' as name from {from} where id < 3 -- the rest is private",
        upsert: 'sql/upsert.sql',
        delete: 'update {to} set hits = -1 where id not in (select id from {rows})',
      },
      {
        'sql/upsert.sql':
          '\uFEFFinsert into {to} (id, name) select * from {rows}\r\non conflict (id) do update set hits = hot.hits + 1;\r\n',
      },
    );
    await other("insert into hot values (1, 'Kept', 0), (8, 'Stale', 0)");
    expect(await attempt('out')).toMatchObject({ opened: 2, closed: 1 });
    expect(await other('select * from hot order by id')).toEqual([
      ['1', 'Kept', '1'],
      ['2', 'BO{to}', '7'],
      ['8', 'Stale', '-1'],
    ]);
  });

  it('takes other tables and a Soda file only by the names that the project lists', async () => {
    const { sql, other, attempt } = await outward(
      { allow: { from: ['app.few'], to: ['spare'] } },
      { 'contracts/many.yml': 'checks for people:\n  - row_count > 2\n' },
    );
    await sql('create table app.few as select * from app.people where id = 1');
    await other('create table spare (like hot)');
    expect((await attempt('out', '--from', 'annals.entries')).error.code).toBe('table_not_allowed');
    expect((await attempt('out', '--to', 'app.few')).error.message).toContain('It allows: hot, spare');
    expect((await attempt('out', '--soda', 'mny')).error.code).toBe('unknown_soda_file');
    expect((await attempt('out', '--from', 'app.few', '--soda', 'many')).error.code).toBe('rule_failed');
    expect(await attempt('out', '--from', 'app.few', '--to', 'spare')).toMatchObject({ opened: 1 });
    expect(await other('select (select count(*) from hot), count(*) from spare')).toEqual([['0', '1']]);
  });

  it('is called by the id of its contract, and names a contract that is missing', async () => {
    const { write, attempt } = await outward();
    write(transfersFile({ first: { ...OUT, contract: 'out' }, second: { ...OUT, contract: 'gone' } }));
    expect(await attempt('out')).toMatchObject({ name: 'first', status: 'success' });
    expect((await attempt('second')).error.code).toBe('unknown_contract');
  });

  it('never writes over history, even through a connection to its own database', async () => {
    const project = await outward({}, snapshotOf('people', { unique_key: 'id', strategy: 'check', check_cols: 'all' }));
    await project.annals('snapshot');
    await project.sql(
      'create view app.front as select id, name from analytics.people_snapshot; create table app.by_dbt (id bigint, name text, dbt_scd_id text)',
    );
    project.env.OTHER_URL = project.url ?? '';
    const codes = {
      'analytics.people_snapshot': 'history_protected',
      'annals.runs': 'history_protected',
      'app.by_dbt': 'history_protected',
      'app.front': 'not_a_table',
    };
    for (const [table, code] of Object.entries(codes)) {
      project.write(transfersFile({ out: { ...OUT, to: { connection: 'other', table } } }));
      expect((await project.attempt('out')).error.code, table).toBe(code);
    }
  });

  it('is run by build after its model and the tests of that, and its failure stops nothing else', async () => {
    const project = await outward(
      { from: 'named' },
      {
        'models/named.sql': 'select * from app.people',
        'models/named.yml': 'models: [{name: named, columns: [{name: name, data_tests: [not_null]}]}]',
        'models/apart.sql': 'select 1 as one',
      },
    );
    const build = async () => {
      const { nodes } = JSON.parse((await project.cli('build', '--json')).stdout);
      return Object.fromEntries(nodes.map(({ name, status }: Record<string, string>) => [name, status]));
    };
    expect(await build()).toMatchObject({ out: 'success' });
    await project.sql('insert into app.people values (4, null)');
    expect(await build()).toMatchObject({ out: 'skipped' });
    await project.sql('delete from app.people where id = 4');
    delete project.env.OTHER_URL;
    expect(await build()).toMatchObject({ out: 'error', apart: 'success' });
  });

  it('names neither the URL nor the login of a connection that fails', async () => {
    const { env, otherUrl, attempt, sql } = await outward();
    const url = Object.assign(new URL(otherUrl), { password: 'hunter2' });
    for (const broken of [
      `${url.href}_missing`,
      `${url.href}?port=x`,
      `mysql://me:hunter2@${url.host}/x`,
      `${url.href}#`,
    ]) {
      env.OTHER_URL = broken;
      const { error, output } = await attempt('out');
      expect(error).toMatchObject({ code: 'connection_failed', message: expect.stringContaining('connection other') });
      const said = output + (await sql('select entries::text from annals.entries')).join();
      for (const part of ['hunter2', url.host, url.username]) expect(said).not.toContain(part);
    }
  });
});
