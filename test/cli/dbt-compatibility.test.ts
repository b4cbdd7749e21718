import { expect, it } from 'vitest';
import { testProject } from '../support/project.js';

const files = {
  'models/a.sql': 'select 1 as id',
  'models/b.sql': 'select 2 as id',
  'selectors.yml': 'selectors:\n  - {name: only_b, definition: b}\n',
  'tests/stored.sql': "select * from {{ ref('a') }}",
  'tests/unstored.sql': "{{ config(store_failures=false) }} select * from {{ ref('a') }}",
};
const outcome = (json: { nodes: { name: string; status: string }[] }) =>
  json.nodes.map(({ name, status }) => `${name} ${status}`);

it("takes the options of dbt's scripts", async () => {
  const { annals, cli, sql } = await testProject({ files });
  const habits = ['--no-use-colors', '--no-partial-parse', '--log-level', 'warn'];
  expect(outcome(await annals(...habits, 'run', '-m', 'a'))).toEqual(['a success']);
  expect(outcome(await annals('build', '--selector', 'only_b', ...habits))).toEqual(['b success']);
  expect(outcome(await annals('build', '-s', 'a', '--indirect-selection', 'empty'))).toEqual(['a success']);
  expect((await cli('list', '--selector', 'only_b')).stdout).toBe('model.shop.b\n');

  const stopped = await cli('test', '--fail-fast', '--threads', '1', '--json');
  expect([stopped.status, outcome(JSON.parse(stopped.stdout))]).toEqual([1, ['stored fail', 'unstored skipped']]);

  expect((await cli('test', '--store-failures')).stdout).toMatch(/failing rows: annals show --select \w*stored\n/);
  expect(await sql("select tablename::text from pg_tables where schemaname ~ 'audit'")).toEqual([['stored']]);
});

it('says what to do in place of the others, and runs nothing', async () => {
  const { cli, sql } = await testProject({ files });
  for (const [line, hint] of [
    ['build --defer --state prod', 'no artifacts'],
    ['run --state prod', 'annals record'],
    ['run -s state:modified+', 'annals record'],
    ['run --sample 3d', '--dry-run'],
    ['run --selector only_b -s a', 'cannot be used with'],
    ['run --indirect-selection careful', 'cautious'],
    ['docs generate', 'Keep dbt'],
    ['source fresh', 'annals source freshness'],
  ] as const) {
    expect(await cli(...line.split(' '))).toMatchObject({ status: 2, stderr: expect.stringContaining(hint) });
  }
  expect(await sql("select to_regnamespace('analytics')::text")).toEqual([[null]]);
});
