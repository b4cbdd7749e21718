import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { checkTable } from '../../lib/contracts/check-table.js';
import { columnsOfTable } from '../../lib/contracts/checks/columns.js';
import { translatePattern } from '../../lib/contracts/pattern.js';
import { sessionSettings } from '../../lib/database/settings.js';
import { json, sql } from '../../lib/database/sql.js';
import { contractText, readText } from '../support/contracts.js';
import { describeWithServer, openTestDatabase, type TestDatabase } from '../support/databases.js';

const settings = sessionSettings('UTC');
const clock = '2026-01-02T00:00:00Z';
let opened: TestDatabase;
const run = async (script: string) => (await opened.database.execute([script], { settings })).rows;

beforeAll(async () => {
  opened = await openTestDatabase();
  await run(`create schema app; create type mood as enum ('up', 'down'); create type pair as (a int, b text);
    create domain small as varchar(3); create domain smaller as small`);
});
afterAll(() => opened.close());

/** Checks app.t, made from a query, against an object. */
function report(query: string, object: object, top = {}, options = {}) {
  const text = contractText([{ name: 't', ...object }, ...(top.others ?? [])], { ...top, others: undefined });
  return reportOn(query, text, options);
}

async function reportOn(query: string, text: string, options = {}) {
  await run(`drop table if exists app.t cascade; create table app.t as ${query}`);
  const { contract, findings } = readText(text);
  if (!contract) throw new Error(JSON.stringify(findings));
  const relation = { schema: 'app', name: 't' };
  const subject = {
    contract,
    object: contract.objects[0],
    relation,
    columns: await columnsOfTable(opened.database, relation),
  };
  return checkTable(opened.database, subject, { settings, clock, ...options });
}

/** What became of the rules that read rows. */
async function outcomes(...given: Parameters<typeof report>) {
  const { rules } = await report(...given);
  return rules
    .filter(({ group }) => group !== 'structure')
    .map(({ outcome, value }) => `${outcome} ${value ?? ''}`.trim());
}

const column = (type: string, values: readonly (string | null)[]) =>
  sql`select value::text from jsonb_array_elements_text(${json(values)})`.text.replace(
    'value::text',
    `value::${type} as c`,
  );
const on = (fields: object) => ({ properties: [{ name: 'c', ...fields }] });

