import { expect, it } from 'vitest';
import { selectNodes } from '../../../lib/project/selection/selection.js';
import type { IndirectSelection } from '../../../lib/project/selection/selector.js';
import { manifestOf } from '../../support/project-templates.js';

const FILES = {
  'models/a.sql': "{{ config(tags='night shift', meta={'owner': 'ops', 'pii': true}) }} select 1",
  'models/marts/b.sql': "select * from {{ ref('a') }}",
  'models/marts/c.sql': "select * from {{ ref('b') }}",
  'models/described/schema.yml':
    'groups: [{name: finance, owner: {name: team}}]\nmodels:\n  - {name: b, config: {group: finance}}\n',
  'tests/of_b.sql': "select * from {{ ref('b') }}",
  'tests/of_a_and_b.sql': "select * from {{ ref('a') }}, {{ ref('b') }}",
  'tests/of_b_and_c.sql': "select * from {{ ref('c') }}, {{ ref('b') }}",
  'annals.yml': 'reports:\n  income: {model: c}\n',
};

async function selected(files: Record<string, string>, select: string, indirectSelection?: IndirectSelection) {
  const manifest = await manifestOf({ ...FILES, ...files });
  const { ids } = selectNodes(manifest, { select: [select], exclude: [], indirectSelection });
  return [...ids]
    .map((id) => manifest.nodes[id]?.name)
    .sort()
    .join(' ');
}

const selectors = (...items: unknown[]) => ({ 'selectors.yml': JSON.stringify({ selectors: items }) });

it.each<[string, IndirectSelection, string]>([
  ['b', 'eager', 'b of_a_and_b of_b of_b_and_c'],
  ['b', 'buildable', 'b of_a_and_b of_b'],
  ['b', 'cautious', 'b of_b'],
  ['a b', 'cautious', 'a b of_a_and_b of_b'],
  ['b,test_type:singular', 'cautious', 'of_b'],
  ['b', 'empty', 'b'],
  ['models/described/schema.yml', 'empty', 'b'],
  ['models/described', 'empty', ''],
  ['config.meta.owner:ops', 'empty', 'a'],
  ['config.meta.pii:True', 'empty', 'a'],
  ['config.constructor.name:Object', 'empty', ''],
  ['group:finance', 'empty', 'b'],
])('selects %s under %s', async (select, mode, names) => {
  expect(await selected({}, select, mode)).toBe(names);
});

it("takes the mode from the project's flags", async () => {
  const files = { 'dbt_project.yml': 'name: shop\nflags: {indirect_selection: cautious}\n' };
  expect(await selected(files, 'b')).toBe('b of_b');
});

it.each([
  ['a c', 'a c income of_a_and_b of_b_and_c'],
  [{ tag: 'night shift' }, 'a of_a_and_b'],
  [{ method: 'fqn', value: 'a', children: true, children_depth: 1, indirect_selection: 'empty' }, 'a b of_a_and_b'],
  [{ method: 'fqn', value: 'c', parents: true, exclude: ['resource_type:test', 'income'] }, 'a b c'],
  [{ union: ['marts', { exclude: [{ method: 'selector', value: 'other' }] }] }, 'b of_a_and_b of_b'],
  [{ intersection: ['+b', { union: ['a', 'c'] }, 'resource_type:model'] }, 'a of_a_and_b of_b_and_c'],
])('reads the selector %j', async (definition, names) => {
  const files = selectors({ name: 'mine', definition }, { name: 'other', definition: 'c' });
  expect(await selected(files, 'selector:mine')).toBe(names);
});

it('applies the default selector only when nothing is selected', async () => {
  const files = selectors(
    { name: 'ci', definition: 'state:modified+' },
    { name: 'usual', default: "{{ (target.name != 'prod') | as_bool }}", definition: 'of_b' },
  );
  expect([await selected(files, ''), await selected(files, 'of_a_and_b')]).toEqual(['of_b', 'of_a_and_b']);
  await expect(selected(files, 'selector:ci')).rejects.toThrow('"state:"');
  await expect(selected(files, 'selector:usal')).rejects.toThrow('Did you mean usual');
});

it.each([
  [[{ name: 'x', definition: 'selector:x' }], 'refers to itself'],
  [[{ name: 'x' }], 'definition'],
  [[{ name: 'x', definition: { union: ['a'], exclude: ['b'] } }], 'Put exclude inside'],
  [['x', 'x'].map((name) => ({ name, definition: 'a' })), 'Two selectors'],
  [['x', 'y'].map((name) => ({ name, default: true, definition: 'a' })), 'both the default'],
])('refuses the selectors %j', async (items, message) => {
  await expect(selected(selectors(...items), 'selector:x')).rejects.toThrow(message);
});
