import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import { writeWorkbook } from '../../lib/files/workbook/write-workbook.js';
import { DRIVERS } from '../support/databases.js';
import { snapshotOf, testProject } from '../support/project.js';
import { salesProject, salesReport, totals } from '../support/reports.js';

const CHECK = { unique_key: 'id', strategy: 'check', check_cols: 'all' };
const projectFile = (seeds: object) => ({ 'dbt_project.yml': JSON.stringify({ name: 'shop', seeds }) });

describe('a seed', () => {
  it('may be packed or a workbook, and takes its settings and its names from its config', async () => {
    const { annals, sql } = await testProject({
      files: {
        ...projectFile({
          '+total_row': 'skip',
          '+encoding': 'windows-1251',
          '+date_order': 'dmy',
          '+column_types': { joined_on: 'date' },
        }),
        'seeds/packed.csv.gz': gzipSync(Buffer.from('name,Joined On\n\xc8\xe2\xe0\xed,01/02/2026', 'latin1')),
        'seeds/book.xlsx': Buffer.from(await writeWorkbook(['code', 'fee'], ['text', 'numeric'], [['0100', '1.234']])),
        'seeds/plain.csv': 'a,b\n1,x\n1,Total\n',
        'seeds/plain.xlsx': 'passed over',
      },
    });
    await annals('seed');
    expect(
      await sql('select name, joined_on, code, fee, a from analytics.packed, analytics.book, analytics.plain'),
    ).toEqual([['Иван', '2026-02-01', '0100', '1.234', '1']]);
  });

  it('takes the names and the types of its contract', async () => {
    const properties = [
      { name: 'code', logicalType: 'string' },
      { name: 'joined_on', logicalType: 'date' },
      { name: 'seen', logicalType: 'date' },
      { name: 'fee', logicalType: 'number' },
    ];
    const contract = { apiVersion: 'v3.0.2', kind: 'DataContract', id: 'c', version: '1.0.0', status: 'active' };
    const { annals, sql } = await testProject({
      files: {
        'contracts/c.yaml': JSON.stringify({ ...contract, schema: [{ name: 'members', properties }] }),
        'seeds/members.csv': 'Code,Joined On,Seen,Fee\n100,01.02.2026,2026-02-01 10:00,01.50\n',
      },
    });
    for (const load of ['first', 'again']) {
      await annals('seed');
      expect(await sql("select code || '', joined_on, seen::time, fee from analytics.members"), load).toEqual([
        ['100', '2026-02-01', '10:00:00', '1.50'],
      ]);
    }
  });

  it.each(DRIVERS)(
    'goes on reading the codes that dbt loaded as numbers, and refuses new ones, on %s',
    async (driver) => {
      const file = 'code,rate\n0100,10%\n100,2.5%\n0200,10%\n';
      const { cli, sql, write } = await testProject({ driver, files: { 'seeds/codes.csv': file } });
      await sql(`
      create schema analytics;
      create table analytics.codes (code integer, rate double precision);
      insert into analytics.codes values (100, 10), (100, 2.5), (200, 10)`);
      write({ 'seeds/codes.csv': `${file}0200,10%\n` });
      expect(await cli('seed')).toMatchObject({ status: 0, output: expect.stringContaining('was read as 100') });

      for (const added of ['0300,10%', '0200,7%', '200,10%\n200,10%']) {
        write({ 'seeds/codes.csv': `${file}${added}\n` });
        expect(await cli('seed')).toMatchObject({ status: 1, output: expect.stringContaining('would become') });
      }
      expect(await sql('select count(*), sum(code) from analytics.codes')).toEqual([['4', '600']]);
    },
  );

  it('keeps its types while it exists, and once history reads it', async () => {
    const snapshots = [{ name: 'kept', relation: "ref('codes')", config: CHECK }];
    const { annals, cli, sql, write } = await testProject({
      files: { 'seeds/codes.csv': 'id,n\n100,1\n', 'snapshots/kept.yml': JSON.stringify({ snapshots }) },
    });
    await annals('build');
    write({ 'seeds/codes.csv': 'ID,n\n0100,1\n100,2\n' });
    for (const flags of [[], ['--full-refresh']]) {
      expect((await cli('seed', ...flags)).output).toContain('"0100" in column "id" would become 100');
    }
    write(projectFile({ '+column_types': { id: 'text' } }));
    expect((await cli('seed')).status).toBe(1);
    write(projectFile({ '+column_types': { id: 'integer' } }));
    await annals('seed');
    write({ ...projectFile({}), 'seeds/codes.csv': 'ID,n\n100,1\n' });
    await annals('build', '--full-refresh');
    await sql('drop table analytics.codes');
    await annals('build');
    expect(await sql('select id, pg_typeof(id) from analytics.kept')).toEqual([['100', 'integer']]);

    write({ 'seeds/codes.csv': 'id,n\n100,n/a\n' });
    expect((await cli('seed', '--full-refresh')).output).toMatch(/codes.csv:2: "n\/a" .*recorded history/);
    write({ 'seeds/codes.csv': 'id,n\n100,1.5\n' });
    await annals('seed', '--full-refresh');
    expect(await sql('select n from analytics.codes')).toEqual([['1.5']]);
  });
});

