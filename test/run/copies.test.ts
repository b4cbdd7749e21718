import { cpSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import type { DatabaseAddress } from '../../lib/database/database.js';
import { openPg } from '../../lib/database/pg/database.js';
import { EMPTY_DATABASE } from '../../scripts/empty-database.js';
import { archiveFiles, archiveFolder, expectSound, peopleProject } from '../support/archives.js';
import { bareCli } from '../support/bare-cli.js';
import { describeWithServer, SERVER_URL } from '../support/databases.js';
import { type TestProject, testProject } from '../support/project.js';
import { scratchFolder } from '../support/scratch-folder.js';
import { contractFile, transfersFile } from '../support/transfers.js';

const VISIT = 'update app.people set visits = visits + 1';
const ERASE = ['erase', 'people_snapshot', 'ada@example.org', '--reason', 'drill', '--yes'];
const VERSIONS = 'select count(*) from analytics.people_snapshot';
const SUSPECTED = { status: 1, output: expect.stringMatching(/annals declare copy.*\n.*annals declare moved/) };

function contentsOf(project: Pick<TestProject, 'root'>) {
  return archiveFiles(project).map((file) => [file, readFileSync(file, 'base64')]);
}

/** `create database … template`, driven from the same project folder. */
async function cloneOf(project: TestProject) {
  const server = openPg({ url: SERVER_URL ?? '' });
  const name = `${project.name}_clone`;
  await server.execute(
    [`select pg_terminate_backend(pid, 5000) from pg_stat_activity where datname = '${project.name}'`],
    {
      settings: {},
    },
  );
  await server.executeAlone(`create database ${name} template ${project.name} owner ${project.name}`);
  const database = openPg({ url: Object.assign(new URL(project.url ?? ''), { pathname: name }).href });
  onTestFinished(async () => {
    await database.close();
    await server.executeAlone(`drop database ${name} with (force)`);
    await server.close();
  });
  const sql = async (script: string) => (await database.execute([script], { settings: {} })).rows;
  return { sql, cli: bareCli({ cwd: project.root, stores: { database } }) };
}

describeWithServer('a clone of the database', () => {
  it("records its runs, leaves the original's stores alone, and is green once it is declared a copy", async () => {
    const project = await peopleProject();
    const clone = await cloneOf(project);
    await project.build(VISIT);
    const archived = contentsOf(project);

    await clone.sql(`update app.people set city = 'Staging'`);
    expect(await clone.cli('build')).toMatchObject(SUSPECTED);
    expect(await clone.sql(VERSIONS)).toEqual([['7']]);
    expect(await clone.sql('select status from annals.runs order by started_at desc limit 1')).toEqual([['error']]);
    for (const argv of [
      ERASE,
      ['restore'],
      ['restore', '--new-archive'],
      ['verify'],
      ['doctor'],
      ['approve', 'any', '1'],
    ]) {
      expect(await clone.cli(...argv), argv[0]).toMatchObject(SUSPECTED);
    }
    project.write(
      transfersFile({ out: { from: "ref('people_snapshot')", to: { connection: 'other', table: 'app.people' } } }),
    );
    project.write(contractFile('out', [{ name: 'email', logicalType: 'string', primaryKey: true }]));
    expect((await clone.cli('transfer', 'out')).output).toContain('sends nothing');

    expect(await project.cli('declare', 'copy')).toMatchObject({ status: 2 });
    expect((await clone.cli('declare', 'copy')).status).toBe(0);
    expect(await clone.cli('build')).toMatchObject({
      status: 0,
      output: expect.stringContaining('This database is a copy, so out sends nothing'),
    });
    project.write({ 'annals.yml': null, 'contracts/out.odcs.yaml': null });
    expect((await clone.cli(...ERASE)).status).toBe(0);
    expect(await clone.sql(VERSIONS)).toEqual([['4']]);
    expect((await clone.cli('restore')).output).toContain('is not its archive');
    for (const argv of [['restore', '--new-archive'], ['build'], ['verify']]) {
      expect(await clone.cli(...argv, '--archive', 'staging')).toMatchObject({ status: 0 });
    }
    expect((await clone.cli('build')).status).toBe(0);

    expect(contentsOf(project)).toEqual(archived);
    expect((await project.cli('restore', '--archive', 'staging')).output).toContain('Another database has written');
    await project.build(VISIT);
    await expectSound(project);
  });

  it('takes over once the original has moved to it, and the former one is not told to restore', async () => {
    const project = await peopleProject();
    const clone = await cloneOf(project);
    await project.build(VISIT);
    expect(await clone.cli('declare', 'moved')).toMatchObject({
      status: 0,
      stderr: expect.stringContaining('restore'),
    });
    for (const command of ['restore', 'build']) expect(await clone.cli(command)).toMatchObject({ status: 0 });
    const archived = contentsOf(project);

    expect(await project.buildUnarchived(VISIT)).toMatch(/^other_database_wrote/);
    for (const argv of [['restore'], ERASE]) expect((await project.cli(...argv)).output).toContain('Another database');
    expect(contentsOf(project)).toEqual(archived);
    await expectSound(clone);
  });
});

describe('a drill', () => {
  it('restores as a copy from the archive that is in use', async () => {
    const project = await peopleProject();
    const archived = contentsOf(project);
    const drill = await testProject({ files: { 'annals.yml': `archive: ${archiveFolder(project)}` } });
    await drill.annals('restore', '--as-copy');
    await drill.annals(...ERASE);
    expect(await drill.sql(VERSIONS)).toEqual([['2']]);
    expect(contentsOf(project)).toEqual(archived);
  });
});

describeWithServer('a plain restore into another database', () => {
  it('can be verified, but leaves the archive to the original until it is declared', async () => {
    const project = await peopleProject({ driver: 'pg' });
    const archived = contentsOf(project);
    const other = await testProject({ driver: 'pg', files: { 'annals.yml': `archive: ${archiveFolder(project)}` } });
    expect(await other.cli('restore')).toMatchObject({ ...SUSPECTED, status: 0 });
    await expectSound(other);
    for (const argv of [ERASE, ['build']]) expect(await other.cli(...argv), argv[0]).toMatchObject(SUSPECTED);
    expect(contentsOf(project)).toEqual(archived);

    await other.annals('declare', 'moved');
    await other.annals(...ERASE);
    await expectSound(other);
  });
});

describe('a database at another address', () => {
  it('is the same while its server has not restarted, and else may be a physical copy', async () => {
    const project = await peopleProject({ driver: 'data-api' });
    const at = (address: DatabaseAddress) =>
      bareCli({ cwd: project.root, stores: { database: { ...project.database, address } } });
    const local = (host: string) => at({ kind: 'server', host, port: 5432 });
    const restored = at({ kind: 'cluster', arn: 'arn:aws:rds:us-east-1:111122223333:cluster:restored' });
    const restart = () => project.sql(`update annals.scopes set home = home || '{"instance": "earlier"}'`);

    expect((await local('localhost')('snapshot')).status).toBe(0);
    for (const cli of [project.cli, local('127.0.0.1'), local('/var/run/postgresql')]) {
      await restart();
      expect((await cli('snapshot')).status).toBe(0);
    }
    expect(await restored('snapshot', '--dry-run')).toMatchObject(SUSPECTED);
    expect((await restored('declare', 'moved')).status).toBe(0);
    await restart();
    expect(await local('staging.example.org')('snapshot')).toMatchObject(SUSPECTED);
    expect((await local('localhost')('snapshot')).status).toBe(0);
  });

  it('is the same embedded database when its folder was moved, and not when it was copied', async () => {
    const parent = scratchFolder({ 'first/dbt_project.yml': 'name: shop', 'first/models/one.sql': 'select 1 as one' });
    const build = (folder: string) => bareCli({ cwd: join(parent, folder) })('build');
    cpSync(EMPTY_DATABASE, join(parent, 'first/.annals/database'), { recursive: true });
    expect((await build('first')).status).toBe(0);
    renameSync(join(parent, 'first'), join(parent, 'moved'));
    expect(await build('moved')).toMatchObject({ status: 0, stderr: '' });
    cpSync(join(parent, 'moved'), join(parent, 'copied'), { recursive: true });
    expect(await build('copied')).toMatchObject(SUSPECTED);
    rmSync(join(parent, 'moved'), { recursive: true });
    expect((await build('copied')).status).toBe(0);
  });
});
