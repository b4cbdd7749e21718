import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { readCsv } from '../../lib/files/csv/csv.js';
import { type SeedOptions, typeSeed } from '../../lib/files/seeds/table.js';
import { openTestDatabase } from '../support/databases.js';
import { describeWithShared, SHARED } from '../support/needs.js';

const TIMESTAMP = 'timestamp without time zone';
const DOUBLE = 'double precision';

function seed(text: string, options: Partial<SeedOptions> & { delimiter?: string } = {}) {
  const csv = readCsv(Buffer.from(text), { file: 'f.csv', delimiter: options.delimiter });
  return typeSeed(csv, { file: 'f.csv', columnTypes: {}, ...options });
}

function column(cells: string[], options: Partial<SeedOptions> = {}, delimiter = ',') {
  const { columns, rows } = seed(['v', ...cells].map((cell) => `"${cell}"${delimiter}x`).join('\n'), options);
  return [columns[0]?.type, ...rows.map(([cell]) => cell)];
}

describe('inference', () => {
  it.each([
    [
      ['00123', '1.0', ' +6 ', '-0.0', 'NULL', ' '],
      ['integer', '123', '1', '6', '0', null, null],
    ],
    [
      ['1,000', '-$5', '$-5', '10%', '5 €', '1e3', '１２'],
      ['integer', '1000', '-5', '-5', '10', '5', '1000', '12'],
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
  ])('types %j', (cells, expected) => expect(column(cells)).toEqual(expected));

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
  ])('keeps %j as text', (cells) => expect(column(cells)).toEqual(['text', ...cells]));

  it("converts an offset to the project's zone", () => {
    expect(column(['2026-07-01T10:00:00Z'], { timezone: 'America/New_York' })).toEqual([
      TIMESTAMP,
      '2026-07-01 06:00:00',
    ]);
  });

  it('says which cell made a column of numbers text', () => {
    expect(seed('a\n1\n(3.75)').warnings).toEqual([expect.stringMatching(/^f.csv:3: "\(3.75\)"/)]);
  });
});

describe('decimal commas', () => {
  it('are read in a semicolon file', () => {
    expect(column(['1,5', '1.234,56', '1.000', '2 000,1'], {}, ';')).toEqual([
      DOUBLE,
      '1.5',
      '1234.56',
      '1000',
      '2000.1',
    ]);
    expect(seed('a;b;c\n1,5;1,234;1.234').rows).toEqual([['1.5', '1.234', '1234']]);
    expect(seed('a;b\n1,5;1,200').warnings).toEqual([expect.stringContaining('was read as 1.2,')]);
    expect(seed('a;b\n1.5;1,234').rows).toEqual([['1.5', '1234']]);
  });

  it('are read in any file for a column declared as a number', () => {
    expect(column(['1,5'], { columnTypes: { v: 'numeric(6,2)' } })).toEqual(['numeric(6,2)', '1.5']);
  });

  it.each([
    ['a,b\n1,x\n"1,5",y', /f.csv:3: "1,5" in column "a" .*column_types/],
    ['a;b\n1,234;x', /f.csv:2: .*may be 1234 or 1.234/],
    ['a;b\n1.234;x', /f.csv:2: .*may be 1.234 or 1234/],
    ['a;b\n1.5;x\n2,5;y', /f.csv:3: .*other rows have a decimal point/],
  ])('are refused where in doubt: %j', (text, message) => expect(() => seed(text)).toThrow(message));

  it('leave a file that dbt reads as dbt reads it, with a warning', () => {
    expect(seed('a;b\n1.234;x', { delimiter: ';' })).toMatchObject({
      rows: [['1.234', 'x']],
      warnings: [expect.any(String)],
    });
  });
});

describe('given types', () => {
  it('match names exactly and pass over absent ones', () => {
    const { columns, warnings } = seed('Zip,constructor\n001,2', { columnTypes: { zip: 'text', other: 'date' } });
    expect(columns.map(({ type }) => type)).toEqual(['integer', 'integer']);
    expect(warnings).toEqual([expect.stringContaining('Did you mean Zip?')]);
  });

  it.each([
    ['text', '00123', '00123'],
    ['integer', '$1,000.0', '1000'],
    ['boolean', 'Yes', 'yes'],
    [TIMESTAMP, '2026-01-01 10:00:00.5', '2026-01-01 10:00:00.5'],
    ['uuid', 'anything', 'anything'],
  ])('keep %s on a reload', (v, cell, value) => expect(column([cell], { tableTypes: { v } })).toEqual([v, value]));

  it.each([
    ['integer', '1.5'],
    ['integer', '3000000000'],
    ['integer', 'x'],
    [DOUBLE, '0.12345678901234567891'],
    ['date', '2026-01-01 10:00:00'],
    ['date', '01/02/2026'],
  ])('refuse what %s would change: %s', (v, cell) => {
    expect(() => column(['', cell], { tableTypes: { v } })).toThrow(/f.csv:3: .*--full-refresh/);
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
      const { columns, rows } = seed(text, { columnTypes, tableTypes });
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
