import { expect, it } from 'vitest';
import { testProject } from '../support/project.js';

const snapshot = `{% snapshot kept %}{{ config(unique_key='id', strategy='check', check_cols='all') }}
  select 1 as id {% endsnapshot %}`;
const statuses = (stdout: string) =>
  Object.fromEntries(JSON.parse(stdout).nodes.map(({ name, status }) => [name, status]));

it('fails a bad node when it is selected, holds back what is below it, and runs the rest', async () => {
  const { annals, cli } = await testProject({
    files: {
      'snapshots/kept.sql': snapshot,
      'models/python.py':
        'def model(dbt, session):\n  dbt.config(tags=["ml"])\n  return dbt.ref("kept") # dbt.ref("old")',
      'models/below.sql': "select * from {{ ref('python') }}",
      'models/inlined.sql': "{{ config(materialized='ephemeral') }} select {{ not_written() }}",
      'models/reader.sql': "select * from {{ ref('inlined') }}",
      'models/mine.sql': "{{ config(materialized='mine') }} select 1 as id",
    },
  });
  expect((await annals('snapshot', '-s', 'kept')).warnings).toEqual([expect.stringMatching(/unable to run: .*mine/)]);
  expect((await cli('ls', '-s', 'kept+,tag:ml')).stdout).toBe('model.shop.python\n');

  const { status, stdout } = await cli('build', '--json');
  expect([status, statuses(stdout)]).toEqual([
    1,
    { kept: 'success', python: 'error', below: 'skipped', inlined: 'error', reader: 'skipped', mine: 'error' },
  ]);
  expect(stdout).toMatch(/Python models.*annals record/);
  expect((await cli('compile', '-s', 'reader')).output).toContain("models/inlined.sql:1: 'not_written' is undefined");
  expect((await cli('doctor')).output).toContain('model mine: It fails in each run that selects it');
});

it('refuses Elementary after it has run all else', async () => {
  const { cli } = await testProject({
    files: {
      'snapshots/kept.sql': snapshot,
      'snapshots/kept.yml': 'snapshots: [{name: kept, data_tests: [elementary.volume_anomalies]}]',
      'dbt_packages/elementary/dbt_project.yml': "name: elementary\non-run-start: '{{ a() }}'\non-run-end: '{{ b() }}'",
    },
  });
  const { stdout } = await cli('build', '--json');
  expect(Object.values(statuses(stdout))).toEqual(['success', 'error', 'error']);
  expect(stdout.match(/Elementary needs.*annals record/g)).toHaveLength(2);
});
