import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { findings, peopleProject } from '../../support/archives.js';
import { testProject } from '../../support/project.js';

describe('archive in annals.yml', () => {
  it('is a place, or an error at its line', async () => {
    const project = await testProject({ files: { 'annals.yml': 'archive: gs://bucket' } });
    expect(await project.cli('build')).toMatchObject({
      status: 2,
      stderr: expect.stringMatching(/annals.yml:1.*a folder, s3:\/\/bucket\/prefix or none/),
    });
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
