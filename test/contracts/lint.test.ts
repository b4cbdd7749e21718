import { describe, expect, it } from 'vitest';
import { secondsOf } from '../../lib/contracts/read/durations.js';
import { contractText, readText } from '../support/contracts.js';

const HEAD = 'apiVersion: v3.1.0\nkind: DataContract\nid: deal\nversion: 1.0.0\nstatus: active\n';
const said = (text: string) =>
  readText(text).findings.map(({ severity, line, message }) => `${line} ${severity}: ${message}`);
const onColumn = (fields: object) => ({ properties: [{ name: 'c', ...fields }] });
const rule = (fields: object) => onColumn({ quality: [fields] });
const soda = (implementation: string) => ({ quality: [{ type: 'custom', engine: 'soda', implementation }] });
const options = (logicalType: string, logicalTypeOptions: object) => onColumn({ logicalType, logicalTypeOptions });

describe('linting a contract', () => {
  it.each([
    [{ properties: [{ name: 'c' }, { name: 'c' }] }, /error: The name c is used twice/],
    [{ properties: [{ name: 'c' }, { name: 'd', physicalName: 'c' }] }, /error: The physical name c is used twice/],
    [rule({ description: 'fine' }), /error: .*neither a type nor a metric/],
    [rule({ query: 'select 1', mustBe: 1 }), /error: .*Add type: sql/],
    [rule({ metric: 'rowCount', mustBe: 1 }), /error: rowCount belongs to the object/],
    [{ quality: [{ metric: 'nullValues', mustBe: 0 }] }, /error: nullValues belongs to a property/],
    [rule({ type: 'text', metric: 'nullValues', mustBe: 0 }), /error: A text rule has no metric/],
    [rule({ metric: 'invalidValues', mustBe: 0 }), /error: .*Add arguments.validValues or pattern/],
    [rule({ metric: 'invalidValues', arguments: { validvalue: [] }, mustBe: 0 }), /error: .*Did you mean validValues/],
    [
      rule({ metric: 'invalidValues', arguments: { validValues: 'a' }, mustBe: 0 }),
      /error: validValues must be a list/,
    ],
    [{ quality: [{ metric: 'duplicateValues', mustBe: 0 }] }, /error: .*arguments.properties/],
    [rule({ metric: 'nullValues', mustBeBetween: [5, 1] }), /error: .*Write \[1, 5\]/],
    [rule({ metric: 'nullValues', mustBe: '0' }), /error: .*without quotes/],
    [rule({ metric: 'nullValues', mustbe: 0 }), /error: .*Did you mean mustBe\?/],
    [rule({ metric: 'nullValues' }), /error: The rule has no operator/],
    [rule({ metric: 'nullValues', mustBe: 0, unit: 'percnt' }), /error: .*Did you mean percent/],
    [{ quality: [{ metric: 'rowCount', mustBe: 1, unit: 'percent' }] }, /error: rowCount has no percentage/],
    [
      rule({ metric: 'nullValues', mustBe: 0, severity: 'warnin' }),
      /warning: .*so the rule blocks. Did you mean warning/,
    ],
    [{ quality: [{ type: 'sql', query: 'select {property}', mustBe: 0 }] }, /error: .*has no \{property\}/],
    [options('number', { minimum: 2, maximum: 1.5 }), /error: No value fits/],
    [options('number', { exclusiveMinimum: 2, maximum: 2 }), /error: No value fits/],
    [options('date', { minimum: '2026-02-01', maximum: '2026-01-01' }), /error: No value fits/],
    [options('string', { pattern: '(a' }), /error: .*no ECMA-262 regular expression/],
    [options('string', { pattern: '\\p{L}' }), /uncheckable: .*PostgreSQL cannot match/],
    [options('string', { enum: ['a'] }), /error: Unknown key "enum"/],
    [onColumn({ relationships: [{ to: 't.d' }] }), /error: .*no property has the name d/],
    [onColumn({ relationships: [{ to: 'far.c' }] }), /warning: .*no object has the name far/],
    [
      onColumn({ relationships: [{ to: 'gone.yaml#schema/a/properties/b' }] }),
      /error: .*gone.yaml is no valid contract/,
    ],
    [
      onColumn({ relationships: [{ to: 'https://example.com/a.yaml#schema/a/properties/b' }] }),
      /uncheckable: .*never fetched/,
    ],
    [{ ...onColumn({}), relationships: [{ from: ['t.c'], to: ['t.c', 't.c'] }] }, /error: .*Pair them/],
    [{ quality: [{ type: 'custom', engine: 'dbt', implementation: 'x' }] }, /uncheckable: .*cannot run the engine dbt/],
    [soda('- anomaly score for row_count < default'), /uncheckable: .*cannot run/],
    [soda('- invalid_count(c) = 0:\n    valid format: emial'), /uncheckable: .*no format "emial". Did you mean email/],
    [soda('checks for t: [row_count > 0]\nchecks for t: [row_count < 9]'), /error: .*also on line 1/],
    [options('string', { format: 'isbn' }), /uncheckable: The format isbn cannot be checked/],
    [soda('checks for other:\n  - row_count > 0'), /uncheckable: .*This object is t/],
  ])('finds the one fault of %j', (object, expected) => {
    expect(said(contractText({ name: 't', ...object }))).toEqual([expect.stringMatching(expected)]);
  });

  it('gives the line, in whatever way the file is at fault', () => {
    expect(said(`${HEAD}schema:\n  - name: t\n    properties:\n      - name: c\n        requird: true\n`)).toEqual([
      '10 error: Unknown key "requird" in schema[0].properties[0]. Did you mean required?',
    ]);
    expect(said(HEAD.replace('1.0.0', '1.0'))).toEqual(['4 error: version must be text, not 1. Put it in quotes.']);
    expect(said(HEAD.replace('v3.1.0', 'v2.2.2'))).toEqual([expect.stringMatching(/^1 error: ODCS 2/)]);
    expect(said(`${HEAD}id: other\nschema: [{name: t}]`)).toEqual(['6 error: "id" is also on line 3. Remove one.']);
    expect(said(`${HEAD}schema:\n\t- name: t`)).toEqual([expect.stringMatching(/^7 error: .*tabs/)]);
    expect(said(`${HEAD}__proto__: 1`)).toEqual([expect.stringMatching(/^6 error: Unknown key "__proto__"/)]);
    expect(said('')).toEqual([expect.stringContaining('no contract')]);
    expect(said(HEAD)).toEqual([expect.stringMatching(/warning: .*checks nothing/)]);
    const dcs =
      'dataContractSpecification: 1.2.0\nid: a\ninfo: {version: 1.0.0}\nmodels:\n  t:\n    fields:\n      c:\n';
    expect(said(`${dcs}        type: text\n        pattern: "("\n`)[1]).toMatch(/^9 error: The pattern/);
    expect(said(`${dcs}        $ref: '#/models/t'\n`).join()).toMatch(/error: .*holds itself/);
  });

  it('keeps numbers exact, and NO and 09:00 as text', () => {
    const { contract } = readText(`${HEAD}schema:
      - name: t
        properties:
          - name: c
            logicalType: number
            logicalTypeOptions: {maximum: 9007199254740993, minimum: 0.10000000000000000001}
            quality: [{metric: invalidValues, arguments: {validValues: [NO, 09:00, 010, null]}, mustBe: 0}]`);
    expect(contract?.objects[0]).toMatchObject({
      properties: [{ options: { maximum: '9007199254740993', minimum: '0.10000000000000000001' } }],
      rules: [{ check: { values: { validValues: ['NO', '09:00', '010'] } } }],
    });
  });

  it('reads ODCS 3.0 as 3.1, with a notice', () => {
    const column = (fields: object, apiVersion: string) =>
      readText(contractText({ name: 't', ...onColumn({ logicalType: 'integer', ...fields }) }, { apiVersion }));
    const old = column(
      {
        isNullable: false,
        isUnique: true,
        logicalTypeOptions: { minimum: 1, exclusiveMinimum: true, maximum: 9, exclusiveMaximum: false },
        quality: [
          { rule: 'duplicateCount', mustBeLessThan: 2 },
          { rule: 'validValues', validValues: [2] },
        ],
      },
      'v3.0.2',
    );
    const current = column(
      {
        required: true,
        unique: true,
        logicalTypeOptions: { exclusiveMinimum: 1, maximum: 9 },
        quality: [
          { metric: 'duplicateValues', mustBeLessThan: 2 },
          { metric: 'invalidValues', arguments: { validValues: [2] }, mustBe: 0 },
        ],
      },
      'v3.1.0',
    );
    expect(old.contract.objects).toEqual(current.contract.objects);
    expect(old.findings).toMatchObject([
      { severity: 'notice', message: expect.stringContaining('isNullable is required') },
    ]);
  });

  it('follows a relationship into another file, by ids', () => {
    const parent = contractText({
      id: 'p',
      name: 'p',
      physicalName: 'parents',
      properties: [{ id: 'k', name: 'k', physicalName: 'key' }],
    });
    const child = contractText({
      name: 't',
      ...onColumn({ relationships: [{ to: 'p.yaml#/schema/p/properties/k' }] }),
    });
    expect(readText(child, { 'p.yaml': parent }).contract?.objects[0].rules[0].check).toMatchObject({
      parent: { table: 'parents', columns: ['key'] },
    });
  });

  it.each([
    ['1.5', 'h', '5400'],
    ['0.1', 'seconds', '0.1'],
    ['10', 'm', '600'],
    ['1', 'y', '31536000'],
    ['P1DT30M', undefined, '88200'],
    ['1d12h', undefined, '129600'],
    ['0', 's', '0'],
    ['4', undefined, undefined],
    ['4', 'moons', undefined],
  ])('reads the duration %s %s', (value, unit, seconds) => {
    expect(secondsOf(value, unit)).toBe(seconds);
  });
});