describe('structure', () => {
  const cases = [
    ['smaller', { logicalType: 'string', physicalType: 'varchar(3)' }, 'pass'],
    ['smaller', { physicalType: 'varchar(4)' }, 'fail'],
    ['varchar(3)', { physicalType: 'VARCHAR' }, 'pass'],
    ['text', { physicalType: 'varchar' }, 'fail'],
    ['mood', { logicalType: 'string', physicalType: 'mood' }, 'pass'],
    ['uuid', { logicalType: 'string', physicalType: 'string' }, 'warn'],
    ['int', { logicalType: 'string', physicalType: 'string' }, 'fail'],
    ['int', { logicalType: 'number', physicalType: 'int4' }, 'pass'],
    ['numeric(5)', { logicalType: 'integer', physicalType: 'decimal(5, 0)' }, 'pass'],
    ['numeric', { logicalType: 'integer' }, 'fail'],
    ['numeric(5,2)', { physicalType: 'numeric(5,3)' }, 'fail'],
    ['timestamptz', { logicalType: 'timestamp', physicalType: 'timestamp' }, 'warn'],
    ['timestamptz(3)', { physicalType: 'timestamp(3) with time zone' }, 'pass'],
    ['timestamptz', { logicalType: 'timestamp', logicalTypeOptions: { timezone: false } }, 'fail'],
    ['timestamp', { logicalType: 'date' }, 'fail'],
    ['pair', { logicalType: 'object' }, 'pass'],
    ['smaller[]', { logicalType: 'array', physicalType: 'ARRAY', items: { logicalType: 'string' } }, 'warn'],
    ['int[]', { logicalType: 'array', physicalType: 'int[]', items: { logicalType: 'integer' } }, 'pass'],
    ['int[]', { logicalType: 'array', items: { logicalType: 'string' } }, 'fail'],
    ['int[]', { logicalType: 'integer' }, 'fail'],
    ['jsonb', { logicalType: 'array' }, 'pass'],
  ] as const;

  it('accepts each type where the contract does', async () => {
    const query = `select ${cases.map(([type], at) => `null::${type} as c${at}`)}`;
    const { rules } = await report(
      query,
      { properties: cases.map(([, fields], at) => ({ name: `c${at}`, ...fields })) },
      {},
      { groups: ['structure'] },
    );
    expect(cases.map(([type, fields], at) => [type, fields, rules[at].outcome])).toEqual(cases);
  });

  it('fails an absent column once, and still runs the rules of the others', async () => {
    const quality = [{ metric: 'nullValues', mustBe: 0 }];
    const properties = [
      { name: 'Total', required: true, quality },
      { name: 'it\'s "x"', required: true },
    ];
    const { rules, code } = await report(`select 1 as total, 1 as "it's ""x""", 1 as annals_opened_by`, { properties });
    expect(code).toBe('structure_mismatch');
    expect(rules.map(({ rule, outcome }) => `${rule} ${outcome}`)).toEqual([
      'Total.present fail',
      'it\'s "x".type pass',
      'total.declared warn',
      'Total.required error',
      'it\'s "x".required pass',
      'Total.nullValues error',
    ]);
    expect(rules[0].message).toContain('Did you mean total?');
  });

  it('never passes when it checked nothing', async () => {
    expect((await report('select 1 as c', { quality: [{ type: 'text', description: 'Fine.' }] })).code).toBe(
      'rule_error',
    );
  });
});

