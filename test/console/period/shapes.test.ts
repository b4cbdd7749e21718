import fc from 'fast-check';
import { strFromU8, unzipSync } from 'fflate';
import { expect, test } from 'vitest';
import { periodPath } from '../../../lib/history/console-paths.js';
import { sources, testProject } from '../../support/project.js';
import { periodReader } from './period-reader.js';

/** A report on each of these tables of `app`. */
async function reportsOn(reports: Record<string, object>, script: string) {
  const names = Object.keys(reports);
  const declared = names.map((name) => [name, { model: `fct_${name}`, ...reports[name] }]);
  const project = await testProject({
    files: {
      ...sources(...names),
      ...Object.fromEntries(
        names.map((name) => [
          `models/fct_${name}.sql`,
          `{{ config(materialized='table') }} select * from {{ source('app', '${name}') }}`,
        ]),
      ),
      'annals.yml': JSON.stringify({ reports: Object.fromEntries(declared) }),
    },
  });
  await project.sql(script);
  return project;
}

test('reports of any shape have their pages', async () => {
  const project = await reportsOn(
    {
      whole: {},
      parts: { period: ['year', 'region'], key: 'account', ignore: ['seen'] },
      bare: { period: 'month', key: 'item' },
    },
    `create table app.whole as select 60::money as cash, 6e21::float8 as huge, null::int as late, 1::numeric as odd, 0.3::float8 as noisy;
    create table app.parts as
    select 2024 as year, region, 4000 as account, 1500 as amount, 'old' as gone, 1 as seen from unnest('{a/b,NULL}'::text[]) as region;
    create table app.bare as select 'jan' as month, 'tea' as item;
    create table app.earlier as select 'jan' as month, 'jam' as item, timestamp '2020-01-01' as at`,
  );
  await project.annals('versions', 'bare', '--import', 'app.earlier', '--time', 'at');
  await project.annals('build');
  await project.sql(`
    update app.whole set cash = 1061, huge = 6.1e21, late = 3, odd = 'NaN', noisy = 0.1::float8 + 0.2::float8;
    alter table app.parts drop gone, add note json default '{"a": 1}';
    update app.parts set seen = 2;
    delete from app.parts where region is null`);
  await project.annals('build');
  const { open } = await periodReader(project);

  const whole = await open(periodPath('whole', []));
  expect(whole.text).toContain('cash in version 2 1,061.00 +1,001.00');
  expect(whole.rows('Changes')).toEqual([
    'odd|1|NaN|NaN|',
    'huge|6,000,000,000,000,000,000,000|6,100,000,000,000,000,000,000|+100,000,000,000,000,000,000|+1.7%',
    'cash|60.00|1,061.00|+1,001.00|+1,668.3%',
    'late|no value|3|+3|',
  ]);
  expect((await open(`${periodPath('whole', [])}/why`)).text).toContain('It reads the live source app.whole');

  const path = periodPath('parts', ['2024', 'a/b']);
  const parts = await open(path);
  expect(parts.text).toContain('Only version 1 has the column gone. Only version 2 has the column note.');
  expect(parts.rows('Changes')).toEqual(['4000|gone|old|no value||', '4000|note|no value|{"a": 1}||']);
  expect((await open(`${path}/rows?version=1`)).rows('Rows')).toEqual(['4000|1,500|old|1']);
  expect((await open(`${path}/rows?sort=note`)).rows('Rows')).toEqual(['4000|1,500|2|{"a": 1}']);

  const emptied = await open(periodPath('parts', ['2024', null]));
  expect(emptied.text).toContain('Version 2 has no rows');
  expect(emptied.rows('Changes')).toEqual([
    '4000|amount|1,500|Row removed|-1,500|-100.0%',
    '4000|gone|old|Row removed||',
  ]);
  expect(emptied.subjects[0].period).toEqual(['2024', null]);
  expect((await open(emptied.linkTo('Rows'))).text).toContain('This version has no rows');

  const bare = periodPath('bare', ['jan']);
  expect((await open(bare)).rows('Changes')).toEqual(['jam|||Row removed||', 'tea||Row added|||']);
  expect((await open(`${bare}/trail`)).rows('Versions')[1]).toContain('Imported');
  expect((await open(`${bare}/why`)).text).toContain('cannot be split');
});

