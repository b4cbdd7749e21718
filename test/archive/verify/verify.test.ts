import { copyFileSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { encodeEntry } from '../../../lib/archive/format/encoding.js';
import { main } from '../../../lib/cli/main.js';
import { testDynamoApprovals } from '../../support/approval-stores.js';
import { archiveFiles, expectSound, findings, peopleProject } from '../../support/archives.js';
import { describeWithMoto } from '../../support/aws.js';
import { testProject } from '../../support/project.js';
import { incomeStory, JANUARY } from '../../support/reports.js';

const TABLE = 'analytics.people_snapshot';

/** What `verify` finds after each change, which is then rolled back. */
async function problemsAfter(project, changes: Record<string, string[]>) {
  const found: Record<string, string[]> = {};
  for (const change of Object.keys(changes)) {
    await project.database.dryRun(async (database) => {
      await database.execute([change], { settings: { 'annals.writing': 'on' } });
      let stdout = '';
      const terminal = {
        cwd: project.root,
        env: { HOME: project.root },
        out: (text) => (stdout += text),
        err: () => {},
      };
      const cli = async (...argv) => ({ status: await main(argv, terminal, { database }), stdout, output: stdout });
      found[change] = (await findings({ cli })).problems;
    });
  }
  expect(found).toEqual(changes);
}

describe('verify, of the database', () => {
  it('names the table and batch of a row that was edited, removed or added', async () => {
    const project = await peopleProject();
    await expectSound(project);
    const [first, second] = ['rows_changed people_snapshot 1', 'rows_changed people_snapshot 2'];
    await problemsAfter(project, {
      [`update ${TABLE} set visits = 9 where city = 'Oslo'`]: [first],
      [`update ${TABLE} set city = null where city = 'Marylebone'`]: [second],
      [`update ${TABLE} set visits = 5 - visits where visits > 1`]: [first],
      [`update ${TABLE} set dbt_valid_to = dbt_valid_to + '1 us' where city = 'Lovelock'`]: [second],
      [`delete from ${TABLE} where city = 'Rome'`]: [first],
      [`insert into ${TABLE} select * from ${TABLE} where city = 'Lovelock'`]: [first, second],
      [`insert into ${TABLE} (email) values ('new')`]: ['rows_added people_snapshot 2'],
      [`insert into ${TABLE} (email, annals_opened_by) values ('new', 7)`]: ['rows_changed people_snapshot 7'],
      [`update ${TABLE} set dbt_valid_to = now() where city = 'Oslo'`]: ['rows_closed people_snapshot 1'],
      [`update ${TABLE} set dbt_valid_to = now(), annals_closed_by = 2 where city = 'Oslo'`]: [second],
      [`alter table ${TABLE} drop city`]: ['columns_changed people_snapshot 2'],
      [`drop table ${TABLE}`]: ['table_lost people_snapshot 2'],
      "update annals.batches set clock = clock - interval '1 day' where number = 1": [
        'ledger_changed people_snapshot 1',
      ],
      "update annals.runs set status = 'error' where clock < '2024-03-02'": ['ledger_changed'],
      "update annals.runs set status = status, caller = 'x' where clock < '2024-03-02'": ['ledger_changed'],
      'delete from annals.batches where number = 1': ['ledger_changed people_snapshot 1'],
      "update annals.runs set caller = 'someone else' where clock < '2024-03-02'": ['ledger_changed'],
    });
  });

  it('sees an edit that the shape of its batch would hide', async () => {
    const project = await peopleProject();
    await project.build(
      `alter table app.people alter visits type text, add note text; update app.people set note = 'x' where visits = '1'`,
    );
    await project.build(`update app.people set visits = 'many' where visits = '1'`);
    await expectSound(project);
    const first = ['rows_changed people_snapshot 1'];
    await problemsAfter(project, {
      [`update ${TABLE} set visits = '02' where visits = '2'`]: first,
      [`update ${TABLE} set visits = 'two' where visits = '2'`]: first,
      [`update ${TABLE} set note = 'slipped in' where visits = '2'`]: first,
      'update annals.superseded set cells = cells || \'{"2": "Paris"}\'': [
        'rows_changed people_snapshot 2',
        'rows_changed people_snapshot 3',
      ],
    });
  });

  it('tells a change of type that respells values from one that changes them', async () => {
    const project = await peopleProject();
    await project.build(`
      alter table app.people add paid numeric default 1.5, add note text default '{"a":1}', add score real default 0.1,
        add is_new boolean default true, add units numeric(6, 2) default 2;
      alter table app.people alter note drop default, alter is_new drop default;
      update app.people set visits = 7, paid = 1.25 where city = 'Oslo'`);
    const alter = async (changes: string) => {
      await project.sql(`alter table ${TABLE} ${changes}`);
      await project.build(`alter table app.people ${changes}`);
    };
    await alter(`alter visits type numeric(9, 2), alter paid type numeric(9, 3), alter note type jsonb using note::jsonb,
      alter score type double precision, alter is_new type integer using is_new::integer, alter units type integer`);
    expect(await findings(project)).toMatchObject({ problems: [], warnings: ['values_respelt people_snapshot'] });
    await problemsAfter(project, {
      [`update ${TABLE} set visits = 1.2 where city = 'Lovelock'`]: [
        'rows_changed people_snapshot 1',
        'rows_changed people_snapshot 2',
      ],
      [`update ${TABLE} set paid = 1.251 where paid = 1.25`]: ['rows_changed people_snapshot 3'],
    });

    await project.sql(`alter table ${TABLE} rename to aside`);
    await project.annals('restore');
    const kept = 'email, visits, paid, note, score::real, is_new, units';
    expect(await project.sql(`select ${kept} from analytics.aside except all select ${kept} from ${TABLE}`)).toEqual(
      [],
    );
    await alter('alter paid type numeric(9, 1)');
    expect(await findings(project)).toMatchObject({
      problems: ['rows_changed people_snapshot 3'],
      text: expect.stringContaining('a change of type outside annals changed a value'),
    });
  });

  it('compares versions, logic and approvals', async () => {
    const project = await incomeStory();
    await project.annals('approve', 'income', JANUARY, '3', '--by', 'sales');
    await project.annals('build');
    await expectSound(project);
    const unguarded = (table, change) => `alter table ${table} disable trigger user; ${change.replace('%', table)}`;
    await problemsAfter(project, {
      [unguarded('history.income_rows', 'update % set income = 0 where annals_version = 2')]: ['rows_changed income 2'],
      [unguarded('annals.report_versions', `update % set label = 'x' where version = 2`)]: ['ledger_changed income 2'],
      [unguarded('annals.approvals', 'delete from %')]: ['ledger_changed'],
      [unguarded('annals.approvals', `update % set body = replace(body, 'sales', 'audit')`)]: [
        'ledger_changed',
        'approvals_changed income',
      ],
      "update annals.texts set body = 'select 1' where hash = (select min(hash) from annals.texts)": ['ledger_changed'],
    });
  });

  it('checks the archive alone when the database is lost', async () => {
    const project = await peopleProject();
    await project.sql('drop schema annals, analytics cascade');
    expect((await findings(project)).problems).toEqual(['ledger_lost']);
    await expectSound(project, '--archive-only');
    rmSync(archiveFiles(project, /closed/)[0]);
    expect((await findings(project)).problems).toEqual(['archive_damaged people_snapshot 2', 'ledger_lost']);
  });

  it('takes an error whose code was amended after its commit', async () => {
    const project = await peopleProject();
    await project.sql('insert into app.people table app.people');
    await project.cli('build');
    await project.sql(`update annals.entries set error_code = 'invalid_row' where status = 'error'`);
    await expectSound(project);
  });

  it('does not pass where there is nothing', async () => {
    const { status, output } = await (await testProject()).cli('verify');
    expect([status, output]).toEqual([2, expect.stringContaining('nothing to verify')]);
  });
});

describe('verify, of the archive', () => {
  it('names any file that is missing or has a flipped bit, without the database', async () => {
    const project = await peopleProject();
    const { head } = await findings(project);
    const files = archiveFiles(project);
    expect(files).toHaveLength(10);
    for (const [index, file] of files.entries()) {
      const original = readFileSync(file);
      const batch = /tables.*\/0*(\d+)[^/]*$/.exec(file)?.[1];
      const flips = fc.sample(fc.nat(original.length * 8 - 1), { seed: index, numRuns: 3 });
      for (const bit of [...flips, undefined]) {
        if (bit === undefined) rmSync(file);
        else
          writeFileSync(
            file,
            original.map((byte, at) => (at === bit >> 3 ? byte ^ (1 << (bit & 7)) : byte)),
          );
        const { problems } = await findings(project, '--archive-only', '--expect-head', head.hash);
        expect(problems[0], `${file}, bit ${bit}`).toMatch(
          batch ? `archive_damaged people_snapshot ${batch}` : /^(archive_damaged|head_not_found)$/,
        );
      }
      writeFileSync(file, original);
    }
    await expectSound(project);
  });

  it('names a file or entry that was added, or replaced with one that is sound in itself', async () => {
    const project = await peopleProject();
    const [file] = archiveFiles(project, /opened/);
    const [first, second] = archiveFiles(project, /entries/);
    for (const [from, to, batch] of [
      [file, file.replace('opened', 'closed'), 1],
      [second, second.replace(/2\.json/, '3.json'), 3],
    ]) {
      copyFileSync(from, to);
      expect((await findings(project, '--archive-only')).problems).toEqual([
        `archive_damaged people_snapshot ${batch}`,
      ]);
      rmSync(to);
    }
    const { entry } = JSON.parse(readFileSync(first, 'utf8'));
    writeFileSync(
      first,
      encodeEntry({ ...entry, batch: { ...entry.batch, clock: '2020-01-01T00:00:00.000000Z' } }).content,
    );
    expect((await findings(project, '--archive-only')).problems[0]).toBe('archive_damaged people_snapshot 1');
  });

  it('shows a cut-off end, by the ledger or by a head that was kept', async () => {
    const project = await peopleProject();
    const earlier = (await findings(project)).head.hash;
    const kept = archiveFiles(project);
    await project.build('update app.people set visits = 0');
    const { head } = await findings(project);
    expect((await project.cli('verify')).stdout).toContain(head.hash);
    await expectSound(project, '--expect-head', earlier.toUpperCase());

    for (const file of archiveFiles(project)) if (!kept.includes(file)) rmSync(file);
    await expectSound(project, '--archive-only');
    expect((await findings(project, '--archive-only', '--expect-head', head.hash)).problems).toEqual([
      'head_not_found',
    ]);
    expect((await findings(project)).problems).toContain('archive_damaged people_snapshot 3');
    expect((await project.cli('verify', '--expect-head', 'abc')).status).toBe(2);
  });
});

describeWithMoto('verify, of approvals in DynamoDB', () => {
  it('sees an event that the record has lost', async () => {
    const record = await testDynamoApprovals();
    const approvals = { ...record };
    const project = await incomeStory({ stores: { approvals } });
    await project.annals('approve', 'income', JANUARY, '3', '--by', 'sales');
    expect((await findings(project)).problems).toEqual([]);
    approvals.list = (await testDynamoApprovals()).list;
    expect((await findings(project)).problems).toEqual(['approvals_changed income']);
  });
});