describe('constraints', () => {
  it.each([
    ['real', 'number', { maximum: 0.1 }, ['0.1', null], ['0.11', 'NaN', 'Infinity']],
    ['numeric', 'number', { minimum: 0 }, ['0'], ['-0.000000000000000000001', 'NaN']],
    ['int', 'integer', { exclusiveMinimum: 0.5 }, ['1'], ['0']],
    ['float8', 'number', { multipleOf: 0.1 }, ['0.3'], ['0.35']],
    ['bigint', 'integer', { format: 'u8' }, ['0', '255'], ['256', '-1']],
    ['date', 'date', { exclusiveMaximum: '2026-01-01' }, ['2025-12-31'], ['2026-01-01']],
    [
      'timestamp',
      'timestamp',
      { maximum: '2026-01-01T00:00:00Z', defaultTimezone: 'Europe/Paris' },
      ['2026-01-01 01:00'],
      ['2026-01-01 01:01'],
    ],
    [
      'timestamptz',
      'timestamp',
      { minimum: '2026-01-01 00:00', defaultTimezone: 'Europe/Paris' },
      ['2025-12-31 23:00Z'],
      ['2025-12-31 22:59Z'],
    ],
    ['time', 'time', { minimum: '09:00' }, ['09:00'], ['08:59']],
    ['text', 'string', { maxLength: 2 }, ['😀é', ''], ['abc']],
    ['text', 'string', { pattern: '\\bb\\w$' }, ['a bc'], ['abc', 'bé']],
    ['text', 'string', { format: 'uuid' }, ['243C25E5-a081-43a9-aeab-6d5d5b6cb5e2'], ['243c25e5']],
    ['text', 'string', { format: 'email' }, ["o'neil+a@example.com"], ['a@b', 'a b@example.com', 'a@example.com\n']],
    ['text', 'string', { format: 'uri' }, ['https://example.com/a?b=%20#c', 'urn:a'], ['example.com', 'a:b c']],
    ['text', 'string', { format: 'hostname' }, ['a-b.example.com'], ['-a', 'a..b']],
    ['text', 'string', { format: 'ipv4' }, ['10.0.0.255'], ['10.0.0.256', '1.2.3']],
    [
      'text',
      'string',
      { format: 'ipv6' },
      ['::', '::1', 'a::', '1:2:3:4:5:6:7:8', '::ffff:1.2.3.4'],
      ['1::2::3', '1:2:3:4:5:6:7', ':::'],
    ],
    ['int[]', 'array', { minItems: 1 }, ['{1}', null], ['{}']],
    ['int[]', 'array', { uniqueItems: true }, ['{1,2}', '{}'], ['{1,2,1}']],
    ['json', 'array', { maxItems: 1 }, ['[1]'], ['[1,2]']],
    ['json', 'object', { minProperties: 1 }, ['{"a":1}', null], ['{}', '[1]']],
    ['jsonb', 'object', { required: ['a', 'b'] }, ['{"a":null,"b":1}', null], ['{"a":1}', '["a","b"]']],
  ])('counts the %s values that break %s %j', async (type, logicalType, logicalTypeOptions, good, bad) => {
    const { rules } = await report(column(type, [...good, ...bad]), on({ logicalType, logicalTypeOptions }));
    const cast = await run(`select c::text from (${column(type, bad)}) as bad`);
    expect(rules.at(-1)).toMatchObject({ outcome: 'fail', value: String(bad.length), samples: { rows: cast } });
  });

  it('checks the items and fields of JSON', async () => {
    const fields = [{ name: 'n', logicalType: 'integer', required: true, logicalTypeOptions: { minimum: 1 } }];
    const values = ['[{"n":1}]', '[]', null, '{}', '[1]', '[{"n":0}]', '[{"n":1.5},{"n":"x"}]', '[{"n":null}]'];
    const { rules } = await report(
      column('jsonb', values),
      on({ logicalType: 'array', items: { logicalType: 'object', properties: fields } }),
    );
    expect(rules.slice(1).map(({ rule, value }) => `${rule} ${value}`)).toEqual([
      'c.jsonType 1',
      'c[].type 1',
      'c[].n.required 2',
      'c[].n.type 1',
      'c[].n.minimum 1',
    ]);
  });

  it('lets no value pass the rules of its fields by being no object', async () => {
    const object = on({ properties: [{ name: 'n', logicalType: 'integer' }] });
    expect(await outcomes(column('jsonb', ['{"n":1}', '[{"n":"x"}]', 'null']), object)).toEqual(['fail 1', 'pass 0']);
  });

  it('runs the rules inside arrays and objects on each value there', async () => {
    const state = {
      name: 'state',
      quality: [
        { metric: 'invalidValues', arguments: { validValues: ['sent', 'lost'] }, mustBe: 0 },
        { metric: 'nullValues', unit: 'percent', mustBe: 0 },
        { type: 'sql', query: "select count(*) from {object} where {property} = 'sent'", mustBe: 0 },
        { type: 'custom', engine: 'soda', implementation: { type: 'no_invalid_values', valid_length: 4 } },
      ],
    };
    const fields = [
      state,
      { name: 'n', logicalType: 'integer', unique: true, relationships: [{ to: 't.id' }] },
      { name: 'day', logicalType: 'date', physicalType: 'date' },
      { name: 'code', physicalType: 'varchar(2)', primaryKey: true },
    ];
    const query = `select id, c::jsonb from (values
      (1, '[{"state": "sent", "n": 1, "day": "2026-01-31"}, {"state": "eaten", "n": 3, "code": "abc"}]'),
      (2, '[{"state": "sent", "n": 1.0}, {"n": 9, "day": "soon"}]'), (3, '[]'), (4, null)) as v (id, c)`;
    const items = { logicalType: 'object', properties: fields };
    const { rules } = await report(query, {
      properties: [
        { name: 'id', primaryKey: true },
        { name: 'c', logicalType: 'array', items },
      ],
    });
    const broken = rules.filter(({ outcome }) => outcome !== 'pass');
    expect(broken.map(({ rule, outcome, value }) => `${rule} ${value ?? outcome}`)).toEqual([
      'c[].day.format 1',
      'c[].code.maxLength 1',
      'c[].state.invalidValues 1',
      'c[].state.nullValues 25',
      'c[].state.sql 2',
      'invalid_count(c[].state) = 0 1',
      'c[].n → t.id 1',
      'c[].n.unique 1',
      'c[].code.primaryKey error',
    ]);
    expect(broken[2].samples).toEqual({ columns: ['id', 'c[].state'], rows: [['1', 'eaten']] });
  });

  it("checks the Data Contract Specification's digits and maps, and an enum in a native array", async () => {
    const fields = {
      price: { type: 'decimal', precision: 4, scale: 2 },
      ratio: { type: 'double', precision: 3 },
      stock: {
        type: 'map',
        keys: { type: 'int', maximum: 5 },
        values: { type: 'text', enum: ['low'], required: true },
      },
      moods: { type: 'array', items: { type: 'text', enum: ['up'] } },
    };
    const query = `select price, ratio::float8, stock::jsonb, moods::mood[] from (values
      (-99.990, 0.125, '{"5": "low"}', '{up,NULL}'), (100, 12.25, '{"6": "high"}', '{up,down}'),
      (0.001, 100, '{"x": null}', '{}')) as v (price, ratio, stock, moods)`;
    const head = { dataContractSpecification: '1.2.1', id: 'deal', info: { version: '1' } };
    const { rules } = await reportOn(query, JSON.stringify({ ...head, models: { t: { fields } } }));
    expect(rules.filter(({ outcome }) => outcome !== 'pass').map(({ rule, value }) => `${rule} ${value}`)).toEqual([
      'price.exclusiveMaximum 1',
      'price.multipleOf 1',
      'stock{keys}.type 1',
      'stock{keys}.maximum 1',
      'stock{values}.required 1',
      'ratio.precision 1',
      'stock{values}.invalidValues 1',
      'moods[].invalidValues 1',
    ]);
  });

  it('counts null parts and repeats of a key, and makes an error of a format that it does not know', async () => {
    const properties = [
      { name: 'a', primaryKey: true, primaryKeyPosition: 2, unique: true },
      {
        name: 'b',
        primaryKey: true,
        primaryKeyPosition: 1,
        logicalType: 'string',
        logicalTypeOptions: { format: 'isbn' },
      },
    ];
    const query = "select * from (values (1, 'x'), (1, 'x'), (1, 'x'), (2, null), (2, null)) as v (a, b)";
    const { rules } = await report(query, { properties });
    expect(rules.slice(2)).toMatchObject([
      { rule: 'a.primaryKey', outcome: 'pass' },
      { rule: 'a.unique', value: '2' },
      { rule: 'b.primaryKey', value: '2' },
      { rule: 'b.format', outcome: 'error' },
      { rule: 'primaryKey', value: '1', samples: { columns: ['b', 'a'], rows: [['x', '1']] } },
    ]);
  });
});