test('rows without a key are paired as explain pairs them', async () => {
  const row = fc.tuple(fc.constantFrom("'a'", "'b'", "''", 'null'), fc.constantFrom('1', '1.0', '2', 'null'));
  const cases = fc.sample(fc.tuple(fc.array(row, { minLength: 1, maxLength: 4 }), fc.array(row, { maxLength: 4 })), {
    seed: 3,
    numRuns: 14,
  });
  const insert = (side: number) =>
    `insert into app.bag values ${cases.flatMap((pair, period) => pair[side].map((cells) => `(${period}, ${cells})`))}`;
  const project = await reportsOn(
    { bag: { period: 'n' } },
    `create table app.bag (n int, name text, amount numeric); ${insert(0)}`,
  );
  await project.annals('build');
  await project.sql(`truncate app.bag; ${insert(1)}`);
  await project.annals('build');
  const { open } = await periodReader(project);

  const { versions } = await project.annals('versions', 'bag');
  const changed = versions.filter(({ version }) => version === 2);
  expect(changed.length).toBeGreaterThan(10);
  for (const { period } of changed) {
    const { changes, added, removed } = await project.annals('explain', 'bag', period[0]);
    const { text } = await open(periodPath('bag', period));
    const counts = ['changed', 'added', 'removed'].map((kind) =>
      Number(new RegExp(`(\\d+) rows? ${kind}`).exec(text)?.[1] ?? 0),
    );
    const changedRows = new Set(changes.map(({ key }) => JSON.stringify(key))).size;
    expect(counts, JSON.stringify(cases[period[0]])).toEqual([changedRows, added.length, removed.length]);
  }
});

