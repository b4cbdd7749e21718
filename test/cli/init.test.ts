import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Ajv } from 'ajv';
import { expect, it } from 'vitest';
import { parse } from 'yaml';
import { sources, testProject } from '../support/project.js';

const TABLES = `
  create table app.orders (id int primary key, updated_at timestamptz not null);
  create table app."Order Lines" ("order" int not null, "No" int not null, modified timestamp, unique ("order", "No"));
  create table app.tags (tag_id int, name text);
  create table app.notes (id int);
  insert into app.orders values (1, now()); insert into app."Order Lines" values (1, 1, null);
  insert into app.tags values (1, 'new'); insert into app.notes values (1), (1)`;

it('starts a project that builds, and gives another target schemas of its own', async () => {
  const project = await testProject();
  await project.annals('init', 'My History');
  await project.annals('build', '--project', 'My History');

  expect(
    await project.sql('select count(*), (select count(*) from history.revenue) from snapshots.orders_snapshot'),
  ).toEqual([['3', '3']]);
  expect((await project.annals('init', 'My History')).written).toEqual([]);

  project.write({
    'My History/profiles.yml': 'shop: {outputs: {staging: {type: postgres, schema: stg}}}',
    'My History/seeds/orders.csv': 'id,month,product,amount\n1,2026-01,tea,1\n',
  });
  await project.annals('build', '--project', 'My History', '--profile', 'shop', '--target', 'staging');
  const count = (table: string) => `(select count(*) from ${table})`;
  const tables = [
    'history.revenue',
    'snapshots.orders_snapshot',
    'stg_history.revenue',
    'stg_snapshots.orders_snapshot',
  ];
  expect(await project.sql(`select ${tables.map(count)}`)).toEqual([['3', '3', '1', '1']]);
});

it('writes a JSON Schema that takes what annals.yml takes, and no misspelt key', async () => {
  const project = await testProject();
  await project.annals('init');
  const isValid = new Ajv({ strict: false, logger: false }).compile(
    JSON.parse(readFileSync(join(project.root, 'annals.schema.json'), 'utf8')),
  );

  for (const example of ['income', 'shop'])
    expect(isValid(parse(readFileSync(`examples/${example}/annals.yml`, 'utf8')))).toBe(true);
  expect(isValid({ jobs: { Nightly: { select: 'tag:daily', timeout: '2h' } } })).toBe(true);
  expect(isValid({ reports: { income: { model: 'm', peroid: 'month' } } })).toBe(false);
  expect(isValid({ jobs: { nightly: { command: 'destroy' } } })).toBe(false);
});

it('chooses the key and the strategy of each table that is named', async () => {
  const project = await testProject();
  await project.sql(TABLES);
  await project.annals('init', 'new', '--tables', 'app.orders', 'Order Lines', 'tags');
  const configOf = (name: string) =>
    parse(readFileSync(join(project.root, `new/snapshots/${name}_snapshot.yml`), 'utf8')).snapshots[0].config;

  expect(configOf('orders')).toMatchObject({ unique_key: 'id', strategy: 'timestamp', updated_at: 'updated_at' });
  expect(configOf('order_lines')).toMatchObject({ unique_key: ['"order"', '"No"'], strategy: 'check' });
  expect(configOf('tags')).toMatchObject({ unique_key: 'tag_id', strategy: 'check' });
  expect((await project.annals('build', '--project', 'new')).nodes).toMatchObject([
    { opened: 1 },
    { opened: 1 },
    { opened: 1 },
  ]);
});

it.each([
  ['app.notes', 'app.notes has no primary key'],
  ['app', "write 'app.*'"],
  ['apps.*', 'Did you mean app?'],
  ['app.order', 'Did you mean app.orders'],
])('writes nothing when %s cannot be snapshotted', async (table, message) => {
  const project = await testProject();
  await project.sql(TABLES);
  expect(await project.cli('init', 'new', '--tables', 'tags', table)).toMatchObject({
    status: 2,
    stderr: expect.stringContaining(message),
  });
  expect(existsSync(join(project.root, 'new'))).toBe(false);
});

it('adds to a dbt project only what it lacks', async () => {
  const files = {
    ...sources('orders'),
    'dbt_project.yml': 'name: shop\nsnapshot-paths: [scd]\n',
    'cdk.json': 'mine',
    '.gitignore': 'target/\ndbt_packages',
  };
  const project = await testProject({ files });
  await project.sql(TABLES);

  expect((await project.annals('init', '--tables', 'orders')).written).toEqual([
    'annals.yml',
    'annals.schema.json',
    'cdk/app.mjs',
    'scd/orders_snapshot.yml',
    '.gitignore',
  ]);
  expect(readFileSync(join(project.root, '.gitignore'), 'utf8')).toBe(
    'target/\ndbt_packages\n.annals/\ncdk.out/\nnode_modules/\n',
  );
  expect(readFileSync(join(project.root, 'cdk.json'), 'utf8')).toBe('mine');
  expect((await project.annals('build')).nodes).toMatchObject([{ name: 'orders_snapshot', opened: 1 }]);
  expect((await project.annals('init', '--tables', 'orders')).written).toEqual([]);
  expect((await project.cli('init')).stdout).toMatch(/Next:\n +dbt build && annals record .*\n.* in dbt's place/);
});

it('takes all the tables of a schema that have a key, and says what it chose', async () => {
  const project = await testProject();
  await project.sql(`${TABLES};
    create table app.people (email text unique); insert into app.people values ('a');
    create table app.leads (email text unique); insert into app.leads values (null)`);
  const { stdout, stderr } = await project.cli('init', 'new', '--tables', 'app.*');

  expect(stdout.match(/(?<=snapshots\/).*/g)).toEqual([
    'order_lines_snapshot.yml: key order, No, checking all columns',
    'orders_snapshot.yml: key id, going by updated_at',
    'people_snapshot.yml: key email, checking all columns',
    'tags_snapshot.yml: key tag_id, checking all columns',
  ]);
  expect(stderr.match(/app\.\w+(?= has no primary key)/g)).toEqual(['app.leads', 'app.notes']);
});

it('prints the grants for a table that it may not read', async () => {
  const project = await testProject();
  await project.sql(`${TABLES}; revoke all on app.orders from current_user`);
  expect(await project.cli('init', 'new', '--tables', 'orders')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('grant select on "app"."orders" to'),
  });
});

it('gives next steps that work through npx, and that keep the sample out of a real database', async () => {
  const project = await testProject({ env: { npm_command: 'exec', ANNALS_DB: 'postgres://me@localhost/shop' } });
  expect((await project.cli('init', 'new')).stdout).toMatch(/cd new\n +unset ANNALS_DB.*\n +npx annals build\n/);
});
