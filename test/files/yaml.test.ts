import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { UsageError } from '../../lib/errors.js';
import { validate } from '../../lib/files/validate.js';
import { indentContinuations } from '../../lib/files/yaml/source.js';
import { parseYaml } from '../../lib/files/yaml/yaml.js';

const read = (text: string) => parseYaml(text, 'f.yml');

describe('YAML as dbt reads it', () => {
  it.each([
    ['[yes, No, ON, off, y, n, tRue]', [true, false, true, false, 'y', 'n', 'tRue']],
    ['[2026-01-01, 2026-01-01 10:00:00]', ['2026-01-01', '2026-01-01 10:00:00']],
    ['[010, 089, 0x1f, 1_000, 1:30, -5]', [8, '089', 31, 1000, 90, -5]],
    ['[1e3, 1.0e+3, .5, 1.2.3, ~]', ['1e3', 1000, 0.5, '1.2.3', null]],
    ['[9007199254740993]', ['9007199254740993']],
    ['', null],
    ['\uFEFFa: |\r\n  x\r\n  y\r\n', { a: 'x\ny\n' }],
    ['a: "x"#note', { a: 'x' }],
    ["a:\n  b: \"one\ntwo\"\n  c: 'it''s\n  so'", { a: { b: 'one two', c: "it's so" } }],
    ['a:\n  b: [\n  "x]",\ny # ]\n]\n  c: 1', { a: { b: ['x]', 'y'], c: 1 } }],
  ])('reads %j', (text, value) => expect(read(text).value).toEqual(value));

  it('indents a value once when that does not mend it', () => {
    expect(indentContinuations("a: ['1,\n2]")).toBe("a: ['1,\n    2]");
  });

  it('keeps integers and floats apart in the exact value', () => {
    expect(read('[100, 100.0, 9007199254740993]').exactValue).toEqual([100n, 100, 9007199254740993n]);
  });

  it('merges with own keys first, then earlier mappings', () => {
    const { value, lineOf } = read('a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc:\n  x: 3\n  <<: [*a, *b]');
    expect(value).toMatchObject({ c: { x: 3, y: 1, z: 2 } });
    expect([lineOf(['c', 'x']), lineOf(['c', 'z']), lineOf(['c', 'absent']), lineOf([])]).toEqual([4, 2, 3, undefined]);
  });

  it('takes the last of two equal keys, and says so', () => {
    expect(read('a: 1\na: 2')).toMatchObject({ value: { a: 2 }, warnings: [expect.stringContaining('f.yml:2')] });
  });

  it('treats __proto__ as a key', () => {
    expect(Object.entries(read('__proto__: {a: 1}').value as object)).toEqual([['__proto__', { a: 1 }]]);
  });

  const levels = Array.from({ length: 30 }, (_, n) => `l${n + 1}: &l${n + 1} [*l${n}, *l${n}]`);
  it.each([
    ['a tab', 'a:\n\tb: 1', /f.yml:2: .*tabs/],
    ['a Markdown fence', '```yaml\na: 1\n```', /f.yml:1: .*fence/],
    ['a no-break space', 'a:\u00a01\nb: 2', /f.yml:1: .*no-break/],
    ['bare Jinja', 'x: 1\na: {{ var("x") }}', /f.yml:2: .*quotes/],
    ['an open quote', 'a: "x\nb: 1\nc: "y"', /f.yml:1: .*closing/],
    ['an open list', 'a: [1,\nb: 2', /f.yml:2: /],
    ['an unknown alias', 'a: *b', /f.yml:1: \*b/],
    ['a circular alias', 'a: &a [*a]', /f.yml:1: \*a/],
    ['two documents', 'a: 1\n---\nb: 2', /f.yml:2: .*second/],
    ['multiplying aliases', `l0: &l0 x\n${levels.join('\n')}`, /million values/],
    ['deep brackets', '['.repeat(100_000), /100 levels/],
    ['deep dashes', `${'- '.repeat(50_000)}x`, /100 levels/],
    ['a huge file', '#'.repeat(9_000_000), /8 MiB/],
  ])('refuses %s', (_, text, message) => {
    expect(() => read(text)).toThrow(UsageError);
    expect(() => read(text)).toThrow(message);
  });
});

describe('validation', () => {
  const job = z.strictObject({
    schedule: z.string(),
    command: z.enum(['build', 'run']).optional(),
    select: z.union([z.string(), z.array(z.string())]).optional(),
    threads: z.number().min(1, 'must be at least 1').optional(),
  });
  const check = (text: string, secret = false) => {
    const { value, lineOf } = read(`jobs:\n  - ${text}`);
    return validate(z.object({ jobs: z.array(job) }), value, { file: 'f.yml', lineOf, secret });
  };

  it('returns the parsed value', () => expect(check('schedule: x')).toEqual({ jobs: [{ schedule: 'x' }] }));

  it.each([
    [
      'shedule: x',
      'f.yml:2: Unknown key "shedule" in jobs[0]. Did you mean schedule?\nf.yml:2: jobs[0].schedule is missing.',
    ],
    ['schedule: 5', 'f.yml:2: jobs[0].schedule must be text, not 5. Put it in quotes.'],
    [
      'schedule: x\n    command: biuld',
      'f.yml:3: jobs[0].command must be build or run, not "biuld". Did you mean build?',
    ],
    ['schedule: x\n    select: {a: 1}', 'f.yml:3: jobs[0].select must be text or a list, not a mapping.'],
    ['schedule: x\n    select:\n      - a\n      - []', 'f.yml:5: jobs[0].select[1] must be text, not a list.'],
    ['schedule: x\n    threads: 0', 'f.yml:3: jobs[0].threads must be at least 1.'],
  ])('explains %j', (text, message) => expect(() => check(text)).toThrow(message));

  it('can leave values out', () => expect(() => check('schedule: 12345', true)).toThrow('must be text. Put'));
});
