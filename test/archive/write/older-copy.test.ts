import { cpSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { archiveFiles, archiveFolder, expectRestorable, findings, peopleProject } from '../../support/archives.js';
import type { TestProject } from '../../support/project.js';

const VISIT = 'update app.people set visits = visits + 1';

/** Copies the archive as it is now. The function that it gives puts that copy back. */
function keep(project: TestProject, name: string) {
  cpSync(archiveFolder(project), join(project.root, name), { recursive: true });
  return () => {
    rmSync(archiveFolder(project), { recursive: true });
    cpSync(join(project.root, name), archiveFolder(project), { recursive: true });
  };
}

describe('an archive without the head that the ledger noted', () => {
  it('is filled up if it is the start of the history, and loses whom it was to forget', async () => {
    const project = await peopleProject({ driver: 'data-api' });
    const putBack = keep(project, 'older');
    await project.build(VISIT);
    await project.annals('erase', 'people_snapshot', 'ada@example.org', '--reason', 'asked', '--yes');
    putBack();
    expect((await project.build(VISIT)).warnings).toEqual([expect.stringContaining('is filled up')]);
    expect((await findings(project)).problems).toEqual([]);
    await expectRestorable(project);
  });

  it('is left alone otherwise, while runs are recorded and fail', async () => {
    const project = await peopleProject();
    const putBackOlder = keep(project, 'older');
    for (const change of [VISIT, VISIT]) await project.build(change);
    const putBackForked = keep(project, 'forked');
    putBackOlder();
    await project.build();
    const putBackLatest = keep(project, 'latest');

    const remove = (pattern: RegExp) => () => {
      putBackOlder();
      for (const file of archiveFiles(project, pattern)) rmSync(file);
    };
    for (const [spoil, why] of [
      [putBackForked, 'not of this history'],
      [remove(/journal|tables/), 'it has no history'],
      [remove(/closed/), '.parquet is missing'],
    ] as const) {
      spoil();
      const files = archiveFiles(project);
      expect(await project.buildUnarchived(VISIT)).toContain(why);
      expect(archiveFiles(project)).toEqual(files);
    }
    putBackLatest();
    expect((await project.build()).warnings).toEqual([]);
    expect(await findings(project)).toMatchObject({ problems: [], warnings: [] });
  });
});
