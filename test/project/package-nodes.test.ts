import { expect, it } from 'vitest';
import { renderRunHook } from '../../lib/project/operations.js';
import { emptyHost, manifestOf, oneLine, rendered } from '../support/project-templates.js';

const describing = (type: string) => `seeds: [{name: rates, config: {column_types: {code: ${type}}}}]`;
const files = {
  'dbt_project.yml': 'name: shop\nseeds: {money: {rates: {+enabled: false}}}\n',
  'seeds/rates.csv': 'code\n01\n',
  'dbt_packages/money/dbt_project.yml': 'name: money\n',
  'dbt_packages/money/seeds/rates.csv': 'code\n',
  'dbt_packages/money/seeds/rates.yml': describing('varchar'),
};

it.each([
  [{}, { code: 'varchar' }],
  [{ 'seeds/rates.yml': describing('text') }, { code: 'text' }],
  [{ 'dbt_project.yml': 'name: shop\nseeds: {money: {+schema: money}}\n' }, {}],
])("gives a node that replaces a package's the properties that it lacks: %j", async (changes, types) => {
  const { nodes } = await manifestOf({ ...files, ...changes });
  expect(nodes['seed.shop.rates']).toHaveProperty('columnTypes', types);
});

it('gives an end hook its results as mappings', async () => {
  const hook =
    "{% for result in results %}{{ result.to_dict().node.name }} {{ result.to_dict()['status'] }}{% endfor %}";
  const manifest = await manifestOf({
    'dbt_project.yml': `name: shop\non-run-end: "${hook}"`,
    'models/a.sql': 'select 1',
  });
  const outcomes = [{ id: 'model.shop.a', status: 'success', message: undefined, ms: 1 }];
  const hooks = await Promise.all(manifest.onRunEnd.map((one) => renderRunHook(manifest, one, emptyHost(), outcomes)));
  expect(hooks.map(({ sql }) => oneLine(sql))).toEqual(['a success']);
});

it('finds a relation, or names a new one', async () => {
  const host = emptyHost({ kindOf: async ({ name }) => (name === 'there' ? 'view' : undefined) });
  const text = `{% for name in ['there', 'absent'] %}
    {% set exists, relation = dbt.get_or_create_relation('db', 'app', name, 'table') %}{{ exists }} {{ relation.type }}
  {% endfor %}`;
  expect(await rendered(text, {}, host)).toBe('True view False table');
});
