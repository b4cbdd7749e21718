import { describe, expect, it } from 'vitest';
import { traces } from '../erasure/traces.js';
import { DRIVERS } from '../support/databases.js';
import { type DbtModel, dbtProject, revenueModels } from '../support/dbt-build.js';
import { snapshotOf } from '../support/project.js';
import { playScenario } from '../support/scenario.js';

const ended = (status: number, text: string) => ({ status, output: expect.stringContaining(text) });

it.each(DRIVERS)('records and explains two builds, and leaves their relations alone (%s)', async (driver) => {
  const { dbt, sql, annals, january } = await dbtProject({}, driver);
  const relations = () =>
    sql("select oid::text, xmin::text from pg_class where relnamespace = 'analytics'::regnamespace");
  await dbt(revenueModels());
  await annals('record');
  await sql('update app.orders set amount = 130 where id = 1');
  await dbt(revenueModels('amount - 1'));
  const before = await relations();
  await annals('record', '--dry-run');
  expect(await january()).toEqual(['150']);
  await annals('record');
  await annals('record');

  expect(await relations()).toEqual(before);
  expect(await january()).toEqual(['150', '178']);
  await sql('drop table app.orders cascade; drop schema analytics cascade');
  expect((await annals('explain', 'revenue', 'jan')).changes).toMatchObject([{ data: '30', logic: '-2' }]);
  await annals('approve', 'revenue', 'jan', '1', '--by', 'finance');
  await annals('verify');

  await sql('drop schema annals, analytics_history, analytics_tracked cascade');
  await annals('restore');
  expect(await annals('replay', 'revenue', 'jan', '2')).toMatchObject({ reproduces: 2 });
});

it('plays its scenario, and doctor then takes a model that only dbt can build for no error', async () => {
  const { cli } = await playScenario('explain/record.json');
  expect(await cli('doctor')).toMatchObject(ended(0, 'annals record and the commands that read history do not need'));
});

it('keeps the SQL and the data of the models that a partial build leaves out', async () => {
  const { dbt, sql, annals, record } = await dbtProject();
  const models = revenueModels('amount', 'table');
  await dbt(models);
  await annals('record');
  await sql('update app.orders set amount = 130 where id = 1');
  await dbt(models, { statuses: { fct_revenue: null } });
  expect(await record()).toMatchObject(ended(0, 'This run of dbt did not build fct_revenue.'));
  await sql('update app.orders set amount = 999 where id = 1');
  await dbt(models, { statuses: { stg_orders: null } });
  await annals('record');

  expect(await annals('explain', 'revenue', 'jan')).toMatchObject({
    to: { cause: 'data' },
    changes: [{ to: '180', data: '30', logic: '0' }],
  });
});

it('takes the manifest from where dbt was told to write it', async () => {
  const { dbt, annals, write, january } = await dbtProject();
  const { manifest, results } = await dbt(revenueModels());
  write({ 'target/manifest.json': 'old', 'out/manifest.json': manifest, 'out/run_results.json': results });
  await annals('record', '--target-path', 'out');
  write({ 'dbt_project.yml': 'name: shop\ntarget-path: out\n' });
  await annals('record');
  expect(await january()).toEqual(['150']);
});

it('records a view, and a report without track', async () => {
  const { dbt, sql, annals, cli } = await dbtProject({
    'annals.yml': 'reports:\n  live: {model: stg_orders, period: month, track: true}\n  revenue: {model: fct_revenue}',
  });
  await dbt(revenueModels());
  await sql('update app.orders set amount = 130 where id = 1');
  await annals('record', '--select', 'live');
  expect(await annals('replay', 'live', 'jan', '1')).toMatchObject({ reproduces: 1 });
  expect(await cli('versions', 'revenue')).toMatchObject({ status: 2 });
  await annals('record');
  expect(await sql("select revenue::text from analytics_history.revenue where month = 'jan'")).toEqual([['150']]);
});

