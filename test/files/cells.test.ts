import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { typeCells } from '../../lib/files/cells/type-cells.js';
import { readTable } from '../../lib/files/table/read-table.js';
import type { ReadOptions } from '../../lib/files/table/table.js';
import { openTestDatabase } from '../support/databases.js';
import { describeWithShared, SHARED } from '../support/needs.js';

const TIMESTAMP = 'timestamp without time zone';
const DOUBLE = 'double precision';

interface Options extends Partial<ReadOptions> {
  readonly columnTypes?: Record<string, string>;
  /** Those of a seed's table, on a reload. */
  readonly tableTypes?: Record<string, string>;
  readonly timezone?: string;
}

async function seed(text: string, { columnTypes = {}, tableTypes = {}, timezone = 'UTC', ...reading }: Options = {}) {
  const table = await readTable(Buffer.from(text), { file: 'f.csv', use: 'seed', ...reading });
  const wanted = table.header.map((name) => ({
    name,
    type: tableTypes[name] ?? columnTypes[name],
    wasInferred: name in tableTypes && !(name in columnTypes),
  }));
  return { ...typeCells(table, wanted, timezone), warnings: table.warnings };
}

async function column(cells: string[], options: Options = {}, delimiter = ',') {
  const { columns, rows } = await seed(['v', ...cells].map((cell) => `"${cell}"${delimiter}x`).join('\n'), options);
  return [columns[0]?.type, ...rows.map(([cell]) => cell)];
}

describe('inference', () => {
  it.each([
    [
      ['123', '1.0', ' +6 ', '-0.0', 'NULL', ' '],
      ['integer', '123', '1', '6', '0', null, null],
    ],
    [
      ['1,000', '-$5', '$-5', '5 $', '1e+3', '１２'],
      ['integer', '1000', '-5', '-5', '5', '1000', '12'],
    ],
    [
      ['2147483647', '-2147483648'],
      ['integer', '2147483647', '-2147483648'],
    ],
    [['2147483648'], ['bigint', '2147483648']],
    [['9223372036854775808'], ['numeric', '9223372036854775808']],
    [
      ['1.50', '.5', '1E-2', 'NaN', '0.30000000000000004'],
      [DOUBLE, '1.5', '0.5', '0.01', 'NaN', '0.30000000000000004'],
    ],
    [['0.12345678901234567891'], ['numeric', '0.12345678901234567891']],
    [
      ['9007199254740993', '0.5'],
      ['numeric', '9007199254740993', '0.5'],
    ],
    [
      ['2026-1-5', '2024-02-29'],
      ['date', '2026-01-05', '2024-02-29'],
    ],
    [['2026-01-01 10:00:00'], [TIMESTAMP, '2026-01-01 10:00:00']],
    [
      ['2026-01-01T01:00:00.1234567+02:00', '20260101T1000'],
      [TIMESTAMP, '2025-12-31 23:00:00.123456', '2026-01-01 10:00:00'],
    ],
    [
      ['TRUE', ' false '],
      ['boolean', 'true', 'false'],
    ],
  ])('types %j', async (cells, expected) => expect(await column(cells)).toEqual(expected));

  it.each([
    [['yes', 'no']],
    [['1', 'true']],
    [['2026-02-30']],
    [['2026-01-01', '2026-01-01T10:00:00']],
    [['2026-01-01 10:00']],
    [['2026-01-01 10:00:00.5']],
    [['1,2,3']],
    [['2020_01']],
    [['1.234.567']],
    [['1 000']],
    [['-', '$']],
    [['Nan']],
    [['12e34567']],
    [['0100', '100']],
    [['12E3', '12000']],
    [['$5', '€5']],
    [['10%']],
    [['+491701234567']],
    [['Null']],
    [['01/02/2026']],
  ])('keeps %j as text', async (cells) => expect(await column(cells)).toEqual(['text', ...cells]));

  it("converts an offset to the project's zone", async () => {
    expect(await column(['2026-07-01T10:00:00Z'], { timezone: 'America/New_York' })).toEqual([
      TIMESTAMP,
      '2026-07-01 06:00:00',
    ]);
  });

  it('keeps Null as a name, but not among numbers', async () => {
    expect(await column(['Null', 'null', 'NULL', 'Ada'])).toEqual(['text', 'Null', null, null, 'Ada']);
    expect(await column(['Null', '1'])).toEqual(['integer', null, '1']);
  });

  it('takes other forms for dates once date_order is set, and warns until then', async () => {
    expect(await column(['01/02/2026'], { dateOrder: 'dmy' })).toEqual(['date', '2026-02-01']);
    expect((await seed('a\n01/02/2026')).warnings).toEqual([expect.stringContaining('date_order')]);
  });

  it('says which cell made a column of numbers text', async () => {
    expect((await seed('a\n1\n(3.75)')).warnings).toEqual([expect.stringMatching(/^f.csv:3: "\(3.75\)"/)]);
  });
});

