import { randomUUID } from 'node:crypto';
import { copyFileSync, rmSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import { abridged, Findings } from '../../../lib/archive/verify/findings.js';
import { verifyInSteps } from '../../../lib/archive/verify/in-steps.js';
import { verifyHistory } from '../../../lib/archive/verify/verify.js';
import { ledgerApprovals } from '../../../lib/ledger/approvals.js';
import { folderArchive } from '../../../lib/stores/objects/folder-archive.js';
import { archiveFiles, archiveFolder, peopleProject, testS3Archive } from '../../support/archives.js';
import { describeWithMoto } from '../../support/aws.js';
import type { TestProject } from '../../support/project.js';
import { incomeStory } from '../../support/reports.js';

const TABLE = 'analytics.people_snapshot';
const CROWD = "insert into app.people select n || '@example.org', 'Bern', n from generate_series(1, 300) as n";

/** `inSteps` hands over after every step, and calls `between` with the number of steps so far. */
async function verifying(project: TestProject, archive = folderArchive(archiveFolder(project))) {
  const { database } = project;
  const stores = { database, archive, approvals: ledgerApprovals(database) };
  const [[name, targetSchema]] = await project.sql('select project, target_schema from annals.scopes');
  const scope = { project: name, targetSchema };
  return {
    inOneGo: () => verifyHistory(stores, scope),
    async inSteps(stepRows: number, between?: (steps: number) => Promise<unknown> | undefined) {
      const options = { runId: randomUUID(), handOver: AbortSignal.abort(), stepRows };
      for (let steps = 1; steps < 1000; steps++) {
        const result = await verifyInSteps(stores, scope, options);
        if (result) return { result, steps };
        await between?.(steps);
      }
      throw new Error('It makes no progress');
    },
  };
}

const brief = ({ code, batch }) => [code, batch].join(' ').trim();

describe('verify, handed over after every step', () => {
  it('finds what it finds in one go, and reads a large batch in several steps', async () => {
    const project = await peopleProject();
    await project.build(CROWD);
    await project.build('alter table app.people alter visits type text');
    const { inOneGo, inSteps } = await verifying(project);
    const [whole, sliced] = [await inSteps(1000), await inSteps(100)];
    expect([whole.result, sliced.result]).toEqual([await inOneGo(), await inOneGo()]);
    expect(sliced.result).toMatchObject({ problems: [], warnings: [], archived: { rows: 305 } });
    expect(sliced.steps).toBeGreaterThan(whole.steps + 3);

    await project.tamper(`
      update ${TABLE} set city = 'Basel' where visits = '250';
      update ${TABLE} set visits = 'two' where city = 'Oslo';
      insert into ${TABLE} (email) values ('new');
      update ${TABLE} set dbt_valid_to = now() where visits in ('7', '299');
      alter table ${TABLE} add note text;
      update annals.entries set opened = 9 where opened = 300;
      update annals.runs set caller = 'someone else' where clock < '2024-03-02'`);
    const [closed] = archiveFiles(project, /closed/);
    copyFileSync(closed, closed.replace('closed', 'opened'));
    rmSync(closed);
    const damaged = await inOneGo();
    expect(damaged.problems.map(brief)).toEqual([
      'archive_damaged 2',
      'archive_damaged 2',
      'rows_changed 1',
      'rows_changed 3',
      'rows_closed 3',
      'rows_added 4',
      'ledger_changed',
      'ledger_changed',
    ]);
    expect((await inSteps(100)).result).toEqual(damaged);
  });

  it('compares the files of a column that someone else retyped in steps too', async () => {
    const project = await peopleProject();
    await project.build('alter table app.people alter visits type numeric; update app.people set visits = 1.5');
    await project.tamper(`alter table ${TABLE} alter visits type numeric(9, 2)`);
    await project.build();
    const { inOneGo, inSteps } = await verifying(project);
    let stepsWithin = 0;
    const { result } = await inSteps(1000, async () => {
      const [[content]] = await project.sql('select content from annals.verify_progress');
      if (gunzipSync(Buffer.from(content, 'base64')).includes('3 closed')) stepsWithin++;
    });
    expect([result.problems, result.warnings.map(brief), result]).toEqual([[], ['values_respelt'], await inOneGo()]);
    // Each of the batch's two files, and each verdict on one.
    expect(stepsWithin).toBeGreaterThanOrEqual(4);
  });

  it('slices the rows of a report, which have no id', async () => {
    const project = await incomeStory();
    await project.tamper(
      'alter table history.income_rows disable trigger user; update history.income_rows set income = 0 where annals_version = 2',
    );
    const { inOneGo, inSteps } = await verifying(project);
    const { result } = await inSteps(3);
    expect([result.problems.map(brief), result]).toEqual([['rows_changed 2'], await inOneGo()]);
  });

  it('takes no run in between for damage, and misses none because of it', async () => {
    const project = await peopleProject();
    await project.build(CROWD);
    await project.tamper(`update ${TABLE} set dbt_updated_at = '2020-01-01' where city = 'Rome'`);
    const { inOneGo, inSteps } = await verifying(project);
    const move = "update app.people set city = city || '.' where visits::integer % 7 = 0";
    // Each follows the first step whose progress holds this word.
    const runs = [
      ['keys', move],
      ['ledger results', 'alter table app.people add note text'],
      ['chain journal', move],
      ['isDamaged', 'delete from app.people where visits % 11 = 0'],
      ['isIntact', move],
      ['slices', 'alter table app.people alter visits type text'],
      ['slices', move],
      ['unaccounted', move],
    ];
    const { result } = await inSteps(150, async () => {
      const [[content]] = await project.sql('select content from annals.verify_progress');
      if (runs[0] && gunzipSync(Buffer.from(content, 'base64')).includes(runs[0][0]))
        await project.build(runs.shift()[1]);
    });
    const { problems, warnings } = await inOneGo();
    expect([runs, problems.map(brief), warnings]).toEqual([[], ['rows_changed 1'], []]);
    expect(result).toMatchObject({ problems, warnings });
  });

  it.each([
    ['a key', []],
    ['values', ['--columns', 'city']],
  ])('starts again after an erasure of %s', async (_, flags) => {
    const project = await peopleProject();
    const { inOneGo, inSteps } = await verifying(project);
    const { steps } = await inSteps(1000);
    const { result } = await inSteps(1000, (made) =>
      made === steps - 12
        ? project.annals('erase', 'people_snapshot', 'ada@example.org', ...flags, '--reason', 'asked', '--yes')
        : undefined,
    );
    expect(result).toEqual({ ...(await inOneGo()), problems: [], warnings: [] });
    expect(result.archived.batches).toBe(3);
  });
});

it("names every table and kind of problem in a job's record, however many there are", () => {
  const findings = new Findings();
  for (let batch = 1; batch <= 500; batch++) findings.problem('rows_changed', { table: 'orders', batch }, 'edited.');
  findings.problem('rows_changed', { table: 'people', batch: 7 }, 'edited.');
  findings.problem('approvals_changed', { table: 'people' }, 'broken.');
  expect(
    abridged(findings.problems)
      .map(({ message }) => message)
      .slice(19),
  ).toEqual([
    'orders, batch 20: edited.',
    'orders, batch 21: edited. (And 479 more findings of the kind rows_changed there.)',
    'people, batch 7: edited.',
    'people: broken.',
  ]);
});

describeWithMoto('verify, handed over while it lists S3', () => {
  it('goes on after the last key, and takes in the runs that came meanwhile', async () => {
    const { archive } = await testS3Archive();
    const project = await peopleProject({ stores: { archive } });
    const { inOneGo, inSteps } = await verifying(project, archive);
    const { result } = await inSteps(1000, (steps) =>
      [5, 9].includes(steps) ? project.build(`update app.people set visits = ${steps}`) : undefined,
    );
    expect(result).toEqual({ ...(await inOneGo()), problems: [], warnings: [] });
  });
});
