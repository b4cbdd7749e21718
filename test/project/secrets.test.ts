import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { isSecretName } from '../../lib/files/text/secrets.js';
import { loadProject } from '../../lib/project/load-project.js';
import type { ModelNode } from '../../lib/project/manifest.js';
import { renderNode } from '../../lib/project/render.js';
import type { RenderHost } from '../../lib/project/rendering.js';
import { secretsOf } from '../../lib/project/secrets/secrets.js';
import { storingFailures } from '../../lib/project/store-failures.js';
import { bareCli } from '../support/bare-cli.js';
import { snapshotOf, testProject } from '../support/project.js';
import { scratchFolder } from '../support/scratch-folder.js';

const SALT = "env_var('PII_SALT')";

it('knows a secret by whole words of its name', () => {
  const secret = [
    'PII_SALT',
    'password',
    'A_API_KEY_2',
    'PRIVATE_KEY',
    'MY_TOKEN_X',
    'DBT_ENV_SECRET_A',
    'DB_PASS',
    'PGPASSWORD',
  ];
  expect([...secret, 'BASALT', 'TOKENS', 'SORT_KEY', 'SECRETARY', 'PASS_MARK', 'PWD'].filter(isSecretName)).toEqual(
    secret,
  );
});

async function rendered(template: string, env: Record<string, string>, secretsSetLater = false) {
  const root = scratchFolder({ 'dbt_project.yml': 'name: shop', 'models/m.sql': template });
  const project = await loadProject(root, { env, secretsSetLater });
  const node = project.manifest.nodes['model.shop.m'];
  if (node?.kind !== 'model') throw new Error('no model');
  const host = { database: 'db', env, secrets: project.secrets, selected: [] } as unknown as RenderHost;
  const { sql } = await renderNode(project.manifest, node, host);
  return { kept: sql + JSON.stringify(project), sent: await secretsOf(project).reveal(sql) };
}

