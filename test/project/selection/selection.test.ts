import { expect, it } from 'vitest';
import { UsageError } from '../../../lib/errors.js';
import type { Manifest } from '../../../lib/project/manifest.js';
import { selectNodes } from '../../../lib/project/selection/selection.js';

function node(kind: string, path: string, dependsOn: string[], rest: Record<string, unknown> = {}) {
  const steps = path
    .replace(/\.\w+$/, '')
    .split('/')
    .slice(1);
  const name = String(rest.name ?? steps.at(-1));
  const fqn = [rest.package ?? 'shop', ...steps.slice(0, -1), name];
  return [name, { id: name, kind, name, package: 'shop', path, fqn, tags: [], dependsOn, ...rest }];
}

const manifest = {
  project: 'shop',
  nodes: Object.fromEntries([
    node('source', 'models/sources.yml', [], { name: 'raw', sourceName: 'app' }),
    node('seed', 'seeds/rates.csv', [], { package: 'money' }),
    node('model', 'models/staging/stg_orders.sql', ['raw'], { materialized: 'view', tags: ['daily'] }),
    node('snapshot', 'snapshots/history.sql', ['stg_orders'], { tags: ['daily'], snapshot: { strategy: 'check' } }),
    node('model', 'models/marts/sales/totals.sql', ['history', 'rates'], { materialized: 'table' }),
    node('test', 'models/staging/schema.yml', ['stg_orders'], { name: 'unique_id', generic: 'unique' }),
    node('test', 'tests/agree.sql', ['stg_orders', 'rates']),
    node('report', 'annals.yml', ['totals'], { name: 'income' }),
    node('approvals', 'annals.yml', ['income'], { name: 'approved' }),
  ]),
} as unknown as Manifest;

const select = (selected: string, excluded = '') => selectNodes(manifest, { select: [selected], exclude: [excluded] });

it.each([
  ['', '', 'agree approved history income rates raw stg_orders totals unique_id'],
  ['history', '', 'history'],
  ['stg_orders', '', 'agree stg_orders unique_id'],
  ['history  rates', '', 'agree history rates'],
  ['history+', '', 'approved history income totals'],
  ['+history', '', 'agree history raw stg_orders unique_id'],
  ['1+history', 'resource_type:test', 'history stg_orders'],
  ['source:app+2', 'test_type:data', 'history raw stg_orders'],
  ['@history', 'resource_type:test', 'approved history income rates raw stg_orders totals'],
  ['tag:daily,resource_type:snapshot', '', 'history'],
  ['tag:d*', 'stg_orders', 'history'],
  ['stg_orders,test_type:generic', '', 'unique_id'],
  ['test_type:singular', '', 'agree'],
  ['test_name:unique', '', 'unique_id'],
  ['shop.marts', 'income', 'totals'],
  ['marts.*', 'approved', 'income totals'],
  ['marts.sales.totals', '', 'approved income totals'],
  ['*.tot[a-c]l?', 'income', 'totals'],
  ['stg_*', '', ''],
  ['sales', '', ''],
  ['./models/staging/', 'agree', 'stg_orders unique_id'],
  ['models\\marts', 'income', 'totals'],
  ['path:models/**/t*.sql', 'income', 'totals'],
  ['path:model', '', ''],
  ['history.sql file:rates', 'agree', 'history rates'],
  ['source:shop.app.raw', '', 'raw'],
  ['source:*.r*', '', 'raw'],
  ['raw', '', ''],
  ['package:money', '', 'agree rates'],
  ['resource_type:seed,package:this', '', 'agree'],
  ['config.materialized:view', 'test_type:data', 'stg_orders'],
  ['config.strategy:check', '', 'history'],
  ['income', '', 'approved income'],
  ['history+', 'totals', 'history'],
  ['exposure:x', '', ''],
])('selects %j less %j', (selected, excluded, ids) => {
  expect([...select(selected, excluded).ids].sort().join(' ')).toBe(ids);
});

it('suggests a pattern that reaches into folders', () => {
  expect(select('stg_*').warnings).toEqual([expect.stringContaining('Did you mean *.stg_*?')]);
});

it('warns of each criterion that matches nothing', () => {
  expect(select('histroy+ rates', 'tag:dialy').warnings).toEqual([
    'The selection criterion "histroy+" does not match any enabled nodes. Did you mean history?',
    'The selection criterion "tag:dialy" does not match any enabled nodes. Did you mean daily?',
  ]);
});

it.each([
  ['state:modified', '"state:"'],
  ['tags:daily', 'Did you mean tag?'],
  ['constructor:x', 'not supported'],
  ['result:error', 'not supported'],
  ['resource_type:models', 'Did you mean model?'],
  ['@history+', 'Keep one'],
  ['history, rates', 'empty part'],
  ['source:a.b.c.d', 'too many parts'],
])('refuses %s', (criterion, message) => {
  expect(() => select(criterion)).toThrow(UsageError);
  expect(() => select(criterion)).toThrow(message);
});
