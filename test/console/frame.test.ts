import fc from 'fast-check';
import { expect, test } from 'vitest';
import { exactSum } from '../../lib/console/decimal.js';
import { addressOf, matchRoute } from '../../lib/console/frame/address.js';
import { percentChange } from '../../lib/console/frame/format.js';
import { unverifiedLabel, unverifiedSentence } from '../../lib/console/pages/reports/unverified.js';
import { fileOf } from '../../lib/console/site/file-names.js';
import { periodOfSegment, periodPath } from '../../lib/history/console-paths.js';
import { newestFirst } from '../../lib/reports/read/period-order.js';
import { testProject } from '../support/project.js';

test.each([
  ['year,month', ['2024,Feb', '2024,January', '2023,December', '2023,Apr']],
  ['month,year', ['2,2024', '1,2024', '12,2023', '9,2023']],
  ['m,y', ['2,2024', '1,2024', '12,2023', '9,2023']],
  ['fy,p', ['FY25,P1', 'FY24,P12', 'FY24,P10', 'FY24,P9']],
  ['quarter,fiscal_year', ['Q1,2024/25', 'Q4,2023/24', 'Q3,2023/24']],
  ['entity,month', ['de,January 2024', 'uk,January 2024', 'de,December 2023', 'uk,December 2023']],
  ['company,day', ['90,2024-01-02', '100,2024-01-02', '90,2024-01-01']],
  ['day,month,year', ['1,1,2024', '31,12,2023', '9,12,2023', '30,11,2023']],
  ['name', ['Q1 2024', 'Q4 2023', 'Q2 2023']],
  ['name', ['2024-W1', '2023-W52', '2023-W9']],
  ['month', ['2024-01', '2023-12', '2023-02', 'null']],
  ['batch', ['100', '20', '-3']],
  ['region', ['area 9', 'area 10', 'null']],
])('periods by %s are put newest first: %j', (columns, expected) => {
  const periods = expected.map((name) => ({
    name,
    firstAt: '',
    values: name.split(',').map((part) => (part === 'null' ? null : part)),
  }));
  for (const given of fc.sample(fc.shuffledSubarray(periods, { minLength: periods.length }), { seed: 1, numRuns: 8 })) {
    expect(newestFirst(given, columns.split(',')).map(({ name }) => name)).toEqual(expected);
  }
});

test('every period has a path and a file of its own, also behind a proxy that decodes the path', () => {
  const value = fc.oneof(
    fc.constantFrom(null, '', 'all', '..', 'a,b', 'a/b', '50%', 'Q1', 'q1', 'a b', 'a-b', '~'),
    fc.string({ unit: 'grapheme' }),
  );
  const periods = fc.sample(fc.array(value, { maxLength: 2 }), { seed: 1, numRuns: 500 });
  for (const period of periods) {
    const { pathname } = new URL(decodeURIComponent(periodPath('sales', period)), 'http://localhost');
    expect(periodOfSegment(matchRoute('/reports/:report/periods/:period', pathname).period)).toEqual(period);
  }
  const files = new Set(periods.map((period) => fileOf(addressOf(periodPath('sales', period)))));
  expect(files.size).toBe(new Set(periods.map((period) => JSON.stringify(period))).size);
  for (const file of files) expect(file).toMatch(/^[a-z0-9_-]{1,150}\.html$/);
});

test('a share has the sign of its change, and a small one is not shown as none', () => {
  const shares = [
    ['5', '-50'],
    ['-1', '3'],
    ['0.01', '1000'],
    ['1', '0'],
  ].map(([change, from]) => percentChange(change, from));
  expect(shares).toEqual(['+10.0%', '-33.3%', 'under 0.1%', undefined]);
});

test('sums of decimals equal those of PostgreSQL', async () => {
  const { sql } = await testProject();
  const terms = fc.array(fc.stringMatching(/^-?\d{1,25}(\.\d{1,6})?$/), { maxLength: 4 });
  const cases = fc.sample(fc.tuple(terms, terms), { seed: 1, numRuns: 200 });
  const expressions = cases.map(([added, taken]) =>
    ['0', ...added.map((term) => `+ numeric '${term}'`), ...taken.map((term) => `- numeric '${term}'`)].join(' '),
  );
  expect([cases.map(([added, taken]) => exactSum(added, taken))]).toEqual(
    await sql(`select ${expressions.join(', ')}`),
  );
});

test('only the names that nobody vouched for are marked', () => {
  const [ana, ben] = [
    { name: 'ana', verified: true },
    { name: 'ben', verified: false },
  ];
  expect([[ana], [ben], [ana, ben]].map(unverifiedLabel)).toEqual([
    undefined,
    'Name not verified',
    'Name not verified: ben',
  ]);
  expect(unverifiedSentence([ana])).toBeUndefined();
  expect(unverifiedSentence([ana, ben])).toMatch(/^The name ben is not verified: .* one person could have signed/);
});
