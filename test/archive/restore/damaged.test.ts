import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { archiveFiles, expectSound, historyOf, peopleProject } from '../../support/archives.js';
import { snapshotOf, type TestProject, testProject } from '../../support/project.js';
import { salesProject } from '../../support/reports.js';

const LOSE_DATABASE = 'drop schema if exists annals, analytics, analytics_history cascade';

/** Damages a file, and gives the way to put it back. */
function damage(path: string) {
  const original = readFileSync(path);
  writeFileSync(path, '{}');
  return () => writeFileSync(path, original);
}

async function folderOf({ sql }: TestProject, name: string) {
  const [[id]] = await sql(`select id from annals.tables where name = '${name}'`);
  return id;
}

async function tablesIn({ sql }: TestProject) {
  return (await sql(`select tablename from pg_tables where tablename in ('sales_snapshot', 'sales_rows')`)).flat();
}

/** Three runs, with an approval after the first and after the second. */
async function approvedSales() {
  const project = await salesProject();
  for (const version of ['1', '2', '3']) {
    await project.sql('update app.sales set amount = amount + 1 where id = 1');
    await project.build();
    if (version !== '3') await project.annals('approve', 'sales', 'jan', version);
  }
  return project;
}

describe('restore from a damaged archive', () => {
  it('brings back what is unharmed, names the rest, and finishes once that is put back', async () => {
    const project = await approvedSales();
    const before = await historyOf(project);
    const snapshot = await folderOf(project, 'sales_snapshot');
    const cases: [string, RegExp, string[]][] = [
      [
        `${snapshot}/entries/0*2.json`,
        /Back in full: sales\..*sales_snapshot was not restored.*batches 2 to 3/s,
        ['sales_rows'],
      ],
      [`${snapshot}/closed/0*2-`, /Back in full: sales\..*sales_snapshot, batch 2: /s, ['sales_rows']],
      [
        'journal/0*8.json',
        /Back in full: sales_snapshot\..*from entry 8 .*sales was not restored/s,
        ['sales_snapshot'],
      ],
    ];
    for (const [file, said, tables] of cases) {
      await project.sql(LOSE_DATABASE);
      const mend = damage(archiveFiles(project, new RegExp(file))[0]);
      expect(await project.cli('restore')).toMatchObject({ status: 1, output: expect.stringMatching(said) });
      expect(await tablesIn(project)).toEqual(tables);
      expect((await project.attempt()).output).toContain('restore of this history is unfinished');
      mend();
      await project.annals('restore');
      expect(await historyOf(project)).toEqual(before);
    }
    await expectSound(project);
  });

  it('goes on from the sound batches when told to, without an erased person, and never writes there again', async () => {
    const project = await peopleProject();
    await project.build('update app.people set visits = 9');
    await project.annals('erase', 'people_snapshot', 'bob@example.org', '--reason', 'asked', '--yes');
    await project.sql(LOSE_DATABASE);
    rmSync(archiveFiles(project, /entries/)[2]);
    const files = archiveFiles(project);

    expect((await project.annals('restore', '--accept-loss')).warnings).toEqual([
      expect.stringContaining('people_snapshot is without the rows of batches 3 to 4'),
      expect.stringContaining('--new-archive'),
    ]);
    expect((await project.sql('select city from analytics.people_snapshot order by 1')).flat()).toEqual([
      'Lovelock',
      'Marylebone',
      'Rome',
    ]);
    expect(await project.cli('build')).toMatchObject({
      status: 1,
      output: expect.stringMatching(/2 opened, 2 closed.*needs a new one/s),
    });
    expect((await project.cli('restore')).status).toBe(1);
    expect(archiveFiles(project)).toEqual(files);
    expect((await project.cli('restore', '--new-archive', '--archive', 'second')).output).toContain('opened 3 rows');
    expect((await project.annals('verify', '--archive', 'second')).problems).toEqual([]);
    await project.sql(LOSE_DATABASE);
    await project.annals('restore', '--archive', 'second');
    await project.annals('build', '--archive', 'second');
    expect(await project.sql(`select count(*) from analytics.people_snapshot where city = 'Oslo'`)).toEqual([['0']]);
  });

  it('goes on without an entry of the journal when told to, and keeps no approval that follows a lost one', async () => {
    const project = await approvedSales();
    await project.sql(LOSE_DATABASE);
    for (const file of archiveFiles(project, /journal.0*[13].json/)) damage(file);
    expect((await project.annals('restore', '--accept-loss')).warnings).toEqual([
      expect.stringMatching(/0001.json .* are lost/),
      expect.stringMatching(/0003.json .* are lost/),
      expect.stringContaining('An approval of sales is lost'),
      expect.stringContaining('--new-archive'),
    ]);
    expect(await project.versions()).toEqual(['feb 1', 'jan 1', 'jan 2 data', 'jan 3 data']);
    expect(await project.sql('select count(*) from analytics_history.sales_approved')).toEqual([['0']]);
    expect((await project.sql('select command from annals.runs order by clock')).flat()).toEqual([
      'lost',
      'build',
      'build',
    ]);
    await project.annals('restore', '--new-archive', '--archive', 'second');
    expect(await project.build('--archive', 'second')).toMatchObject({ status: 'success', opened: 0 });
    await expectSound(project, '--archive', 'second');
  });

  it("records a report's period again when the rows of its last version are lost", async () => {
    const project = await salesProject();
    await project.build();
    await project.sql('update app.sales set amount = 11 where id = 1');
    await project.build('--archive', 'none');
    await project.sql('drop table analytics_history.sales_rows cascade');
    await project.annals('restore', '--accept-loss');
    expect(await project.build()).toMatchObject({ opened: 2 });
  });

  it("reads past a snapshot's watermark again when its last batch is lost", async () => {
    const config = { unique_key: 'id', strategy: 'timestamp', updated_at: 'at', meta: { annals: { watermark: '1h' } } };
    const { sql, annals } = await testProject({ files: snapshotOf('items', config) });
    await sql(`create table app.items as select 1 as id, timestamp '2024-01-01' as at`);
    await annals('snapshot');
    await sql(`insert into app.items values (2, '2024-01-02'), (3, '2024-01-03')`);
    await annals('snapshot', '--archive', 'none');
    await sql('drop table analytics.items_snapshot');
    await annals('restore', '--accept-loss');
    expect((await annals('snapshot')).nodes).toMatchObject([{ opened: 2 }]);
  });

  it('gives the line that scope.json held', async () => {
    const project = await peopleProject();
    const [file] = archiveFiles(project, /scope.json/);
    const line = readFileSync(file, 'utf8').trim();
    damage(file);
    expect((await project.cli('restore')).output).toContain(line);
    rmSync(file);
    expect((await project.cli('restore')).output).toContain(line);
  });
});
