import { describe, expect, test } from 'vitest';
import { renderRunHook, runOperation } from '../../lib/project/operations.js';
import { emptyHost, manifestOf, oneLine, rendered, renderNamed, SOURCES } from '../support/project-templates.js';

const EPHEMERAL = "{{ config(materialized='ephemeral') }}";

describe('the context', () => {
  test.each([
    [
      '{{ this }} {{ this.schema }} {{ this.include(database=false) }}',
      '"db"."analytics"."m" analytics "analytics"."m"',
    ],
    ["{{ config(database='other') }}{{ this.database }} {{ target.database }} {{ target.type }}", 'db db postgres'],
    ["{{ this.incorporate(path={'identifier': 'x'}).quote(identifier=false) }}", '"db"."analytics".x'],
    ["{{ api.Relation.create(schema='s', identifier='a\"b') }} {{ this is mapping }}", '"s"."a""b" True'],
    [
      "{{ api.Column('a', 'varchar', 5).data_type }} {{ api.Column.translate_type('string') }}",
      'character varying(5) TEXT',
    ],
    [
      '{{ run_started_at }} {{ invocation_id }} {{ execute }} {{ flags.WHICH }}',
      '2026-01-01 00:00:00+00:00 run-1 True build',
    ],
    [
      "{{ config(x=1.0) }}{{ config.get('x') }} {{ config.get('y', 'no') }} {{ model.config.materialized }}",
      '1.0 no view',
    ],
    ["{{ graph.sources.values() | map(attribute='source_name') | list }}", "['app']"],
    [
      '{{ fromjson(\'{"a": [1.0, 12345678901234567890, "2"]}\') }} {{ fromjson("{", 0) }}',
      "{'a': [1.0, 12345678901234567890, '2']} 0",
    ],
    [
      "{{ tojson({'a': none}) }} {{ fromyaml('a: [1, yes]') }} {{ toyaml({'a': [1]}) }}",
      `{"a": null} {'a': [1, True]} a: - 1`,
    ],
    [
      "{{ zip([1, 2], 'ab') | list }} {{ set([1, 1]) | length }} {{ local_md5('a')[:6] }}",
      "[(1, 'a'), (2, 'b')] 1 0cc175",
    ],
    ["{{ context['dbt']['type_int']() }} {{ context.get('nope', 1) }} {{ var.has_var('x') }}", 'INT 1 False'],
  ])('%s', async (text, expected) => {
    expect(await rendered(text, SOURCES)).toBe(expected);
  });

  test('a project may override ref and the dbt macros', async () => {
    const macros = `
      {% macro ref(name) %}{{ return(builtins.ref(name).include(database=false)) }}{% endmacro %}
      {% macro default__type_string() %}varchar{% endmacro %}
      {% macro postgres__hash(field) %}upper({{ dbt.default__hash(field) }}){% endmacro %}`;
    const files = { 'macros/o.sql': macros, 'models/a.sql': '' };
    expect(await rendered("{{ ref('a') }} {{ dbt.type_string() }} {{ hash('x') }}", files)).toBe(
      '"analytics"."a" varchar upper(md5(cast(x as TEXT)))',
    );
  });

  test('a missing var, a hidden ref and a raised error fail the node, not the load', async () => {
    const manifest = await manifestOf({
      'models/a.sql': "\n{{ var('day') }}",
      'models/b.sql': "{% if execute %}{{ ref('a') }}{% endif %}",
      'models/c.sql': "{% if execute %}{{ exceptions.raise_compiler_error('No.') }}{% endif %}",
    });
    await expect(renderNamed(manifest, 'a')).rejects.toThrow('models/a.sql:2: The var day has no value');
    await expect(renderNamed(manifest, 'b')).rejects.toThrow("-- depends_on: {{ ref('a') }}");
    await expect(renderNamed(manifest, 'c')).rejects.toThrow('models/c.sql:1: No.');
  });

  test.each([
    ["materialized='incremental'", 'table', false, 'True'],
    ["materialized='incremental'", 'view', false, 'False'],
    ["materialized='incremental'", undefined, false, 'False'],
    ["materialized='incremental'", 'table', true, 'False'],
    ["materialized='incremental', full_refresh=false", 'table', true, 'True'],
    ["materialized='table'", 'table', false, 'False'],
  ])('is_incremental with %s, on a %s, full refresh %s', async (config, kind, fullRefresh, expected) => {
    const host = emptyHost({ kindOf: async () => kind, fullRefresh });
    expect(await rendered(`{{ config(${config}) }}{{ is_incremental() }}`, {}, host)).toBe(expected);
  });
});

