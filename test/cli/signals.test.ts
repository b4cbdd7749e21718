import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { expect, it, onTestFinished } from 'vitest';
import { describeWithServer } from '../support/databases.js';
import { testProject } from '../support/project.js';

const SLEEP = 'create table app.late as select pg_sleep(600)::text';
const SLEEPERS = "select from pg_stat_activity where datname = current_database() and wait_event = 'PgSleep'";

describeWithServer('a signal', () => {
  it.each([
    { signal: 'SIGINT', argv: ['run-operation', 'slow'], ending: [null, 'SIGINT'] },
    { signal: 'SIGINT', argv: ['run'], ending: [1, null] },
    { signal: 'SIGTERM', argv: ['run'], ending: [null, 'SIGTERM'] },
  ] as const)('$signal cancels the statement of $argv.0', async ({ signal, argv, ending }) => {
    const { root, url, sql } = await testProject({
      files: {
        'macros/slow.sql': `{% macro slow() %}{% do run_query('${SLEEP}') %}{% endmacro %}`,
        'models/slow.sql': `{{ config(pre_hook='${SLEEP}') }} select 1 as one`,
      },
    });
    const words = ['--import', 'tsx', 'bin/annals.ts', ...argv, '--project', root, '--db', url];
    const child = spawn(process.execPath, words, { stdio: 'ignore' });
    onTestFinished(() => void child.kill('SIGKILL'));
    await expect.poll(() => sql(SLEEPERS), { timeout: 60_000 }).toHaveLength(1);

    child.kill(signal);
    expect(await once(child, 'exit')).toEqual(ending);
    await expect.poll(() => sql(SLEEPERS), { timeout: 20_000 }).toEqual([]);
    expect(await sql("select to_regclass('app.late')::text")).toEqual([[null]]);
  });
});
