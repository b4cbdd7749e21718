import { describe, expect, test } from 'vitest';
import { timesMeantBy } from '../../../lib/reports/read/written-times.js';
import { incomeStory, JANUARY, salesProject, salesReport, totals } from '../../support/reports.js';

const FILE = 'seeds/income_report_versions.csv';
const csv = (...rows: string[]) => ({ [FILE]: ['month_year,correct_version,comment', ...rows, ''].join('\n') });

describe('the approvals CSV', () => {
  test('a row is imported once, however the file is saved again', async () => {
    const { write, annals, approved } = await incomeStory();
    write(csv('January 2022,02/10/22 08:00:00,Café'));
    await annals('build');
    expect(await approved()).toEqual(['3']);
    await annals('approve', 'income', JANUARY, '1');
    const resaved = [
      '\ufeffMonth_Year;Correct Version;Comment\r\nJanuary 2022;10.02.2022 08:00;Café\r\n;;\r\n',
      Buffer.from('\ufeffmonth_year\tcorrect_version\tcomment\r\nJanuary 2022\t2/10/2022 8:00:00 AM\tCafé', 'utf16le'),
      'comment,month_year,correct_version\nCafé ,January\u00a02022,3\n,February 2022,',
      'month_year,correct_version,comment\r\nJan-22,2/10/22 8:00,Café\r\n',
      null,
    ];
    for (const content of resaved) {
      write({ [FILE]: content });
      await annals('build');
      expect(await approved()).toEqual(['1']);
    }
    expect((await annals('versions', 'income')).approvals).toMatchObject([
      { by: FILE, verified: false, comment: 'Café' },
      {},
    ]);
  });

  test('a time may be that of a run which only confirmed the version, but must not fit two', async () => {
    const { write, annals, approved, cli, sql } = await incomeStory();
    await annals('build', '--at', '2022-03-04T08:00:00Z');
    await sql("update app.revenues set revenue = 0, updated_at = '2022-04-01'");
    await annals('build', '--at', '2022-04-03T08:00:00Z');
    write(csv('January 2022,03/04/22 08:00:00,'));
    expect((await cli('approvals', 'import')).stderr).toMatch(/:2: .*fits 2 versions.*\n +version 3.*\n +version 4/);
    write(csv('January 2022,2022-03-04 08:00:00,'));
    expect(await annals('approvals', 'import')).toMatchObject({ files: [{ imported: 1 }] });
    expect(await approved()).toEqual(['3']);
  });

  test('a bad row fails its own node alone, imports nothing, and leaves the view to those who read it', async () => {
    const { write, cli, sql } = await salesProject({
      ...salesReport({ period: 'month', approvals: 'signed' }),
      'seeds/signed.csv': 'month,correct_version,comment\njan,1,\nfeb,03/01/24 00:00:01,\n',
      'models/board.sql': "select month, comment from {{ ref('signed') }}",
    });
    const { nodes } = JSON.parse((await cli('build', '--at', '2024-03-01', '--json')).stdout);
    expect(nodes.filter(({ status }: { status: string }) => status !== 'success')).toMatchObject([
      {
        name: 'signed',
        error: { message: expect.stringMatching(/seeds\/signed.csv:3: .*\n +version 1, recorded 2024-03-01/) },
      },
    ]);
    expect(await sql('select * from analytics.board')).toEqual([]);
    write({ 'seeds/signed.csv': 'month,correct_version,comment\njan,1,fine\n' });
    expect((await cli('build')).status).toBe(0);
    expect(await sql('select * from analytics.board')).toEqual([['jan', 'fine']]);
  });

  test('a dry run appends nothing', async () => {
    const { write, annals, approved } = await incomeStory();
    write(csv('January 2022,3,'));
    await annals('build', '--dry-run');
    expect(await approved()).toEqual([]);
  });

  test('a row that is put back says why it does nothing', async () => {
    const { write, cli, approved } = await incomeStory();
    const importing = async (row: string) => {
      write(csv(row));
      return (await cli('approvals', 'import')).stderr;
    };
    expect(await importing('January 2022,3,ok')).toBe('');
    expect(await importing('January 2022,2,ok')).toBe('');
    expect(await importing('January 2022,3,ok')).toContain('change its comment');
    expect(await importing('January 2022,3,ok again')).toBe('');
    expect(await approved()).toEqual(['3']);
  });

  test('an export keeps text as text, and imports again as nothing new', async () => {
    const { build, annals, cli, write } = await salesProject({
      ...totals(
        "select * from (values (date '2024-01-31', '=EU'), ('2024-01-31', null), ('2024-02-29', 'a,b')) as v(day, area)",
      ),
      ...salesReport({ period: ['day', 'area'] }),
    });
    await build();
    await annals('approve', 'sales', '31/01/2024,=EU', '1', '--comment', '=1+1, "quoted"\nand more');
    await annals('approve', 'sales', '["2024-01-31", null]', '1');
    await annals('approve', 'sales', '2024-02-29, a,b', '1');
    const { stdout } = await cli('approvals', 'export');
    expect(stdout).toBe(
      `day,area,correct_version,comment\n2024-01-31,'=EU,1,"'=1+1, ""quoted""\nand more"\n2024-01-31,,1,\n2024-02-29,"a,b",1,\n`,
    );
    write({ 'out.csv': stdout });
    expect(await annals('approvals', 'import', 'sales', 'out.csv')).toMatchObject({ files: [{ imported: 0 }] });
  });
});

test.each([
  ['02/10/22 08:00:00', ['2022-02-10 08:00:00', '2022-10-02 08:00:00']],
  ['3.3.2022 8:05', ['2022-03-03 08:05:00']],
  ['2022-02-10 12:30:05.75 AM', ['2022-02-10 00:30:05']],
  ['2022-02-10T08:00:00-0530', ['2022-02-10 13:30:00+00']],
  ['2022-02-10', ['2022-02-10 00:00:00']],
  ['2022-02-30T08:00:00Z', []],
  ['2022-02-10 13:00 PM', []],
  ['10-Feb-22 8:00', ['2022-02-10 08:00:00']],
  ['February 3, 2022 4:00:00 PM', ['2022-02-03 16:00:00']],
  ['3 Junk 2022', []],
  ['44602.33', []],
])('the time %s is read as %j', (text, times) => {
  expect(timesMeantBy(text)).toEqual(times);
});