it('goes on recording while a source has a row that was erased from its history', async () => {
  const { dbt, sql, annals, record, january } = await dbtProject();
  await dbt(revenueModels());
  await annals('record');
  await annals('erase', 'app.orders', '1', '--reason', 'request', '--yes');
  await sql('update app.orders set amount = 60 where id = 2');
  await dbt(revenueModels());
  expect(await record()).toMatchObject(ended(0, 'since app.orders still has rows that were erased'));
  expect(await january()).toEqual(['150', '160']);
});

it.each([
  ['--columns=month', [['1'], ['2']]],
  ['--delete-rows', [['2']]],
])('keeps a person out of what it records after an erasure with %s', async (way, ids) => {
  const { dbt, sql, annals, ...project } = await dbtProject({
    'annals.yml': 'reports:\n  listing: {model: listed, key: [id], track: true}',
  });
  await sql("delete from app.orders where id > 2; update app.orders set month = id || '@example.com'");
  const models = { listed: { sql: 'select id, month, amount from @app.orders', materialized: 'table' } };
  await dbt(models);
  await annals('record');
  await annals('erase', 'app.orders', '1', way, '--reason', 'request', '--yes');
  await sql('update app.orders set amount = amount + 1');
  await dbt(models);
  await annals('record');
  expect(await sql('select id from analytics_history.listing_rows where annals_version = 2 order by 1')).toEqual(ids);
  const kept = (await traces({ ...project, sql }, ['1@example.com'])).filter((place) => !/listed/.test(place));
  expect(kept).toEqual([]);
  expect(await annals('replay', 'listing', '--logic-of', '2', '--data-of', '2')).toMatchObject({ reproduces: 2 });
});

it('reads a snapshot of dbt by its own key, and follows it when annals takes it over', async () => {
  const { dbt, sql, annals, write } = await dbtProject();
  const snapshot = { name: 'orders_snapshot', config: { unique_key: 'id', strategy: 'check', check_cols: 'all' } };
  await sql(`create schema analytics;
    create table analytics.orders_snapshot as select *, md5(id::text) as dbt_scd_id, timestamp '2026-01-01' as dbt_updated_at,
      timestamp '2026-01-01' as dbt_valid_from, null::timestamp as dbt_valid_to from app.orders`);
  const relation = `"${(await sql('select current_database()::text'))[0][0]}"."analytics"."orders_snapshot"`;
  const revenue = (from: string) =>
    `select month, sum(amount) as revenue from ${from} where dbt_valid_to is null group by 1`;
  const more = { depends_on: { nodes: ['snapshot.shop.orders_snapshot'] } };
  await dbt(
    { fct_revenue: { sql: revenue(relation), more } },
    { nodes: { 'snapshot.shop.orders_snapshot': { ...snapshot, relation_name: relation } } },
  );
  await annals('record');
  const amounts = async (name: string) => (await annals('history', name, '1')).rows.map((row: string[]) => row[2]);
  expect(await amounts('orders_snapshot')).toEqual(['100']);

  write({
    'packages.yml': null,
    'models/fct_revenue.sql': revenue("{{ ref('orders_snapshot') }}"),
    ...snapshotOf('orders', snapshot.config),
  });
  await sql('update app.orders set amount = 130 where id = 1');
  await annals('build');
  expect(await amounts('orders_snapshot')).toEqual(['100', '130']);
  expect(await amounts('tracked.snapshot.shop.orders_snapshot')).toEqual(['100']);
  expect(await annals('explain', 'revenue', 'jan')).toMatchObject({
    to: { cause: 'data' },
    changes: [{ data: '30', logic: '0' }],
    causes: [{ input: 'orders_snapshot', change: 'replaced', effects: [{ change: '30' }] }],
  });
  expect(await annals('replay', 'revenue', 'jan', '--logic-of', '2', '--data-of', '1')).toMatchObject({
    reproduces: 1,
  });
  await annals('erase', 'orders_snapshot', '1', '--delete-rows', '--reason', 'request', '--yes');
  expect(await amounts('orders_snapshot')).toEqual([]);
  expect(await amounts('tracked.snapshot.shop.orders_snapshot')).toEqual([]);
});

