import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { loadProject, readProjectFile } from '../../lib/project/load-project.js';
import { dataFiles, parseManifest } from '../../lib/project/parse-manifest.js';
import { emptyHost, manifestOf, nodeNamed, oneLine, renderNamed, SOURCES } from '../support/project-templates.js';
import { scratchFolder } from '../support/scratch-folder.js';

const CHECK = "unique_key='id', strategy='check', check_cols='all'";

describe('config', () => {
  test('the file beats properties, which beat deeper folders, which beat shallower ones', async () => {
    const manifest = await manifestOf({
      'dbt_project.yml': `
name: shop
snapshots:
  +hard_deletes: new_record
  shop:
    strategy: check
    +unique_key: id
    +schema: outer
    crm:
      +schema: crm
      +alias: from_project
      +check_cols: [name]
      people:
        customers: {+hard_deletes: invalidate}`,
      'snapshots/crm/people.sql': "{% snapshot customers %}{{ config(check_cols=['tier']) }} select 1{% endsnapshot %}",
      'snapshots/crm/p.yml': 'snapshots: [{name: customers, config: {alias: described, check_cols: [email]}}]',
    });
    expect(nodeNamed(manifest, 'customers')).toMatchObject({
      fqn: ['shop', 'crm', 'people', 'customers'],
      relation: { schema: 'analytics_crm', name: 'described' },
      snapshot: { strategy: 'check', uniqueKey: ['id'], checked: ['tier'], hardDeletes: 'invalidate' },
    });
    expect(manifest.notices).toEqual([]);
  });

  test('tags, hooks and meta accumulate, and grants do with a plus', async () => {
    const manifest = await manifestOf({
      'dbt_project.yml': `
name: shop
models:
  +tags: a
  post_hook: one
  meta: {owner: me, tier: 1}
  +grants: {select: [ann], insert: [bob]}`,
      'models/m.sql': `{{ config(tags=['b', 'a'], meta={'tier': 2}, grants={'+select': 'cy', 'insert': []},
        post_hook=['two', after_commit('three'), {'sql': 'four', 'transaction': false}]) }} select 1`,
    });
    const node = nodeNamed(manifest, 'm');
    expect(node).toMatchObject({ tags: ['a', 'b'], grants: { select: ['ann', 'cy'], insert: [] } });
    expect(node.config.meta).toEqual({ owner: 'me', tier: 2 });
    expect(node.postHooks.map((hook) => `${hook.template.text} ${hook.transaction}`)).toEqual([
      'one true',
      'two true',
      'three false',
      'four false',
    ]);
  });

  test('a folder named like a setting is a folder', async () => {
    const manifest = await manifestOf({
      'dbt_project.yml': 'name: shop\nmodels: {shop: {grants: {materialized: table}}}',
      'models/grants/inside.sql': 'select 1',
      'models/outside.sql': 'select 1',
    });
    expect(nodeNamed(manifest, 'inside').materialized).toBe('table');
    expect(nodeNamed(manifest, 'outside').grants).toEqual({});
  });

  test('YAML values are templates, with native types', async () => {
    const files = {
      'dbt_project.yml': `
name: shop
model-paths: [transform]
models:
  shop:
    a: {+enabled: "{{ target.name == 'prod' }}"}
    b: {+enabled: "{{ env_var('ON', 'False') | as_bool }}", +schema: "{{ var('zone', 'x') }}"}`,
      'transform/a.sql': 'select 1',
      'transform/b.sql': 'select 1',
    };
    expect((await manifestOf(files)).nodes).toEqual({});
    const manifest = await manifestOf(files, {
      target: { name: 'prod', schema: 'p' },
      env: { ON: 'True' },
      vars: { zone: 'eu' },
    });
    expect(Object.values(manifest.nodes).map(({ relation }) => relation.schema)).toEqual(['p', 'p_eu']);
  });

  test('names fold to lower case where quoting is off', async () => {
    const manifest = await manifestOf({
      'dbt_project.yml': 'name: shop\nquoting: {identifier: false}',
      'models/Orders.sql': "{{ config(schema='Mart') }} select 1",
      'models/s.yml': 'sources: [{name: App, tables: [{name: Kept}, {name: Folded, quoting: {identifier: false}}]}]',
    });
    expect(['Orders', 'Kept', 'Folded'].map((name) => nodeNamed(manifest, name).relation)).toEqual([
      { schema: 'analytics_Mart', name: 'orders' },
      { schema: 'App', name: 'Kept' },
      { schema: 'App', name: 'folded' },
    ]);
  });

  test('what has no bearing on tables is noted once, and mistakes are named', async () => {
    const { notices } = await manifestOf({
      'dbt_project.yml': 'name: shop\nmodels:\n  shop:\n    +partition_by: {field: day}\n    stagin: {+schema: s}',
      'models/staging/a.sql': "{{ config(materialised='table') }} select 1",
      'models/b.sql': 'select 1',
      'models/a.yml': 'exposures: [{name: x, url: "{{ target.name }}"}]',
      'models/b.yml': 'exposures: [{name: y}]\nmodels: [{name: gone, columns: [{name: id, tests: [unique]}]}]',
    });
    expect(notices).toEqual([
      'exposures have no bearing on tables and are passed over.',
      'models/b.yml:2: There is no model named gone, so its properties are passed over.',
      'models/staging/a.sql:1: The config materialised is passed over. Did you mean materialized?',
      'This config has no bearing on PostgreSQL tables and is passed over: partition_by.',
      'dbt_project.yml:5: The config under stagin applies to nothing. Did you mean staging?',
    ]);
  });
});