describe('ephemeral models', () => {
  const files = {
    ...SOURCES,
    'models/base.sql': `${EPHEMERAL}\nselect wrong from {{ source('app', 'orders').name }}`,
    'models/mid.sql': `${EPHEMERAL}select * from {{ ref('base') }} -- note`,
  };
  const base = '__dbt__cte__base as ( select wrong from orders )';

  test.each([
    ['select 1 from', `with ${base} select 1 from`],
    ['WITH a as (select 1) table', `WITH ${base}, a as (select 1) table`],
    [
      '/* with /* a */ */ with\n-- b\nrecursive a as () table',
      `/* with /* a */ */ with -- b recursive ${base}, a as () table`,
    ],
    ['with recursive_a as () table', `with ${base}, recursive_a as () table`],
  ])('are inlined into %j', async (start, expected) => {
    expect(await rendered(`${start} {{ ref('base') }}`, files)).toBe(`${expected} __dbt__cte__base`);
  });

  test('come once each, parents first, and keep their places', async () => {
    const manifest = await manifestOf({
      ...files,
      'models/m.sql': "with a as (select 1)\nselect oops\nfrom {{ ref('mid') }}, {{ ref('base') }}",
    });
    const { sql, locate, inputs } = await renderNamed(manifest, 'm');
    expect(sql.match(/\w+(?= as \()/g)).toEqual(['__dbt__cte__base', '__dbt__cte__mid', 'a']);
    expect(locate(sql.indexOf('wrong'))).toEqual({ file: 'models/base.sql', line: 2 });
    expect(locate(sql.indexOf('oops'))).toEqual({ file: 'models/m.sql', line: 2 });
    expect(inputs).toEqual(['source.shop.app.orders']);
  });
});

describe('hooks and operations', () => {
  test('hooks render at run time, with real names, and the header follows the pre-hooks', async () => {
    const manifest = await manifestOf({
      'models/log.sql': "{{ config(schema='audit') }}",
      'models/m.sql': `{% call set_sql_header(config) %}set x = 1{% endcall %}
        {{ config(alias='n', pre_hook=['{{ execute }}', '{% if false %}x{% endif %}'],
                  post_hook=['analyze ' ~ this, "table {{ ref('log') }}"]) }}`,
    });
    const { preHooks, postHooks } = await renderNamed(manifest, 'm');
    expect(preHooks.map(({ sql }) => sql)).toEqual(['True', 'set x = 1']);
    expect(postHooks.map(({ sql }) => sql)).toEqual([
      'analyze "db"."analytics"."n"',
      'table "db"."analytics_audit"."log"',
    ]);
    expect(manifest.nodes['model.shop.m'].dependsOn).toEqual(['model.shop.log']);
  });

  test('on-run-end sees the results and the schemas built', async () => {
    const manifest = await manifestOf({
      'dbt_project.yml':
        'name: shop\non-run-end:\n  - "{{ schemas }} {% for r in results %}{{ r.node.name }}:{{ r.status }} {% endfor %}"',
      'models/a.sql': '',
      'models/b.sql': "{{ config(schema='x') }}",
    });
    const outcomes = [
      { id: 'model.shop.a', status: 'success', message: undefined, ms: 1 },
      { id: 'model.shop.b', status: 'error', message: 'no', ms: 1 },
    ];
    const { sql, locate } = await renderRunHook(manifest, manifest.onRunEnd[0], emptyHost(), outcomes);
    expect(oneLine(sql)).toBe("['analytics'] a:success b:error");
    expect(locate(0)).toEqual({ file: 'dbt_project.yml', line: 3 });
  });

  test('an operation takes arguments and logs', async () => {
    const manifest = await manifestOf({
      'models/a.sql': '',
      'macros/o.sql': "{% macro greet(n) %}{{ log('hi', info=true) }}{{ n + 1 }} {{ ref('a').name }}{% endmacro %}",
    });
    const logged = [];
    expect(await runOperation(manifest, 'greet', { n: 1 }, emptyHost({ log: (...line) => logged.push(line) }))).toBe(
      '2 a',
    );
    expect(logged).toEqual([['hi', 'info']]);
    await expect(runOperation(manifest, 'gret', {}, emptyHost())).rejects.toThrow('Did you mean greet?');
  });
});

test('the template hash follows what the author controls, and nothing else', async () => {
  const files = {
    'dbt_project.yml': 'name: shop\nvars: {read: 1, unread: 1}',
    'macros/a.sql': '{% macro used() %}1{% endmacro %}',
    'models/e.sql': `${EPHEMERAL}select 1`,
    'models/m.sql': "{{ used() }}\n{{ var('read') }} {{ ref('e') }} {{ run_started_at }} {{ this }}",
  };
  const hash = async (changes, host) =>
    (await renderNamed(await manifestOf({ ...files, ...changes }), 'm', host)).templateHash;
  const original = await hash({});
  expect(await hash({}, emptyHost({ clock: '2027-01-01T00:00:00.000000Z', database: 'other' }))).toBe(original);
  expect(await hash({ 'models/m.sql': files['models/m.sql'].replace('\n', '\r\n') })).toBe(original);
  expect(await hash({ 'dbt_project.yml': 'name: shop\nvars: {read: 1, unread: 2}' })).toBe(original);
  expect(await hash({ 'macros/a.sql': `{% macro unused() %}{% endmacro %}\n${files['macros/a.sql']}` })).toBe(original);
  expect(await hash({ 'dbt_project.yml': 'name: shop\nvars: {read: 2}' })).not.toBe(original);
  expect(await hash({ 'macros/a.sql': '{% macro used() %}2{% endmacro %}' })).not.toBe(original);
  expect(await hash({ 'models/e.sql': `${EPHEMERAL}select 2` })).not.toBe(original);
});
