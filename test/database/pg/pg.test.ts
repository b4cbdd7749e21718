import { execFileSync } from 'node:child_process';
import { appendFileSync, chmodSync, chownSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { ConnectionError, OutcomeUnknownError } from '../../../lib/database/database.js';
import { openPg } from '../../../lib/database/pg/database.js';
import { clientConfigs } from '../../../lib/database/pg/target.js';
import { sql } from '../../../lib/database/sql.js';
import { UsageError } from '../../../lib/errors.js';
import { describeWithServer, openTestDatabase, SERVER_URL } from '../../support/databases.js';
import { suiteNeeding } from '../../support/needs.js';
import { behindRdsCertificate, RDS_HOST } from '../../support/rds-server.js';
import { findPostgres, findProgram, type Server, startPostgres } from '../../support/servers.js';

const settings = {};
const HANG_UP = 'select pg_terminate_backend(pg_backend_pid())';

function open(...parameters: Parameters<typeof openPg>) {
  const database = openPg(...parameters);
  onTestFinished(() => database.close());
  return database;
}

test.each([
  'mysql://me:s3cret@127.0.0.1/db',
  'postgres://me:s3cret@127.0.0.1:port/db',
  'postgres://me:1/s3cret@127.0.0.1/db',
  'postgres://me:1#s3cret@127.0.0.1/db',
  'postgres://me:1?s3cret@127.0.0.1/db',
  'postgres://me:s3cret@127.0.0.1/db?sslmode=maybe',
  'postgres://me:s3cret@127.0.0.1/db?service=other',
  'postgres://me:s3cret@127.0.0.1/db?sslmode=verify-ca',
  'postgres://me:s3cret@127.0.0.1/db?sslrootcert=/nonexistent',
])('refuses %s without repeating the password', async (url) => {
  const error = await (async () => openPg({ url }))().catch((failure) => failure);
  expect(error).toBeInstanceOf(UsageError);
  expect(inspect(error)).not.toContain('s3cret');
});

describeWithServer('a PostgreSQL server', () => {
  test('names the place that it cannot reach, without the password', async () => {
    const url = new URL((await openTestDatabase('pg')).url ?? '');
    url.pathname = 'missing';
    const error = await open({ url: url.href })
      .submit(sql`select`)
      .catch((failure) => failure);
    expect(error).toBeInstanceOf(ConnectionError);
    expect(error.message).toContain(`missing at ${url.host} as ${url.username}: database "missing" does not exist`);
    expect(inspect(error, { depth: 9 })).not.toContain(url.password);
  });

  test('repeats a query whose connection dropped, but never a submitted statement', async () => {
    const { database } = await openTestDatabase('pg');
    await database.execute(['create sequence tries'], { settings });
    const dropsFirstTwo = sql`
      select case when nextval('tries') <= 2 then pg_terminate_backend(pg_backend_pid())::text else currval('tries')::text end`;
    await expect(database.submit(dropsFirstTwo)).rejects.toBeInstanceOf(OutcomeUnknownError);
    expect(await database.query(dropsFirstTwo)).toEqual([['3']]);
  });

  test('goes on after a connection drops in a script, between pages or while idle', async () => {
    const { database, url = '' } = await openTestDatabase('pg');
    const other = open({ url });
    const dropOthers = () =>
      other.query(sql`
        select pg_terminate_backend(pid, 9000)::text from pg_stat_activity
         where usename = current_user and pid <> pg_backend_pid()`);

    await expect(database.execute(['create table t ()', HANG_UP], { settings })).rejects.toBeInstanceOf(
      ConnectionError,
    );
    await expect(async () => {
      for await (const _ of database.read('select generate_series(1, 9000)', { settings })) await dropOthers();
    }).rejects.toBeInstanceOf(ConnectionError);
    await database.query(sql`select`);
    expect(await dropOthers()).toEqual([['true']]);
    expect((await database.execute([`select to_regclass('t')`], { settings })).rows).toEqual([[null]]);
  });

  test('reads from one snapshot while others write', async () => {
    const { database, url = '' } = await openTestDatabase('pg');
    await database.execute(['create table t as select generate_series(1, 3000)'], { settings });
    let count = 0;
    for await (const { rows } of database.read('table t', { settings })) {
      count += rows.length;
      await open({ url }).query(sql`delete from t`);
    }
    expect(count).toBe(3000);
  });

  test('keeps to its number of connections', async () => {
    const database = open({ url: (await openTestDatabase('pg')).url ?? '' }, { connections: 2 });
    const pids = await Promise.all(Array.from({ length: 9 }, () => database.query(sql`select pg_backend_pid()::text`)));
    expect(new Set(pids.flat(2)).size).toBe(2);
  });
});

test.each([
  ['db.cluster-ro-x.xx-nowhere-0.rds.amazonaws.com', true],
  ['DB.X.XX-NOWHERE-0.RDS.AMAZONAWS.COM.', true],
  ['db.x.rds.xx-nowhere-0.amazonaws.com.cn', true],
  ['db.rds.amazonaws.com.example', false],
  ['birds.amazonaws.com', false],
])('decides by the name %s whether the certificate must hold', (host, isVerified) => {
  const ways = clientConfigs({ host }).map(({ ssl }) => typeof ssl === 'object' && ssl.rejectUnauthorized !== false);
  expect(ways).toEqual(isVerified ? [true] : [false, false]);
});

suiteNeeding(SERVER_URL && findProgram('openssl'), 'a PostgreSQL server and openssl')('a host of RDS', () => {
  test('must have a certificate for its name, of an authority that is known', async () => {
    const { url: plain = '' } = await openTestDatabase('pg');
    const { url, authority } = await behindRdsCertificate(plain);
    const ask = (address: string) => open({ url: address }).query(sql`select 'yes'`);

    await expect(ask(url)).rejects.toThrow(/unable to verify.* sslrootcert.* download .*global-bundle\.pem/);
    expect(await ask(`${url}?sslrootcert=${authority}`)).toEqual([['yes']]);
    expect(await ask(`${url}?sslmode=require`)).toEqual([['yes']]);
    await expect(ask(`${url.replace('@crm.', '@other.')}?sslrootcert=${authority}`)).rejects.toThrow(
      /does not match.* Connect by the name/,
    );
    // It does not go on without encryption.
    await expect(ask(Object.assign(new URL(plain), { hostname: RDS_HOST }).href)).rejects.toThrow(/SSL|certificate/);
  });
});

const programs = findPostgres();

suiteNeeding(programs && findProgram('openssl'), "PostgreSQL's programs and openssl")('sslmode', () => {
  let secure: Server;
  let plain: Server;
  let certificate: string;
  const encrypts = async (server: Server, query: string) => {
    const database = open({ url: `${server.url}?${query}` });
    return (await database.query(sql`select ssl::text from pg_stat_ssl where pid = pg_backend_pid()`))[0]?.[0];
  };

  beforeAll(async () => {
    plain = await startPostgres(programs ?? '');
    secure = await startPostgres(programs ?? '', async (data) => {
      const key = join(data, 'server.key');
      certificate = join(data, 'server.crt');
      const request = 'req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=another-name'.split(' ');
      execFileSync('openssl', [...request, '-keyout', key, '-out', certificate], { stdio: 'ignore' });
      chownSync(key, statSync(data).uid, statSync(data).gid);
      chmodSync(key, 0o600);
      appendFileSync(join(data, 'postgresql.conf'), 'ssl = on\n');
    });
  });
  afterAll(() => Promise.all([plain?.stop(), secure?.stop()]));

  test('prefers encryption by default, and does without', async () => {
    expect([await encrypts(secure, ''), await encrypts(plain, '')]).toEqual(['true', 'false']);
  });

  test('does not encrypt with disable or allow', async () => {
    expect([await encrypts(secure, 'sslmode=disable'), await encrypts(secure, 'sslmode=allow')]).toEqual([
      'false',
      'false',
    ]);
  });

  test('takes any certificate with require, but no server without one', async () => {
    expect(await encrypts(secure, 'sslmode=require')).toBe('true');
    await expect(encrypts(plain, 'sslmode=require')).rejects.toThrow('does not support SSL');
  });

  test('checks the issuer with verify-ca, and the name too with verify-full', async () => {
    expect(await encrypts(secure, `sslmode=verify-ca&sslrootcert=${certificate}`)).toBe('true');
    await expect(encrypts(secure, `sslmode=verify-full&sslrootcert=${certificate}`)).rejects.toThrow('does not match');
    await expect(encrypts(secure, 'sslmode=verify-full')).rejects.toThrow(/self.signed/);
  });
});
