import { execFileSync } from 'node:child_process';
import { appendFileSync, chmodSync, chownSync, copyFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { openPg } from '../../lib/database/pg/database.js';
import { type ProfileRequest, readProfile } from '../../lib/project/profiles.js';
import { suiteNeeding } from '../support/needs.js';
import { scratchFolder } from '../support/scratch-folder.js';
import { findPostgres, findProgram, startPostgres } from '../support/servers.js';

const profileOf = (settings: string) => `shop:\n  target: dev\n  outputs:\n    dev: {${settings}}\n`;
const BASE = 'type: postgres, host: 127.0.0.1, user: ann, dbname: db';

function read(text: string, request: Partial<ProfileRequest> = {}) {
  return readProfile({ root: scratchFolder({ 'profiles.yml': text }), profileName: 'shop', env: {}, ...request });
}

describe('finding the profile', () => {
  it('looks in the named folder, the variable, the project, then the home folder', async () => {
    const folder = (schema: string, file = 'profiles.yml') =>
      scratchFolder({ [file]: profileOf(`${BASE}, schema: ${schema}`) });
    const HOME = folder('home', '.dbt/profiles.yml');
    const request = { root: folder('project'), profileName: 'shop', env: { HOME } };
    const env = { HOME, DBT_PROFILES_DIR: folder('variable') };
    expect((await readProfile({ ...request, env, profilesDir: folder('flag') }))?.schema).toBe('flag');
    expect((await readProfile({ ...request, env }))?.schema).toBe('variable');
    expect((await readProfile(request))?.schema).toBe('project');
    expect((await readProfile({ ...request, root: scratchFolder() }))?.schema).toBe('home');
    expect(await readProfile({ ...request, root: scratchFolder(), profileName: 'other' })).toBeUndefined();
    expect(await readProfile({ ...request, root: scratchFolder(), env: {} })).toBeUndefined();
  });

  it('names what is missing', async () => {
    await expect(read(profileOf(BASE), { profileName: 'shpo' })).rejects.toThrow('Did you mean shop?');
    await expect(read(profileOf(BASE), { target: 'prod' })).rejects.toThrow('no target "prod". It has: dev.');
    await expect(read('', { profilesDir: scratchFolder() })).rejects.toThrow('--profiles-dir');
  });
});

describe('a target', () => {
  const text = `
shop:
  target: "{{ env_var('STAGE', 'dev') }}"
  outputs:
    dev:
      type: postgres
      host: "{{ env_var('HOST', 'localhost') }}"
      port: "{{ env_var('PORT', '5433') | as_number }}"
      user: ann
      pass: "{{ env_var('DBT_ENV_SECRET_PASS') }}"
      database: db
      schema: "dbt_{{ 'ANN' | lower }}"
      threads: "{{ env_var('THREADS', 4) | int }}"
      keepalives_idle: 0
    prod: {type: snowflake, schema: mart, account: "{{ env_var('UNSET') }}"}
    broken: {schema: "{{ oops("}
`;

  it('is rendered alone, and its connection only when asked for', async () => {
    const profile = await read(text);
    expect(profile).toMatchObject({ name: 'dev', type: 'postgres', schema: 'dbt_ann', threads: 4 });
    await expect(profile?.connection()).rejects.toThrow(/profiles.yml:10: DBT_ENV_SECRET_PASS is not set/);
  });

  it('keeps a password as it is', async () => {
    const profile = await read(text, { env: { DBT_ENV_SECRET_PASS: '007 {{ x }}' } });
    expect(await profile?.connection()).toEqual({
      host: 'localhost',
      port: 5433,
      user: 'ann',
      password: '007 {{ x }}',
      database: 'db',
    });
  });

  it('of another warehouse gives its schema but no connection', async () => {
    const profile = await read(text, { env: { STAGE: 'prod' } });
    expect(profile).toMatchObject({ name: 'prod', schema: 'mart' });
    await expect(profile?.connection()).rejects.toThrow('--db');
  });

  it.each([
    [`port: "{{ env_var('DBT_ENV_SECRET_X') | as_number }}"`, /port must be a whole number/],
    [`sslmode: "{{ env_var('DBT_ENV_SECRET_X') }}"`, /sslmode must be disable/],
    [`role: "{{ {}[env_var('DBT_ENV_SECRET_X') | upper].a }}"`, /not shown/],
    ['pass: a, password: b', /Keep one/],
  ])('refuses %s without showing a secret', async (setting, message) => {
    const profile = await read(profileOf(`${BASE}, ${setting}`), { env: { DBT_ENV_SECRET_X: 'hunter2' } });
    const error = await profile?.connection().catch((thrown) => thrown);
    expect(error.message).toMatch(message);
    expect(error.message).not.toMatch(/hunter2/i);
  });
});

const programs = findPostgres();

suiteNeeding(programs && findProgram('openssl'), 'PostgreSQL and openssl')(
  'a server that asks for certificates',
  () => {
    it('is reached with the TLS settings, role and search path of the profile', async () => {
      const keys = scratchFolder();
      for (const [file, name] of [
        ['server', 'localhost'],
        ['client', 'postgres'],
      ]) {
        const request = `req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=${name} -keyout ${file}.key -out ${file}.crt`;
        execFileSync('openssl', request.split(' '), { cwd: keys, stdio: 'ignore' });
      }
      const server = await startPostgres(programs ?? '', async (data) => {
        for (const name of ['server.key', 'server.crt', 'client.crt']) {
          copyFileSync(join(keys, name), join(data, name));
          chownSync(join(data, name), statSync(data).uid, statSync(data).gid);
          chmodSync(join(data, name), 0o600);
        }
        appendFileSync(join(data, 'postgresql.conf'), "ssl = on\nssl_ca_file = 'client.crt'\n");
        writeFileSync(join(data, 'pg_hba.conf'), 'hostssl all all 127.0.0.1/32 cert\n');
      });
      onTestFinished(server.stop);

      const client = `sslcert: ${keys}/client.crt, sslkey: ${keys}/client.key`;
      const ask = async (host: string, settings: string) => {
        const address = `type: postgres, host: ${host}, port: ${new URL(server.url).port}, user: postgres, dbname: postgres`;
        const profile = await read(profileOf(`${address}, ${settings}`));
        const database = openPg((await profile?.connection()) ?? expect.unreachable());
        const query = () => database.execute(["select current_user, current_setting('search_path')"], { settings: {} });
        // The second call finds the connection as the first one left it.
        return (await query().then(query).finally(database.close)).rows[0];
      };
      const trusted = `${client}, sslrootcert: ${keys}/server.crt`;
      expect(await ask('localhost', `${trusted}, sslmode: verify-full, role: PG_monitor, search_path: "a, b"`)).toEqual(
        ['pg_monitor', 'a, b'],
      );
      expect(await ask('127.0.0.1', `${trusted}, sslmode: verify-ca`)).toContain('postgres');
      expect(await ask('127.0.0.1', `${client}, sslmode: require`)).toContain('postgres');
      expect(await ask('127.0.0.1', client)).toContain('postgres');
      await expect(ask('127.0.0.1', `${trusted}, sslmode: verify-full`)).rejects.toThrow(/does not match/);
      await expect(ask('localhost', `${client}, sslrootcert: ${keys}/client.crt, sslmode: require`)).rejects.toThrow(
        /self.signed/,
      );
      await expect(ask('localhost', 'sslmode: require')).rejects.toThrow(/client certificate/);
      await expect(ask('localhost', `${client}, sslmode: disable`)).rejects.toThrow(/no encryption/);
    });
  },
);
