import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { provideLogins } from '../../lib/aws/logins.js';
import { openPg } from '../../lib/database/pg/database.js';
import { sessionSettings } from '../../lib/database/settings.js';
import { openTestDatabase } from '../support/databases.js';
import { suiteNeeding } from '../support/needs.js';
import { findPostgres, startPostgres } from '../support/servers.js';

const settings = sessionSettings('UTC');
const LOGINS = {
  run: { username: 'annals_run', password: 'one' },
  loader: { username: 'annals_loader', password: 'two' },
  reader: { username: 'annals_reader', password: "thr'ee" },
};

it('the logins can be made twice under the role rules of PostgreSQL 16 and later', async () => {
  const { database } = await openTestDatabase('pglite');
  await provideLogins(database, LOGINS);
  await provideLogins(database, LOGINS);
  const script = `
    set local role annals_loader; create schema app; create table app.orders as select 1 as id;
    set local role annals_run; create schema shop; create table shop.orders as select * from app.orders;
    select has_table_privilege('annals_reader', 'shop.orders', 'select'), has_table_privilege('annals_loader', 'shop.orders', 'select')`;
  expect((await database.execute([script], { settings })).rows).toEqual([['true', 'false']]);
});

it("the console's login also reads tracked copies, made before it or after, and changes nothing", async () => {
  const { database } = await openTestDatabase('pglite');
  const track = (name: string) =>
    database.execute(
      [
        `set local role annals_run; create schema if not exists shop_tracked;
         create table shop_tracked.${name} (); revoke all on shop_tracked.${name} from annals_reader`,
      ],
      { settings },
    );
  await provideLogins(database, LOGINS);
  await database.execute(['set local role annals_run; create table annals.runs ()'], { settings });
  await track('earlier');
  const ofConsole = { login: { username: 'annals_console', password: 'four' }, trackedSchema: 'shop_tracked' };
  await provideLogins(database, LOGINS, ofConsole);
  await provideLogins(database, LOGINS, ofConsole);
  await track('later');
  const rights = `
    select has_table_privilege('annals_console', name, 'select'), has_table_privilege('annals_reader', name, 'select'),
      has_table_privilege('annals_console', name, 'insert, update, delete, truncate')
    from unnest(array['annals.runs', 'shop_tracked.earlier', 'shop_tracked.later']) as name`;
  expect((await database.execute([rights], { settings })).rows).toEqual([
    ['true', 'true', 'false'],
    ['true', 'false', 'false'],
    ['true', 'false', 'false'],
  ]);
});

suiteNeeding(findPostgres(), "PostgreSQL's server programs")('on a server that asks for passwords', () => {
  it('each login gets in with its own, and can do its job and no other', async () => {
    const server = await startPostgres(findPostgres() ?? '', async (data) =>
      writeFileSync(
        join(data, 'pg_hba.conf'),
        'host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n',
      ),
    );
    onTestFinished(server.stop);
    const open = (parts: object) => {
      const database = openPg({ url: Object.assign(new URL(server.url), parts).href });
      onTestFinished(() => database.close());
      return database;
    };
    const as = (login: object) => async (script: string) =>
      (await open({ ...login, pathname: 'analytics' }).execute([script], { settings })).rows;
    const master = { username: 'master', password: 'zero' };
    await open({}).executeAlone("create role master login createrole password 'zero'");
    await open({}).executeAlone('create database analytics owner master');

    await provideLogins(open({ ...master, pathname: 'analytics' }), LOGINS);
    const [run, loader, reader] = [as(LOGINS.run), as(LOGINS.loader), as(LOGINS.reader)];
    await loader(
      'create schema app; create table app.orders as select 1 as id; create table public.rates as select 2 as rate',
    );
    await as(master)('create schema crm; create table crm.people as select 3 as person');
    await run('create schema shop; create table shop.sales as select * from app.orders, public.rates, crm.people');
    expect(await reader('select * from shop.sales')).toEqual([['1', '2', '3']]);

    for (const [login, script] of [
      [reader, 'delete from shop.sales'],
      [reader, 'create schema mine'],
      [reader, 'select * from app.orders'],
      [loader, 'select * from shop.sales'],
      [loader, 'create table annals.runs ()'],
      [run, 'delete from app.orders'],
      [run, 'create role friend'],
    ] as const) {
      await expect(login(script), script).rejects.toMatchObject({ fields: { sqlState: '42501' } });
    }
    await expect(as({ ...LOGINS.reader, password: 'one' })('select 1')).rejects.toThrow('password');
  });
});
