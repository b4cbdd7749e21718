import { expect, test } from 'vitest';
import { UsageError } from '../../lib/errors.js';
import { loadProject } from '../../lib/project/load-project.js';
import { manifestOf, SOURCES } from '../support/project-templates.js';
import { scratchFolder } from '../support/scratch-folder.js';

const model = (text) => ({ 'models/m.sql': text });
const snapshot = (config) => ({ 'snapshots/s.sql': `{% snapshot s %}\n{{ config(${config}) }}\n{% endsnapshot %}` });
const checking = (more) => snapshot(`unique_key='id', strategy='check', check_cols=['a'], ${more}`);
const annals = (text) => ({ 'models/orders.sql': 'select 1', 'annals.yml': text });
const ruled = (rules) => annals(`reports: {r: {model: orders, ${rules}}}`);

test.each([
  [
    'a misspelt ref',
    { 'models/orders.sql': '', ...model("\n{{ ref('order') }}") },
    /^models\/m.sql:2: .*Did you mean orders\?/,
  ],
  ['a misspelt source', { ...SOURCES, ...model("{{ source('ap', 'orders') }}") }, /m.sql:1: .*Did you mean app.orders/],
  [
    'a ref of a disabled model',
    { 'models/a.sql': '{{ config(enabled=false) }}', ...model("{{ ref('a') }}") },
    /is disabled/,
  ],
  ['a ref without quotes', model('{{ ref(orders) }}'), /m.sql:1: ref takes names in quotes/],
  ['a cycle', { 'models/a.sql': "{{ ref('m') }}", ...model("{{ ref('a') }}") }, /a → m → a/],
  ['a ref of itself', model("{{ ref('m') }}"), /use \{\{ this \}\}/],
  ['a name used twice', { 'seeds/m.csv': 'a', ...model('') }, /models\/m.sql: .*seeds\/m.csv/],
  [
    'a macro defined twice',
    { 'macros/a.sql': '{% macro x() %}{% endmacro %}\n{% macro x() %}{% endmacro %}' },
    /a.sql:2: .*a.sql:1/,
  ],
  ['a model described twice', { ...model(''), 'models/p.yml': 'models:\n- name: m\n- name: m' }, /p.yml:3: .*p.yml:2/],
  ['two nodes on one table', { 'models/a.sql': "{{ config(alias='m') }}", ...model('') }, /both write analytics.m/],
  ['a name over 63 bytes', model(`{{ config(alias='${'é'.repeat(32)}') }}`), /64 bytes/],
  ["the ledger's schema", annals('schema: annals'), /reserved/],
  [
    'an empty schema',
    { ...model(''), 'macros/g.sql': '{% macro generate_schema_name(a, b) %}{% endmacro %}' },
    /g.sql:1: .*empty/,
  ],
  [
    'a syntax error in a macro never called',
    { 'macros/a.sql': '{% macro x() %}\n{{ 1 + }}{% endmacro %}' },
    /^macros\/a.sql:2/,
  ],
  ['a package that is not installed', { 'packages.yml': 'packages: [{package: a/b, version: 1.0.0}]' }, /annals deps/],
  [
    'a test without its argument',
    { ...model(''), 'models/p.yml': 'models:\n- name: m\n  columns:\n  - name: a\n    tests: [accepted_values]' },
    /^models\/p.yml:5: .*values/,
  ],
  ['a mapping for a list', { 'models/p.yml': 'sources:\n  name: app' }, /p.yml:1: sources must be a list/],
  ['an unset variable', model("{{ env_var('NOPE') }}"), /m.sql:1: .*NOPE is not set/],
  ['a secret', model("{{ env_var('DBT_ENV_SECRET_X', '') }}"), /is a secret/],
  [
    'a var that is itself',
    { 'dbt_project.yml': `name: shop\nvars: {a: "{{ var('a') }}"}`, ...model("{{ var('a') }}") },
    /refers to itself/,
  ],
  ['a snapshot without a strategy', snapshot("unique_key='id'"), /s.sql:1: .*no strategy/],
  ['a snapshot without a key', snapshot("strategy='check', check_cols='all'"), /no unique_key/],
  ['a snapshot without updated_at', snapshot("strategy='timestamp', unique_key='id'"), /s.sql:2: .*no updated_at/],
  ['a snapshot without check_cols', snapshot("strategy='check', unique_key='id'"), /no check_cols/],
  [
    'a snapshot without a query',
    { 'snapshots/s.yml': 'snapshots: [{name: s, config: {strategy: check}}]' },
    /has no query/,
  ],
  ['both spellings of a hook', model("{{ config({'pre_hook': 'a', 'pre-hook': 'b'}) }}"), /pre-hook and pre_hook/],
  ['both ways to delete', checking("hard_deletes='ignore', invalidate_hard_deletes=true"), /Keep only hard_deletes/],
  ['a misspelt delete mode', checking("hard_deletes='invalidat'"), /s.sql:2: .*Did you mean invalidate/],
  ['a marker that is not SQL', checking("dbt_valid_to_current='9999-12-31'"), /quotes of its own/],
  ['a misspelt extra', checking("meta={'annals': {'max_delete': 1}}"), /Did you mean max_deleted/],
  [
    'a watermark without times',
    checking("meta={'annals': {'watermark': '1h'}}"),
    /watermark, which needs the timestamp strategy/,
  ],
  ['check_except without all', checking("meta={'annals': {'check_except': ['a']}}"), /needs check_cols: all/],
  ['an unknown key of annals.yml', annals('jobs:\n  a:\n    shedule: x'), /annals.yml:3: .*Did you mean schedule/],
  ['an unknown time zone', annals('timezone: Mars/Base'), /IANA/],
  ['a job named __proto__', annals('jobs: {__proto__: {command: run}}'), /cannot be a name/],
  [
    'a job that selects nothing',
    annals('jobs:\n  a:\n    select: [orders, order]'),
    /annals.yml:3: .*Did you mean orders/,
  ],
  ['a report of no model', annals('reports:\n  r:\n    model: order'), /annals.yml:3: .*Did you mean orders/],
  [
    "a model on a report's view",
    { ...annals('reports: {r: {model: orders}}'), 'models/r_rows.sql': "{{ config(schema='history') }}" },
    /both write analytics_history.r_rows/,
  ],
  [
    'a report name that leaves no room',
    annals(`reports: {${'r'.repeat(55)}: {model: orders}}`),
    /_approved has 64 bytes/,
  ],
  ['a quorum of nobody', ruled('quorum: 2'), /quorum.* is 2, but approvers lists nobody/],
  ['a quorum above the approvers', ruled('approvers: [ann, bob], quorum: 3'), /quorum.* is 3, but approvers lists 2/],
  ['a quorum of 0', ruled('approvers: [ann], quorum: 0'), /quorum.* must be 1 or more/],
  ['an empty list of approvers', ruled('approvers: []'), /approvers.* must name someone/],
  ['an approver in two spellings', ruled('approvers: [Ann, ann]'), /approvers.* lists one person twice/],
  ["an alias that is another's name", ruled('approvers: [ann, {name: bob, aliases: ann}]'), /lists one person twice/],
  [
    'a role beside its session',
    ruled('approvers: ["arn:aws:iam::1:role/a", "arn:aws:sts::1:assumed-role/a/b"]'),
    /lists one person twice/,
  ],
  ['approvers in one text', ruled('approvers: "a@acme.com, b@acme.com"'), /approvers.* names several people/],
  ['a group for approvers', ruled('approvers: [group:finance]'), /approvers.* or a group/],
  ['a list for grants', ruled('grants: [dashboards]'), /grants must be written as \{select: \[dashboards\]\}/],
  ['a mapping for figures', ruled('figures: {revenue: sum}'), /figures must name .* such as \[revenue, cost\]/],
  ['a wildcard for approvers', ruled('approvers: ["*@acme.com"]'), /approvers.* without a wildcard/],
  ['approvals named like a model', annals('reports: {r: {model: orders, approvals: orders}}'), /name orders is also/],
])('refuses %s', async (_, files, message) => {
  const error = await manifestOf(files).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(UsageError);
  expect(error.message).toMatch(message);
});