it.each([
  'X | upper',
  'X | replace("\'", "\'\'") | trim',
  "X.split(':')[1].upper()",
  'X[2:9] ~ X[0]',
  "local_md5('a' ~ X)",
  "('<' ~ X ~ '>') | reverse",
  "['a', X] | map('title') | join('-')",
  "'%s and %s' | format(1, X) + '{}'.format(X)",
  "{'k': X}.values() | map('upper') | join(X)",
  "tojson({'k': X})",
  "modules.re.sub('[a-z]', '-', X)",
  "(X.split(':')[2] | int) * 2 + 1",
  "[X == 'no', 'zebra' in X, X | length > 5, X is string, X.startswith('Zeb')]",
  'dbt.string_literal(dbt.escape_single_quotes(X))',
])('gives %s the value that any other variable would have, and keeps none of it', async (expression) => {
  const value = "Zebra's:quagga:90210";
  const secret = await rendered(`{{ ${expression.replaceAll('X', SALT)} }}`, { PII_SALT: value });
  const plain = await rendered(`{{ ${expression.replaceAll('X', "env_var('PLAIN')")} }}`, { PLAIN: value });
  expect(secret.sent).toBe(plain.sent);
  expect(secret.kept).not.toMatch(/Zebra's|quagga|aggauq|(?<![\da-f.])(90210|180421)(?![\da-f])/i);
});

it('refuses a secret in a name, hides it in a failed filter, and says when the synth needs its value', async () => {
  const env = { PII_SALT: 'hunter2' };
  await expect(rendered(`{{ config(alias=${SALT}) }}`, env)).rejects.toThrow(/m.sql.*PII_SALT.*env_vars.plain/);
  await expect(rendered(`{{ '%d' % ${SALT} }}`, env)).rejects.toThrow(/m.sql:1: .*PII_SALT. The cause is not shown/);
  await expect(rendered(`{{ ${SALT} == 'on' }}`, {}, true)).rejects.toThrow(/set that variable for the synth too/);
  const stray = await rendered(`{{ ${SALT} }} annals_secret[OTHER_TOKEN]`, { ...env, OTHER_TOKEN: 'x' });
  expect(stray.sent).toBe('hunter2 annals_secret[OTHER_TOKEN]');
  expect((await rendered(`{{ env_var('PII_SALT', 'dev') }}`, {})).sent).toBe('dev');
});

it('knows a secret by annals.yml or by its value, also among --vars', async () => {
  const reads = [
    ...['LOGIN', 'CRM', 'TOKEN_SCHEMA', 'REGION'].map((name) => `env_var('${name}')`),
    ...["var('pepper')", "var('crm').password", "var('k')", "var('n')"],
  ];
  const root = scratchFolder({
    'dbt_project.yml': 'name: shop',
    'annals.yml': 'env_vars: {secret: [LOGIN], plain: [TOKEN_SCHEMA]}',
    'models/m.sql': reads.map((read) => `{{ ${read} }}`).join(' '),
  });
  const env = { LOGIN: 'hush1', CRM: 'pg://u:hush2@h', TOKEN_SCHEMA: 'tokens', REGION: 'eu', PII_SALT: 'hush55' };
  const vars = { pepper: 'hush3', crm: { password: 'hush4' }, k: 'hush55', n: 'open' };
  const { manifest, secrets } = storingFailures(await loadProject(root, { env, vars }));
  const host = { database: 'db', env, secrets, selected: [] } as unknown as RenderHost;
  const { sql } = await renderNode(manifest, manifest.nodes['model.shop.m'] as ModelNode, host);
  expect(await secrets?.reveal(sql)).toBe('hush1 pg://u:hush2@h tokens eu hush3 hush4 hush55 open');
  expect(sql + JSON.stringify(manifest)).not.toContain('hush');
  expect(manifest.secrets).toEqual(['CRM', 'LOGIN', 'PII_SALT', 'crm_password', 'pepper']);
});

it('takes no switch or common word for a secret, and holds what annals.yml says of a var for its parts', async () => {
  const root = scratchFolder({
    'dbt_project.yml': 'name: shop',
    'annals.yml': 'env_vars: {secret: [crm], plain: [token_list]}',
    'models/m.sql': "{{ config(alias=var('db') ~ var('token_list')[0] ~ env_var('MULTI_PASS')) }} select 1",
  });
  const env = { MULTI_PASS: 'true', PGPASSWORD: 'postgres' };
  const { manifest } = await loadProject(root, {
    env,
    vars: { db: 'postgres', token_list: ['eth'], crm: { login: 'hush' } },
  });
  expect(manifest.nodes['model.shop.m']?.relation.name).toBe('postgresethtrue');
  expect(manifest.secrets).toEqual(['crm_login']);
});

it('stores and prints no secret, wherever it is used, and replays with the value in the environment', async () => {
  const env = { PII_SALT: 'Hunter2' };
  const project = await testProject({
    env,
    files: {
      'dbt_project.yml': `
        name: shop
        vars: {salt: "{{ ${SALT} }}"}
        on-run-end: ["insert into app.log values ('{{ ${SALT} | lower }}')"]`,
      ...snapshotOf('people', {
        unique_key: `md5(id || '{{ ${SALT} }}')`,
        strategy: 'check',
        check_cols: [`email || '{{ ${SALT} | upper }}'`],
      }),
      'models/hashed.sql': `
        {{ config(materialized='table', post_hook="insert into app.log values ('" ~ ${SALT} ~ "')") }}
        {% set echo = run_query("select '" ~ ${SALT} ~ "'::text")[0][0] if execute %}
        {% do exceptions.warn('salted with ' ~ var('salt')) %}{% do log(echo, info=true) %}
        select md5(email || '{{ var("salt") | upper }}{{ echo }}') as hash from {{ ref('people_snapshot') }}`,
      'models/bad_literal.sql': `select '{{ ${SALT} }}'::int as n`,
      'models/salted.sql': `select email || '{{ ${SALT} }}' as text from {{ source('app', 'people') }}`,
      'models/bad_reader.sql': "{{ config(materialized='table') }} select text::int from {{ ref('salted') }}",
      'models/bad_query.sql': `{% do run_query("select " ~ ${SALT}) %} select 1`,
      'models/bad_hook.sql': `{{ config(post_hook={'sql': "select " ~ ${SALT}, 'transaction': false}) }} select 1 as n`,
      'annals.yml': 'reports: {r: {model: hashed}}',
    },
  });
  await project.sql("create table app.log (line text); create table app.people as select 1 as id, 'ada' as email");
  const built = await project.cli('build');
  expect(built.output).toContain('invalid input syntax for type integer: "ada[secret PII_SALT]"');
  expect(built.output).toContain('salted with [secret PII_SALT]');
  expect(await project.sql("select hash = md5('adaHUNTER2Hunter2') from analytics.hashed")).toEqual([['true']]);
  expect(await project.sql('select line from app.log order by line collate "C"')).toEqual([['Hunter2'], ['hunter2']]);
  const [[key] = []] = await project.sql("select md5('1Hunter2')");
  expect((await project.annals('history', 'people_snapshot', key ?? '')).rows).toHaveLength(1);
  const replay = ['replay', 'r', '--logic-of', '1', '--data-of', '1'];
  expect(await project.annals(...replay)).toMatchObject({ reproduces: 1 });

  const outputs = [built.output, (await project.cli('build', '--dry-run')).output];
  for (const argv of [['compile', '-s', 'hashed'], ['site'], ['versions', 'r', '--evidence', 'evidence']]) {
    outputs.push(JSON.stringify(await project.annals(...argv)));
  }
  const files = readdirSync(project.root, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const ledger = await project.sql(`
    select query_to_xml(format('select t::text from annals.%I t', tablename), false, false, '')::text
    from pg_tables where schemaname = 'annals'`);
  const written = files.map(({ parentPath, name }) => readFileSync(join(parentPath, name), 'utf8'));
  expect(String(ledger)).toContain('annals_secret[PII_SALT]');
  outputs.push(String(await project.sql("select definition from pg_views where schemaname = 'analytics'")));
  outputs.push(String(await project.sql("select indexdef from pg_indexes where schemaname = 'analytics'")));
  expect([...outputs, ...written, String(ledger)].filter((text) => /hunter2/i.test(text))).toEqual([]);

  const bare = scratchFolder({ 'dbt_project.yml': 'name: shop' });
  const replayWith = (given: object) =>
    bareCli({ cwd: bare, env: { HOME: bare, ...given }, stores: { database: project.database } })(...replay);
  expect(await replayWith({})).toMatchObject({ status: 1, stderr: expect.stringContaining('Set PII_SALT') });
  expect(await replayWith(env)).toMatchObject({ status: 0 });
});

it("keeps a secret out of a view's definition, and lets only the view read it", async () => {
  const env = { PII_SALT: "it's", SEED_SALT: '7' };
  const salt = `'{{ ${SALT} | replace("'", "''") }}'`;
  const people = "from {{ source('app', 'people') }}";
  const { cli, sql, write } = await testProject({
    env,
    files: {
      ...snapshotOf('people', { unique_key: 'id', strategy: 'check', check_cols: 'all' }),
      'models/hashed.sql': `
        select md5(concat(email, ${salt})) as hash, sum(id * '{{ env_var("SEED_SALT") }}'::int) as n ${people}
        group by md5(concat(email, ${salt}))`,
      'models/varying.sql': `
        select coalesce(email::varchar, ${salt}) as email ${people} where email::varchar not in ('x', ${salt})`,
      'tests/limited.sql': `{{ config(store_failures_as='view', limit=5) }} select id ${people} where email = ${salt}`,
      'models/merged.sql': `select cast('[{{ env_var("SEED_SALT") }}]' || to_jsonb(id) as text) as list ${people}`,
      'models/untyped.sql': `select id = '{{ env_var("SEED_SALT") }}' as is ${people}`,
      'models/bare.sql': `select {{ env_var("SEED_SALT") }} as n`,
      'models/kept.sql': `{{ config(materialized='materialized_view') }} select ${salt} as text`,
    },
  });
  await sql("create table app.people as select 1 as id, 'ada' as email");
  const { output } = await cli('run');
  for (const name of ['untyped', 'merged', 'bare', 'kept'])
    expect(output).toContain(`view ${name} would show the secret`);
  expect(await sql('table analytics.varying')).toEqual([['ada']]);
  expect(await cli('test')).toMatchObject({ status: 0 });
  await sql('update app.people set id = 2');
  expect(await sql("select hash = md5('adait''s'), n from analytics.hashed")).toEqual([['true', '14']]);
  expect(String(await sql("select pg_get_viewdef('analytics.hashed')"))).not.toMatch(/it''s|'7'/);

  const tables = "select relrowsecurity from pg_class where relname like 'annals_secrets%' and relkind = 'r'";
  expect(await sql(tables)).toEqual([['true'], ['true'], ['true']]);
  expect(await cli('run', '-s', 'hashed')).toMatchObject({ status: 0 });
  write({ 'models/hashed.sql': 'select 1 as n' });
  await cli('run', '-s', 'hashed');
  expect(await sql(tables)).toHaveLength(2);
});