it('replays a table whose contract rounds its figures', async () => {
  const { dbt, sql, annals } = await dbtProject();
  const columns = { month: { data_type: 'string' }, revenue: { data_type: 'numeric(9, 2)' } };
  const more = { columns, config: { materialized: 'table', contract: { enforced: true } } };
  const query = 'select month, sum(amount) / 7.0 as revenue from @app.orders group by 1';
  await dbt({ fct_revenue: { sql: query, materialized: 'table', more } });
  await sql('alter table analytics.fct_revenue alter revenue type numeric(9, 2)');
  await annals('record');
  expect(await annals('replay', 'revenue', 'jan', '1')).toMatchObject({ reproduces: 1, rows: [{ revenue: '21.43' }] });
});

it("imports the approvals file, and leaves dbt's seed of it alone", async () => {
  const { dbt, sql, annals } = await dbtProject({
    'annals.yml': 'reports:\n  revenue: {model: fct_revenue, period: month, approvals: signed}',
    'seeds/signed.csv': 'month,correct_version\njan,1\n',
  });
  await dbt(revenueModels());
  await sql("create table analytics.signed as select 'from dbt' as month");
  await annals('record');
  expect(await sql('select month from analytics.signed')).toEqual([['from dbt']]);
  expect(await sql('select month from analytics_history.signed')).toEqual([['jan']]);
});

it('stores no value of a secret that dbt put into the SQL', async () => {
  const salted = (raw_code: string) => {
    const models = revenueModels("amount + length('hunter22')");
    return { ...models, stg_orders: { ...models.stg_orders, more: { raw_code } } as DbtModel };
  };
  const { dbt, sql, annals, record } = await dbtProject({}, undefined, { PII_SALT: 'hunter22' });
  await dbt(salted("{{ env_var('PII_SALT') }}"));
  await annals('record');
  expect(await annals('replay', 'revenue', 'jan', '1')).toMatchObject({ reproduces: 1 });
  await dbt(salted("{{ env_var('OTHER_SALT') }}"));
  expect(await record()).toMatchObject(ended(0, 'the secret OTHER_SALT could not be taken out'));

  await dbt(salted("{{ env_var('PII_' ~ 'SALT') }}"));
  expect(await record()).toMatchObject(ended(0, 'it computes the name of a variable'));
  const givenVars = [{ vars: { k: 'hunter22' } }, {}];
  for (const args of givenVars) {
    await dbt(salted("{{ var('k') }}"), { args });
    expect((await record()).output).not.toContain('not kept');
  }
  await dbt(salted("{{ var('pepper') | lower }}"), { args: { vars: { pepper: 'HUNTER22' } } });
  expect(await record()).toMatchObject(ended(0, 'the secret pepper could not be taken out'));
  expect(await sql("select body from annals.texts where body like '%hunter22%'")).toEqual([]);
});

