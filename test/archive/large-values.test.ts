import { expect, it } from 'vitest';
import { CANONICAL_SETTINGS } from '../../lib/database/settings.js';
import { DRIVERS, openTestDatabase } from '../support/databases.js';
import { snapshotOf, testProject } from '../support/project.js';

const MB = 1_000_000;
const files = snapshotOf('documents', { unique_key: 'id', strategy: 'check', check_cols: 'all' });
const documents = (count: number, size: number) =>
  `create table app.documents as select id, repeat(md5(id::text), ${size / 32}) as body from generate_series(1, ${count}) as id`;

it.each(DRIVERS)('cuts pages by size on %s, also when large rows follow small ones', async (driver) => {
  const { database } = await openTestDatabase(driver);
  const query = `select n, repeat('x', case when n > 100 then ${MB} else 1 end) from generate_series(1, 112) as n`;
  const pages = [];
  for await (const { rows } of database.read(query, { settings: CANONICAL_SETTINGS })) pages.push(rows);
  expect(pages.flat().map(([n]) => Number(n))).toEqual(Array.from({ length: 112 }, (_, index) => index + 1));
  expect(Math.max(...pages.map((rows) => rows.flat().join('').length))).toBeLessThan(6 * MB);

  for await (const { rows } of database.read(query, { settings: CANONICAL_SETTINGS }))
    if (rows.at(-1)?.[1] !== 'x') break;
  expect((await database.execute(['select 1'], { settings: {} })).rows).toEqual([['1']]);
});

it('cuts files by size, and prints a large result as it comes', async () => {
  const project = await testProject({ files });
  await project.sql(documents(6, 5 * MB));
  await project.annals('snapshot');
  expect((await project.annals('verify')).archived).toMatchObject({ files: 2, rows: 6 });

  const read = ['as-of', 'documents_snapshot', 'now'];
  const { columns, rows } = await project.annals(...read);
  expect([columns[1], ...rows.map((row: string[]) => row[1].length)]).toEqual(['body', ...Array(6).fill(5 * MB)]);
  expect((await project.cli(...read, '--csv')).stdout.match(/^\w+(?=,)/gm)).toEqual(['id', ...'123456']);
  expect((await project.cli(...read)).stdout.slice(-8)).toBe('\n6 rows\n');
});

it('restores a row that is larger than a request of the Data API', async () => {
  const project = await testProject({ files, driver: 'data-api' });
  await project.sql(documents(1, 5 * MB));
  await project.annals('snapshot');
  await project.sql('drop table analytics.documents_snapshot');
  await project.annals('restore');
  expect(
    await project.sql('select count(*) from analytics.documents_snapshot join app.documents using (body)'),
  ).toEqual([['1']]);
});
