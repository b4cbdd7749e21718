import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs, {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { expect, onTestFinished, test } from 'vitest';
import { openEmbedded } from '../../../lib/database/pglite/database.js';
import { lockDirectory } from '../../../lib/database/pglite/directory-lock.js';
import { raw, sql } from '../../../lib/database/sql.js';
import { EMPTY_DATABASE } from '../../../scripts/empty-database.js';

function newDirectory() {
  const directory = mkdtempSync(join(tmpdir(), 'annals embedded é-'));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  return directory;
}

/** A process that runs `body`, with `directory` at hand, and then stays until its input is closed. */
function start(directory: string, body: string) {
  const script = `const directory = process.argv[1]; process.stdin.resume(); ${body}`;
  const child = spawn(process.execPath, ['--import', 'tsx', '--input-type=module', '-e', script, directory], {
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  const exited = once(child, 'exit');
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  const kill = async () => {
    child.kill('SIGKILL');
    await exited;
  };
  onTestFinished(kill);
  return { child, exited, kill, nextLine: async () => (await lines.next()).value };
}

const OPEN = `const database = await (await import('./lib/database/pglite/database.ts')).openEmbedded(directory);`;

test('refuses a second process, naming the first, and after a kill has all that was committed', async () => {
  const directory = newDirectory();
  cpSync(EMPTY_DATABASE, directory, { recursive: true });
  const holder = start(
    directory,
    `${OPEN}
     await database.execute(['create table t as select 1 as n'], { settings: {} });
     for await (const _ of database.read('table t', { settings: {}, setup: ['insert into t values (2)'] })) {
       console.log('ready');
       await new Promise(() => {});
     }`,
  );
  expect(await holder.nextLine()).toBe('ready');
  await expect(openEmbedded(directory)).rejects.toMatchObject({
    code: 'database_locked',
    message: expect.stringContaining(`process ${holder.child.pid}`),
  });

  await holder.kill();
  const database = await openEmbedded(directory);
  expect(await database.query(sql`select n::text from t`)).toEqual([['1']]);
  await database.close();
  expect(readdirSync(directory)).toEqual(['data']);
  await expect(database.query(sql`select`)).rejects.toThrow('closed');
});

test('starts afresh after a kill during its creation, and lets the process end with status 0', async () => {
  const directory = newDirectory();
  const first = start(directory, OPEN);
  await expect.poll(() => existsSync(join(directory, 'data.new', 'PG_VERSION')), { timeout: 60_000 }).toBe(true);
  await first.kill();
  expect(existsSync(join(directory, 'data'))).toBe(false);

  const second = start(
    directory,
    `${OPEN}
     await database.execute(['select 1 / 0'], { settings: {} }).catch(() => {});
     console.log((await database.execute(['select current_database()'], { settings: {} })).rows[0][0]);
     await database.close();`,
  );
  expect(await second.nextLine()).toBe('analytics');
  second.child.stdin.end();
  expect(await second.exited).toEqual([0, null]);
  expect(readdirSync(directory)).toEqual(['data']);
});

test('lets exactly one of several starters take a lock, whether it is free or stale', async () => {
  const directory = newDirectory();
  const starters = Array.from({ length: 5 }, () =>
    start(
      directory,
      `const { lockDirectory } = await import('./lib/database/pglite/directory-lock.ts');
       process.stdin.on('data', () => {
         try { lockDirectory(directory); console.log('won'); } catch (error) { console.log(error.code); }
       });
       console.log('ready');`,
    ),
  );
  await Promise.all(starters.map((starter) => starter.nextLine()));
  while (starters.length > 1) {
    for (const { child } of starters) child.stdin.write('go');
    const answers = await Promise.all(starters.map((starter) => starter.nextLine()));
    expect(answers.toSorted()).toEqual([...Array(starters.length - 1).fill('database_locked'), 'won']);
    await starters.splice(answers.indexOf('won'), 1)[0]?.kill();
  }
});

test('reports SQL that overflows the stack, and loses nothing', async () => {
  const directory = newDirectory();
  cpSync(EMPTY_DATABASE, directory, { recursive: true });
  const database = await openEmbedded(directory);
  const execute = (script: string) => database.execute([script], { settings: {} });
  await execute(
    `create table t as select 1 as n; create function f() returns int language plpgsql as 'begin return f(); end'`,
  );
  await expect(execute('select f()')).rejects.toThrow('stack depth limit');
  const halfDone = `begin delete from t; execute 'select ${Array(50_000).fill(1).join('+')}'; end`;
  await expect(database.submit(raw(`do $$ ${halfDone} $$`))).rejects.toThrow(/did not say|stack depth/);
  await database.close();

  const reopened = await openEmbedded(directory);
  expect(await reopened.query(sql`select n::text from t`)).toEqual([['1']]);
  await reopened.close();
});

test('flushes its log at a commit, and clears dead rows away after many transactions', async () => {
  const directory = newDirectory();
  cpSync(EMPTY_DATABASE, directory, { recursive: true });
  const flushed: number[] = [];
  const { fsyncSync } = fs;
  fs.fsyncSync = (descriptor) => {
    flushed.push(fs.fstatSync(descriptor).ino);
    fsyncSync(descriptor);
  };
  syncBuiltinESMExports();
  onTestFinished(() => {
    fs.fsyncSync = fsyncSync;
    syncBuiltinESMExports();
  });
  const database = await openEmbedded(directory);
  flushed.length = 0;
  await database.submit(sql`create table t as select 0 as n`);
  const logs = join(directory, 'data', 'pg_wal');
  expect(readdirSync(logs).map((name) => fs.statSync(join(logs, name)).ino)).toContain(flushed[0]);

  await database.submit(sql`
    do $$ begin
      for i in 1..1001 loop
        begin insert into t values (i); raise 'taken back'; exception when others then null; end;
      end loop;
    end $$`);
  const pages = sql`select (pg_relation_size('t') / 8192)::text`;
  expect(await database.query(pages)).toEqual([['5']]);
  await database.close();
  const reopened = await openEmbedded(directory);
  expect(await reopened.query(pages)).toEqual([['1']]);
  await reopened.close();
});

function leaveLock(directory: string, edit: (holder: object) => string) {
  lockDirectory(directory);
  const file = join(directory, 'lock', readdirSync(join(directory, 'lock')).join());
  writeFileSync(file, edit(JSON.parse(readFileSync(file, 'utf8'))));
}

test('clears a lock that a power cut left empty', () => {
  const directory = newDirectory();
  leaveLock(directory, () => '');
  lockDirectory(directory)();
  expect(readdirSync(directory)).toEqual([]);
});

test('tells the holder from a later process with its id, where the system shows when each began', () => {
  const directory = newDirectory();
  leaveLock(directory, (holder) => JSON.stringify({ ...holder, birth: 'an earlier boot/1' }));
  if (process.platform === 'linux') expect(() => lockDirectory(directory)).not.toThrow();
  else expect(() => lockDirectory(directory)).toThrow('in use');
});

test('leaves the lock of another machine, and says how to clear it', () => {
  const directory = newDirectory();
  leaveLock(directory, (holder) => JSON.stringify({ ...holder, host: 'elsewhere', pid: 2 ** 30 }));
  expect(() => lockDirectory(directory)).toThrow(/on elsewhere.*delete .*lock/);
});

test('leaves data that it cannot open untouched', async () => {
  const directory = newDirectory();
  mkdirSync(join(directory, 'data'));
  await expect(openEmbedded(directory)).rejects.toThrow('Cannot open the embedded database');
  writeFileSync(join(directory, 'data', 'PG_VERSION'), '19\n');
  await expect(openEmbedded(directory)).rejects.toThrow('is PostgreSQL 19');
  expect(readdirSync(directory, { recursive: true })).toEqual(['data', join('data', 'PG_VERSION')]);
});
