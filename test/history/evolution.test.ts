import { expect, it } from 'vitest';
import { evolve, firstColumns } from '../../lib/history/evolution.js';

const columns = (...definitions: string[]) =>
  definitions.map((definition) => ({ name: definition.split(' ')[0], type: definition.split(' ')[1] }));
const evolved = (stored: string[], wanted: string[], renamed = {}) =>
  evolve(firstColumns(columns(...stored)), columns(...wanted), { timezone: 'UTC', renamed });

it('keeps a column that leaves, and widens but never narrows one that stays', () => {
  expect(evolved(['a integer', 'b bigint', 'c text'], ['a bigint', 'b integer', 'd date']).columns).toEqual([
    { id: 1, name: 'a', type: 'bigint', fed: true },
    { id: 2, name: 'b', type: 'bigint', fed: true },
    { id: 3, name: 'c', type: 'text', fed: false },
    { id: 4, name: 'd', type: 'date', fed: true },
  ]);
});

it('joins a column into the one that has its later name, which then holds both types', () => {
  const { joins, operations } = evolved(['a numeric', 'b integer'], ['c integer'], { a: 'b', b: 'c' });
  expect(joins).toMatchObject([{ from: { id: 1, name: 'a' }, into: { id: 2, name: 'c', type: 'numeric' } }]);
  expect(operations.map(({ op }) => op)).toEqual(['rename', 'retype']);
});

it('refuses renames that shift or swap the names of columns', () => {
  expect(() => evolved(['a text', 'b text'], ['b text', 'c text'], { a: 'b', b: 'c' })).toThrow('in two runs');
  expect(() => evolved(['a text', 'b text'], ['a text', 'b text'], { a: 'b', b: 'a' })).toThrow('swaps a and b');
});
