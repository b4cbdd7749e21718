import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { planChecks } from '../../lib/contracts/checks/plan.js';
import { diffContracts } from '../../lib/contracts/diff/diff-contracts.js';
import { contractText, readText } from '../support/contracts.js';

function read({ top = {}, ...object }) {
  const file = readText(contractText({ name: 't', ...object }, top));
  if (!file.contract) throw new Error(JSON.stringify(file.findings));
  return file;
}

function classOf(before, after) {
  const { changes, breaking } = diffContracts(read(before), read(after));
  return breaking
    ? 'breaking'
    : changes.some(({ notice }) => notice)
      ? 'notice'
      : changes.length > 0
        ? 'harmless'
        : 'same';
}

const c = (fields = {}) => ({ properties: [{ name: 'c', ...fields }] });
const type = (physicalType: string) => c({ physicalType });
const number = (logicalTypeOptions: object) => c({ logicalType: 'integer', logicalTypeOptions });
const text = (logicalTypeOptions: object) => c({ logicalType: 'string', logicalTypeOptions });
const nulls = (fields: object) => c({ quality: [{ metric: 'nullValues', ...fields }] });
const valid = (...validValues: string[]) =>
  c({ quality: [{ metric: 'invalidValues', arguments: { validValues }, mustBe: 0 }] });
const query = (sql: string, description?: string) => ({
  quality: [{ type: 'sql', query: sql, description, mustBe: 0 }],
});
const soda = (...checks: unknown[]) => ({
  quality: [{ id: 'soda', type: 'custom', engine: 'soda', implementation: { checks } }],
});
const limits = (warn?: string) => soda({ row_count: { fail: 'when > 9', warn } });
const sla = (property: string, value: unknown, unit?: string) => ({
  ...c(),
  top: { slaProperties: [{ property, value, unit, element: 'c' }] },
});
const two = (a = {}, b = {}) => ({
  properties: [
    { name: 'a', ...a },
    { name: 'b', ...b },
  ],
});

