import { UsageError } from '../../errors.js';
import { md5 } from '../../files/text/hash.js';
import { repr } from '../../jinja/index.js';
import { MacroLibrary } from '../context/macro-library.js';
import { hasJinja } from '../context/settings-members.js';
import { GENERIC_TEST } from '../context/test-arguments.js';
import { type Data, type DataMap, isDataMap, isList, mapOf, own, textOf } from '../data.js';
import { describeReference, type Reference } from '../references.js';
import { type Setting, setting } from './config.js';
import { type Draft, draftOf } from './drafts.js';
import { type Loader, yamlMembers } from './loader.js';
import type { Patch } from './patches.js';
import { type PropertiesEntry, settingsOf } from './properties.js';
import { flag, name, word } from './schemas.js';
import type { YamlValue } from './yaml-value.js';

/** Config that older projects write among a test's arguments. */
const FLAT_CONFIG = `severity tags enabled where limit warn_if error_if fail_calc store_failures store_failures_as meta
  database schema alias`.split(/\s+/);

/** A table that tests are declared on. */
export interface TestedTable {
  readonly entry: PropertiesEntry;
  readonly reference: Omit<Reference, 'location'>;
  /** Its part in the tests' names. */
  readonly label: string;
  readonly tableTests: readonly YamlValue[];
  readonly columns: readonly YamlValue[];
  readonly quoteColumns?: boolean;
}

export function testsIn(yaml: YamlValue): YamlValue[] {
  return [...yaml.get('data_tests').items(), ...yaml.get('tests').items()];
}

export function testedBy({ entry, parts, columns, version }: Patch): TestedTable {
  return {
    entry,
    reference: { name: entry.name, version: version?.label },
    label: version ? `${entry.name}_v${version.label}` : entry.name,
    tableTests: parts.map(testsIn).findLast((tests) => tests.length > 0) ?? [],
    columns,
  };
}

export async function genericTestDrafts(loader: Loader, tables: readonly TestedTable[]): Promise<Draft[]> {
  const drafts = new Map<string, Draft>();
  for (const tested of tables) {
    const declared = [
      ...tested.columns.flatMap((column) => testsIn(column).map((test) => ({ test, column }))),
      ...tested.tableTests.map((test) => ({ test, column: undefined })),
    ];
    for (const { test, column } of declared) {
      const draft = await testDraft(loader, tested, test, column);
      // Two tests may differ only in their config, such as one that warns and one that fails.
      let { id } = draft;
      for (let copy = 2; drafts.has(id); copy++) id = `${draft.id}_${copy}`;
      drafts.set(id, { ...draft, id });
    }
  }
  return [...drafts.values()];
}