describe('no false version', () => {
  it('comes from a model that failed or was skipped, or whose test failed', async () => {
    const { dbt, sql, record, january } = await dbtProject();
    await dbt(revenueModels());
    await record();
    await sql('update analytics.fct_revenue set revenue = 0');
    await dbt(revenueModels(), { statuses: { stg_orders: 'error', fct_revenue: 'skipped' } });
    expect(await record()).toMatchObject(ended(1, 'dbt failed to build stg_orders'));
    await dbt(revenueModels(), { statuses: { fct_revenue: 'skipped' } });
    expect(await record()).toMatchObject(ended(1, 'dbt skipped fct_revenue'));
    await dbt(revenueModels('-amount'), { tests: { positive: { on: ['fct_revenue'], status: 'fail' } } });
    expect(await record()).toMatchObject(ended(1, 'the test positive failed in dbt'));
    expect(await january()).toEqual(['150']);

    const tests = { mild: { on: ['fct_revenue'], status: 'warn' }, other: { on: ['app.other'], status: 'fail' } };
    await dbt(revenueModels('amount + 1'), { tests });
    expect(await record()).toMatchObject({ status: 0 });
    expect(await january()).toEqual(['150', '152']);
  });

  it.each([
    ['view', 'The view stg_orders has other SQL than the manifest'],
    ['table', 'does not belong to the tables: its SQL gives other rows than fct_revenue has, for feb, jan.'],
  ])('comes from a manifest with other SQL than a %s was built from', async (kind, message) => {
    const { dbt, artifacts, sql, record, january } = await dbtProject();
    await dbt(revenueModels('amount', kind));
    await record();
    await sql('update app.orders set amount = 130 where id = 1');
    await dbt(revenueModels('amount', kind));
    artifacts(revenueModels('amount - 1', kind));
    expect(await record()).toMatchObject(ended(1, message));
    expect(await january()).toEqual(['150']);
  });

  it('comes from an earlier or only compiled manifest while the source is written', async () => {
    const { dbt, artifacts, sql, write, record, january } = await dbtProject();
    const first = await dbt(revenueModels('amount', 'table'));
    await record();
    await dbt(revenueModels('amount + 1', 'table'));
    await sql("insert into app.orders values (4, 'feb', 1)");
    write({ 'target/manifest.json': first.manifest, 'target/run_results.json': first.results });
    expect(await record()).toMatchObject(ended(1, 'dbt has built that table again since'));
    artifacts(revenueModels('amount + 2', 'table'), { args: { which: 'compile' } });
    expect(await record()).toMatchObject(ended(1, 'no results say that dbt has built it'));
    expect(await january()).toEqual(['150']);
  });

  it('comes from the files of a build that was never recorded, once another has replaced its tables', async () => {
    const { dbt, sql, write, record, january } = await dbtProject();
    await dbt(revenueModels('amount', 'table'));
    await record();
    const unrecorded = await dbt(revenueModels('amount + 1', 'table'));
    await dbt(revenueModels('amount + 2', 'table'));
    await sql("insert into app.orders values (4, 'feb', 1)");
    write({ 'target/manifest.json': unrecorded.manifest, 'target/run_results.json': unrecorded.results });
    expect(await record()).toMatchObject(ended(1, 'for jan. Nothing that was written to the inputs since the last'));

    const query = 'select month, sum(amount) as revenue from @app.orders group by 1 limit 5';
    const { results } = await dbt({ fct_revenue: { sql: query, materialized: 'table' } });
    write({ 'target/run_results.json': results.replace('"status"', '"adapter_response":{"rows_affected":2},$&') });
    await sql('truncate analytics.fct_revenue');
    expect(await record()).toMatchObject(ended(1, 'it gave fct_revenue 2 rows'));
    write({ 'target/run_results.json': results });
    expect(await record()).toMatchObject(ended(1, 'That table is empty'));
    expect(await january()).toEqual(['150']);
  });

  it("comes from such files while every period has a reason, if the project's SQL has changed since", async () => {
    const { dbt, sql, write, record, january } = await dbtProject();
    const build = (amount: string) => {
      const query = `select month, sum(${amount}) as revenue from @app.orders group by 1`;
      write({ 'models/fct_revenue.sql': `${query}\r\n` });
      const more = { original_file_path: 'models/fct_revenue.sql' };
      return dbt({ fct_revenue: { sql: query, materialized: 'table', more } });
    };
    const unrecorded = await build('amount');
    const latest = await build('amount + 1');
    await sql('update app.orders set amount = amount + 10');
    write({ 'target/manifest.json': unrecorded.manifest, 'target/run_results.json': unrecorded.results });
    expect(await record()).toMatchObject(ended(1, 'models/fct_revenue.sql has changed since'));
    write({ 'target/manifest.json': latest.manifest, 'target/run_results.json': latest.results });
    expect(await record()).toMatchObject({ status: 0 });
    expect(await january()).toEqual(['152']);
  });

  it.each([
    ["insert into app.orders values (4, 'feb', 1)", 'app.orders was written after dbt read it'],
    ['delete from app.orders where id = 3', 'app.orders may have changed after dbt read it'],
    ["insert into app.orders values (4, 'feb', 0)", 'app.orders was written after dbt read it'],
  ])("comes from a later write: dbt's rows are kept (%s)", async (write, reason) => {
    const { dbt, sql, record, cli } = await dbtProject();
    await dbt(revenueModels());
    await record();
    await dbt(revenueModels('700 / amount'));
    await sql(write);
    expect(await record()).toMatchObject(
      ended(0, `has the rows that dbt built, and cannot be replayed, since ${reason}`),
    );
    const figures = await sql('select revenue::text from analytics_history.revenue where version = 2 order by month');
    expect(figures).toEqual([['10'], ['21']]);
    expect(await cli('replay', 'revenue', 'feb', '2')).toMatchObject({ status: 1 });
    if (!write.endsWith('0)')) expect(await cli('replay', 'revenue', 'jan', '2')).toMatchObject({ status: 0 });
  });

  it('is suspected in the last digits of a float, in an ignored column, or after a hook', async () => {
    const { dbt, sql, record } = await dbtProject({
      'annals.yml': 'reports:\n  revenue: {model: fct_revenue, period: month, ignore: built, track: true}',
    });
    const fct_revenue = {
      sql: "select month, sum(amount / 3::float8) as revenue, 'x' as built from @app.orders group by 1",
      materialized: 'table',
    };
    await dbt({ fct_revenue });
    await sql("update analytics.fct_revenue set revenue = revenue * (1 + 1e-15), built = 'y'");
    const { status, output } = await record();
    expect([status, output.includes('warning')]).toEqual([0, false]);

    const hook = 'update {{ this }} set revenue = 0';
    await dbt({ fct_revenue: { ...fct_revenue, more: { config: { materialized: 'table', 'post-hook': [hook] } } } });
    await sql('update analytics.fct_revenue set revenue = 0');
    expect(await record()).toMatchObject(ended(0, 'since fct_revenue has a hook'));
  });
});