describe('decimal commas', () => {
  it('are read in a semicolon file', async () => {
    expect(await column(['1,5', '1.234,56', '1.000', '2 000,1'], {}, ';')).toEqual([
      DOUBLE,
      '1.5',
      '1234.56',
      '1000',
      '2000.1',
    ]);
    expect((await seed('a;b;c\n1,5;1,234;1.234')).rows).toEqual([['1.5', '1.234', '1234']]);
    expect((await seed('a;b\n1,5;1,200')).warnings).toEqual([expect.stringContaining('was read as 1.2,')]);
    expect((await seed('a;b\n1.5;1,234')).rows).toEqual([['1.5', '1234']]);
  });

  it('are read in any file for a column declared as a number', async () => {
    expect(await column(['1,5'], { columnTypes: { v: 'numeric(6,2)' } })).toEqual(['numeric(6,2)', '1.5']);
  });

  it.each([
    ['a,b\n1,x\n"1,5",y', /f.csv:3: "1,5" in column "a" .*column_types/],
    ['a;b\n1,234;x', /f.csv:2: .*may be 1234 or 1.234/],
    ['a;b\n1.234;x', /f.csv:2: .*may be 1.234 or 1234/],
    ['a\tb\n1,234\tx', /f.csv:2: .*may be 1234 or 1.234/],
    ['a|b\n1,234|x', /f.csv:2: .*may be 1234 or 1.234/],
    ['a\tb\n1.234\tx', /f.csv:2: .*may be 1.234 or 1234/],
    ['a|b\n1.234|192.168.100.200', /f.csv:2: .*may be 1.234 or 1234/],
    ['a;b\n1.5;x\n2,5;y', /f.csv:3: .*other rows have a decimal point/],
  ])('are refused where in doubt: %j', (text, message) => expect(seed(text)).rejects.toThrow(message));

  it('go by the other numbers of a file with tabs or pipes', async () => {
    expect((await seed('a\tb\n1,234\t0.5')).rows).toEqual([['1234', '0.5']]);
    expect((await seed('a\tb\n1,234\t0,5')).rows).toEqual([['1.234', '0.5']]);
    expect((await seed('a|b\n1,234|x', { decimalMark: '.' })).rows).toEqual([['1234', 'x']]);
    await expect(seed('a,b\n"1,5",1.234', { columnTypes: { a: 'numeric' } })).rejects.toThrow('may be 1.234 or 1234');
  });

  it('are in doubt in a column of known type too, until decimal_mark is set', async () => {
    const known = { use: 'transfer', columnTypes: { v: 'numeric' } } as const;
    await expect(column(['1.200'], known, ';')).rejects.toThrow(/may be 1.2 or 1200.*decimal_mark/);
    expect(await column(['1.200'], { ...known, decimalMark: ',' }, ';')).toEqual(['numeric', '1200']);
  });

  it('leave a file that dbt reads as dbt reads it, with a warning', async () => {
    expect(await seed('a;b\n1.234;x', { delimiter: ';' })).toMatchObject({
      rows: [['1.234', 'x']],
      warnings: [expect.any(String)],
    });
  });
});