test.each([
  ['a misspelt macro', model("select\n{{ sorce('a', 'b') }}"), /m.sql:2: 'sorce' is undefined.*Did you mean source/],
  ['a package that is not listed', model('{{ dbt_utils.star(1) }}'), /dbt_utils.*annals deps/],
  [
    'a misspelt test',
    { ...model(''), 'models/p.yml': 'models:\n- name: m\n  tests:\n  - uniqe' },
    /p.yml:4: .*Did you mean unique/,
  ],
  ['a custom strategy', snapshot("strategy='mine', unique_key='id'"), /custom strategies/],
  ['a Python model', { 'models/p.py': 'def model(dbt, session):\n  pass' }, /p.py: Python models/],
  [
    'an override of how dbt writes',
    { ...checking(''), 'macros/o.sql': '{% macro postgres__snapshot_merge_sql() %}{% endmacro %}' },
    /^macros\/o.sql:1/,
  ],
  [
    'a redefined materialization',
    { ...model(''), 'macros/o.sql': '{% materialization view, default %}{% endmaterialization %}' },
    /materialization view/,
  ],
  ['a custom materialization', model("{{ config(materialized='mine') }}"), /does not support.*annals record/],
  ['a sum with what is missing', model('{{ absent() + 1 }}'), /'absent' is undefined/],
  [
    'a wrong store_failures_as',
    { 'tests/t.sql': "{{ config(store_failures_as='x') }} select" },
    /table, view or ephemeral/,
  ],
  [
    'a contract that an incremental table need not follow',
    model("{{ config(materialized='incremental', contract={'enforced': true}) }}"),
    /append_new_columns or fail/,
  ],
  ['a function', { 'functions/f.sql': 'select 1' }, /f.sql: annals does not build functions/],
])('lets %s stop only its node', async (_, files, message) => {
  const faults = Object.values((await manifestOf(files)).nodes).flatMap(({ fault }) => fault?.message ?? []);
  expect(faults).toEqual([expect.stringMatching(message)]);
});

test('refuses a folder that is no project', async () => {
  await expect(loadProject(scratchFolder())).rejects.toThrow(/no dbt_project.yml.*annals init/);
});

test('accepts overrides that only another warehouse, or no node, would use', async () => {
  const macros = `
    {% materialization view, adapter='snowflake' %}{% endmaterialization %}
    {% macro snowflake__create_view_as() %}{% endmacro %}
    {% macro snapshot_merge_sql() %}{% endmacro %}`;
  const { nodes } = await manifestOf({ ...model(''), 'macros/o.sql': macros });
  expect(Object.values(nodes).map(({ id, fault }) => [id, fault])).toEqual([['model.shop.m', undefined]]);
});
