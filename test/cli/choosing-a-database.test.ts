import { existsSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, vi } from 'vitest';
import { bareCli } from '../support/bare-cli.js';
import { describeWithServer } from '../support/databases.js';
import { snapshotOf, testProject } from '../support/project.js';
import { scratchFolder } from '../support/scratch-folder.js';

it('names the variable that a profile lacks', async () => {
  const cwd = scratchFolder({
    'dbt_project.yml': 'name: shop\nprofile: shop',
    'profiles.yml': `
      shop:
        target: dev
        outputs:
          dev: {type: postgres, host: 127.0.0.1, user: me, dbname: shop, schema: dev, password: "{{ env_var('PW') }}"}`,
  });
  expect(await bareCli({ cwd })('build')).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/^error: .*profiles.yml:5: PW is not set.*\n$/),
  });
});

it("lets no target work in another's schema because annals.yml names it", async () => {
  const cwd = scratchFolder({
    'dbt_project.yml': 'name: shop\nprofile: shop',
    'annals.yml': 'schema: analytics',
    'profiles.yml': `
      shop:
        target: dev
        outputs:
          prod: {type: postgres, host: 127.0.0.1, user: me, dbname: shop, schema: analytics}
          dev: {type: postgres, host: 127.0.0.1, port: 5432, user: me, dbname: shop, schema: dev}
          clone: {type: postgres, host: 127.0.0.1, user: me, dbname: clone, schema: dev}`,
  });
  const annals = bareCli({ cwd });
  expect(await annals('parse')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('the target dev work in the schema of the target prod'),
  });
  expect(await annals('parse', '--target', 'prod')).toMatchObject({ status: 0 });
  expect(await annals('parse', '--target', 'clone')).toMatchObject({ status: 0 });
});

it('asks for a database when init is given tables and none', async () => {
  expect(await bareCli({ cwd: scratchFolder() })('init', '--tables', 'app.orders')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('--tables needs a database'),
  });
});

describeWithServer('forgetting ANNALS_DB', () => {
  it('is told so, and how to get back to the server', async () => {
    const files = snapshotOf('orders', { unique_key: 'id', strategy: 'check', check_cols: 'all' });
    const { root, url, sql } = await testProject({ files });
    await sql('create table app.orders as select 1 as id');
    const interrupted = vi.fn(() => new AbortController().signal);

    const forgetful = await bareCli({ cwd: root, interrupted })('build');
    expect(forgetful).toMatchObject({ status: 1, stderr: expect.stringContaining('This used the embedded database') });
    // A listener would swallow Ctrl-C until the embedded database's statement had ended.
    expect(interrupted).not.toHaveBeenCalled();

    const mindful = bareCli({ cwd: root, env: { ANNALS_DB: url }, interrupted });
    expect((await mindful('build')).stderr).toContain('do not restore it: move .annals aside');
    renameSync(join(root, '.annals'), join(root, 'trial'));
    expect(await mindful('build')).toMatchObject({ status: 0, stderr: '' });
    expect(interrupted).toHaveBeenCalled();

    const refused = { status: 2, stderr: expect.stringContaining('This project has used a server') };
    for (const command of ['build', 'restore']) expect(await bareCli({ cwd: root })(command)).toMatchObject(refused);
    // As release 0.1.0 left it.
    rmSync(join(root, '.annals', 'uses-a-server'));
    expect((await bareCli({ cwd: root })('build')).stderr).toContain('If that is a server, pass --db');
    expect(existsSync(join(root, '.annals', 'database'))).toBe(false);
  });
});
