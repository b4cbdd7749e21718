import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { PYTHON, suiteNeeding } from '../../support/needs.js';
import { salesProject, salesReport, totals } from '../../support/reports.js';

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
