import { expect, it } from 'vitest';
import { testProject } from '../support/project.js';

it('stops only what writes or reads a table of another database, until that name is listed', async () => {
  const source = (name: string, database: string) => ({ name, database, schema: 'app', tables: [{ name: 'orders' }] });
  const project = await testProject({
    files: {
      'models/sources.yml': JSON.stringify({
        sources: [source('here', '{{ target.database }}'), source('far', 'lake'), source('unread', 'other')],
      }),
      'models/near.sql': "{{ config(database=target.database) }} select * from {{ source('here', 'orders') }}",
      'models/inlined.sql': "{{ config(materialized='ephemeral') }} select * from {{ source('far', 'orders') }}",
      'models/reader.sql': "select * from {{ ref('inlined') }}",
      'models/below.sql': "select * from {{ ref('reader') }}",
      'models/routed.sql': 'select 1 as id',
      'macros/names.sql': `{% macro generate_database_name(custom, node) %}
        {{ 'lake' if node.name == 'routed' else custom or target.database }}{% endmacro %}`,
    },
  });
  await project.sql('create table app.orders (id int)');
  const { stdout, status } = await project.cli('build', '--json');
  const nodes: { name: string; error?: { code: string } }[] = JSON.parse(stdout).nodes;
  expect([status, Object.fromEntries(nodes.map(({ name, error }) => [name, error?.code ?? 'ok']))]).toEqual([
    1,
    { near: 'ok', reader: 'other_database', below: 'upstream_failed', routed: 'other_database' },
  ]);
  expect(stdout).toContain('database_aliases: [lake]');

  project.write({ 'annals.yml': 'database_aliases: lake' });
  expect((await project.annals('build')).nodes).toHaveLength(4);
});