describe('comparing contracts', () => {
  it.each([
    [{}, c(), 'harmless', 'breaking'],
    [c(), c({ physicalName: 'd' }), 'breaking', 'breaking'],
    [c(), c({ name: 'd', physicalName: 'c' }), 'harmless', 'harmless'],
    [c({ id: 'x' }), c({ id: 'x', name: 'd' }), 'breaking', 'breaking'],
    [{}, { physicalName: 'u' }, 'breaking', 'breaking'],
    [two(), two({ name: 'b' }, { name: 'a' }), 'harmless', 'harmless'],
    [c({ logicalType: 'integer' }), c({ logicalType: 'number' }), 'breaking', 'breaking'],
    [type('varchar(3)'), type('varchar(4)'), 'notice', 'breaking'],
    [type('varchar(3)'), type('text'), 'notice', 'breaking'],
    [type('integer'), type('bigint'), 'notice', 'breaking'],
    [type('int4'), type('INTEGER'), 'same', 'same'],
    [type('numeric(5,2)'), type('numeric(6,3)'), 'notice', 'breaking'],
    [type('numeric(5,2)'), type('numeric(5,3)'), 'breaking', 'breaking'],
    [type('timestamp'), type('timestamptz'), 'breaking', 'breaking'],
    [two(), two({ primaryKey: true }), 'notice', 'breaking'],
    [two({ primaryKey: true }), two({ primaryKey: true }, { primaryKey: true }), 'breaking', 'breaking'],
    [c(), c({ required: true }), 'notice', 'breaking'],
    [c(), c({ unique: true }), 'notice', 'breaking'],
    [number({ minimum: 0 }), number({ exclusiveMinimum: 0 }), 'notice', 'breaking'],
    [number({}), number({ maximum: 9 }), 'notice', 'breaking'],
    [number({ multipleOf: 2 }), number({ multipleOf: 4 }), 'notice', 'breaking'],
    [number({ format: 'i16' }), number({ format: 'u8' }), 'notice', 'breaking'],
    [text({ maxLength: 10 }), text({ maxLength: 9 }), 'notice', 'breaking'],
    [text({ pattern: 'a' }), text({ pattern: 'b' }), 'breaking', 'breaking'],
    [
      c({ logicalType: 'array', items: {} }),
      c({ logicalType: 'array', items: { required: true } }),
      'notice',
      'breaking',
    ],
    [two(), two({ relationships: [{ to: 't.b' }] }), 'notice', 'breaking'],
    [c(), nulls({ mustBe: 0 }), 'notice', 'breaking'],
    [nulls({ mustBeLessThan: 5 }), nulls({ mustBe: 0 }), 'notice', 'breaking'],
    [nulls({ mustBeLessThan: 1 }), nulls({ mustBe: 0 }), 'same', 'same'],
    [nulls({ mustBeBetween: [1, 5] }), nulls({ mustBeBetween: [2, 6] }), 'breaking', 'breaking'],
    [nulls({ mustBe: 1 }), nulls({ mustBe: 1, unit: 'percent' }), 'breaking', 'breaking'],
    [nulls({ mustBe: 0, severity: 'warning' }), nulls({ mustBe: 0 }), 'notice', 'breaking'],
    [valid('a', 'b'), valid('a'), 'notice', 'breaking'],
    [valid('a', 'b'), valid('b', 'a'), 'same', 'same'],
    [query('select 0'), query('select 1 - 1'), 'breaking', 'breaking'],
    [query('select 0', 'One'), query('select 0', 'Two'), 'same', 'same'],
    [limits('when > 5'), limits('when > 4'), 'notice', 'breaking'],
    [limits(), limits('when > 4'), 'notice', 'breaking'],
    [soda('min(c) > 0'), soda('row_count > 0', 'min(c) > 0'), 'notice', 'breaking'],
    [soda('min(c) > 0'), soda({ 'min(c) > 0': { 'valid min': 1 } }), 'breaking', 'breaking'],
    [
      soda({ 'invalid_count(c) = 0': { 'valid length': 1, 'missing regex': 'n/a' } }),
      soda({ 'invalid_count(c) = 0': { 'valid length': 1 } }),
      'notice',
      'breaking',
    ],
    [sla('latency', 1, 'd'), sla('freshness', 'PT23H'), 'notice', 'breaking'],
    [sla('retention', 11, 'm'), sla('retention', 1, 'y'), 'harmless', 'breaking'],
    [sla('endOfLife', '2030-01-01'), sla('endOfLife', '2031-01-01T00:00:00Z'), 'harmless', 'breaking'],
    [c(), sla('latency', 1, 'd'), 'harmless', 'breaking'],
    [{}, { top: { id: 'other' } }, 'breaking', 'breaking'],
    [{}, { top: { status: 'retired' } }, 'breaking', 'harmless'],
    [c(), { ...c({ description: 'New.' }), top: { tags: ['a'], team: { name: 'Sales' } } }, 'harmless', 'harmless'],
    [{}, { top: { price: { priceAmount: 1 } } }, 'notice', 'notice'],
    [c(), c({ classification: 'secret' }), 'notice', 'notice'],
  ])('from %j to %j is %s, and back %s', (before, after, forth, back) => {
    expect([classOf(before, after), classOf(after, before)]).toEqual([forth, back]);
  });

  it.each([
    ['1.9.0', '1.10.0', false],
    ['9.0.0', '10.0.0', true],
    ['v1', 'v2', true],
    ['2.0.0', '1.0.0', false],
    ['spring', 'summer', false],
  ])('allows a break from %s to %s: %s', (from, to, allowed) => {
    expect(diffContracts(read({ ...c(), top: { version: from } }), read({ top: { version: to } })).allowed).toBe(
      allowed,
    );
  });
});