describe('given types', () => {
  it.each([
    ['date', ['01.02.2026', '3.4.26'], ['2026-02-01', '2026-04-03']],
    ['date', ['01/02/2026', '13/01/2026', '2026-03-31'], ['2026-02-01', '2026-01-13', '2026-03-31']],
    ['date', ['1/2/2026', '1/13/2026 12:00 AM'], ['2026-01-02', '2026-01-13']],
    [
      'date',
      ['01/01/2026', '2026/2/3', '20260304', 'infinity'],
      ['2026-01-01', '2026-02-03', '2026-03-04', 'infinity'],
    ],
    ['date', ['5 Jan 2026', '05-FEB-26', 'Tuesday, March 3rd, 2026'], ['2026-01-05', '2026-02-05', '2026-03-03']],
    ['timestamp', ['31/1/2026 1:05 pm', '2026-01-31T10:00:00.5+02'], ['2026-01-31 13:05:00', '2026-01-31 08:00:00.5']],
    [
      'timestamptz',
      ['31.01.2026 10:00 +2', 'Jan 5 2026 9:00 UTC'],
      ['2026-01-31 10:00:00 +02', '2026-01-05 09:00:00 Z'],
    ],
    ['numeric', ['(1,200.50)', '3.75-', '−2', "1'000.5", '$ 7'], ['-1200.50', '-3.75', '-2', '1000.5', '7']],
    ['int', ['0100', '1 000', '12.0', '1E3'], ['100', '1000', '12', '1000']],
    ['float8', ['0.10000000000000001'], ['0.10000000000000001']],
  ])('read %s from %j', async (v, cells, values) => {
    expect(await column(cells, { use: 'extract', columnTypes: { v } })).toEqual([v, ...values]);
  });

  it.each([
    ['date', ['01/01/2026', '01/02/2026'], /f.csv:3: "01\/02\/2026" in column "v" .*date_order/],
    ['date', ['13/01/2026', '01/13/2026'], /f.csv:3: .*month first, but line 2/],
    ['date', ['26-01-13'], /date_order/],
    ['date', ['13/01/55'], /f.csv:2: .*does not fit/],
    ['date', ['2026-01-01', '46053'], /f.csv:3: "46053"/],
    ['date', ['today'], /does not fit/],
    ['numeric', ['1,5', 'n/a'], /f.csv:3: "n\/a" in column "v"/],
    ['numeric', ['$5', '€5'], /f.csv:3: .*second currency/],
    ['numeric', ['10%'], /percent/],
    ['numeric(4,2)', ['1.005'], /does not fit/],
    ['numeric(4,2)', ['100'], /does not fit/],
    ['varchar(2)', ['abc'], /does not fit/],
    ['timestamp(0)', ['2026-01-01 10:00:00.5'], /does not fit/],
  ])('refuse as %s: %j', async (v, cells, message) => {
    await expect(column(cells, { use: 'extract', columnTypes: { v } })).rejects.toThrow(message);
  });

  it("leave a seed's cells as they are written, where PostgreSQL reads them the same", async () => {
    const columnTypes = { a: 'numeric(5,2)', b: 'int', c: 'boolean', d: 'timestamp' };
    const { rows } = await seed('a,b,c,d\n1.50,007,TRUE,2026-01-31T10:00\n$2,1.0,no,2026-01-31T10:00+01', {
      columnTypes,
    });
    expect(rows).toEqual([
      ['1.50', '007', 'TRUE', '2026-01-31T10:00'],
      ['2', '1', 'no', '2026-01-31 09:00:00'],
    ]);
  });

  it('refuse a note below the table', async () => {
    const text = 'name,city,fee\nAda,Bonn,1\n,,\nExported by Bo,,';
    await expect(seed(text)).rejects.toThrow(/f.csv:4: This row stands apart/);
  });

  it.each([
    ['text', '00123', '00123'],
    ['integer', '$1,000.0', '1000'],
    ['boolean', 'Yes', 'yes'],
    [TIMESTAMP, '2026-01-01 10:00:00.5', '2026-01-01 10:00:00.5'],
    ['uuid', 'anything', 'anything'],
  ])('keep %s on a reload', async (v, cell, value) =>
    expect(await column([cell], { tableTypes: { v } })).toEqual([v, value]),
  );

  it.each(['0100', '10%', '12E3', '€5'])('report %s on a reload of numbers', async (cell) => {
    const { lossyColumns } = await seed(`v,w\n$1,1\n${cell},2`, { tableTypes: { v: 'integer', w: 'integer' } });
    expect(lossyColumns).toMatchObject([{ name: 'v', cells: ['$1', cell] }]);
  });

  it.each([
    ['integer', '1.5'],
    ['integer', '3000000000'],
    ['integer', 'x'],
    [DOUBLE, '0.12345678901234567891'],
    ['date', '2026-01-01 10:00:00'],
  ])('refuse what %s would change: %s', async (v, cell) => {
    await expect(column(['', cell], { tableTypes: { v } })).rejects.toThrow(/f.csv:3: .*does not fit/);
  });
});

