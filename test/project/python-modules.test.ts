import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { UTC } from '../../lib/project/python/datetime.js';
import { pythonModules } from '../../lib/project/python/modules.js';
import { outcomeOf } from '../jinja/helpers.js';
import { describeWithPython, PYTHON } from '../support/needs.js';
import { rendered } from '../support/project-templates.js';

const PRELUDE = '{% set d = modules.datetime %}{% set re = modules.re %}{% set it = modules.itertools %}';

/** Each expression, and what Python prints for it. */
const CASES = [
  [
    "run_started_at.strftime('%Y-%m-%d %H:%M:%S.%f %z %a %B %j %-d %y %I%p %U %W %G-%V %%')",
    '2026-01-01 00:00:00.000000 +0000 Thu January 001 1 26 12AM 00 00 2026-01 %',
  ],
  ['run_started_at - d.timedelta(days=1, microseconds=1)', '2025-12-30 23:59:59.999999+00:00'],
  ["run_started_at.replace(month=3, tzinfo=none).isoformat(timespec='milliseconds')", '2026-03-01T00:00:00.000'],
  ['run_started_at.astimezone(d.timezone(d.timedelta(hours=-5.5)))', '2025-12-31 18:30:00-05:30'],
  [
    '[run_started_at.date(), run_started_at.weekday(), run_started_at.timestamp()]',
    '[datetime.date(2026, 1, 1), 3, 1767225600.0]',
  ],
  ['d.date(2024, 3, 1) - d.date(2024, 2, 1)', '29 days, 0:00:00'],
  ['d.date(1, 1, 1) + d.timedelta(weeks=1)', '0001-01-08'],
  ['-d.timedelta(hours=1) * 3 / 2', '-1 day, 22:30:00'],
  ["d.datetime.strptime('5 Feb 99 1:02PM', '%d %b %y %I:%M%p')", '1999-02-05 13:02:00'],
  ["d.datetime.fromisoformat('2026-01-01T01:00+01:00') == run_started_at", 'True'],
  ['d.datetime.combine(d.date(2026, 1, 2), d.time(3, 4))', '2026-01-02 03:04:00'],
  ["'{:%Y%m}'.format(run_started_at)", '202601'],
  [String.raw`re.sub('(?P<a>\\w+)-(\\d)', '\\2.\\g<a>', 'é-1 b-2', count=1)`, '1.é b-2'],
  [String.raw`re.findall('(?i)(?s)(?#note)A.', 'a\n')`, String.raw`['a\n']`],
  [String.raw`re.findall('(?x) # a [ \n b # and a ] \n [#c]', 'b#bc')`, "['b#', 'bc']"],
  [String.raw`re.findall('(\\w)=(\\d)?', 'a=1 b=')`, "[('a', '1'), ('b', '')]"],
  [String.raw`re.split('\\s*([,\\_])\\s*', 'a , b_c')`, "['a', ',', 'b', '_', 'c']"],
  [
    "[re.match('b', 'ab'), re.search('(?i)B$', 'ab').span(), re.fullmatch('a|ab', 'ab').group()]",
    "[None, (1, 2), 'ab']",
  ],
  [String.raw`re.compile('\\b{x}  # y', re.X).sub('', 'a{x}') ~ re.escape('a.b-c')`, String.raw`aa\.b\-c`],
  ["it.product([1, 2], 'a') | list", "[(1, 'a'), (2, 'a')]"],
  ['it.combinations([1, 2, 3], 2) | list', '[(1, 2), (1, 3), (2, 3)]'],
  ['it.chain([1], [[2]]) | list', '[1, [2]]'],
  ["it.compress('abc', [1, 0, 1]) | list", "['a', 'c']"],
  ['[d.date(2024, 2, 1).timetuple().tm_yday, d.date.max.year]', '[32, 9999]'],
];

const ZONED = [
  "d.datetime.fromtimestamp(1, modules.pytz.timezone('Asia/Tokyo')).strftime('%c %Z')",
  "modules.pytz.timezone('Asia/Tokyo').localize(d.datetime(1, 1, 1, 1, 1, 1, 1)) + d.timedelta(1) / 2",
];

