import { describe, expect, it } from 'vitest';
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
