import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import pg from 'pg';
import { describe, expect, it } from 'vitest';
import { openPg } from '../../lib/database/pg/database.js';
import { json, sql } from '../../lib/database/sql.js';
import { functionsScript, migrate } from '../../lib/ledger/migrate.js';
import { DRIVERS, describeWithServer, openTestDatabase, SERVER_URL } from '../support/databases.js';
import { ledgerSchema } from '../support/ledger-schema.js';

const FILES = readdirSync('lib/ledger/migrations').sort();

it('numbers the migrations without a gap', () => {
  expect(FILES.map((file) => Number.parseInt(file, 10))).toEqual(FILES.map((_, index) => index + 1));
});

it('has a migration for the functions as they are, since a ledger gets them only with one', () => {
  const hash = createHash('sha256').update(functionsScript()).digest('hex').slice(0, 16);
  const [line] = readFileSync(`lib/ledger/migrations/${FILES.at(-1)}`, 'utf8').match(/^-- functions: .*$/m) ?? [];
  const advice = 'A function changed. Add a migration with this line; edit the last one only if no release has it';
  expect(line, advice).toBe(`-- functions: ${hash}`);
});

it('defines each function once, and none in a migration', () => {
  const names = functionsScript().match(/(?<=^create or replace function )[\w.]+/gm) ?? [];
  expect(names).toEqual([...new Set(names)]);
  for (const file of FILES) {
    expect(readFileSync(`lib/ledger/migrations/${file}`, 'utf8'), file).not.toMatch(/create (or replace )?function/i);
  }
});

describe.each(DRIVERS)('the ledger on %s', (driver) => {
  it('is made once, by several processes at once, and left alone afterwards', async () => {
    const { database } = await openTestDatabase(driver);
    await Promise.all([migrate(database), migrate(database), migrate(database)]);
    await migrate(database);
    expect((await database.query(sql`select name from annals.migrations order by version`)).flat()).toEqual(FILES);
    await expect(await ledgerSchema(database, { bodies: false })).toMatchFileSnapshot('../../lib/ledger/schema.txt');
  });

  it('keeps the functions of a process that migrated while this one waited', async () => {
    const { database } = await openTestDatabase(driver);
    const later = "create or replace function annals.salted(salt text, value text) returns text return 'later'";
    await migrate({
      ...database,
      query: (statement) => database.query(statement),
      async execute(scripts, options) {
        await migrate(database);
        return database.execute([later, ...scripts], options);
      },
    });
    expect(await database.query(sql`select annals.salted('a', 'b')`)).toEqual([['later']]);
  });

  it("works with a later release's additions, and refuses its breaking changes", async () => {
    const { database } = await openTestDatabase(driver);
    await migrate(database);
    await database.query(sql`insert into annals.migrations (version, name, breaking) values (900, 'later', false)`);
    await migrate(database);
    await database.query(sql`insert into annals.migrations (version, name, breaking) values (901, 'later', true)`);
    await expect(migrate(database)).rejects.toMatchObject({ code: 'ledger_too_new' });
  });
});

describeWithServer('a ledger of an earlier release', () => {
  async function earlierLedger() {
    const opened = await openTestDatabase('pg');
    const run = async (script: string) => (await opened.database.execute([script], { settings: {} })).rows;
    await run(readFileSync('test/fixtures/releases/0.1.0-f20c504/database.sql', 'utf8'));
    return { ...opened, run };
  }

  it('keeps its owner and grants when an administrator migrates it', async () => {
    const { name, run } = await earlierLedger();
    await run('revoke execute on function annals.apply, annals.trimmings_of from public');
    const administrator = openPg({ url: Object.assign(new URL(SERVER_URL ?? ''), { pathname: name }).href });
    await migrate(administrator).finally(() => administrator.close());

    const functions = "pg_proc where pronamespace = 'annals'::regnamespace";
    expect(await run(`select distinct proowner::regrole from ${functions}`)).toEqual([[name]]);
    expect(
      await run(`select proname from ${functions} and not has_function_privilege('public', oid, 'execute') order by 1`),
    ).toEqual([['apply'], ['grants_and_comments_of']]);
  });

  it("is migrated beside that release's running node, which cannot get past a guard", async () => {
    const { database, url, run } = await earlierLedger();
    const plan = {
      run: (await run('select id from annals.runs limit 1'))[0]?.[0],
      ...{ node: 'n', name: 'n', kind: 'model', schema: 'app', table: 'n', elapsedMs: 0, inputs: [], settings: {} },
      steps: [
        { do: 'run', sql: 'select pg_advisory_xact_lock(7)' },
        { do: 'assert', code: 'mass_delete', sql: "select 'Too many.'" },
        { do: 'run', sql: 'create table app.n ()' },
      ],
    };
    const holder = new pg.Client(url);
    await holder.connect();
    await holder.query('select pg_advisory_lock(7)');
    const applying = database.submit(sql`select annals.apply(${json(plan)})#>>'{entry,status}'`);
    await expect
      .poll(() => run('select count(*) from pg_locks where objid = 7 and not granted'), { timeout: 20_000 })
      .toEqual([['1']]);
    await migrate(database).finally(() => holder.end());

    expect(await applying).toEqual([['error']]);
    expect(await run("select to_regclass('app.n')")).toEqual([[null]]);
  });
});
