import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { fromPlain, type HostFunction, iterate, ValueSet } from '../../lib/jinja/index.js';
import { suiteNeeding } from '../support/needs.js';
import { findProgram } from '../support/servers.js';
import { outcomeOf } from './helpers.js';

const PYTHON = process.env.ANNALS_TEST_PYTHON || findProgram('python3') || '';
const hasJinja = PYTHON && spawnSync(PYTHON, ['-c', 'import jinja2']).status === 0;
const describeWithJinja = suiteNeeding(hasJinja, 'a Python with Jinja2: set ANNALS_TEST_PYTHON');

const ORACLE = `
import copy, json, sys, jinja2
environment = jinja2.Environment(extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"], optimized=False)
given = json.load(sys.stdin.buffer)
def outcome(source):
    try:
        return environment.from_string(source).render(copy.deepcopy(given["data"]), set=set)
    except Exception:
        return None
json.dump([outcome(source) for source in given["sources"]], sys.stdout)
`;

const data = {
  xs: [3, 1, 2],
  s: 'Hello wOrld',
  d: { a: 1, b: 'two', n: null },
  rows: [
    { name: 'b', n: 2 },
    { name: 'A', n: 2 },
    { name: 'a', n: 1 },
  ],
};

function writtenCases() {
  const [, expressions, templates] = readFileSync(new URL('cases.txt', import.meta.url), 'utf8').split(/^## .*\n/m);
  return [
    ...expressions
      .trim()
      .split(/ ; |\n/)
      .map((expression) => `{{ ${expression} }}`),
    ...templates
      .trim()
      .split('\n')
      .map((line) => line.replaceAll('⏎', '\n').replaceAll('␍', '\r')),
  ];
}

function generatedCases() {
  const pick = (options: string) => fc.constantFrom(...options.split(' '));
  const shape = (parts: fc.Arbitrary<unknown>[], write: (...texts: unknown[]) => string) =>
    fc.tuple(...parts).map((texts) => write(...texts));
  const int = fc.integer({ min: -9, max: 12 }).map((value) => `(${value})`);
  const float = fc.integer({ min: -99999, max: 99999 }).map((value) => `(${(value / 1000).toFixed(3)})`);
  const bound = fc.oneof(int, fc.constant(''));
  const { number, any } = fc.letrec((tie) => ({
    number: fc.oneof(
      { maxDepth: 3 },
      fc.oneof(int, float, pick('true 1e17 2.5e-7 0.5 9007199254740993 123456789012345678901234567890')),
      shape([tie('number'), pick('+ - * / // %'), tie('number')], (a, operator, b) => `(${a} ${operator} ${b})`),
      shape([tie('number'), pick('abs int float round round(2) round(-1)')], (a, filter) => `(${a} | ${filter})`),
    ),
    any: fc.oneof(
      { maxDepth: 3 },
      fc.oneof(int, float, pick(`none true missing xs s d '' 'a,B' '12' "é'😀" [] (1,'a') ['b','A']`)),
      shape([tie('any'), pick('+ ~ == != < >= in and or'), tie('any')], (a, operator, b) => `(${a} ${operator} ${b})`),
      shape(
        [tie('any'), pick('length list string upper title trim first last sort join int max sum d(1) unique|list')],
        (a, filter) => `(${a} | ${filter})`,
      ),
      shape(
        [tie('any'), pick('string number iterable sequence mapping defined none')],
        (a, test) => `(${a} is ${test})`,
      ),
      shape([tie('any'), tie('any')], (a, b) => `[${a}, ${b}]`),
      shape([pick('xs s'), bound, bound, bound], (a, ...bounds) => `${a}[${bounds.join(':')}]`),
    ),
  }));
  const formatted = fc.oneof(
    shape(
      [pick('> + 012 <9 ^+11 014, #'), pick('f .0f .2f e .3e g .3g .1% d .4'), number],
      (flags, type, a) => `'{:${flags}${type}}'.format(${a})`,
    ),
    shape([pick('+ 08 -9 #'), pick('d s r f .1f .2e g .10g'), number], (flags, type, a) => `'%${flags}${type}' % ${a}`),
  );
  return fc
    .sample(fc.oneof(number, any, formatted), { seed: 1, numRuns: 3000 })
    .map((expression) => `{{ ${expression} }}`);
}

describeWithJinja("against Python's Jinja2", () => {
  it('gives the same text, or fails where it fails', async () => {
    const sources = [...writtenCases(), ...generatedCases()];
    const python = spawnSync(PYTHON, ['-W', 'ignore', '-c', ORACLE], {
      input: JSON.stringify({ data, sources }),
      encoding: 'utf8',
    });
    const expected: (string | null)[] = JSON.parse(python.stdout);
    const set: HostFunction = ([items]) => new ValueSet(iterate(items));
    const differences = [];
    for (const [index, source] of sources.entries()) {
      const names = Object.fromEntries(Object.entries(data).map(([name, value]) => [name, fromPlain(value)]));
      const ours = await outcomeOf(source, { ...names, set });
      if ((typeof ours === 'string' ? ours : null) !== expected[index])
        differences.push(`${source} gave ${ours}, not ${expected[index]}`);
    }
    expect(differences).toEqual([]);
    expect(expected.filter((text) => text !== null).length).toBeGreaterThan(sources.length * 0.7);
  });
});
