import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { type Database, type ReadOptions, SqlError, type Table } from '../../lib/database/database.js';
import { CANONICAL_SETTINGS, sessionSettings } from '../../lib/database/settings.js';
import { json, sql } from '../../lib/database/sql.js';
import { DRIVERS, openTestDatabase, type TestDatabase } from '../support/databases.js';

const settings = CANONICAL_SETTINGS;
const AWKWARD = '\ufeff "q" \'s\' \\ \\x00 (a,b) {c} :name $1 $$ ? ; -- /* \t\r\n\u0001 é 漢 😀 \u2028 ';

/** An expression, its type, and its value as text. */
const VALUES = [
  ['9223372036854775807', 'bigint', '9223372036854775807'],
  ['12345678901234567890.123456789::numeric(38,9)', 'numeric(38,9)', '12345678901234567890.123456789'],
  ['1.500', 'numeric', '1.500'],
  [`'NaN'::numeric`, 'numeric', 'NaN'],
  ['0.1::float8 + 0.2::float8', 'double precision', '0.30000000000000004'],
  [`'-Infinity'::real`, 'real', '-Infinity'],
  ['true', 'boolean', 'true'],
  ['false', 'boolean', 'false'],
  ['null::boolean', 'boolean', null],
  ['null', 'text', null],
  [`''`, 'text', ''],
  [`'NULL'`, 'text', 'NULL'],
  [sql`${AWKWARD}`.text, 'text', AWKWARD],
  [`'a '::varchar(7)`, 'character varying(7)', 'a '],
  [`' a'::char(5)`, 'character(5)', ' a'],
  [`'2024-02-29 23:59:59.999999+05:30'::timestamptz`, 'timestamp with time zone', '2024-02-29 18:29:59.999999+00'],
  [`'2024-01-01 00:00:00.123'::timestamp(3)`, 'timestamp(3) without time zone', '2024-01-01 00:00:00.123'],
  [`'infinity'::timestamp`, 'timestamp without time zone', 'infinity'],
  [`'0044-03-15 BC'::date`, 'date', '0044-03-15 BC'],
  [`'10:00+02'::timetz`, 'time with time zone', '10:00:00+02'],
  [`'1 year 2 days 0.000001 s'::interval`, 'interval', '1 year 2 days 00:00:00.000001'],
  [`'\\x00ff'::bytea`, 'bytea', '\\x00ff'],
  ['12.5::money', 'money', '$12.50'],
  [`'{"b": 1e2,  "b": 2}'::json`, 'json', '{"b": 1e2,  "b": 2}'],
  [`'{"a":12345678901234567890123}'::jsonb`, 'jsonb', '{"a": 12345678901234567890123}'],
  [`'null'::jsonb`, 'jsonb', 'null'],
  ['array[[true, null], [false, true]]', 'boolean[]', '{{t,NULL},{f,t}}'],
  [`array['a b', '']::varchar(3)[]`, 'character varying(3)[]', '{"a b",""}'],
  ['int4range(1, 5)', 'int4range', '[1,5)'],
  [`'10.0.0.1'::inet`, 'inet', '10.0.0.1/32'],
  [`'::1'::inet`, 'inet', '::1/128'],
  [`'10.0.0.1/8'::inet`, 'inet', '10.0.0.1/8'],
  [`B'101'::bit(3)`, 'bit(3)', '101'],
  [`'pg_class'::regclass`, 'regclass', 'pg_class'],
  ['point(1, 2)', 'point', '(1,2)'],
  [`'sad'::mood`, 'mood', 'sad'],
  ['true::flag', 'boolean', 'true'],
  [`'x'::short_code`, 'character(3)', 'x'],
  ['(null, null)::pair', 'pair', '(,)'],
] as const;