describe('nodes', () => {
  test('snapshots come from YAML, from blocks and from plain files', async () => {
    const manifest = await manifestOf({
      ...SOURCES,
      'dbt_project.yml': 'name: shop\nsnapshots: {+meta: {annals: {max_deleted: 10%}}}',
      'snapshots/two.sql': `{% snapshot a %}{{ config(${CHECK}, target_schema='s', schema='no', target_database='dw') }}{% endsnapshot %}
        {% snapshot b %}{{ config(${CHECK}, invalidate_hard_deletes=true) }}{% endsnapshot %}`,
      'snapshots/c.sql': `{{ config(${CHECK}) }} select 1`,
      'snapshots/retired.sql': '{# {% snapshot old %} select 1 {% endsnapshot %} #}',
      'snapshots/d.yml': `
snapshots:
  - name: d
    relation: source('app', 'orders')
    config:
      unique_key: [a, b]
      strategy: timestamp
      updated_at: at
      snapshot_meta_column_names: {dbt_valid_to: Ends, dbt_scd_id: '"Id"'}
      meta: {annals: {also_check: all, check_except: [seen], renamed: {a: b}}}`,
    });
    expect(
      Object.keys(manifest.nodes)
        .filter((id) => id.startsWith('snapshot'))
        .sort(),
    ).toEqual(['a', 'b', 'c', 'd'].map((name) => `snapshot.shop.${name}`));
    expect(nodeNamed(manifest, 'a')).toMatchObject({ relation: { schema: 's' }, database: 'dw' });
    expect(nodeNamed(manifest, 'b').snapshot.hardDeletes).toBe('invalidate');
    expect(nodeNamed(manifest, 'd')).toMatchObject({
      dependsOn: ['source.shop.app.orders'],
      snapshot: {
        checked: 'all',
        checkExcept: ['seen'],
        renamed: { a: 'b' },
        maxDeleted: { percent: 10 },
        metaColumns: { validTo: 'ends', scdId: 'Id', validFrom: 'dbt_valid_from' },
      },
    });
  });

  test('a model carries its contract, docs and incremental options', async () => {
    const manifest = await manifestOf({
      'models/parent.sql': 'select 1',
      'models/docs.md': '{% docs key %}\nThe key.\n{% enddocs %}',
      'models/m.sql': "{{ config(materialized='incremental', unique_key='id', indexes=[{'columns': ['id']}]) }}",
      'models/m.yml': `
models:
  - name: m
    config: {contract: {enforced: true}, on_schema_change: fail, persist_docs: {columns: true}}
    columns:
      - name: id
        description: '{{ doc("key") }}'
        data_type: int
        constraints: [{type: foreign_key, to: "ref('parent')", to_columns: [id]}]`,
    });
    expect(nodeNamed(manifest, 'm')).toMatchObject({
      dependsOn: ['model.shop.parent'],
      contractEnforced: true,
      persistDocs: { relation: false, columns: true },
      incremental: { strategy: 'delete+insert', uniqueKey: ['id'], onSchemaChange: 'fail' },
      indexes: [{ columns: ['id'], unique: false }],
      columns: [
        { description: 'The key.', dataType: 'int', constraints: [{ to: { name: 'parent' }, toColumns: ['id'] }] },
      ],
    });
  });

  test('ref reaches the latest version of a model, or the one it names', async () => {
    const manifest = await manifestOf({
      'models/dim_v1.sql': 'select 1',
      'models/dim.sql': 'select 2',
      'models/dim.yml': `
models:
  - name: dim
    columns: [{name: old, tests: [unique]}]
    versions: [{v: 1, config: {materialized: table}}, {v: 2, columns: [{include: all, exclude: [old]}]}]`,
      'models/m.sql': "{{ ref('dim').name }} {{ ref('dim', v=1).name }}",
    });
    expect((await renderNamed(manifest, 'm')).sql).toBe('dim_v2 dim_v1');
    expect(nodeNamed(manifest, 'model.shop.dim.v1').materialized).toBe('table');
    expect(Object.values(manifest.nodes).flatMap((node) => (node.kind === 'test' ? node.name : []))).toEqual([
      'unique_dim_v1_old',
    ]);
  });

  test('tests have the names and ids that dbt gives them', async () => {
    const manifest = await manifestOf({
      'models/orders.sql': 'select 1',
      'models/customers.sql': 'select 1',
      'models/off.sql': '{{ config(enabled=false) }}',
      'tests/on_off.sql': "select * from {{ ref('off') }}",
      'tests/singular.sql':
        "{{ config(severity='WARN', store_failures=true, limit=5) }} select * from {{ ref('orders') }}",
      'models/p.yml': `
sources: [{name: app, tables: [{name: raw, columns: [{name: id, tests: [unique]}]}]}]
models:
  - name: orders
    columns:
      - {name: order_id, tests: [not_null]}
      - name: status
        tests:
          - accepted_values: {values: [placed, shipped, completed, return_pending, returned], severity: warn}
      - name: customer_id
        data_tests:
          - relationships: {arguments: {to: "ref('customers')", field: customer_id}, config: {error_if: '> 3'}}`,
    });
    const tests = Object.values(manifest.nodes).filter((node) => node.kind === 'test');
    expect(tests).toMatchObject([
      {
        name: 'singular',
        severity: 'warn',
        storeFailures: 'table',
        limit: 5,
        relation: { schema: 'analytics_dbt_test__audit' },
      },
      { name: 'source_unique_app_raw_id', attachedTo: 'source.shop.app.raw' },
      { id: 'test.shop.not_null_orders_order_id.cf6c17daed', generic: 'not_null', severity: 'error' },
      {
        id: 'test.shop.accepted_values_orders_status__placed__shipped__completed__return_pending__returned.be6b5b5ec3',
        relation: { name: 'accepted_values_orders_1ce6ab157c285f7cd2ac656013faf758' },
        severity: 'warn',
      },
      {
        name: 'relationships_orders_customer_id__customer_id__ref_customers_',
        attachedTo: 'model.shop.orders',
        dependsOn: ['model.shop.orders', 'model.shop.customers'],
        errorIf: '> 3',
      },
    ]);
  });

  test('files are read as people save them, less those that are ignored', async () => {
    const root = scratchFolder({
      'dbt_project.yml': Buffer.from('\uFEFFname: shop\r\n', 'utf16le'),
      '.dbtignore': 'models/old/\n',
      'models/constructor.SQL': "select\r\n'café'",
      'models/__proto__.sql': "\uFEFFselect * from {{ ref('constructor') }}",
      'models/old/broken.sql': '{{',
      'models/.#lock.sql': '{{',
    });
    symlinkSync(join(root, 'models'), join(root, 'models/loop'));
    const { manifest } = await loadProject(root);
    expect(Object.keys(manifest.nodes)).toEqual(['model.shop.__proto__', 'model.shop.constructor']);
    expect((await renderNamed(manifest, 'model.shop.constructor')).sql).toBe("select\n'café'");
  });
});

