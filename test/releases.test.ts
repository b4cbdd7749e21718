import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { migrate } from '../lib/ledger/migrate.js';
import { openTestDatabase } from './support/databases.js';
import { ledgerSchema } from './support/ledger-schema.js';
import { type TestProject, testProject } from './support/project.js';

const RELEASES = 'test/fixtures/releases';

describe.each(readdirSync(RELEASES).filter((name) => /^\d/.test(name)))('what release %s stored', (release) => {
  const read = (file: string) => readFileSync(join(RELEASES, release, file), 'utf8');
  const expected = JSON.parse(read('expected.json'));
  const opened = () => testProject({ from: join(RELEASES, release, 'project') });

  async function expectWhole(project: TestProject) {
    if (expected.knowsItsDatabase) await project.annals('declare', 'moved');
    for (const { query, rows } of expected.checks) expect(await project.sql(query), query).toEqual(rows);
    await project.annals('verify', '--expect-head', expected.head);
    expect(await project.annals('replay', 'revenue', '2026-01', '--logic-of', '1', '--data-of', '1')).toMatchObject({
      reproduces: 1,
    });
  }

  it('opens whole, and runs go on', async () => {
    const project = await opened();
    await project.sql(`drop schema app; ${read('database.sql')}`);
    await expectWhole(project);

    // Ledger 10 had the end of a version in the index of closed keys. The next run replaces that one, and no other.
    const indexes = `
      select case when indexname like '%ended' then replace(substring(indexdef from ' ON .*'), ', dbt_valid_to)', ')') else indexname end
      from pg_indexes where indexname like 'annals\\_%' order by 1`;
    const before = await project.sql(indexes);
    await project.sql('update app.orders set amount = amount + 1 where id = 1');
    expect(await project.annals('build')).toMatchObject({ status: 'success', warnings: [] });
    expect((await project.annals('verify')).warnings).toEqual([]);
    expect(await project.sql(indexes)).toEqual(expect.arrayContaining([...before]));
    expect(await project.sql("select from pg_indexes where indexdef like '%, dbt_valid_to)%'")).toEqual([]);
  });

  it('is restored from its archive alone', async () => {
    const project = await opened();
    await project.annals('restore');
    await expectWhole(project);
  });

  it('is migrated, by several processes at once, to exactly the schema of a new ledger', async () => {
    const fresh = await openTestDatabase();
    await migrate(fresh.database);
    const expectedSchema = await ledgerSchema(fresh.database, { bodies: true });
    await fresh.close();

    const { database } = await openTestDatabase();
    await database.execute([read('database.sql')], { settings: {} });
    await Promise.all([migrate(database), migrate(database), migrate(database)]);
    expect(await ledgerSchema(database, { bodies: true })).toBe(expectedSchema);
  });
});

it.each(['opened', 'restored'])(
  "takes an undo in the middle and a late extract in a release's %s history",
  async (way) => {
    const folder = join(RELEASES, '0.1.0-f20c504');
    const project = await testProject({ from: join(folder, 'project') });
    if (way === 'opened') await project.sql(`drop schema app; ${readFileSync(join(folder, 'database.sql'), 'utf8')}`);
    else await project.annals('restore');
    await project.annals('declare', 'moved');
    const versions = `
    select concat_ws(' ', amount, to_char(dbt_valid_from, 'DD'), to_char(dbt_valid_to, 'DD'))
    from analytics.orders_snapshot where id = 1 order by dbt_valid_from`;

    await project.annals('undo', 'orders_snapshot', '--batch', '2');
    expect(await project.sql(versions)).toEqual([['120 01 05'], ['125.50 05']]);
    project.write({ '2026-02-02.csv': 'id,month,product,amount\n1,2026-01,tea,7.25\n' });
    await project.annals('backfill', 'orders_snapshot', '2026-02-02.csv');
    expect(await project.sql(versions)).toEqual([['120 01 02'], ['7.25 02 05'], ['125.50 05']]);
    await project.annals('verify');
    expect(await project.annals('replay', 'revenue', '2026-01', '1')).toMatchObject({ reproduces: 1 });
  },
);

it('goes on with the open signature, the capture log and the erasures of release 0.2.0', async () => {
  const folder = join(RELEASES, '0.2.0');
  const { annals, sql } = await testProject({ from: join(folder, 'project') });
  await sql(`drop schema app; ${readFileSync(join(folder, 'database.sql'), 'utf8')}`);
  await annals('declare', 'moved');

  await annals('approve', 'revenue', '2026-01', '3', '--by', 'cfo@example.com');
  expect(await sql('select distinct version from analytics_history.revenue_approved')).toEqual([['3']]);

  await sql("update app.customers set name = name || ' Ltd'");
  await annals('build');
  expect(await sql('select units from analytics.stock_snapshot where id = 2 order by dbt_valid_from')).toEqual([
    ['20'],
    ['21'],
    ['22'],
  ]);
  expect(
    await sql(`
      select distinct id, email ~ '@erased.invalid$' and name !~ 'Customer' from analytics.customers_snapshot order by id`),
  ).toEqual([
    ['1', 'false'],
    ['2', 'true'],
  ]);
  await annals('verify');
});