describe.each(DRIVERS)('the database port on %s', (driver) => {
  let opened: TestDatabase;
  let database: Database;
  const execute = (...scripts: string[]) => database.execute(scripts, { settings });
  const rowsOf = async (script: string) => (await execute(script)).rows;
  const count = async () => (await rowsOf('select count(*) from items'))[0]?.[0];
  const failureOf = (promise: Promise<unknown>) =>
    promise.then(
      () => expect.unreachable('it should have failed'),
      (error) => {
        expect(error).toBeInstanceOf(SqlError);
        return { message: error.message, ...error.fields };
      },
    );
  async function pagesOf(query: string, options: Partial<ReadOptions> = {}) {
    const pages: Table[] = [];
    for await (const page of database.read(query, { settings, ...options })) pages.push(page);
    return pages;
  }
  async function read(query: string, options: Partial<ReadOptions> = {}) {
    const pages = await pagesOf(query, options);
    return { columns: pages[0]?.columns, rows: pages.flatMap((page) => page.rows) };
  }

  beforeAll(async () => {
    opened = await openTestDatabase(driver);
    database = opened.database;
    await execute(`
      create type mood as enum ('sad'); create type pair as (a int, b text); create sequence tickets;
      create domain flag as boolean; create domain code as char(3); create domain short_code as code;
      create table items (id integer primary key, name varchar(10), sold boolean default false)`);
  });
  beforeEach(async () => {
    await execute(`delete from items; insert into items values (1, 'one'), (2, 'two')`);
  });
  afterAll(() => opened.close());

  test('names its driver and is no superuser', async () => {
    expect(database.driver).toBe(driver);
    expect(await rowsOf('select current_database(), rolsuper from pg_roles where rolname = current_user')).toEqual([
      [opened.name, 'false'],
    ]);
  });

  describe.each(['query', 'submit'] as const)('%s', (method) => {
    test('binds values as text, exactly', async () => {
      const rows = await database[method](
        sql`select ${AWKWARD}, ${''}, ${null}, pg_typeof(${'1'})::text, pg_typeof(${null})::text, ${json({ a: '😀' })}::text`,
      );
      expect(rows).toEqual([[AWKWARD, '', null, 'text', 'text', '{"a": "😀"}']]);
    });

    test('commits by itself', async () => {
      expect(await database[method](sql`insert into items values (${'3'}::integer)`)).toEqual([]);
      expect(await count()).toBe('3');
    });

    test('gives the parts of an error', async () => {
      expect(await failureOf(database[method](sql`insert into items values (1)`))).toEqual({
        message: 'duplicate key value violates unique constraint "items_pkey"',
        sqlState: '23505',
        detail: 'Key (id)=(1) already exists.',
      });
      expect(await failureOf(database[method](sql`select nam from items`))).toMatchObject({
        position: 8,
        hint: 'Perhaps you meant to reference the column "items.name".',
      });
    });
  });

  describe.each([
    ['execute', (query: string) => execute(query)],
    ['read', (query: string) => read(query)],
  ])('a result of %s', (_, result) => {
    test('spells each kind of value as its cast to text', async () => {
      const { columns, rows } = await result(`select ${VALUES.map(([expression]) => expression).join(', ')}`);
      expect(columns?.map(({ type }) => type)).toEqual(VALUES.map(([, type]) => type));
      expect(rows).toEqual([VALUES.map(([, , text]) => text)]);
    });

    test('applies casts to text that only the database knows', async () => {
      const xml = '<?xml version="1.0" encoding="UTF-8"?><a/>';
      expect(await result(`select '${xml}'::xml as x, 'r'::"char" as x, true as x`)).toEqual({
        columns: ['xml', '"char"', 'boolean'].map((type) => ({ name: 'x', type })),
        rows: [[xml, 'r', 'true']],
      });
    });

    test('holds pseudo-types', async () => {
      const { columns, rows } = await result(`select pg_sleep(0), row(1, 'a b') as r, 'x'::varchar(2) as r, true`);
      expect(columns?.map(({ type }) => type)).toEqual(['void', 'record', 'character varying(2)', 'boolean']);
      expect(rows).toEqual([['', '(1,"a b")', 'x', 'true']]);
    });

    test('keeps repeated and odd column names', async () => {
      const { columns, rows } = await result(`select 1 a, 'x' a, 3 "__proto__", 4 "a ""b"" :c $$ '😀", 5, 6 c0`);
      expect(columns?.map(({ name }) => name)).toEqual(['a', 'a', '__proto__', `a "b" :c $$ '😀`, '?column?', 'c0']);
      expect(rows).toEqual([['1', 'x', '3', '4', '5', '6']]);
    });

    test('may have no columns, no rows, or one null', async () => {
      expect(await result('select from items')).toEqual({ columns: [], rows: [[], []] });
      expect((await result('select null')).rows).toEqual([[null]]);
      expect(await result('select name from items where false')).toEqual({
        columns: [{ name: 'name', type: 'character varying(10)' }],
        rows: [],
      });
    });

    test('may be 1,600 columns wide', async () => {
      const cells = Array.from({ length: 1600 }, (_, index) => String(index));
      const { columns, rows } = await result(`select ${cells.map((n) => `${n} as ${'n'.repeat(58)}${n}`).join()}`);
      expect(columns?.at(-1)).toEqual({ name: `${'n'.repeat(58)}1599`, type: 'integer' });
      expect(rows).toEqual([cells]);
    });

    test.each(['select 1;', '/* a */ select 1 -- b', 'select 1 ; -- b\n ;', '(select 1)', 'values (1)'])(
      'comes from %j',
      async (query) => expect((await result(query)).rows).toEqual([['1']]),
    );

    test('comes from SQL that a client might misread', async () => {
      const query = `select '{"a":1}'::jsonb ? 'a', (array[1,2,3])[2:id], $x$ :a ; $1 $x$ from items where id = 2`;
      expect((await result(query)).rows).toEqual([['true', '{2}', ' :a ; $1 ']]);
    });

    test('comes from show and explain', async () => {
      expect(await result('show timezone')).toEqual({ columns: [{ name: 'TimeZone', type: 'text' }], rows: [['UTC']] });
      expect((await result('explain (costs off) select 1')).rows).toEqual([['Result']]);
      expect((await result('explain (format json) select 1')).columns).toEqual([{ name: 'QUERY PLAN', type: 'json' }]);
    });

    test('holds values of several megabytes between small ones', async () => {
      const { rows } = await result(`select repeat('😀"é', n) from unnest(array[1, 400000, 0, 30000]) as n`);
      expect(rows.map(([cell], index) => cell === '😀"é'.repeat([1, 400_000, 0, 30_000][index] ?? -1))).toEqual(
        Array(4).fill(true),
      );
    });

    test('comes from a statement of several megabytes', async () => {
      const text = 'a😀'.repeat(900_000);
      expect((await result(`select '${text}' = repeat('a😀', 900000)`)).rows).toEqual([['true']]);
    });
  });

  describe('execute', () => {
    test('gives the result of the last statement, which sees the ones before', async () => {
      const table = await execute('create temp table t (a int); insert into t values (1)', 'select 0; table t;');
      expect(table).toEqual({ columns: [{ name: 'a', type: 'integer' }], rows: [['1']] });
      expect(await execute('select 1; delete from items')).toEqual({ columns: [], rows: [] });
      expect(await execute('-- nothing', '')).toEqual({ columns: [], rows: [] });
    });

    test.each([
      `insert into items values (3, 'x', nextval('tickets') > 0) returning name, sold`,
      `with added as (insert into items values (3, 'x', nextval('tickets') > 0) returning *) select name, sold from added`,
    ])('runs %s once', async (statement) => {
      await execute('alter sequence tickets restart');
      expect(await execute(statement)).toEqual({
        columns: [
          { name: 'name', type: 'character varying(10)' },
          { name: 'sold', type: 'boolean' },
        ],
        rows: [['x', 'true']],
      });
      expect(await rowsOf('select count(*), (select last_value from tickets) from items')).toEqual([['3', '1']]);
    });

    test('runs select into, and routines with semicolons in them', async () => {
      const rows = await rowsOf(`
        select 5 as n into temp five;
        create function pg_temp.f() returns int language sql begin atomic select 1; select case when true then 2 end; end;
        select n + pg_temp.f() from five`);
      expect(rows).toEqual([['7']]);
      expect(await execute('select 1 as n into temp one')).toEqual({ columns: [], rows: [] });
    });

    test('commits all or nothing', async () => {
      expect(await failureOf(execute('delete from items', 'select 1 / 0'))).toMatchObject({ sqlState: '22012' });
      const deferred = 'create temp table d (a int unique initially deferred); insert into d values (1), (1)';
      expect(await failureOf(execute('delete from items', deferred))).toMatchObject({ sqlState: '23505' });
      expect(await count()).toBe('2');
    });

    test('accepts begin and commit around the whole, and no other end of the transaction', async () => {
      for (const control of ['commit', '/* x */ END', 'rollback', 'commit and chain', `prepare transaction 'x'`]) {
        const failure = await failureOf(execute(`delete from items; ${control}; select 1`));
        expect(failure.message).toContain('share one transaction');
      }
      expect(await count()).toBe('2');
      await execute('begin; delete from items; commit;');
      expect(await count()).toBe('0');
    });

    test('refuses what would wait for the client, and NUL', async () => {
      expect((await failureOf(execute('copy items from stdin'))).message).toContain('STDIN');
      await expect(execute('select 1\0')).rejects.toMatchObject({ code: 'nul_character' });
    });

    test('applies the settings', async () => {
      const table = await database.execute([`select '2024-07-01 00:00Z'::timestamptz`], {
        settings: sessionSettings('Europe/Berlin'),
      });
      expect(table.rows).toEqual([['2024-07-01 02:00:00+02']]);
    });

    test('places an error within the script, where the driver can', async () => {
      const failure = await failureOf(execute('select 1', `select '😀'; /* c */ select nope`));
      expect(failure).toMatchObject({ message: 'column "nope" does not exist', sqlState: '42703' });
      expect(failure.position).toBe(driver === 'data-api' ? undefined : 28);
    });

    test('leaves nothing in the session', async () => {
      const state = sql`
        select current_user::text, current_setting('search_path'), current_setting('TimeZone'),
               to_regclass('pg_temp.leak')::text, (select count(*) from pg_prepared_statements where name = 'leak')::text,
               (select count(*) from pg_locks where locktype = 'advisory' and objid = 424242 and database =
                  (select oid from pg_database where datname = current_database()))::text`;
      const before = await database.query(state);
      await execute(`
        set search_path = nowhere; set timezone = 'Asia/Tokyo'; create temp table leak (); prepare leak as select 1;
        set role pg_database_owner; select pg_advisory_lock(424242)`);
      expect(await database.query(state)).toEqual(before);
      await database.submit(sql`select set_config('search_path', 'nowhere', false)`);
      expect(await database.query(state)).toEqual(before);
    });

    test.each([
      'delete from items',
      'delete from items returning id',
      'delete from items; select 1',
      'with gone as (delete from items returning id) select * from gone',
      'commit; delete from items',
      'rollback; begin; delete from items; commit',
      'set transaction read write; delete from items',
      'reset transaction_read_only; delete from items',
      `select set_config('transaction_read_only', 'off', true); delete from items`,
      'do $$ begin commit; delete from items; end $$',
      'explain analyze delete from items',
      `select nextval('tickets')`,
      'drop table items',
    ])('refuses %j when read-only', async (script) => {
      await failureOf(database.execute([script], { settings, readOnly: true }));
      expect(await count()).toBe('2');
    });

    test('answers when read-only', async () => {
      expect(
        await database.execute(['set timezone = 0; select name from items order by id'], { settings, readOnly: true }),
      ).toEqual({
        columns: [{ name: 'name', type: 'character varying(10)' }],
        rows: [['one'], ['two']],
      });
    });
  });

  describe('read', () => {
    test('gives a long result in order, in pages', async () => {
      const pages = await pagesOf(`select n, repeat('x', 40) from generate_series(1, 45000) as n order by n desc`);
      const numbers = pages.flatMap(({ rows }) => rows.map(([n]) => n));
      expect(pages.length).toBeGreaterThan(2);
      expect(numbers.join()).toBe(Array.from({ length: 45_000 }, (_, index) => 45_000 - index).join());
    });

    test('runs its setup first and keeps none of it', async () => {
      const setup = ['create temp view v as select id from items', 'delete from items where id = 1'];
      expect((await read('select * from v', { setup })).rows).toEqual([['2']]);
      expect(await count()).toBe('2');
      expect(await failureOf(read('select * from v'))).toMatchObject({ sqlState: '42P01' });
    });

    test('cannot write', async () => {
      expect(await failureOf(read(`select nextval('tickets')`))).toMatchObject({ sqlState: '25006' });
      expect(await failureOf(read('delete from items returning id'))).toMatchObject({ sqlState: '25006' });
      await failureOf(read('select 1; delete from items'));
      expect(await count()).toBe('2');
    });

    test('frees the connection when it is left early or fails late', async () => {
      for (let round = 0; round < 12; round++) {
        for await (const _ of database.read('select generate_series(1, 100)', { settings })) break;
      }
      expect(await failureOf(read('select 1 / (500 - n) from generate_series(1, 500) as n'))).toMatchObject({
        sqlState: '22012',
      });
      expect(await count()).toBe('2');
    });
  });

  test('can alter a table that the same transaction has read', async () => {
    const altered = await database.transact(
      async (transaction) => {
        await transaction.execute('create temp table seen as select 1 as id; table seen');
        return transaction.execute('alter table seen add note text; table seen');
      },
      { settings },
    );
    expect(altered.rows).toEqual([['1', null]]);
  });

  test('runs a statement outside any transaction', async () => {
    expect(await failureOf(execute('vacuum items'))).toMatchObject({ sqlState: '25001' });
    await database.executeAlone('vacuum analyze items; -- tidy');
    await database.executeAlone('commit');
    expect(await rowsOf(`select reltuples from pg_class where relname = 'items'`)).toEqual([['2']]);
    expect(await failureOf(database.executeAlone('vacuum nowhere'))).toMatchObject({ sqlState: '42P01' });
  });

  test('keeps overlapping calls apart', async () => {
    const zones = Array.from({ length: 14 }, (_, index) => `Etc/GMT-${index + 1}`);
    const answers = await Promise.all(
      zones.map((TimeZone) => database.execute(['select 1', 'show timezone'], { settings: { TimeZone } })),
    );
    expect(answers.map(({ rows }) => rows[0]?.[0])).toEqual(zones);
  });

  test('outlives many errors', async () => {
    for (let round = 0; round < 200; round++) await failureOf(database.query(sql`select (1 / 0)::text`));
    expect(await count()).toBe('2');
  });
});