describe('quality rules', () => {
  it('measures the library metrics, with nulls in their lists', async () => {
    const quality = [
      { metric: 'nullValues' },
      { metric: 'missingValues', arguments: { missingValues: [null, 'n/a'] } },
      { metric: 'invalidValues', arguments: { validValues: [null, 'a', "it's\\"] } },
      { metric: 'invalidValues', arguments: { validValues: ['a', 'n/a'], pattern: '^.$' } },
      { metric: 'duplicateValues' },
      { metric: 'duplicateValues', unit: 'percent' },
    ].map((rule) => ({ ...rule, mustBe: 0 }));
    const query = column('text', ['a', 'a', 'a', null, null, '', 'n/a', "it's\\"]);
    expect(await outcomes(query, on({ quality }))).toEqual([
      'fail 2',
      'fail 3',
      'fail 2',
      'fail 3',
      'fail 1',
      'fail 12.5',
    ]);
  });

  it('compares listed values in the type of the column, and groups json', async () => {
    const among = (validValues: unknown[]) =>
      on({ quality: [{ metric: 'invalidValues', arguments: { validValues }, mustBe: 0 }] });
    expect(await outcomes(column('numeric(3,2)', ['1', '2']), among([1, 'N/A']))).toEqual(['fail 1']);
    expect(await outcomes(column('boolean', ['t', 'f']), among([true]))).toEqual(['fail 1']);
    expect(await outcomes(column('mood', ['up']), among(['sideways', 'up']))).toEqual(['pass 0']);
    expect(await outcomes(column('json', ['{"a":1}', '{ "a": 1 }']), on({ unique: true }))).toEqual(['fail 1']);
  });

  it('never rounds a percentage, and passes it when there are no rows', async () => {
    const limits = [{ mustBeLessOrEqualTo: 33.333333333333 }, { mustBeLessThan: 33.333333333334 }];
    const object = on({ quality: limits.map((limit) => ({ metric: 'nullValues', unit: 'percent', ...limit })) });
    expect(await outcomes(column('int', ['1', '2', null]), object)).toEqual([
      'fail 33.3333333333',
      'pass 33.3333333333',
    ]);
    expect((await report(column('int', []), object)).rules[1]).toMatchObject({
      outcome: 'pass',
      message: 'No rows are in scope.',
    });
  });

  it('gives each operator its meaning at the bound', async () => {
    const passes = { mustBe: 2, mustBeGreaterOrEqualTo: 2, mustBeLessOrEqualTo: 2, mustBeBetween: [2, 3] };
    const fails = { mustNotBe: 2, mustBeGreaterThan: 2, mustBeLessThan: 2, mustNotBeBetween: [1, 2] };
    const quality = Object.entries({ ...passes, ...fails }).map(([key, value]) => ({
      metric: 'rowCount',
      [key]: value,
    }));
    expect(await outcomes(column('int', ['1', '2']), { quality })).toEqual([
      ...Array(4).fill('pass 2'),
      ...Array(4).fill('fail 2'),
    ]);
  });

  it('runs each SQL rule by itself and read-only, and makes an error of any answer but one number', async () => {
    const cases = [
      ['select count(*) from {object} where {property} = 1;', 'pass 1'],
      [`select count("$\{column}") from $\{schema}.'{table}' where '{a,b}' ~ '\\w{1}' -- end`, 'pass 1'],
      ['select true from t', 'pass 1'],
      ['select 1.0000000000000000000001', 'fail 1.0000000000000000000001'],
      ...[
        'null::int',
        '1 where false',
        '1, 1',
        '1 as a, 1 as a',
        'generate_series(1, 2)',
        "'1'::text",
        "'NaN'::float",
        '1 / 0',
        'nope',
        '1; select 1',
      ].map((rest) => [`select ${rest}`, 'error']),
      ['delete from t returning 1', 'error'],
      ["select nextval('counter')", 'error'],
      ['select count(*) from t', 'pass 1'],
    ];
    await run('create sequence app.counter');
    const found = await outcomes(
      'select 1 as c',
      on({ quality: cases.map(([query]) => ({ type: 'sql', query, mustBe: 1 })) }),
    );
    expect(cases.map(([query], at) => [query, found[at]])).toEqual(cases);
  });

  it('counts repeats exactly where hashes are alike, or the type has none', async () => {
    expect(await outcomes(column('numeric', ['1', '-1', null, null]), on({ unique: true }))).toEqual(['pass 0']);
    expect(await outcomes(column('numeric', ['1.0', '1.00', '2']), on({ unique: true }))).toEqual(['fail 1']);
    expect(await outcomes(column('bit(1)[]', ['{1}', '{0}', '{0}']), on({ unique: true }))).toEqual(['fail 1']);
  });

  it('lets one broken rule of the shared scan end alone', async () => {
    const object = on({ logicalType: 'date', required: true, logicalTypeOptions: { minimum: 'soon' } });
    expect(await outcomes(column('date', ['2026-01-01', null]), object)).toEqual(['fail 1', 'error']);
  });

  it('measures freshness from the clock, and fails without a time', async () => {
    const slaProperties = [
      { property: 'latency', value: 1, unit: 'd', element: 't.c' },
      { property: 'Freshness', value: 'PT23H59M', element: 'c' },
      { property: 'retention', value: 3, unit: 'y' },
    ];
    expect(await outcomes(column('date', ['2025-01-01', '2026-01-01']), on({}), { slaProperties })).toEqual([
      'pass 86400',
      'fail 86400',
      'info',
    ]);
    expect(await outcomes(column('timestamptz', [null]), on({}), { slaProperties })).toEqual(['fail', 'fail', 'info']);
    const inTokyo = on({ logicalType: 'timestamp', logicalTypeOptions: { defaultTimezone: 'Asia/Tokyo' } });
    expect((await outcomes(column('timestamp', ['2026-01-02 08:59:59.5']), inTokyo, { slaProperties }))[0]).toBe(
      'pass 0.5',
    );
  });

  it('counts the orphans of a relationship, and errs without the parent', async () => {
    const properties = [{ name: 'a' }, { name: 'b' }];
    const object = {
      properties,
      relationships: [{ from: ['t.a', 't.b'], to: ['p.a', 'p.b'] }],
      quality: [{ type: 'custom', engine: 'soda', implementation: '- values in (a, b) must exist in p (a, b)' }],
    };
    const given = [
      'select * from (values (1, 1), (1, 2), (1, null), (null, null)) as v (a, b)',
      object,
      { others: [{ name: 'p', properties }] },
    ] as const;
    expect(await outcomes(...given)).toEqual(['error', 'error']);
    await run('create table app.p as select 1 as a, 1 as b');
    expect(await outcomes(...given)).toEqual(['fail 2', 'fail 1']);
  });
});