async function testDraft(
  loader: Loader,
  tested: TestedTable,
  test: YamlValue,
  column: YamlValue | undefined,
): Promise<Draft> {
  const { entry } = tested;
  const [generic, body] = splitTest(test);
  const settings: Setting[] = column ? settingsOf(column).filter(({ key }) => key === 'tags') : [];
  const given: [string, Data][] = [];
  const config: [string, YamlValue][] = [];
  // As in dbt, what stands under `arguments` counts as if it stood beside it.
  const parts = new Map(body?.entries().flatMap((part) => (part[0] === 'arguments' ? part[1].entries() : [part])));
  for (const [key, value] of parts) {
    if (FLAT_CONFIG.includes(key)) config.unshift([key, value]);
    else if (key === 'config') config.push(...value.entries());
    else if (!['name', 'test_name', 'description'].includes(key)) given.push([key, value.data]);
  }
  if (body) checkLayout(loader, generic, body);
  const vars = own(loader.project.vars, entry.package.name) ?? {};
  for (const [key, value] of config) {
    const plain = typeof value.data !== 'string' || !hasJinja(value.data);
    const { data } = plain ? value : await value.rendered(yamlMembers({ ...loader.settings, vars }));
    settings.push(setting(key, data, value.location));
  }
  if (column) {
    const written = column.get('name').as(name);
    const quoted = column.get('quote').optional(flag) ?? tested.quoteColumns;
    given.push(['column_name', quoted ? `"${written.replaceAll('"', '""')}"` : written]);
  }

  const args = Object.fromEntries(given);
  const [bare = '', namespace = null] = generic.split('.').reverse();
  const prefix = [namespace, entry.kind === 'source' && 'source', bare, tested.label].filter(Boolean).join('_');
  const customName = parts.get('name')?.optional(word);
  const testName = customName ?? `${prefix}_${nameParts(args).join('__')}`;
  if (Buffer.byteLength(testName) > 63) {
    settings.unshift(setting('alias', `${prefix.slice(0, 30)}_${md5(testName)}`, test.location));
  }
  const kwargs = { model: `{{ get_where_subquery(${describeReference(tested.reference)}) }}`, ...args };
  const metadata = { name: bare, namespace, kwargs };
  const testMacro = MacroLibrary.of(loader.project).anywhere(entry.package.name, generic.replace(/[^.]*$/, 'test_$&'));
  const steps = [...entry.file.folders, testName];
  const draft = draftOf('test', entry.package, steps, test.location, `{{ ${GENERIC_TEST}(${repr(generic)}) }}`);
  return {
    ...draft,
    id: `${draft.id}.${md5(testName + hashable(metadata)).slice(-10)}`,
    settings,
    properties: {
      test_metadata: metadata,
      column_name: args.column_name ?? null,
      file_key_name: `${entry.kind}s.${entry.name}`,
      attached_node: null,
      checksum: { name: 'none', checksum: '' },
      raw_code: `{{ ${generic.replace(/[^.]*$/, 'test_$&')}(**_dbt_generic_test_kwargs) }}`,
      description: textOf(parts.get('description')?.data ?? ''),
      depends_on: { macros: testMacro ? [`macro.${testMacro.package}.${testMacro.name}`] : [] },
    },
    generic: { name: generic, arguments: kwargs, tested: { ...tested.reference, location: test.location } },
  };
}

function checkLayout(loader: Loader, generic: string, body: YamlValue): void {
  const { arguments: nested, config, ...beside } = mapOf(body.data);
  const twice = FLAT_CONFIG.find((key) => own(beside, key) && own(mapOf(config), key));
  if (twice) {
    throw new UsageError('invalid_config', `${twice} stands both in config and beside it. Keep the one in config.`, {
      location: body.get(twice).location,
    });
  }
  const flat = Object.keys(beside).find((key) => !['column_name', 'description', 'name', 'test_name'].includes(key));
  if (loader.flags.require_generic_test_arguments_property === false) {
    const text = `${generic} has "arguments". Remove the flag require_generic_test_arguments_property.`;
    if (nested !== undefined) loader.warnQuietly('ArgumentsPropertyInGenericTestDeprecation', text, body.location);
  } else if (flat && !nested) {
    const text = `Put ${flat} of ${generic} under "${FLAT_CONFIG.includes(flat) ? 'config' : 'arguments'}".`;
    loader.warnQuietly('MissingArgumentsPropertyInGenericTestDeprecation', text, body.location);
  }
}

function splitTest(test: YamlValue): [string, YamlValue | undefined] {
  if (typeof test.data === 'string') return [test.data, undefined];
  if (mapOf(test.data).test_name !== undefined) return [test.get('test_name').as(word), test];
  const [first, ...others] = isDataMap(test.data) ? test.entries() : [];
  if (first && others.length === 0) return first;
  throw new UsageError(
    'invalid_config',
    "A test is a name, or one name with its arguments. Indent them under the test's name.",
    {
      location: test.location,
    },
  );
}

function sortedEntries(map: DataMap): [string, Data][] {
  return Object.entries(map).sort(([a], [b]) => (a < b ? -1 : 1));
}

/** dbt names a test after the values of its arguments. */
function nameParts(args: DataMap): string[] {
  return sortedEntries(args)
    .flatMap(([, data]) => (isList(data) ? data : isDataMap(data) ? Object.values(data) : [data]))
    .map((part) => textOf(part).replace(/\W+/g, '_'));
}

/** The text that dbt hashes for the end of a test's id. */
function hashable(data: Data): string {
  if (isList(data)) return `[${data.map(hashable).join(', ')}]`;
  if (!isDataMap(data)) return repr(textOf(data));
  return `{${sortedEntries(data)
    .map(([key, item]) => `${repr(key)}: ${hashable(item)}`)
    .join(', ')}}`;
}
