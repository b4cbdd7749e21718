import { cpSync, renameSync, rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { ArchiveUnreachableError } from '../../../lib/stores/objects/archive.js';
import { folderArchive } from '../../../lib/stores/objects/folder-archive.js';
import { testDynamoApprovals } from '../../support/approval-stores.js';
import {
  archiveFiles,
  archiveFolder,
  expectRestorable,
  expectSound,
  findings,
  historyOf,
  PEOPLE,
  peopleProject,
  testS3Archive,
} from '../../support/archives.js';
import { describeWithMoto } from '../../support/aws.js';
import { snapshotOf, sources, testProject } from '../../support/project.js';
import { CURRENT_SALES, incomeStory, JANUARY, salesProject, totals } from '../../support/reports.js';
import { playScenario } from '../../support/scenario.js';

const TABLE = 'analytics.people_snapshot';
const VISIT = 'update app.people set visits = visits + 1';

/** A database as a backup taken now would bring it back, in a project that shares the archive. */
async function backupOf(project) {
  const backup = await expectRestorable(project);
  // A backup is put back in the original's place.
  await backup.sql(`update annals.scopes set home = home - 'isUndeclared'`);
  return { ...backup, sync: () => cpSync(archiveFolder(project), archiveFolder(backup), { recursive: true }) };
}

describe('restore into an empty database', () => {
  it.each([
    'adopt-damaged',
    'undo',
    'table-moved',
    'valid-to-current-on-with-new-record',
    'check-cols-add-new',
    'history-model-keeps-columns',
  ])('gives the same history after %s', async (scenario) => {
    await expectRestorable(await playScenario(`mended/${scenario}.json`));
  });

  it("replaces as many of an incremental model's equal rows as were replaced", async () => {
    const model = `{{ config(materialized='incremental', full_refresh=false, unique_key='day') }} select * from {{ source('app', 'log') }}`;
    const project = await testProject({ files: { ...sources('log'), 'models/kept.sql': model } });
    await project.sql(
      `create table app.log (note text, day int); insert into app.log values (null, 1), (null, 1), ('', 1), (null, 2)`,
    );
    await project.annals('build');
    await project.sql(`delete from app.log where day = 2; insert into app.log values ('late', 1)`);
    await project.annals('build');
    expect(await project.sql('select count(*) from annals.superseded')).toEqual([['3']]);
    await expectRestorable(project);
  });

  it('brings back seeds and logic for replay, and the protection of reports', async () => {
    const query = `select month, item, amount * (select rate from {{ ref('rates') }}) as amount from ${CURRENT_SALES}`;
    const project = await salesProject({ ...totals(query), 'seeds/rates.csv': 'rate\n2\n' });
    await project.build();
    project.write({ 'seeds/rates.csv': 'rate\n3\n' });
    await project.sql('update app.sales set amount = amount + 1');
    await project.build();
    const copy = await expectRestorable(project);
    const replay = ['replay', 'sales', 'jan', '--logic-of', '1', '--data-of', '2'];
    expect(await copy.annals(...replay)).toEqual(await project.annals(...replay));
    await expect(copy.sql('delete from analytics_history.sales_rows')).rejects.toThrow('append-only');
    await copy.sql(`update annals.uploads set rows = '[["4"]]'`);
    expect((await findings(copy)).problems).toEqual(['ledger_changed', 'ledger_changed']);
  });

  it('goes on from wherever it was stopped, and lets no run in before its end', async () => {
    const project = await peopleProject();
    await project.build(VISIT);
    const folder = folderArchive(archiveFolder(project));
    const seen = new Set();
    let isFlaky = true;
    const get = async (key) => {
      if (!isFlaky || !key.endsWith('.parquet') || seen.has(key)) return folder.get(key);
      seen.add(key);
      throw new ArchiveUnreachableError(folder.location, new Error('it is down'));
    };
    const copy = await testProject({ stores: { archive: { ...folder, get } } });
    while ((await copy.cli('restore')).status !== 0 && seen.size < 6) {
      expect((await copy.cli('build')).output).toContain('restore of this history is unfinished');
      if (seen.size === 3) await copy.sql('drop schema analytics cascade');
    }
    isFlaky = false;
    expect(seen.size).toBe(5);
    expect(await historyOf(copy)).toEqual(await historyOf(project));
    expect(await copy.sql('select count(*) from annals.uploads')).toEqual([['0']]);
    await expectSound(copy);
  });

  it('does nothing twice when replies are lost', async () => {
    const project = await peopleProject();
    const copy = await testProject({ driver: 'data-api', from: project.root });
    let turns = 0;
    copy.standIn.inject({
      at: 'after',
      times: 20,
      match: ({ sql }) => sql?.includes('restore_steps') && turns++ % 2 === 0,
    });
    await copy.annals('restore');
    expect(turns).toBeGreaterThan(8);
    expect(await historyOf(copy)).toEqual(await historyOf(project));
  });

  it('stops at a damaged file, and leaves it out only when told to', async () => {
    const project = await peopleProject();
    await project.sql('drop schema annals, analytics cascade');
    rmSync(archiveFiles(project, /opened/)[1]);
    expect((await project.cli('restore')).output).toMatch(/people_snapshot, batch 2: .* is missing/);
    expect((await project.annals('restore', '--accept-loss')).warnings).toEqual([expect.stringContaining('left out')]);
    expect(await project.sql(`select count(*) from ${TABLE}`)).toEqual([['3']]);
  });
});

describe('a restore that was stopped', () => {
  /** A project's archive, and a restore from it that is cut off when it comes to the last file. */
  async function stoppable(source) {
    const folder = folderArchive(archiveFolder(source));
    let stopAt: string | undefined;
    const get = async (key) => {
      if (stopAt && key.endsWith(stopAt)) throw new ArchiveUnreachableError(folder.location, new Error('it is down'));
      return folder.get(key);
    };
    const stop = async (copy, ...argv) => {
      stopAt = basename(archiveFiles(source, /opened/).at(-1));
      expect((await copy.cli('restore', ...argv)).output).toContain('it is down');
      stopAt = undefined;
    };
    return { archive: { ...folder, get }, stop };
  }

  /** As if a release that keeps no hash had split the same steps into one more transaction. */
  const AS_EARLIER_RELEASE = `update annals.restores set turns = turns + 1, done_hash = null where work <> 'journal'`;

  it('starts the table again if an earlier release began it', async () => {
    const project = await peopleProject();
    await project.build(VISIT);
    const { archive, stop } = await stoppable(project);
    const copy = await testProject({ stores: { archive } });
    await stop(copy);
    await copy.sql(AS_EARLIER_RELEASE);
    await copy.annals('restore');
    expect(await historyOf(copy)).toEqual(await historyOf(project));
    await expectSound(copy);
  });

  it('starts the table again if a file that it left out has been put back', async () => {
    const project = await peopleProject();
    await project.build(VISIT);
    const { archive, stop } = await stoppable(project);
    const copy = await testProject({ stores: { archive } });
    const [file, aside] = [archiveFiles(project, /opened/)[1], join(project.root, 'aside')];
    renameSync(file, aside);
    await stop(copy, '--accept-loss');
    renameSync(aside, file);
    await copy.annals('restore');
    expect(await historyOf(copy)).toEqual(await historyOf(project));
    await expectSound(copy);
  });

  it('leaves out only the file that was lost meanwhile', async () => {
    const project = await peopleProject();
    await project.build(VISIT);
    const { archive, stop } = await stoppable(project);
    const copy = await testProject({ stores: { archive } });
    await stop(copy);
    rmSync(archiveFiles(project, /opened/)[1]);
    expect((await copy.annals('restore', '--accept-loss')).warnings).toEqual([expect.stringContaining('1 rows were')]);
    expect(await copy.sql(`select count(*) from ${TABLE} where annals_opened_by <> 2`)).toEqual([['6']]);
  });

  it('goes on with a table that was catching up, but not from where an earlier release left it', async () => {
    const project = await peopleProject();
    const { archive, stop } = await stoppable(project);
    const backups = [await testProject({ stores: { archive } }), await testProject({ stores: { archive } })];
    for (const backup of backups) await backup.annals('restore');
    await project.build(VISIT);
    for (const backup of backups) await stop(backup);

    await backups[1].sql(AS_EARLIER_RELEASE);
    expect((await backups[1].cli('restore')).output).toContain('move it aside');
    await backups[1].sql(`alter table ${TABLE} rename to half`);
    for (const backup of backups) {
      await backup.annals('restore');
      expect(await historyOf(backup)).toEqual(await historyOf(project));
      await expectSound(backup);
    }
  });
});

describe('restore into a database that has history', () => {
  it('never overwrites, and takes the place of a table that was moved aside', async () => {
    const project = await peopleProject();
    const before = await historyOf(project);
    await project.tamper(`update ${TABLE} set visits = 0`);
    for (const argv of [[], ['--select', 'people_snapshot']]) {
      expect(await project.cli('restore', ...argv)).toMatchObject({
        status: 1,
        output: expect.stringContaining('never overwrites'),
      });
    }
    expect((await project.cli('restore', '--select', 'peple_snapshot')).output).toContain('people_snapshot');
    await project.sql(`alter table ${TABLE} rename to edited`);
    await project.annals('restore', '--select', 'people_snapshot');
    expect(await historyOf(project)).toEqual(before);
    await project.build(VISIT);
    await expectSound(project);
  });

  it('fills a table that was emptied, under its views', async () => {
    const project = await peopleProject();
    await project.tamper(`create view app.everyone as table ${TABLE}; truncate ${TABLE}`);
    expect((await project.cli('build')).output).toContain('annals restore --select people_snapshot');
    await project.annals('restore', '--select', 'people_snapshot');
    expect(await project.sql('select count(*) from app.everyone')).toEqual([['4']]);
    await expectSound(project);
  });

  it('keeps tables that outlived their ledger, if they are what the archive holds', async () => {
    const project = await incomeStory();
    const before = await historyOf(project);
    await project.sql('drop schema annals cascade; update snapshots.costs_snapshot set tax = tax + 1');
    expect((await project.cli('restore', '--select', 'income')).output).toContain('without --select');
    expect((await project.cli('restore')).output).toContain('snapshots.costs_snapshot exists and has other rows');
    await project.sql('update snapshots.costs_snapshot set tax = tax - 1');
    await project.annals('restore');
    expect(await historyOf(project)).toEqual(before);
    expect(await project.sql('select count(*) from history.income')).toEqual([['9']]);
    await expect(project.sql('truncate history.income_rows')).rejects.toThrow('append-only');
    await project.annals('build');
    await expectSound(project);
  });

  it('catches up a database that was set back', async () => {
    const project = await peopleProject();
    const backup = await backupOf(project);
    await project.build(
      `alter table app.people alter visits type numeric, add note text default 'x'; ${VISIT} where city = 'Oslo'`,
    );
    await project.annals('erase', 'people_snapshot', 'ada@example.org', '--reason', 'asked', '--yes');
    await project.sql(`alter table ${TABLE} rename to folk`);
    project.write(snapshotOf('people', { ...PEOPLE, alias: 'folk', dbt_valid_to_current: "date '9999-12-31'" }));
    await project.build(VISIT);
    rmSync(archiveFolder(backup), { recursive: true });
    backup.sync();

    expect((await backup.cli('build')).output).toContain('annals restore');
    expect((await findings(backup)).problems).toContain('ledger_behind people_snapshot 3');
    expect((await backup.annals('restore')).tables).toMatchObject([{ relation: 'analytics.folk', batches: 4 }]);
    expect(await historyOf(backup)).toEqual(await historyOf(project));
    await expectSound(backup);
  });

  it('takes no approval before a database that was set back has caught up', async () => {
    const project = await incomeStory();
    const backup = await backupOf(project);
    await project.annals('approve', 'income', JANUARY, '2', '--by', 'sales');
    backup.sync();
    backup.write({ 'ok.csv': (await project.cli('approvals', 'export')).stdout });
    for (const argv of [
      ['approve', 'income', JANUARY, '3'],
      ['revoke', 'income', JANUARY],
      ['approvals', 'import', 'income', 'ok.csv'],
    ]) {
      expect(await backup.cli(...argv, '--json')).toMatchObject({
        status: 1,
        output: expect.stringContaining('archive_ahead'),
      });
    }
    await backup.annals('restore');
    expect(await historyOf(backup)).toEqual(await historyOf(project));
  });

  it('refuses when each side has a batch that the other lacks', async () => {
    const project = await peopleProject();
    const backup = await backupOf(project);
    await backup.sql(`create table app.people as select 'di@example.org' as email, 'Bern' as city, 1 as visits`);
    await backup.annals('build', '--archive', 'none');
    await project.build(VISIT);
    backup.sync();
    expect((await backup.cli('restore')).output).toContain('Batch 3 of people_snapshot is not the same');
  });

  it('asks before it goes on without batches that were never archived', async () => {
    const project = await peopleProject();
    await project.build(VISIT, '--archive', 'none');
    await project.sql(`drop table ${TABLE}`);
    expect((await project.cli('restore')).output).toContain('batch 3 never reached the archive');
    await project.annals('restore', '--accept-loss');
    expect((await project.build()).nodes).toMatchObject([{ opened: 3, closed: 3 }]);
    expect((await findings(project)).problems).toEqual([]);
    await expectRestorable(project);
  });
});

describeWithMoto('restore through S3 and the Data API', () => {
  it('plays the income story', async () => {
    const { archive } = await testS3Archive();
    await expectSound(await playScenario('stories/income/restore.json', { driver: 'data-api', stores: { archive } }));
  });

  it('fills a new table of approvals, and keeps to it', async () => {
    const { archive } = await testS3Archive();
    const project = await incomeStory({ stores: { archive, approvals: await testDynamoApprovals() } });
    await project.annals('approve', 'income', JANUARY, '2', '--by', 'sales');
    await project.annals('build');
    const approvals = await testDynamoApprovals();
    const copy = await expectRestorable(project, { stores: { archive, approvals } });
    expect(await copy.sql('select distinct version from history.income_approved')).toEqual([['2']]);
    await copy.annals('declare', 'moved');
    await copy.annals('approve', 'income', JANUARY, '3', '--by', 'sales');
    const [[scope]] = await copy.sql('select id from annals.scopes');
    expect(await approvals.list({ scope, report: 'income' }, 1)).toHaveLength(2);
  });
});
