import { expect, test } from 'vitest';
import { manifestOf } from '../support/project-templates.js';

const properties = (text: string) => ({ 'models/a.sql': 'select 1 as id', 'models/p.yml': text });
const project = (text: string) => ({ 'dbt_project.yml': `name: shop\n${text}` });
const tested = (test: string) => properties(`models: [{name: a, columns: [{name: id, data_tests: [${test}]}]}]`);
const kit = (text = '') => ({ 'dbt_packages/kit/dbt_project.yml': `name: kit\n${text}` });
const PRIVATE = `groups: [{name: g, owner: {name: team}}]
models: [{name: a, config: {access: private, group: g}, columns: [{name: id, data_tests: [unique]}]}]`;
const READER = { 'models/b.sql': "select * from {{ ref('a') }}" };
const GONE = "select * from {{ ref('gone') }}";

test.each([
  [/b may not ref a, which is private to the group g/, { ...properties(PRIVATE), ...READER }],
  [/e may not ref a/, properties(`${PRIVATE}\nexposures: [{name: e, depends_on: ["ref('a')"]}]`)],
  [/protected in kit/, { ...kit('restrict-access: true'), 'dbt_packages/kit/models/a.sql': 'select', ...READER }],
  [/group g, which does not exist/, properties('models: [{name: a, config: {group: g}}]')],
  [/not "secret"/, properties('models: [{name: a, access: secret}]')],
  [/cannot be public/, properties('models: [{name: a, config: {access: public, materialized: ephemeral}}]')],
  [/^analyses\/x.sql:1: ref\('gone'\)/, { 'analyses/x.sql': GONE }],
  [/^dbt_project.yml:2: ref\('gone'\)/, project(`on-run-end: "${GONE}"`)],
  [/no key freshnes. Did you mean freshness/, properties('sources: [{name: s, freshnes: {}}]')],
  [/one of the versions: 1/, properties('models: [{name: a, latest_version: 2, versions: [{v: 1}]}]')],
  [/deprecation_date must be a date/, properties('models: [{name: a, deprecation_date: soon}]')],
  [/severity stands both/, tested('{unique: {severity: warn, config: {severity: error}}}')],
  [/has a space/, { ...project('flags: {require_resource_names_without_spaces: true}'), 'models/a b.sql': 'select' }],
])("stops where dbt's parse does: %s", async (message, files) => {
  await expect(manifestOf(files)).rejects.toThrow(message);
});

test('accepts refs within a group, to public models, and from what is disabled or broken', async () => {
  const { nodes, warnings } = await manifestOf({
    ...properties(`${PRIVATE}\nanalyses: [{name: described, config: {enabled: false}}]`),
    ...project('analyses: {shop: {analysis: {old: {+enabled: false}}}}'),
    ...kit('restrict-access: true'),
    'dbt_packages/kit/models/open.sql': "{{ config(access='public') }} select",
    'models/b.sql': "{{ config(group='g') }} select * from {{ ref('a') }}, {{ ref('open') }}",
    'models/broken.sql': "{{ ref('a') }} {{ absent() + 1 }} {{ config(group='g') }}",
    'analyses/inline.sql': `{{ config(enabled=false) }} ${GONE}`,
    'analyses/described.sql': GONE,
    'analyses/old/x.sql': GONE,
  });
  expect([nodes['model.shop.b']?.dependsOn, warnings]).toEqual([['model.shop.a', 'model.kit.open'], []]);
});

test.each([
  ['ValidationWarning', { 'seeds/s.csv': 'a', 'seeds/s.yml': 'seeds: [{name: s, access: public}]' }],
  ['WrongResourceSchemaFile', properties('seeds: [{name: a}]')],
  ['NoNodeForYamlKey', properties('analyses: [{name: gone}]')],
  ['UnexpectedJinjaBlockDeprecation', { 'macros/m.sql': '{% set x = 1 %}' }],
  ['ExposureNameDeprecation', properties('exposures: [{name: my board}]')],
  ['ResourceNamesWithSpacesDeprecation', { 'models/a b.sql': 'select' }],
  ['ModulesItertoolsUsageDeprecation', { 'models/a.sql': '{{ modules.itertools.chain([1]) }}' }],
  ['MissingArgumentsPropertyInGenericTestDeprecation', tested('{unique: {severity: warn}}')],
  [
    'ArgumentsPropertyInGenericTestDeprecation',
    {
      ...project('flags: {require_generic_test_arguments_property: false}'),
      ...tested('{accepted_values: {arguments: {values: [1]}}}'),
    },
  ],
  [
    'PackageNodeDependsOnRootProjectNode',
    { ...properties(''), ...kit(), 'dbt_packages/kit/models/k.sql': "{{ ref('a') }}" },
  ],
])('has the warning %s for warn_error', async (name, files) => {
  expect((await manifestOf(files)).warnings?.map((warning) => warning.name)).toEqual([name]);
});
