import { expect, it } from 'vitest';
import { emptyHost, rendered } from '../support/project-templates.js';

const result = {
  columns: [
    { name: 'id', type: 'integer' },
    { name: 'city', type: 'text' },
    { name: 'total', type: 'numeric' },
  ],
  rows: [
    ['1', 'Oslo', '10.50'],
    ['2', null, '9'],
    ['3', 'Bern, CH', '2'],
    ['4', 'Oslo', null],
  ],
};
const macros = { 'macros/m.sql': '{% macro is_even(row) %}{{ return(row.id is even) }}{% endmacro %}' };

function show(expression: string, log: (line: string) => void = () => {}) {
  const text = `{% if execute %}{% set t = run_query('table t') %}{{ ${expression} }}{% endif %}`;
  return rendered(text, macros, emptyHost({ runQuery: async () => result, log }));
}

it.each([
  ['t.where(is_even).columns[0].values()', '(2, 4)'],
  ['t.find(is_even).total', '9'],
  ['t.limit(1).find(is_even)', 'None'],
  ["t.order_by('total').columns.id.values()", '(3, 2, 1, 4)'],
  ["t.order_by(['city', 'id'], reverse=true).columns.id.values()", '(2, 4, 1, 3)'],
  ["t.select(['city', 'id']).rows[0].values()", "('Oslo', 1)"],
  ["t.exclude('city').column_names", "('id', 'total')"],
  ["t.rename({'id': 'n'}).rows[-1].n", '4'],
  ['t.limit(1, 3).columns[0].values()', '(2, 3)'],
  ["t.distinct('city').columns[0].values()", '(1, 2, 3)'],
  ["t.group_by('city').keys()", "('Oslo', None, 'Bern, CH')"],
  ["t.group_by('city')['Oslo'] | length", '2'],
  ['t.columns.city.values_sorted()', "['Bern, CH', 'Oslo', 'Oslo', None]"],
])('gives %s', async (expression, expected) => {
  expect(await show(expression)).toBe(expected);
});

it.each([
  ['d + 1', '11.50'],
  ['d - d', '0.00'],
  ['d * d', '110.2500'],
  ['d * -0', '0.00'],
  ['d / 4', '2.625'],
  ['d / 2', '5.25'],
  ['d / 11', '0.9545454545454545454545454545'],
  ['(0 - d) // 4', '-2'],
  ['(0 - d) % 4', '-2.50'],
  ['d ** 3', '1157.625000'],
  ['d + 10 ** 30', '1000000000000000000000000000010.50'],
  ['d == 10.5', 'True'],
])('computes %s exactly, where d is 10.50', async (expression, expected) => {
  expect(await show(expression.replaceAll('d', 't.rows[0].total'))).toBe(expected);
});

it('stops a decimal that grows without end', async () => {
  await expect(show('(t.rows[0].total ** 1000) ** 1000')).rejects.toThrow('the limit of 50,000 digits');
});

it('prints a result as CSV and as JSON', async () => {
  const lines: string[] = [];
  await show('[t.limit(1, 3).print_csv(), t.limit(1).print_json()]', (line) => lines.push(line));
  expect(lines).toEqual(['id,city,total\n2,,9\n3,"Bern, CH",2', '[{"id": 1, "city": "Oslo", "total": "10.50"}]']);
});

it('names a column or a method that is not there', async () => {
  await expect(show("t.select('cty')")).rejects.toThrow('Did you mean city');
  await expect(show("t.pivot('city')")).rejects.toThrow('Do that in the query');
});

it('shows what packages read of a node in the graph', async () => {
  const files = {
    'models/marts/orders.sql': 'select 1\n',
    'models/p.yml': `
models: [{name: orders, access: public, columns: [{name: id}]}]
sources: [{name: app, loader: kafka, freshness: {warn_after: {count: 2, period: day}}, tables: [{name: t}]}]`,
  };
  const text = `{% if execute %}{% set o = graph.nodes['model.shop.orders'] %}{% set s = graph.sources['source.shop.app.t'] %}
    {{ [o.raw_code, o.path, o.patch_path, o.access, o.contract.enforced, o.time_spine, o.columns.id.constraints, model.path] }}
    {{ [s.loader, s.freshness.warn_after.count, s.freshness.error_after.count] }}{% endif %}`;
  expect(await rendered(text, files)).toBe(
    "['select 1', 'marts/orders.sql', 'shop://models/p.yml', 'public', False, None, [], 'm.sql'] ['kafka', 2, None]",
  );
});
