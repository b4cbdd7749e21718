import { join } from 'node:path';
import { expect, it } from 'vitest';
import { testProject } from '../support/project.js';

/** Runs a command line under these variables, and gives its exit status, its nodes and what it printed. */
async function projectWith(files: Record<string, string>) {
  const env: Record<string, string> = {};
  const project = await testProject({ files, env });
  const run = async (line: string | string[], variables: Record<string, string> = {}) => {
    for (const name of Object.keys(env)) delete env[name];
    Object.assign(env, variables);
    const { status, stdout, output } = await project.cli(...(Array.isArray(line) ? line : line.split(' ')), '--json');
    const nodes: { name: string; status?: string }[] = JSON.parse(stdout).nodes ?? [];
    return { status, output, nodes: nodes.map((node) => [node.name, node.status].join(' ').trim()).sort() };
  };
  return { ...project, run };
}

const warningTest = {
  'models/a.sql': 'select 1 as id',
  'models/b.sql': "select * from {{ ref('a') }}",
  'tests/doubt.sql': "{{ config(severity='warn') }} select * from {{ ref('a') }}",
};
const passed = { status: 0, nodes: ['a success', 'b success', 'doubt warn'] };
const heldBack = { status: 1, nodes: ['a success', 'b skipped', 'doubt fail'] };

it("makes a test's warning a failure from a flag, a variable, the project or the profile", async () => {
  const { run, write } = await projectWith(warningTest);
  expect(await run('--warn-error build')).toMatchObject(heldBack);
  expect(await run('build', { DBT_WARN_ERROR_OPTIONS: '{error: [LogTestResult]}' })).toMatchObject(heldBack);
  expect(await run(['build', '--warn-error-options', '{error: all, warn: [LogTestResult]}'])).toMatchObject(passed);

  write({ 'dbt_project.yml': 'name: shop\nflags: {warn_error: true}' });
  expect(await run('build')).toMatchObject(heldBack);
  expect(await run('build', { DBT_WARN_ERROR: '1', DBT_ENGINE_WARN_ERROR: 'False' })).toMatchObject(passed);

  write({
    'dbt_project.yml': 'name: shop\nprofile: p',
    'profiles.yml':
      'config: {warn_error_options: {include: [LogTestResult]}}\np: {outputs: {default: {type: postgres}}}',
  });
  expect(await run('build')).toMatchObject(heldBack);
});

it("refuses an updated_at with a zone only where dbt's warning of it is an error", async () => {
  const snapshot = (type: string) => `{{ config(unique_key='id', strategy='timestamp', updated_at='at') }}
    select 1 as id, '2026-01-01'::${type} as at`;
  const { run } = await projectWith({
    'snapshots/plain.sql': snapshot('timestamp(3)'),
    'snapshots/zoned.sql': snapshot('timestamptz'),
  });
  expect(await run('snapshot --warn-error')).toMatchObject({ status: 1, nodes: ['plain success', 'zoned error'] });
  expect(await run('snapshot')).toMatchObject({ status: 0 });
});

it('fails a node whose template warns, or silences it', async () => {
  const { run } = await projectWith({
    'models/a.sql': "{% if execute %}{{ exceptions.warn('No rates') }}{% endif %} select 1 as id",
  });
  expect(await run('run --warn-error')).toMatchObject({ status: 1, nodes: ['a error'] });
  const silenced = await run(['run', '--warn-error-options', '{silence: [JinjaLogWarning]}']);
  expect([silenced.status, silenced.output]).toEqual([0, expect.not.stringContaining('No rates')]);
});

