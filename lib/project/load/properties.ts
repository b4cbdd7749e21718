import { UsageError } from '../../errors.js';
import { didYouMean } from '../../files/text/suggest.js';
import { parse, render, splitBlocks, str } from '../../jinja/index.js';
import { sqlFilters } from '../context/functions.js';
import { BLOCK_TAGS } from '../context/macro-library.js';
import { constraintsData } from '../context/node-data.js';
import { hasJinja } from '../context/settings-members.js';
import { type DataMap, listOf, mapOf, own, textOf } from '../data.js';
import type { Members } from '../python/objects.js';
import { isHookKey, type Setting, setting, settingsIn } from './config.js';
import type { ProjectPath } from './files.js';
import { type Loader, yamlMembers } from './loader.js';
import { warnOfMacroProperties } from './macro-properties.js';
import { refuseMisspeltSnapshots } from './misspelt-config.js';
import type { Package } from './project-file.js';
import { RESOURCE_SECTIONS } from './resources.js';
import { name } from './schemas.js';
import { YamlValue } from './yaml-value.js';

const SECTIONS = {
  models: 'model',
  seeds: 'seed',
  snapshots: 'snapshot',
  sources: 'source',
  data_tests: 'test',
  tests: 'test',
  unit_tests: 'unit_test',
} as const;
const IGNORED_RESOURCES = ['exposures', 'metrics', 'semantic_models', 'saved_queries', 'analyses'];
const FOLDERS = ['model', 'seed', 'snapshot', 'macro', 'analysis', 'test'] as const;

/** One item of a properties file: a source, a unit test, or what is said of a model, seed, snapshot or singular test. */
export interface PropertiesEntry {
  readonly kind: (typeof SECTIONS)[keyof typeof SECTIONS];
  readonly name: string;
  readonly package: Package;
  readonly file: ProjectPath;
  readonly yaml: YamlValue;
  /** As in dbt, it stops the parse only if the entry describes a node that is enabled. */
  readonly fault?: UsageError | undefined;
}

export async function readEntries(loader: Loader): Promise<PropertiesEntry[]> {
  const entries: PropertiesEntry[] = [];
  const missingDocs: UsageError[] = [];
  const doc = docFunction(loader, missingDocs);
  for (const of of loader.packages) {
    const members = {
      ...yamlMembers({ ...loader.settings, vars: own(loader.project.vars, of.name) ?? {} }),
      ...doc,
      project_name: loader.root.name,
    };
    for (const file of loader.list(of, FOLDERS, ['yml', 'yaml'])) {
      const document = YamlValue.parse(loader.files.text(file.path), file.path);
      for (const warning of document.warnings) loader.warn('DuplicateYAMLKeysDeprecation', warning);
      warnOfMacroProperties(loader, of, document.get('macros'));
      for (const [section, items] of document.entries()) {
        const kind = own(SECTIONS, section);
        if (IGNORED_RESOURCES.includes(section))
          loader.notice(`${section} have no bearing on tables and are passed over.`);
        if (RESOURCE_SECTIONS.includes(section))
          loader.resources.push(...items.items().map((yaml) => ({ section, package: of, file, yaml, members })));
        if (section === 'analyses')
          for (const item of items.items()) loader.analyses.push(await item.rendered(members, isRenderedLater));
        if (!kind) {
          const hint = didYouMean(section, Object.keys(SECTIONS));
          if (of === loader.root) refuseMisspeltSnapshots(section, items);
          if (hint && !IGNORED_RESOURCES.includes(section))
            loader.notice(`${section} is passed over.${hint}`, items.location);
          continue;
        }
        for (const item of items.items()) {
          const yaml = await item.rendered(members, isRenderedLater);
          entries.push({
            kind,
            name: yaml.get('name').as(name),
            package: of,
            file,
            yaml,
            fault: missingDocs.splice(0)[0],
          });
        }
      }
    }
  }
  return entries;
}

function isRenderedLater(key: string, path: readonly (string | number)[]): boolean {
  if (key === 'relation') return path.length === 2;
  if (key === 'to') return path.at(-2) === 'constraints';
  return isHookKey(key) || ['tests', 'data_tests', 'loaded_at_query', 'metrics'].includes(key);
}

function docFunction(loader: Loader, missing: UsageError[]): Members {
  let blocks: { package: string; name: string; body: string; file: string; bodyLine: number }[] | undefined;
  const read = (): NonNullable<typeof blocks> =>
    loader.packages.flatMap((of) =>
      loader.list(of, [...FOLDERS, 'docs'], ['md']).flatMap(({ path: file }) => {
        const text = loader.files.text(file);
        const found = /\{%-?\s*docs\s/.test(text) ? splitBlocks(text, { file, tags: BLOCK_TAGS }) : [];
        return found.filter(({ tag }) => tag === 'docs').map((block) => ({ ...block, package: of.name, file }));
      }),
    );
  return {
    doc: async (args, _, { location }) => {
      const [wanted, packageName] = args.map((arg) => str(arg)).reverse();
      blocks ??= read();
      const block = blocks.find((any) => any.name === wanted && any.package === (packageName ?? any.package));
      if (!block) {
        const hint =
          didYouMean(
            wanted ?? '',
            blocks.map((any) => any.name),
          ) || ' Define it in a Markdown file.';
        missing.push(new UsageError('invalid_config', `doc('${wanted}') names no docs block.${hint}`, { location }));
        return '';
      }
      if (!hasJinja(block.body)) return block.body.trim();
      // As in dbt, a block has Jinja's own names and no others.
      const template = parse(block.body, { file: block.file, line: block.bodyLine });
      return (await render(template, { lookup: () => undefined, filters: sqlFilters })).text.trim();
    },
  };
}

/** Its `config`, after the keys that dbt also takes beside it. */
export function settingsOf(yaml: YamlValue): Setting[] {
  const beside = ['meta', 'tags'].flatMap((key) => {
    const { data } = yaml.get(key);
    return data === null ? [] : setting(key, data, yaml.get(key).location);
  });
  return [...beside, ...settingsIn(yaml.get('config'))];
}

export function descriptionOf(yaml: YamlValue | undefined): string | undefined {
  const data = yaml?.get('description').data ?? null;
  return data === null ? undefined : textOf(data);
}

/** The description and columns, as `model` and `graph` show them. */
export function documentation(description: string | undefined, columns: readonly YamlValue[]): DataMap {
  const shown = columns.map((column): [string, DataMap] => {
    const { tests: _, data_tests: __, ...given } = mapOf(column.data);
    const columnName = column.get('name').as(name);
    const config = mapOf(given.config);
    const meta = { ...mapOf(given.meta), ...mapOf(config.meta) };
    const tags = [...new Set([...listOf(given.tags), ...listOf(config.tags)])];
    const defaults = { description: '', data_type: null, quote: null, granularity: null, doc_blocks: [] };
    const constraints = constraintsData(given.constraints);
    return [
      columnName,
      { ...defaults, ...given, name: columnName, meta, tags, constraints, config: { ...config, meta, tags } },
    ];
  });
  return {
    ...(description ? { description } : {}),
    ...(shown.length > 0 ? { columns: Object.fromEntries(shown) } : {}),
  };
}