test.each(CASES)('%s', async (expression, expected) => {
  expect(await rendered(`${PRELUDE}{{ ${expression} }}`)).toBe(expected);
});

test.each([
  [
    "run_started_at.astimezone(modules.pytz.timezone('America/New_York')).strftime('%F %T %Z')",
    '2025-12-31 19:00:00 EST',
  ],
  ["modules.pytz.timezone('Europe/Paris').localize(d.datetime(2026, 7, 1))", '2026-07-01 00:00:00+02:00'],
  ["modules.pytz.timezone('Europe/Paris').localize(d.datetime(2026, 10, 25, 2, 30))", '2026-10-25 02:30:00+01:00'],
  ...[
    ['America/Chihuahua', 2020, 'MDT'],
    ['Asia/Amman', 2020, 'EEST'],
    ['Asia/Amman', 2024, '+03'],
    ['Asia/Famagusta', 2017, '+03'],
    ['Europe/Moscow', 2009, 'MSD'],
  ].map(([zone, year, name]) => [
    `modules.pytz.timezone('${zone}').localize(d.datetime(${year}, 7, 1)).strftime('%Z')`,
    `${name}`,
  ]),
  ['d.datetime.now() ~ " " ~ d.date.today()', '2026-01-01 00:00:00 2026-01-01'],
])('zones, and now as the clock of the run: %s', async (expression, expected) => {
  expect(await rendered(`${PRELUDE}{{ ${expression} }}`)).toBe(expected);
});

test.each([
  ['d.date(2026, 2, 30)', '30 is out of range for the day'],
  ["d.datetime.strptime('x', '%Y')", 'does not match'],
  ["re.match('(', '')", 'not a regular expression'],
  ["d.datetime.strptime('1 2', '%d %d')", 'has %d twice'],
  ["re.match('(a+)+$', 'a' * 50 ~ 'b')", 'took over 2 seconds'],
  ['it.product(range(2000), repeat=2)', 'over a million'],
])('refuses %s', async (expression, message) => {
  await expect(rendered(`${PRELUDE}{{ ${expression} }}`)).rejects.toThrow(message);
});

test('gives a result or a located error for any damaged call', async () => {
  const names = { run_started_at: UTC.at(0n), modules: pythonModules(0n) };
  const swaps = String.raw`( ) [ ] { } ^ $ * + ? | \\ % %d - , 0 -1 0.5 1e308 (10**400) none '' [] d.date.max`.split(
    ' ',
  );
  const edits = fc.array(fc.tuple(fc.nat(), fc.constantFrom('', ...swaps)), { minLength: 1, maxLength: 2 });
  const cases = fc.constantFrom(...CASES.map(([expression]) => expression), ...ZONED);
  let results = 0;
  for (const [source, changes] of fc.sample(fc.tuple(cases, edits), { seed: 3, numRuns: 8000 })) {
    const words = source.match(/\w+|./gs) ?? [];
    for (const [at, word] of changes) words[at % words.length] = word;
    if (typeof (await outcomeOf(`${PRELUDE}{{ ${words.join('')} }}`, names)) === 'string') results++;
  }
  expect(results).toBeGreaterThan(500);
});

describeWithPython('Python itself', () => {
  test('prints the same', () => {
    const script = `
import datetime, itertools, json, re, sys, jinja2
names = dict(d=datetime, re=re, it=itertools, run_started_at=datetime.datetime(2026, 1, 1, tzinfo=datetime.timezone.utc))
print(json.dumps([jinja2.Template('{{ %s }}' % text).render(names) for text in json.load(sys.stdin)]))`;
    const input = JSON.stringify(CASES.map(([expression]) => expression));
    expect(JSON.parse(execFileSync(PYTHON, ['-c', script], { input, encoding: 'utf8' }))).toEqual(
      CASES.map(([, text]) => text),
    );
  });
});