it("stops dbt's commands at each warning about the project or the selection that is an error", async () => {
  const { run, sql } = await projectWith({
    'dbt_project.yml': 'name: shop\nlog-path: here\nmodels: {shop: {gone: {+materialized: table}}}',
    'models/old.sql': "{{ exceptions.warn('At the parse') }} select 1 as id",
    'models/soon.sql': "select * from {{ ref('old') }}",
    'models/last.sql': "{{ config(contract={'enforced': true}) }} select * from {{ ref('soon') }}",
    'tests/orphan.sql': "select * from {{ ref('absent') }}",
    'models/models.yml': `
      macros: [{name: absent}]
      models:
        - {name: absent}
        - {name: old, deprecation_date: 2020-01-01, columns: [{name: id, tests: [{accepted_values: {values: [1]}}]}]}
        - {name: soon, deprecation_date: 2999-01-01}
        - {name: last, columns: [{name: id, data_type: int, constraints: [{type: not_null}]}]}`,
  });
  const { status, output } = await run('build --warn-error');
  expect([status, [...new Set(output.match(/\w+(?= is an error)/g))].sort()]).toEqual([
    2,
    `ConfigLogPathDeprecation DeprecatedModel DeprecatedReference JinjaLogWarning MacroNotFoundForPatch
     MissingArgumentsPropertyInGenericTestDeprecation NoNodeForYamlKey NodeNotFoundOrDisabled
     UnsupportedConstraintMaterialization UnusedResourceConfigPath UpcomingReferenceDeprecation`.split(/\s+/),
  ]);
  for (const [line, options, said] of [
    ['run -s old typo', '{error: [NoNodesForSelectionCriteria]}', '"typo" does not match'],
    ['seed', '{error: [NothingToDo]}', 'nothing for seed'],
    ['ls -s typo', '{error: [NoNodesSelected]}', 'No node is selected'],
    ['compile', '{error: [Deprecations]}', 'log-path'],
    ['run', '{error: [LogTestResults]}', 'Did you mean LogTestResult?'],
    ['run', '{warn: [LogTestResult]}', 'error: all'],
    ['run --warn-error', '{error: all}', 'Keep one'],
  ] as const) {
    const refused = await run([...line.split(' '), '--warn-error-options', options]);
    expect(refused).toMatchObject({ status: 2, output: expect.stringContaining(said) });
  }
  expect(await sql("select to_regnamespace('analytics')::text")).toEqual([[null]]);

  const quiet = await run(['seed', '--warn-error-options', '{silence: [UnusedResourceConfigPath]}']);
  expect(quiet.output).toContain('deprecated since 2020-01-01');
  expect(quiet.output).not.toContain('applies to nothing');
});

it('follows the variables that stand for options, unless the option is given', async () => {
  const { run, root } = await projectWith({
    ...warningTest,
    'models/a_broken.sql': 'select nothing',
    'other/dbt_project.yml': 'name: other',
    'other/models/elsewhere.sql': 'select 1',
  });
  const fast = { DBT_FAIL_FAST: 'true' };
  expect((await run('run --threads 1', fast)).nodes).toContain('b skipped');
  expect((await run('run --threads 1 --no-fail-fast', fast)).nodes).toContain('b success');
  expect((await run('build -s a', { DBT_INDIRECT_SELECTION: 'EMPTY' })).nodes).toEqual(['a success']);
  expect((await run('build -s a', { DBT_EXCLUDE_RESOURCE_TYPES: 'model' })).nodes).toEqual(['doubt warn']);
  expect((await run('build -s a --resource-types model', { DBT_RESOURCE_TYPES: 'test' })).nodes).toEqual(['a success']);
  expect((await run('ls', { DBT_PROJECT_DIR: join(root, 'other') })).nodes).toEqual(['elsewhere']);
});

it('refuses a variable that it cannot follow, and passes over those that change nothing', async () => {
  const { run } = await projectWith({ 'models/a.sql': 'select 1 as id' });
  for (const [name, value] of [
    ['DBT_DEFER', 'true'],
    ['DBT_ENGINE_STATE', 'prod'],
    ['DBT_SAMPLE', '3 days'],
    ['DBT_FULL_REFRESH', 'perhaps'],
  ] as const) {
    expect(await run('run', { [name]: value })).toMatchObject({ status: 2, output: expect.stringContaining(name) });
  }
  const harmless = { DBT_DEFER: 'true', DBT_FAVOR_STATE: 'false', DBT_SAMPLE: '', DBT_LOG_FORMAT: 'json' };
  expect((await run('run --no-defer', harmless)).status).toBe(0);
  expect((await run('runs', { DBT_DEFER: 'true' })).status).toBe(0);
});

it("follows the project's flags", async () => {
  const { run, sql } = await projectWith({
    'dbt_project.yml': `
      name: shop
      on-run-start: select 1 / 0
      flags: {skip_nodes_if_on_run_start_fails: false, require_ref_searches_node_package_before_root: true}`,
    'models/rate.sql': 'select 1 as n',
    'dbt_packages/kit/dbt_project.yml': 'name: kit',
    'dbt_packages/kit/models/rate.sql': "{{ config(alias='kit_rate') }} select 2 as n",
    'dbt_packages/kit/models/price.sql': "select * from {{ ref('rate') }}",
  });
  expect((await run('run')).status).toBe(1);
  expect(await sql('table analytics.price')).toEqual([['2']]);
});