test('long lists are paged, sorted and filtered, and files come in parts that hold every row once', async () => {
  const project = await reportsOn(
    { long: { key: 'id' }, wide: { key: 'id' }, large: { key: 'id' } },
    `create table app.long as select id, id * 10 as amount, '0100' as code from generate_series(1, 120) as id;
    create table app.wide as
    select id, 12345678901234567.89 as amount, '=SUM(A1)' as formula, repeat('é"', 8000) as text from generate_series(1, 130) as id;
    create table app.large as select id, 1 as amount from generate_series(1, 20001) as id`,
  );
  await project.annals('build');
  await project.sql(`
    update app.long set amount = amount + case when id % 2 = 0 then id else -id end;
    update app.long set code = '0200' where id = 7;
    insert into app.long values (200, 5, null);
    update app.large set amount = 2 where id = 9`);
  await project.annals('build');
  const { open, download, workbook: sheetsOf } = await periodReader(project);
  const path = periodPath('long', []);

  const first = await open(path);
  expect(first.text).toContain('120 rows changed, 1 row added');
  // The report names no figures, so nothing is added up.
  expect(first.text).not.toContain('amount in version');
  expect(first.rows('Changes').slice(0, 2)).toEqual([
    '120|amount|1,200|1,320|+120|+10.0%',
    '119|amount|1,190|1,071|-119|-10.0%',
  ]);
  const lines = [first, await open(first.linkTo('Next')), await open(first.linkTo('Last'))].flatMap((page) =>
    page.rows('Changes'),
  );
  expect([lines.length, new Set(lines).size]).toEqual([122, 122]);
  expect((await open(first.linkTo('code'))).rows('Changes')).toEqual(['7|code|0100|0200||']);
  expect((await open(first.linkTo('Added'))).rows('Changes')).toEqual(['200|amount|Row added|5|+5|']);
  expect((await open(first.linkTo('id'))).rows('Changes')[2]).toMatch(/^3\|/);
  for (const q of ['1071', '1,071', '-119']) expect((await open(`${path}?q=${q}`)).rows('Changes'), q).toHaveLength(1);
  expect((await open(`${path}?kind=added&column=code`)).text).toContain('No change is of that kind');
  expect((await open(`${path}/rows?sort=amount&order=desc`)).rows('Rows')[0]).toBe('120|1,320|0100');
  expect((await download(first.linkTo('CSV'))).text).toMatch(/\n7,changed,code,,,,,0100,0200\n$/);

  const large = await open(periodPath('large', []));
  expect(large.rows('Changes')).toEqual([]);
  expect((await open(large.linkTo('See what changed'))).rows('Changes')).toEqual(['9|amount|1|2|+1|+100.0%']);

  const wide = await open(periodPath('wide', []));
  const listing = await open(wide.linkTo('CSV'));
  expect(listing.rows('Parts')).toEqual(['Part 1|1–109', 'Part 2|110–130']);
  const files = [await download(listing.linkTo('Part 1')), await download(listing.linkTo('Part 2'))];
  expect(files[0].fileName).toBe('wide-all-v1-part-1-of-2.csv');
  expect(files[0].bytes.length).toBeLessThan(3_600_000);
  expect(files[1].text).toMatch(/^\ufeffid,amount,formula,text\n110,12345678901234567.89,'=SUM\(A1\),"é""é/);
  const ids = files.flatMap(({ text }) => text.match(/^\d+/gm).map(Number));
  expect(ids).toEqual(Array.from({ length: 130 }, (_, index) => index + 1));

  const audit = await sheetsOf(wide.linkTo('Workbook for an auditor'));
  expect(Object.keys(audit)).toEqual(['Summary', 'Versions', 'Trail']);
  expect(audit.Summary).toContainEqual(['Left out', expect.stringContaining('Rows of version 1')]);

  const { bytes } = await download(`${wide.linkTo('Excel')}&part=2`);
  const workbook = Object.values(unzipSync(bytes))
    .map((part) => strFromU8(part))
    .join('');
  for (const part of ['<v>110</v>', '12345678901234567.89</t>', '=SUM(A1)</t>'])
    expect(workbook.includes(part), part).toBe(true);
  expect(workbook.includes('<f>')).toBe(false);
});

test('a month is closed across reports, however each spells it', async () => {
  const project = await reportsOn(
    {
      income: { period: 'month' },
      cash: { period: 'month', approvers: ['ana', 'ben'], quorum: 2 },
      stock: { period: ['site', 'day'] },
      daily: { period: 'day' },
    },
    `create table app.income as select unnest('{2024-01-01,2024-02-01}'::date[]) as month, 1000 as amount;
    create table app.cash as select unnest('{January 2024,December 2023}'::text[]) as month, 5 as amount;
    create table app.stock as select unnest('{north,south}'::text[]) as site, date '2024-01-31' as day, 7 as amount;
    create table app.daily as select unnest('{2024-01-01,2024-01-02}'::date[]) as day, 1 as amount`,
  );
  await project.annals('build');
  await project.annals('approve', 'income', '2024-01', '1', '--by', 'ben');
  await project.annals('approve', 'stock', 'north, 2024-01-31', '1', '--by', 'ben');
  await project.annals('reject', 'stock', 'south, 2024-01-31', '1', '--by', 'ben');
  await project.sql('update app.income set amount = 1200');
  await project.annals('build');
  const { open } = await periodReader(project);

  const closes = await open('/close');
  expect(closes.rows('Periods')).toEqual([
    'February 2024|Awaiting approval|0 of 1|income',
    'January 2024|Restated|1 of 4|cash, income, stock',
    'December 2023|Awaiting approval|0 of 1|cash',
    '2024-01-02|Awaiting approval|0 of 1|daily',
    '2024-01-01|Awaiting approval|0 of 1|daily',
  ]);
  const january = await open(closes.linkTo('January 2024'));
  expect(january.rows('Reports')[1]).toContain('amount 1,200 +200 since the approval');
  expect(january.subjects.map(({ report, period, version }) => [report, ...period, version].join(' '))).toEqual([
    'cash January 2024 1',
    'income 2024-01-01 2',
    'stock south 2024-01-31 1',
  ]);
  expect(january.html.match(/ checked>/g)).toHaveLength(2);

  await project.annals('approve', 'cash', 'January 2024', '1', '--by', 'ana');
  const limited = await periodReader(project, { maySign: (report) => report === 'cash' });
  expect((await limited.open('/close/2024-01')).text).toContain('None of these waits for your signature');
  expect((await open('/close/2031-01')).status).toBe(404);
});
