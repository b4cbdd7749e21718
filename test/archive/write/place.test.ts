import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { findings, PEOPLE, peopleProject } from '../../support/archives.js';
import { bareCli } from '../../support/bare-cli.js';
import { snapshotOf, testProject } from '../../support/project.js';

describe('archive in annals.yml', () => {
  it('is a place, or an error at its line', async () => {
    const project = await testProject({ files: { 'annals.yml': 'archive: gs://bucket' } });
    expect(await project.cli('build')).toMatchObject({
      status: 2,
      stderr: expect.stringMatching(/annals.yml:1.*a folder, s3:\/\/bucket\/prefix or none/),
    });
  });

  it('must be named before a history starts on another machine, or gets a new archive there', async () => {
    const project = await testProject({ files: snapshotOf('people', PEOPLE) });
    await project.sql('create table app.people (email text)');
    const database = { ...project.database, address: { kind: 'server', host: 'warehouse', port: 5432 } };
    const cli = bareCli({ cwd: project.root, env: { HOME: project.root }, stores: { database } });
    const refusal = { status: 2, stderr: expect.stringContaining('archive: s3://BUCKET/PREFIX') };
    expect(await cli('build')).toMatchObject(refusal);
    expect(await project.sql('table annals.scopes')).toEqual([]);
    expect(await cli('build', '--archive', 'shared')).toMatchObject({ status: 0 });
    expect(await cli('restore', '--new-archive')).toMatchObject(refusal);
    expect(existsSync(join(project.root, '.annals/archive'))).toBe(false);

    // A history that has the default folder, as from release 0.1.0, goes on with it.
    expect(await cli('restore', '--new-archive', '--archive', '.annals/archive')).toMatchObject({ status: 0 });
    expect(await cli('build')).toMatchObject({ status: 0 });
  });

  it('can be none, until the history is given one', async () => {
    const project = await peopleProject({ files: { 'annals.yml': 'archive: none' } });
    expect((await project.build()).warnings).toEqual([]);
    await project.annals('erase', 'people_snapshot', 'bob@example.org', '--reason', 'asked', '--yes');
    expect(await project.sql('select count(*) from annals.archive_queue')).toEqual([['0']]);
    expect(await findings(project)).toMatchObject({ problems: [], warnings: ['not_archived'] });
    expect(['.annals/archive', 'none'].filter((name) => existsSync(join(project.root, name)))).toEqual([]);

    project.write({ 'annals.yml': 'archive: kept' });
    await project.annals('restore', '--new-archive');
    await project.build();
    expect((await findings(project, '--archive', 'kept')).problems).toEqual([]);
  });
});