describe('packages', () => {
  const files = {
    'packages.yml': 'packages: [{local: ../kit}]',
    'dbt_project.yml': `
name: shop
vars: {a: root, kit: {b: scoped}}
models: {kit: {+schema: kit}}
dispatch: [{macro_namespace: kit, search_order: [shop, kit]}]`,
    'macros/mine.sql': '{% macro postgres__greet() %}mine{% endmacro %}',
    'models/m.sql': "{{ ref('kit', 'part') }} {{ kit.greet() }} {{ kit.default__greet() }} {{ var('b', 'unseen') }}",
    'dbt_packages/kit/dbt_project.yml': 'name: kit\nvars: {a: own, b: own, c: own}\non-run-end: select 1',
    'dbt_packages/kit/models/part.sql':
      "{{ config(schema='beaten') }}{{ var('a') }} {{ var('b') }} {{ var('c') }} {{ greet() }}",
    'dbt_packages/kit/macros/greet.sql': `
      {% macro greet() %}{{ adapter.dispatch('greet', 'kit')() }}{% endmacro %}
      {% macro default__greet() %}theirs{% endmacro %}`,
  };

  test("the project's config, vars and macros beat a package's", async () => {
    const manifest = await manifestOf(files);
    expect((await renderNamed(manifest, 'm')).sql).toBe('"db"."analytics_kit"."part" mine theirs unseen');
    expect((await renderNamed(manifest, 'part')).sql).toBe('root scoped own mine');
    expect(manifest.onRunEnd).toMatchObject([{ package: 'kit' }]);
    expect(oneLine((await renderNamed(await manifestOf(files, { vars: { b: 'cli' } }), 'part')).sql)).toBe(
      'root cli own mine',
    );
  });

  test('the project file can be read before they are installed', async () => {
    const root = scratchFolder({
      'dbt_project.yml': `name: shop\nprofile: "{{ env_var('P') }}"\npackages-install-path: vendor\nmodels: {+schema: "{{ var('later') }}"}`,
      'packages.yml': files['packages.yml'],
    });
    expect(await readProjectFile(root, { env: { P: 'dw' } })).toEqual({
      name: 'shop',
      profile: 'dw',
      packagesInstallPath: 'vendor',
      targetPath: 'target',
    });
  });
});

