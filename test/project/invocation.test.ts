import { expect, it } from 'vitest';
import { testProject } from '../support/project.js';

it("refuses a key of dbt's arguments that annals lacks, unless it has a default", async () => {
  const project = await testProject({ files: { 'models/m.sql': "select '{{ invocation_args_dict.log_path }}'" } });
  expect(await project.cli('compile')).toMatchObject({
    output: expect.stringContaining('annals has no invocation_args_dict.log_path'),
  });

  project.write({
    'dbt_project.yml': 'name: shop\nflags: {skip_nodes_if_on_run_start_fails: true}',
    'models/m.sql': `select '{{ invocation_args_dict.get('log_path', 'none') }}' as path,
      {{ invocation_args_dict.get('skip_nodes_if_on_run_start_fails', false) }} as skips, {{ flags.FAIL_FAST }} as fails_fast`,
  });
  await project.annals('run', '--fail-fast');
  expect(await project.sql('table analytics.m')).toEqual([['none', 'true', 'true']]);
});