describe('Soda', () => {
  const query =
    "select * from (values (1, 'a', date '2026-01-01'), (2, 'a', null), (-9, 'n/a', null), (5, null, null)) as v (n, s, d)";
  const soda = (...implementations: unknown[]) => ({
    quality: implementations.map((implementation) => ({ type: 'custom', engine: 'soda', implementation })),
  });

  it('runs SodaCL', async () => {
    const cases = [
      ['row_count between (4 and 5]', 'fail 4'],
      ['row_count: {warn: when > 1, fail: when > 9}', 'warn 4'],
      ['row_count: {warn: when > 1, fail: when not between 1 and 2}', 'fail 4'],
      ['missing_percent(s) < 50%: {missing values: [n/a]}', 'fail 50'],
      ['missing_count(s) = 3: {missing regex: "^[[:alpha:]]$"}', 'pass 3'],
      ['duplicate_percent(s) = 25', 'pass 25'],
      ['duplicate_count(n, s) = 0', 'pass 0'],
      ['invalid_count(n) = 0: {valid min: 0, valid max: 4}', 'fail 2'],
      ['invalid_count(s) = 0: {valid length: 1, missing values: [n/a]}', 'pass 0'],
      ['invalid_percent(s) = 0: {invalid values: [a], filter: n > 1}', 'fail 50'],
      ['min(n) > 0: {missing values: [-9]}', 'pass 1'],
      ['avg(n) = 1.5: {valid min: 0, valid max: 2}', 'pass 1.5'],
      ['sum(n) > 0: {filter: n > 100}', 'error'],
      ['max(s) > 0', 'error'],
      ['freshness(d) < 1d12h', 'pass 86400'],
      ['failed rows: {fail condition: n < 0}', 'fail 1'],
      ['failed rows: {fail query: "select * from t where n > 1"}', 'fail 2'],
      ['row_count > 0: {filter: nope}', 'error'],
      ['schema: {warn: {when forbidden column present: [d%]}}', 'warn 1'],
      [
        'schema: {fail: {when required column missing: [n, z], when wrong column type: {n: int4, s: date}, when wrong column index: {n: 0, s: 2}}}',
        'fail 3',
      ],
      ['var_pop(n) = 27.6875', 'pass 27.6875'],
      ['stddev(n) = 0: {valid values: [1, 2], filter: n = 1}', 'error'],
      ['percentile(n, 0.5) = 1', 'pass 1'],
      ['max_length(s) = 1', 'fail 3'],
      ['valid_count(s) = 2: {valid values: [a]}', 'pass 2'],
      ['invalid_count(s) = 0: {valid values: [a], include null: true}', 'fail 2'],
      ['invalid_count(n) = 0: {valid format: positive integer}', 'fail 1'],
      ['missing_count(d) = 0: {missing format: date inverse}', 'fail 4'],
      ['spread between 1 and 5: {spread expression: max(n) - min(n), filter: n > 0}', 'pass 4'],
      ['kinds: {kinds query: select count(distinct s) from t, warn: when > 1, fail: when > 2}', 'warn 2'],
      ['kinds = 2: {sorts query: select 2}', 'error'],
      ['freshness using d < 2d', 'pass 86400'],
      ['values in n must not exist in t n', 'fail 4'],
      ['row_count same as t: {filter: n > 0}', 'fail -1'],
      ['change for row_count < 5', 'error'],
      ['row_count', 'error'],
    ];
    const scoped = 'filter t [positive]:\n  where: n > 0\nchecks for t [positive]:\n  - row_count = 2: {filter: n < 5}';
    const found = await outcomes(
      query,
      soda(`checks for t:\n${cases.map(([line]) => `  - ${line}\n`).join('')}${scoped}`),
    );
    expect(cases.map(([line], at) => [line, found[at]])).toEqual(cases);
    expect(found.at(-1)).toBe('pass 2');
  });

  it('runs its contract keys, as text or as YAML', async () => {
    const object = soda(
      'type: duplicate_percent\ncolumns: [s]\nmust_be_less_than: 1.0',
      { type: 'row_count', must_be_between: [4, 9] },
      { type: 'no_duplicate_values', columns: ['n', 's'] },
      { type: 'no_invalid_values', column: 's', valid_values: ['a'] },
      { type: 'metric_expression', metric: 'top', expression_sql: 'max(n)', must_be: 5 },
    );
    expect(await outcomes(query, object)).toEqual(['fail 25', 'pass 4', 'pass 0', 'fail 1', 'pass 5']);
  });

  it('runs for each dataset, with variables and configurations', async () => {
    const implementation = {
      variables: { least: 5 },
      'configurations for T': { 'valid values for s': ['a'] },
      'for each dataset D': {
        datasets: ['%', 'exclude u%'],
        checks: [`row_count >= $\{least}`, 'invalid_count(s) = 0'],
      },
    };
    expect(await outcomes(query, soda(implementation))).toEqual(['fail 4', 'fail 1']);
  });

  it('tells the values of each format from others, and reads numbers in them', async () => {
    const cases = [
      ['integer', ' -12', '1.5'],
      ['negative decimal', '-,5', '0.5'],
      ['positive decimal point', '+1.5', '1,5'],
      ['percentage comma', '1,5 %', '1,5'],
      ['money point', '1,234.50 USD', '1.234,50 USD'],
      ['date eu', '31.01.2026', '01/31/2026'],
      ['date us', '1/31/26', '31/01/2026'],
      ['date iso 8601', '2026-10-31T23:59:00+02:00', '2026-13-01'],
      ['time 24h nosec', '23:59', '23:59:00'],
      ['time 12h', '11:59 PM', '13:00'],
      ['email', "é.o'neil+a@example.museum", 'a@example'],
      ['ip address', '10.0.0.1', '10.0.0.256'],
      ['phone number', '+1 (555) 010-0100', '555'],
      ['credit card number', '0000 0000 0000 0000', '00000000000000x'],
    ];
    const rows = sql`
      select value->>0 as format, c, c = value->>1 as good
      from jsonb_array_elements(${json(cases)}), unnest(array[value->>1, value->>2]) as c`.text;
    const checks = cases.flatMap(([format]) =>
      [true, false].map((good) => ({
        [`invalid_count(c) = ${Number(!good)}`]: {
          'valid format': format,
          filter: `format = '${format}' and good = ${good}`,
        },
      })),
    );
    const sums = ['money point', 'money comma'].map((format) => ({ 'sum(c) = 1234.5': { 'valid format': format } }));
    const found = await outcomes(rows, soda({ checks: [...checks, ...sums] }));
    expect(found).toEqual([...cases.flatMap(() => ['pass 0', 'pass 1']), 'pass 1234.5', 'pass 1234.5']);
  });
});