it('refuses files that are not those of this history before it writes anything', async () => {
  const { artifacts, write, record, sql } = await dbtProject();
  expect(await record()).toMatchObject(ended(2, 'target/manifest.json: There is no such file. Run dbt build first'));
  const { manifest, results } = artifacts(revenueModels());
  const refusals: [() => unknown, string][] = [
    [() => write({ 'target/manifest.json': manifest.slice(0, 200) }), 'not JSON, or it was cut short'],
    [() => write({ 'target/manifest.json': results }), "This is dbt's run-results file"],
    [() => write({ 'target/manifest.json': manifest.replace('/v12', '/v20') }), 'schema version 20'],
    [() => write({ 'target/manifest.json': manifest.replace(':"shop"', ':"other"') }), 'the manifest of other'],
    [() => artifacts(revenueModels(), { schema: 'dev_ada' }), 'for the target schema dev_ada'],
    [() => artifacts(revenueModels(), { database: 'elsewhere' }), 'in the database elsewhere'],
    [() => artifacts(revenueModels(), { args: { empty: true } }), 'dbt ran with --empty'],
    [
      () => artifacts(revenueModels(), { statuses: { stg_orders: null, fct_revenue: null }, args: { which: 'test' } }),
      'It has no compiled model',
    ],
    [
      () => artifacts({ ...revenueModels(), own: { sql: '', more: { relation_name: 'analytics_history.revenue' } } }),
      'dbt builds analytics_history.revenue, which the report revenue needs too',
    ],
  ];
  for (const [prepare, message] of refusals) {
    prepare();
    expect(await record()).toMatchObject(ended(2, message));
  }
  expect(await sql("select nspname::text from pg_namespace where nspname like 'analytics%'")).toEqual([]);
});
