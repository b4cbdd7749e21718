import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { testProject } from '../support/project.js';

const AT = ['--at', '2026-01-01T12:00:00Z'];
const TABLE = `create table app.t as
  select 1 as id, timestamptz '2026-01-01 10:00Z' as z, timestamp '2026-01-01 10:00' as n, date '2026-01-01' as d`;
const hours = (count: number) => ({ count, period: 'hour' });
const source = (tables: Record<string, object>, config: object) => ({
  'models/sources.yml': JSON.stringify({
    sources: [
      {
        name: 'app',
        config,
        tables: Object.entries(tables).map(([name, more]) => ({ name, identifier: 't', ...more })),
      },
    ],
  }),
});
const endings = (stdout: string) =>
  Object.fromEntries(JSON.parse(stdout).nodes.map(({ name, status, error }) => [name, error?.code ?? status]));

// Each verdict is that of dbt 1.11.
it.each(['pglite', 'data-api'] as const)('inherits limits and judges ages as dbt does, on %s', async (driver) => {
  const tables = {
    warns: {},
    no_zone: { loaded_at_field: 'n', freshness: { warn_after: hours(2) } },
    no_warning: { config: { freshness: { warn_after: null } } },
    half_a_limit: { config: { freshness: { warn_after: { count: 9 } } } },
    stale: { freshness: { error_after: { count: 119, period: 'minute' } } },
    filtered: { config: { freshness: { filter: 'id > {{ 1 + 1 }} -- none' } } },
    queried: { config: { loaded_at_query: "select max(z) + interval '1 hour' from {{ this }}" } },
    unchecked: { config: { freshness: null } },
    dated: { loaded_at_field: 'd' },
    no_field: { loaded_at_field: null },
    absent: { identifier: 'absent' },
  };
  const config = { loaded_at_field: 'z', freshness: { warn_after: hours(1), error_after: hours(24) } };
  const files = { ...source(tables, config), 'annals.yml': 'timezone: Asia/Tokyo' };
  const { cli, sql, root } = await testProject({ driver, files });
  await sql(TABLE);
  const { status, stdout } = await cli('source', 'freshness', '--json', ...AT);
  expect([status, endings(stdout)]).toEqual([
    1,
    {
      'app.warns': 'warn',
      'app.no_zone': 'pass',
      'app.no_warning': 'pass',
      'app.half_a_limit': 'warn',
      'app.stale': 'source_stale',
      'app.filtered': 'source_stale',
      'app.queried': 'pass',
      'app.dated': 'bad_time_column',
      'app.no_field': 'bad_config',
      'app.absent': 'sql_error',
    },
  ]);
  const { results } = JSON.parse(readFileSync(join(root, 'target/sources.json'), 'utf8'));
  expect(results).toHaveLength(7);
  expect(results.find(({ unique_id }) => unique_id === 'source.shop.app.stale')).toMatchObject({
    status: 'error',
    max_loaded_at: '2026-01-01T10:00:00+00:00',
    snapshotted_at: '2026-01-01T12:00:00+00:00',
    max_loaded_at_time_ago_in_s: 7200,
    criteria: { warn_after: hours(1), error_after: { count: 119, period: 'minute' }, filter: null },
  });
});

it("follows the project's limits, hooks, flags and collect_freshness", async () => {
  const project = (flags: object) => ({
    'dbt_project.yml': JSON.stringify({
      name: 'shop',
      flags,
      sources: { '+freshness': { warn_after: hours(1) } },
      'on-run-end': "{{ log('saw ' ~ flags.WHICH ~ ' ' ~ results[0].status ~ ' ' ~ results[0].age, true) if execute }}",
    }),
  });
  const { cli, sql, write } = await testProject({
    files: { ...source({ t: {} }, { loaded_at_field: 'z' }), ...project({}) },
  });
  await sql(TABLE);
  const strict = ['--warn-error-options', '{error: [LogFreshnessResult]}'];
  const check = () => cli('source', 'freshness', ...strict, '--json', ...AT);
  expect(await check()).toMatchObject({ status: 0, stderr: expect.stringContaining('saw freshness warn 7200.0') });

  write(project({ require_all_warnings_handled_by_warn_error: true, source_freshness_run_project_hooks: false }));
  expect(endings((await check()).stdout)).toEqual({ 'app.t': 'source_stale' });
  expect((await cli('source', 'freshness', '--warn-error')).output).toContain('SourceFreshnessProjectHooksNotRun');

  write({
    'macros/m.sql': `{% macro collect_freshness(source, loaded_at_field, filter) %}
      {% call statement('found', fetch_result=true) %}
        select max({{ loaded_at_field }}) + interval '90 minutes', now() from {{ source }}
      {% endcall %}
      {{ return(load_result('found')) }}
    {% endmacro %}`,
  });
  expect(endings((await check()).stdout)).toEqual({ 'app.t': 'pass' });
});