it.each(DRIVERS)('an extract is read as its domains and enums, or names the line, on %s', async (driver) => {
  const file = '2026-01-31.csv';
  const { cli, sql, write } = await testProject({ driver, files: snapshotOf('orders', CHECK) });
  await sql(`
    create domain app.day as date; create type app.state as enum ('new', 'paid');
    create table app.orders (id int, due app.day, state app.state)`);
  const backfill = async (state: string) => {
    write({ [file]: `id,due,state\n1,01/02/2026,new\n2,,paid\n3,,${state}\n` });
    return (await cli('backfill', 'orders_snapshot', file, '--date-order', 'dmy')).output;
  };
  expect(await backfill('lost')).toContain(`${file}:4: "lost" in column "state"`);
  expect(await backfill('new')).toContain('Played 1 of 1');
  expect(await sql('select due from analytics.orders_snapshot where id = 1')).toEqual([['2026-02-01']]);
});

it('approvals need one order of day and month, and go out and in as a workbook', async () => {
  const report = (settings = {}) => salesReport({ period: 'day', approvals: 'signed', ...settings });
  const { annals, cli, sql, write } = await salesProject({
    ...totals("select * from (values (date '2024-01-02'), ('2024-02-01')) as v(day)"),
    ...report(),
    'seeds/signed.csv': 'Day,Correct Version\n01/02/2024,1\n',
  });
  expect((await cli('build')).output).toMatch(/signed.csv:2: .*date_order/);
  expect((await cli('approve', 'sales', '01/02/2024', '1')).output).toContain('Write the year first');
  write(report({ date_order: 'dmy' }));
  await annals('build');
  expect(await sql('select day from analytics.signed')).toEqual([['2024-02-01']]);
  write({ 'other.csv': 'day,correct_version\n01/13/2024,1\n' });
  expect((await cli('approvals', 'import', 'sales', 'other.csv', '--date-order', 'dmy')).output).toContain(
    'is no date',
  );
  await annals('approvals', 'export', '--out', 'out.xlsx');
  expect(await annals('approvals', 'import', 'sales', 'out.xlsx')).toMatchObject({ files: [{ imported: 0 }] });
});

describe('a transfer', () => {
  const transfer = (settings = {}) => ({
    'annals.yml': JSON.stringify({ transfers: { land: { from: 'in.csv', to: 'app.people', ...settings } } }),
  });

  it("reads its file in the target's types, and deletes no more than max_deleted allows", async () => {
    const { cli, sql, write } = await testProject({
      files: { ...transfer({ max_deleted: 1 }), 'in.csv': 'ID; Born On; Fee\n1; 13/01/2001; 1.200,5\n' },
    });
    await sql(`
      create table app.people (id int primary key, born_on date, fee numeric(6,2));
      insert into app.people select generate_series(1, 3)`);
    expect((await cli('transfer', 'land')).output).toContain('would delete 2 of the 3');
    write(transfer({ max_deleted: 2 }));
    await cli('transfer', 'land');
    expect(await sql('select * from app.people')).toEqual([['1', '2001-01-13', '1200.50']]);
  });

  it('guards a table without a key, and one that it would rebuild, against shrinking', async () => {
    const rows = (count: number, value: string) => Array.from({ length: count }, (_, n) => `${n},${value}\n`).join('');
    const { cli, write } = await testProject({ files: transfer() });
    const land = async (text: string, ...flags: string[]) => {
      write({ 'in.csv': text });
      return (await cli('transfer', 'land', ...flags)).status;
    };
    expect([await land(`a,b\n${rows(300, 'x')}`), await land(`a,b\n${rows(300, 'y')}`)]).toEqual([0, 0]);
    expect([await land(`a,b\n${rows(5, 'y')}`), await land(`a,c\n${rows(5, 'y')}`)]).toEqual([1, 1]);
    expect(await land(`a,b\n${rows(5, 'y')}`, '--allow-mass-delete')).toBe(0);
  });
});

it('--out writes CSV, and runs nothing for a file that it cannot write', async () => {
  const { annals, cli, root, sql } = await testProject({ files: {} });
  await annals('sql', "select '=x' as a, 12345678901234567.80 as b", '--out', 'rows.csv');
  expect(readFileSync(join(root, 'rows.csv'), 'utf8')).toBe("a,b\n'=x,12345678901234567.80\n");
  expect((await cli('sql', '--write', 'create table app.made ()', '--out', 'rows.pdf')).status).toBe(2);
  expect(await sql("select to_regclass('app.made')::text")).toEqual([[null]]);
});