describe('patterns', () => {
  it('finds in PostgreSQL what ECMA-262 finds', async () => {
    const atom = fc.constantFrom(
      ...String.raw`a b é 😀 . \d \D \w \W \s \S \n \. \x61 \u00e9 [ab] [^a] [\d\s] [^\W_] [a-é] [\]\-] [] [^] (a|b) (?<n>ab?) (?:\d|)`.split(
        ' ',
      ),
    );
    const piece = fc.oneof(
      fc.tuple(atom, fc.constantFrom('', '', '*', '+?', '?', '{2}', '{1,}', '{0,300}')).map((parts) => parts.join('')),
      fc.constantFrom('^', '$', '\\b', '\\B', '|', '(?=a)', '(?!\\d)', '(?<=b)', '(?<!a)'),
    );
    const pattern = fc
      .array(piece, { maxLength: 3 })
      .map((pieces) => pieces.join(''))
      .filter((text) => text.split('<n>').length < 3);
    const letters = fc.string({ unit: fc.constantFrom(...'aabé1_ .-]\n\u00a0😀'), maxLength: 4 });
    const pairs = [
      ...fc
        .sample(fc.tuple(pattern, letters), { seed: 8, numRuns: 500 })
        .filter(([source, text]) => !(/\\B|\(\?<?!/.test(source) && text.includes('😀'))),
      ...[299, 300, 600, 601].map((length) => ['^a{300,600}$', 'a'.repeat(length)]),
    ];
    const translated = pairs.map(([source, text]) => [translatePattern(source).regex, text]);
    const found = await run(sql`select value->>1 ~ (value->>0) from jsonb_array_elements(${json(translated)})`.text);
    expect(pairs.filter(([source, text], at) => String(new RegExp(source, 'u').test(text)) !== found[at][0])).toEqual(
      [],
    );
  });
});

describeWithServer('on a server', () => {
  it('reads the table once for all column rules', async () => {
    const properties = [
      { name: 'a', primaryKey: true, unique: true, logicalType: 'integer', logicalTypeOptions: { minimum: 0 } },
      { name: 'b', required: true, quality: [{ metric: 'duplicateValues', unit: 'percent', mustBe: 0 }] },
    ];
    const scans = { type: 'sql', query: "select pg_stat_get_xact_numscans('t'::regclass)", mustBe: 1 };
    const { code, rowCount, rules } = await report('select n as a, n as b from generate_series(1, 50) as n', {
      properties,
      quality: [{ metric: 'rowCount', mustBe: 50 }, scans],
    });
    expect([code, rowCount, rules.at(-1).value]).toEqual([undefined, '50', '1']);
  });

  it('ends a slow rule at its timeout, and goes on', async () => {
    const quality = ['select 1 from pg_sleep(60)', 'select 1'].map((query) => ({ type: 'sql', query, mustBe: 1 }));
    expect(await outcomes('select 1 as c', { quality }, {}, { timeoutMs: 1500 })).toEqual(['error', 'pass 1']);
  });
});