describe('annals.yml', () => {
  const files = {
    'models/fct.sql': 'select 1',
    'models/off.sql': '{{ config(enabled=false) }}',
    'models/approved.sql': "select * from {{ ref('sign_offs') }}",
    'seeds/rates.csv': 'a\n',
    'dbt_project.yml': 'name: shop\nseeds: {+schema: ref}',
    'annals.yml': `
schema: dw
timezone: Europe/Paris
jobs:
  nightly: {schedule: cron(0 2 * * ? *), select: +fct off, timeout: 30m}
reports:
  income: {model: fct, period: month, approvals: sign_offs}`,
  };

  test('gives the schema, jobs and reports', async () => {
    const manifest = await manifestOf(files, { target: { name: 'dev', schema: 'beaten' } });
    expect(manifest).toMatchObject({
      timezone: 'Europe/Paris',
      jobs: { nightly: { command: 'build', select: ['+fct off'], exclude: [], timeoutSeconds: 1800, enabled: true } },
    });
    expect(nodeNamed(manifest, 'income')).toMatchObject({
      relation: { schema: 'dw_history', name: 'income' },
      model: 'model.shop.fct',
      period: ['month'],
      keep: 'changes',
      verifiedApprovalsOnly: false,
    });
    expect(nodeNamed(manifest, 'approved').dependsOn).toEqual(['approvals.shop.sign_offs']);
  });

  test.each([
    ['seeds/sign_offs.csv', {}],
    ['seeds/finance/sign_offs.csv', { 'seeds/finance/sign_offs.csv': 'month\n' }],
  ])('approvals at %s are no seed, but are named like one', async (file, more) => {
    const manifest = await manifestOf({ ...files, ...more });
    expect(nodeNamed(manifest, 'sign_offs')).toMatchObject({
      kind: 'approvals',
      file,
      dependsOn: ['report.shop.income'],
      relation: { schema: 'dw_ref', name: 'sign_offs' },
    });
    expect(dataFiles(manifest).sort()).toEqual([file, 'seeds/rates.csv'].sort());
  });
});

describe('the stored manifest', () => {
  test('renders alone, with exact numbers and the environment that the parse saw', async () => {
    const manifest = await manifestOf(
      {
        'dbt_project.yml': 'name: shop\nvars: {rate: 100.0, big: 9007199254740993, n: 7}',
        'macros/m.sql': "{% macro late() %}{% if execute %}{{ env_var('LATE') }}{% endif %}{% endmacro %}",
        'models/m.sql': "{{ var('rate') }} {{ var('big') }} {{ var('n') }} {{ env_var('EARLY') }} {{ late() }}",
      },
      { env: { EARLY: 'e', LATE: 'l', UNREAD: 'u' } },
    );
    const stored = parseManifest(JSON.stringify(manifest));
    expect(stored.env).toEqual({ EARLY: 'e', LATE: 'l' });
    expect((await renderNamed(stored, 'm')).sql).toBe('100.0 9007199254740993 7 e l');
    expect((await renderNamed(stored, 'm', emptyHost({ env: { LATE: 'now' } }))).sql).toMatch(/e now$/);
  });

  test('is refused when it is of another format or damaged', async () => {
    const manifest = await manifestOf({ ...SOURCES, 'models/m.sql': "{{ source('app', 'orders') }}" });
    const model = manifest.nodes['model.shop.m'];
    expect(() => parseManifest({ ...manifest, format: 2 })).toThrow('format 2');
    expect(() => parseManifest('{')).toThrow('not JSON');
    expect(() => parseManifest({ ...manifest, nodes: { [model.id]: model } })).toThrow(
      'lacks the node source.shop.app.orders',
    );
    expect(() => parseManifest({ ...manifest, nodes: { [model.id]: { ...model, template: 1 } } })).toThrow('template');
  });
});
