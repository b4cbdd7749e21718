import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { ledgerApprovals, loadProject, openArchive, runProject } from '../../lib/index.js';
import { describeWithShared, SHARED } from '../support/needs.js';
import { type TestProject, testProject } from '../support/project.js';

const FOLDER = join(SHARED, 'datasets', 'sp500');
const RENAMED = { Name: 'Security', Company: 'Security', Sector: 'GICS Sector' };

function versions() {
  const files = readdirSync(FOLDER)
    .filter((file) => file.endsWith('.csv'))
    .sort();
  return files.map((file) => {
    const text = readFileSync(join(FOLDER, file), 'utf8');
    const [header, ...rows] = parse(text, { relax_column_count: true }) as string[][];
    return { file: join(FOLDER, file), date: file.slice(0, 10), text, header, rows };
  });
}

function projectFiles(header: string[], meta = {}) {
  const config = { unique_key: 'Symbol', strategy: 'check', check_cols: 'all', hard_deletes: 'invalidate', meta };
  const types = Object.fromEntries(header.map((name) => [name, 'text']));
  return {
    'dbt_project.yml': JSON.stringify({ name: 'index', seeds: { '+column_types': types } }),
    'seeds/constituents.csv': `${header}\n`,
    'snapshots/members.yml': JSON.stringify({
      snapshots: [{ name: 'members', relation: "ref('constituents')", config }],
    }),
  };
}

async function expectEachDateAsItsFile(project: TestProject, played: ReturnType<typeof versions>) {
  const sorted = (rows: unknown[]) => rows.map((row) => JSON.stringify(row)).sort();
  for (const { date, header, rows } of played) {
    const valid = await project.sql(`
      select ${header.map((name) => `"${RENAMED[name] ?? name}"`)} from analytics.members
      where dbt_valid_from <= '${date}' and '${date}' < coalesce(dbt_valid_to, 'infinity')`);
    expect(sorted(valid), date).toEqual(sorted(rows.map((row) => header.map((_, at) => row[at] || null))));
  }
  await project.annals('verify');
}

describeWithShared('the S&P 500 over the years', () => {
  const recent = () => versions().filter(({ header }) => header.includes('Security'));

  it('is snapshotted from a seed, by the CLI on the embedded database', async () => {
    const files = recent();
    expect(files).toHaveLength(18);
    const project = await testProject({ driver: 'pglite', files: projectFiles(files[0].header) });
    for (const { date, text } of files) {
      project.write({ 'seeds/constituents.csv': text });
      await project.annals('build', '--at', date);
    }
    await expectEachDateAsItsFile(project, files);
  });

  it('is snapshotted from a seed, by the library through the Data API', async () => {
    const files = recent();
    const project = await testProject({ driver: 'data-api', files: projectFiles(files[0].header) });
    const { database, root } = project;
    const stores = {
      database,
      archive: await openArchive('.annals/archive', root),
      approvals: ledgerApprovals(database),
    };
    for (const { date, text } of files) {
      project.write({ 'seeds/constituents.csv': text });
      const result = await runProject(await loadProject(root), stores, { command: 'build', at: `${date}T00:00:00Z` });
      expect(result).toMatchObject({ status: 'success', warnings: [] });
    }
    await expectEachDateAsItsFile(project, files);
  });

  it('gives the table of date order when its files are backfilled one at a time, shuffled', async () => {
    const files = recent();
    const [shuffled] = fc.sample(fc.shuffledSubarray(files, { minLength: 18 }), { seed: 20260101, numRuns: 1 });
    expect(shuffled).not.toEqual(files);
    const tables = [];
    for (const order of [files, shuffled]) {
      const project = await testProject({ files: projectFiles(files[0].header) });
      for (const { file } of order) await project.annals('backfill', 'members', file);
      await expectEachDateAsItsFile(project, files);
      tables.push(
        await project.sql(`
          select to_jsonb(members) - 'annals_opened_by' - 'annals_closed_by' from analytics.members order by dbt_scd_id`),
      );
    }
    expect(tables[1]).toEqual(tables[0]);
  });

  it('is backfilled from all its files, through their renames and ragged rows', async () => {
    const files = versions();
    expect(files).toHaveLength(42);
    const project = await testProject({ files: projectFiles(files.at(-1).header, { annals: { renamed: RENAMED } }) });
    const backfill = ['backfill', 'members', ...files.map(({ file }) => file).reverse()];
    expect((await project.cli(...backfill)).stderr).toMatch(/2013-10-05.csv:\d+/);

    const { extracts } = await project.annals(...backfill, '--ragged', 'pad');
    const openedOn = (date: string) => extracts.find(({ file }) => file.includes(date)).opened;
    expect([openedOn('2024-12-08'), openedOn('2024-12-10'), openedOn('2026-03-28')]).toEqual([0, 0, 12]);
    await expectEachDateAsItsFile(project, files);
  });
});
