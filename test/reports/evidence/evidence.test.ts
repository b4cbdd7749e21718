import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { PYTHON, suiteNeeding } from '../../support/needs.js';
import { CURRENT_SALES, salesProject, salesReport, totals } from '../../support/reports.js';

const python = PYTHON ?? 'python3';
const describeWithPython3 = suiteNeeding(spawnSync(python, ['--version']).status === 0, 'Python 3');

const model = (columns: string) =>
  totals(`
    select month, item, ${columns}, '{{ run_started_at }}' as made
    from {{ ref('sales_snapshot') }}, {{ ref('rates') }} where dbt_valid_to is null`);

describeWithPython3('evidence of a period', () => {
  it('has each version as it was, and a script that finds what was changed in it', async () => {
    const project = await salesProject({
      'seeds/rates.csv': 'rate\n2\n',
      ...model(`amount * rate as amount, date '2024-01-31' as "__proto__"`),
      ...salesReport({ period: 'month', ignore: ['made'] }),
    });
    await project.sql(String.raw`
      insert into app.sales values (4, 'jan', '', 1), (5, 'jan', null, 2), (6, 'jan', E'=1+1\r\n"é😀\u2028', 3)`);
    await project.build();
    project.write(model(`amount * rate + 0.50 as amount, timestamp '2024-01-31 10:00' as "__proto__", 1 as "=new"`));
    await project.build();
    await project.annals('approve', 'sales', 'jan', '1', '--by', 'sales');
    await project.annals('approve', 'sales', 'feb', '1', '--by', 'mallory', '--comment', 'layoffs');
    await project.annals('approve', 'sales', 'jan', '2', '--by', 'audit', '--comment', '=cmd()');
    await project.sql(`delete from app.sales where month = 'jan'`);
    await project.build();

    const { folder, versions, approvalsHead } = await project.annals('versions', 'sales', 'jan', '--evidence', 'a/jan');
    const read = (name: string) => readFileSync(join(folder, name), 'utf8');
    expect(versions).toMatchObject([
      { version: 1, rows: 5, approved: false, ignore: ['made'] },
      { version: 2, rows: 5, approved: true, cause: 'logic' },
      { version: 3, rows: 0, approved: false },
    ]);
    const rows = read('version-1/rows.jsonl').trimEnd().split('\n');
    expect(rows.map((line) => Object.values(JSON.parse(line)).slice(1, 4))).toEqual([
      ['', '2', '2024-01-31'],
      ['=1+1\r\n"é😀\u2028', '6', '2024-01-31'],
      ['jam', '40', '2024-01-31'],
      ['tea', '20', '2024-01-31'],
      [null, '4', '2024-01-31'],
    ]);
    expect(read('version-1/rows.csv')).toContain(`jan,"'=1+1`);
    expect(read('approvals.csv')).toMatch(/\n1,.*,sales,false,\n3,.*,audit,false,'=cmd\(\)\n$/);
    const names = readdirSync(folder).filter((name) => name.includes('.'));
    expect(names.map(read).join()).not.toMatch(/mallory|layoffs|\bfeb\b/);
    const logicOf = (version: number, name: string) =>
      read(`version-${version}/${versions[version - 1].inputs.find((input) => input.name === name).file}`);
    expect(logicOf(1, 'totals')).toMatch(/amount \* rate as amount.*from sales_snapshot, rates/s);
    expect(logicOf(2, 'totals')).toContain('+ 0.50');
    expect(logicOf(1, 'rates')).toBe('rate\n2\n');
    expect(versions[2].inputs).toContainEqual({ kind: 'snapshot', name: 'sales_snapshot', batch: 2 });

    const check = () => spawnSync(python, ['-I', join(folder, 'check.py')], { encoding: 'utf8' });
    expect(check()).toMatchObject({
      status: 0,
      stdout: expect.stringContaining(`approved version: 2\nhash of the last event: ${approvalsHead}\nOK`),
    });
    const edits: [string, string | RegExp, string, string][] = [
      ['version-1/rows.jsonl', '"item":""', '"item":null', 'event 1 is about other rows'],
      ['version-2/rows.jsonl', /^.*\n/, '$&$&', 'version-2/rows.jsonl does not have the recorded digest'],
      ['version-2/rows.csv', '40.50', '41.50', 'version-2/rows.csv differs'],
      ['approvals.jsonl', '"by":"sales"', '"by":"board"', 'event 2 does not follow'],
      ['approvals.jsonl', /.*\n$/, '', 'does not end with the recorded event'],
      ['approvals.jsonl', /^.*\n/, '', 'before event 3 was changed or left out'],
      ['approvals.csv', 'audit', 'board', 'approvals.csv differs'],
      ['evidence.json', '"approved": false', '"approved": true', 'marks another version'],
    ];
    for (const [name, from, to, fault] of edits) {
      const original = read(name);
      writeFileSync(join(folder, name), original.replace(from, to));
      expect(check(), name).toMatchObject({ status: 1, stdout: expect.stringContaining(fault) });
      writeFileSync(join(folder, name), original);
    }
  });

  it('shows that an approval had its quorum', async () => {
    const project = await salesProject(salesReport({ period: 'month', approvers: ['ann', 'bob'], quorum: 2 }));
    await project.build();
    for (const step of ['approve ann', 'reject bob', 'approve bob', 'approve ann', 'approve bob']) {
      const [action = '', by = ''] = step.split(' ');
      await project.annals(action, 'sales', 'jan', '1', '--by', by);
    }
    const { folder, versions } = await project.annals('versions', 'sales', 'jan', '--evidence', 'jan');
    expect(versions).toMatchObject([{ approved: true }]);
    const check = () => spawnSync(python, ['-I', join(folder, 'check.py')], { encoding: 'utf8' }).stdout;
    expect(check()).toMatch(/event 4: quorum 2, signed by \['bob', 'ann'\].*approved version: 1.*\nOK/s);
    expect(check()).toContain("NOT VERIFIED: 'ann' in event 4 (approve version 1)");
    const events = join(folder, 'approvals.jsonl');
    writeFileSync(events, readFileSync(events, 'utf8').replaceAll('"sequence":3}', '"sequence":1}'));
    expect(check()).toContain('event 4 approves with fewer signatures than its quorum');
  });

  it('covers several periods, with a bridge from each version to the next', async () => {
    const months = (amount: string) =>
      totals(`select to_date(month || ' 2024', 'mon YYYY') as month, item, ${amount} as amount from ${CURRENT_SALES}`);
    const project = await salesProject(months('amount'));
    await project.sql("insert into app.sales values (4, 'mar', 'tea', 1), (5, 'apr', 'tea', 1)");
    await project.build();
    project.write(months('amount + 0.5'));
    await project.sql(
      "update app.sales set amount = 14 where id = 1; insert into app.sales values (6, 'jan', 'egg', 3)",
    );
    await project.build();
    project.write(months('amount + 1 + 0 * extract(day from now())::int'));
    await project.build();
    await project.annals('approve', 'sales', '2024-02', 'latest');

    const into = (folder: string, ...periods: string[]) => ['versions', 'sales', ...periods, '--evidence', folder];
    const { folder, periods } = await project.annals(...into('some', '2024-04', '2024-01..2024-02', '2024-01'));
    expect(periods.map((one) => one.folder)).toEqual(['001-2024_01_01', '002-2024_02_01', '003-2024_04_01']);
    const read = (name: string) => readFileSync(join(folder, name), 'utf8');
    expect(read('001-2024_01_01/version-2/bridge.csv').split('\n')).toEqual([
      '\uFEFFfigure,part,input,row,change,line,amount',
      'amount,version 1,,,,,30',
      'amount,data,sales_snapshot,id=1,amount: 10 → 14,item=tea,4',
      'amount,data,sales_snapshot,id=6,"added: month=jan, item=egg, amount=3",item=egg,3',
      'amount,logic,,,,,1.5',
      'amount,version 2,,,,,38.5',
      '',
    ]);
    expect(read('001-2024_01_01/version-3/bridge.csv')).toMatch(/not split,,,"The model totals calls now.*,1.5\n/);

    const check = () => spawnSync(python, ['-I', join(folder, 'check.py')], { encoding: 'utf8' });
    expect(check()).toMatchObject({ status: 0, stdout: expect.stringMatching(/approved version: 3.*periods\nOK/s) });
    for (const [name, from, to, fault] of [
      ['001-2024_01_01/version-2/bridge.json', '"amount": "4"', '"amount": "5"', 'does not add up for amount'],
      ['001-2024_01_01/version-2/bridge.json', '"amount": "30"', '"amount": "31"', 'the totals of the rows'],
      ['002-2024_02_01/version-2/bridge.csv', '30.5', '31.5', 'bridge.csv differs'],
      ['evidence.json', '003-', '004-', 'is missing'],
    ]) {
      const original = read(name);
      writeFileSync(join(folder, name), original.replace(from, to));
      expect(check(), name).toMatchObject({ status: 1, stdout: expect.stringContaining(fault) });
      writeFileSync(join(folder, name), original);
    }

    expect((await project.annals(...into('all'), '--max-reruns', '0')).periods).toHaveLength(4);
    for (const wrong of ['2024-02..2024-01', '2024-01..2024-09']) {
      expect(await project.cli(...into('none', wrong))).toMatchObject({ status: 2 });
    }
    expect(existsSync(join(project.root, 'none'))).toBe(false);
  });
});

it('writes evidence into a new or empty folder, whole or not at all', async () => {
  const project = await salesProject({ ...salesReport({}), 'out/taken/mine.txt': 'mine' });
  await project.build();
  await project.sql('update app.sales set amount = 11 where id = 1');
  await project.build();
  const into = (folder: string) => project.cli('versions', 'sales', '--evidence', `out/${folder}`);
  const listed = (folder: string) => readdirSync(join(project.root, 'out', folder));

  expect(await into('taken')).toMatchObject({ status: 2, stderr: expect.stringContaining('never overwrites') });
  expect(await into('taken/mine.txt')).toMatchObject({ status: 2, stderr: expect.stringContaining('another folder') });
  expect(listed('taken')).toEqual(['mine.txt']);
  mkdirSync(join(project.root, 'out/empty'));
  expect(await into('empty')).toMatchObject({ status: 0, stdout: expect.stringContaining('2 versions of sales') });
  expect(existsSync(join(project.root, 'out/empty/version-2/rows.csv'))).toBe(true);

  await project.sql(`
    alter table analytics_history.sales_rows disable trigger annals_append_only;
    update analytics_history.sales_rows set amount = 12 where amount = 11`);
  expect(await into('edited')).toMatchObject({ status: 1, stderr: expect.stringContaining('version 2 of sales') });
  expect(listed('')).toEqual(['empty', 'taken']);
});