describe('a row of totals', () => {
  it.each([
    ['a,1.5\nb,2\nTotal,3.5', 4, 'ab'],
    ['a,1.5\nTotal:,1.5', 3, 'a'],
    ['a,33.3\nb,33.3\nc,33.3\nGrand Total (EUR),100.0', 5, 'abc'],
    ['a,"1.200,5"\nb,(200)\nGesamtergebnis,"1.000,5"', 4, 'ab'],
    ['a,0.1\nb,0.2\nc,-0.3\nTotal,0', 5, 'abc'],
    ['Total,12\na,5\nb,7', 2, 'ab'],
    ['a,5\nb,7\nTotal,12\nc,', 4, 'abc'],
    ['a,5\nb,7\nNorth total,12\nc,1\nSubtotal,1\nTotal,13', 7, 'abc'],
    ['a,5\nb,7\nc,1\n,13', 5, 'abc'],
  ])('is refused, left out or kept: %j', async (body, line, names) => {
    const text = `name,fee\n${body}`;
    const columnTypes = { fee: 'text' };
    for (const use of ['seed', 'extract', 'transfer'] as const) {
      await expect(seed(text, { use })).rejects.toThrow(new RegExp(`f.csv:${line}: .*double each sum.*total_row`));
    }
    expect((await seed(text, { columnTypes, totalRow: 'skip' })).rows.map(([name]) => name)).toEqual([...names]);
    expect((await seed(text, { columnTypes, totalRow: 'keep' })).rows).toHaveLength(body.split('\n').length);
  });

  it.each([
    'id,name\n1,Shell\n2,BP\n3,Total',
    'name,fee\nShell,1.5\nBP,2\nTotal,9',
    'name,year,fee\nShell,2026,5\nTotal,2026,7',
    'name,fee\nShell,0\nBP,0\nTotal,0',
    'name,fee\na,5\nb,7\n,12',
    'sort_order,name\n10,Revenue\n20,Cost\n30,Total',
    'name,is_sum\nRevenue,0\nSubtotal,1\nTotal,1',
    'metric,decimals\nTotal revenue,2\nOrders,0\nPrice,2',
    'name,wells,fee\nShell,3,5\nBP,1,7\nTotal,4,9',
    'name,fee\nLump sum,50\nAnnuity,50',
  ])('is not seen in %j', async (text) => {
    expect((await seed(text, { totalRow: 'skip' })).rows).toHaveLength(text.split('\n').length - 1);
  });

  it.each([2, 400])('is left out with its subtotals, but not with a company of %d that is named so', async (fee) => {
    const text = `name,fee\nBP,900\nTotal Wine,${fee}\nSubtotal,${900 + fee}\nEni,100\nSubtotal,100\nTotal,${1000 + fee}`;
    expect((await seed(text, { totalRow: 'skip' })).rows.map(([name]) => name)).toEqual(['BP', 'Total Wine', 'Eni']);
  });
});

describeWithShared('seeds recorded from dbt', () => {
  it.each([
    ['seed-inference', 'seeds/samples.csv', {}],
    [
      'seed-column-types',
      'seeds/regions.csv',
      { zip: 'character varying(5)', rate: 'numeric(6,3)', population: 'bigint' },
    ],
  ])('%s gives the same values in PostgreSQL', async (name, file, columnTypes) => {
    const { database } = await openTestDatabase();
    const scenario = JSON.parse(readFileSync(join(SHARED, `dbt/golden/${name}.json`), 'utf8'));
    let text = scenario.files[file];
    let tableTypes = {};
    for (const step of scenario.steps) {
      text = step.files?.[file] ?? text;
      if (!step.ok) continue;
      const { columns, rows } = await seed(text, { columnTypes, tableTypes });
      tableTypes = Object.fromEntries(step.columns);
      expect(columns.map(({ name, type }) => [name, type])).toEqual(step.columns);
      const casts = rows.map((row) =>
        row.map((cell, index) => `${cell === null ? 'null' : `$$${cell}$$`}::${columns[index]?.type}`),
      );
      const stored = await database.execute([`values ${casts.map((row) => `(${row})`)}`], { settings: {} });
      expect(stored.rows.toSorted()).toEqual(step.rows.toSorted());
    }
  });
});

describe('cells that PostgreSQL or a spreadsheet would change', () => {
  it.each([
    ['bigint', '123457000000', '1.23457E+11', /dropped its last digits/],
    ['date[]', '{2026-02-01,2026-02-02}', '{01/02/2026}', /write dates as 2026-01-31/],
    ['tstzrange', '[2026-02-01 10:00:00.5-01,)', '[01.02.2026,)', /write dates as 2026-01-31/],
  ])('are refused in %s', async (type, good, bad, message) => {
    const options = { use: 'transfer', columnTypes: { v: type } } as const;
    expect(await column([good], options)).toEqual([type, good]);
    await expect(column([good, bad], options)).rejects.toThrow(message);
  });
});