describe('what a comparison sees', () => {
  /** Each setting with values that all mean something else. The first leaves it out, where it can be left out. */
  const SETTINGS: Record<string, unknown[]> = {
    apiVersion: ['v3.1.0', 'v3.0.2'],
    strict: [undefined, true],
    latency: [undefined, 1, 2],
    ...Object.fromEntries(
      ['key', 'required', 'unique', 'uniqueItems', 'innerUnique', 'innerRequired'].map((name) => [
        name,
        [undefined, true],
      ]),
    ),
    ...Object.fromEntries(
      ['minimum', 'multipleOf', 'minLength', 'minItems', 'innerMinLength', 'keyLength'].map((name) => [
        name,
        [undefined, 1, 2],
      ]),
    ),
    ...Object.fromEntries(
      ['maximum', 'maxLength', 'maxItems', 'valid max', 'valid max length'].map((name) => [name, [undefined, 8, 9]]),
    ),
    ...Object.fromEntries(
      ['pattern', 'valid regex', 'invalid regex', 'missing regex'].map((name) => [name, [undefined, 'a', 'b']]),
    ),
    ...Object.fromEntries(
      ['invalid values', 'missing values', 'innerEnum', 'mapEnum'].map((name) => [name, [undefined, [1], [1, 2]]]),
    ),
    ...Object.fromEntries(
      ['valid format', 'invalid format', 'missing format', 'format'].map((name) => [
        name,
        [undefined, 'email', 'uuid'],
      ]),
    ),
    'valid values': [[1], [1, 2]],
    'include null': [undefined, true],
    physicalType: [undefined, 'int4', 'bigint'],
    parent: [undefined, 't.n', 't.s'],
    severity: [undefined, 'warning'],
    metric: ['invalid_count', 'invalid_percent', 'valid_count', 'max_length'],
    fail: ['when > 8', 'when > 9', 'when < 1'],
    warn: [undefined, 'when > 3', 'when > 4'],
    filter: [undefined, 'n > 0', 'n > 1'],
    expression: ['max(n)', 'min(n)'],
    fraction: [0.5, 0.9],
    exist: ['exist', 'not exist'],
    sameAs: ['p', 'q'],
    needed: [['n'], ['n', 'z']],
  };
  const COLUMNS = Object.entries({
    n: 'integer',
    s: 'text',
    d: 'timestamp without time zone',
    a: 'jsonb',
    m: 'jsonb',
  }).map(([name, type]) => ({ name, type, base: type, kind: 'plain' }));

  function contractWith(given) {
    const pick = (...names: string[]) => Object.fromEntries(names.map((name) => [name, given[name]]));
    const among = (validValues) => validValues && [{ metric: 'invalidValues', arguments: { validValues }, mustBe: 0 }];
    const string = (logicalTypeOptions: object) => ({ logicalType: 'string', logicalTypeOptions });
    const field = {
      name: 'f',
      unique: given.innerUnique,
      required: given.innerRequired,
      quality: among(given.innerEnum),
    };
    const valueKeys = Object.keys(SETTINGS).filter((name) => name.includes(' '));
    const checks = [
      { [`${given.metric}(n)`]: pick('warn', 'fail', 'filter', ...valueKeys) },
      { own: { 'own expression': given.expression, ...pick('warn', 'fail') } },
      { 'failed rows': { 'fail condition': 'n < 0', ...pick('warn', 'filter') } },
      { schema: { fail: { 'when required column missing': given.needed } } },
      `percentile(n, ${given.fraction}) > 0`,
      `values in (n) must ${given.exist} in p (n)`,
      `row_count same as ${given.sameAs}`,
    ];
    return read({
      top: {
        apiVersion: given.apiVersion,
        slaProperties: given.latency && [{ property: 'latency', value: given.latency, unit: 'd', element: 'd' }],
      },
      customProperties: given.strict && [{ property: 'strict', value: true }],
      properties: [
        {
          name: 'n',
          logicalType: 'integer',
          primaryKey: given.key,
          ...pick('required', 'physicalType'),
          logicalTypeOptions: pick('minimum', 'maximum', 'multipleOf'),
          relationships: given.parent && [{ to: given.parent }],
        },
        { name: 's', unique: given.unique, ...string(pick('minLength', 'maxLength', 'pattern', 'format')) },
        { name: 'd', logicalType: 'date' },
        {
          name: 'a',
          logicalType: 'array',
          logicalTypeOptions: pick('minItems', 'maxItems', 'uniqueItems'),
          items: { properties: [{ ...field, ...string({ minLength: given.innerMinLength }) }] },
        },
        {
          name: 'm',
          customProperties: [
            { property: 'mapKeys', value: string({ minLength: given.keyLength }) },
            { property: 'mapValues', value: { quality: among(given.mapEnum) } },
          ],
        },
      ],
      quality: [{ ...soda(...checks).quality[0], severity: given.severity }],
    });
  }

  function sqlOf({ contract }) {
    const columns = [...COLUMNS, { ...COLUMNS[0], name: 'undeclared' }];
    const checked = { contract, object: contract.objects[0], relation: { schema: 'app', name: 't' }, columns };
    return JSON.stringify(planChecks(checked, {}));
  }

  it.each(Object.keys(SETTINGS))('is every edit of %s, which changes what is run, and one way it breaks', (name) => {
    const settings = fc.record(
      Object.fromEntries(Object.entries(SETTINGS).map(([key, values]) => [key, fc.constantFrom(...values)])),
    );
    const edit = fc.shuffledSubarray(SETTINGS[name], { minLength: 2, maxLength: 2 });
    fc.assert(
      fc.property(settings, edit, (given, values) => {
        const [before, after] = values.map((value) => contractWith({ ...given, [name]: value }));
        expect(sqlOf(before)).not.toBe(sqlOf(after));
        const [forth, back] = [diffContracts(before, after), diffContracts(after, before)];
        expect([forth.changes.length > 0, back.changes.length > 0, forth.breaking || back.breaking]).toEqual([
          true,
          true,
          true,
        ]);
      }),
      { seed: 15 + Object.keys(SETTINGS).indexOf(name), numRuns: 4, endOnFailure: true },
    );
  });
});
