import { z } from 'zod';
import { UsageError } from '../../errors.js';
import { isDataMap, own, textOf } from '../data.js';
import type { Manifest } from '../manifest.js';
import { INDIRECT_SELECTIONS, parseSelector, type Selector } from '../selection/selector.js';
import { type Loader, yamlMembers } from './loader.js';
import { count, flag, name, word } from './schemas.js';
import { YamlValue } from './yaml-value.js';

const FILE = 'selectors.yml';

const indirectSelection = z.enum(INDIRECT_SELECTIONS);
const criterion = z.object({
  method: word,
  parents: flag.optional(),
  parents_depth: count.optional(),
  children: flag.optional(),
  children_depth: count.optional(),
  childrens_parents: flag.optional(),
  indirect_selection: indirectSelection.optional(),
});

/** A method that annals lacks, such as `state`, is an error only when its selector is used. */
export async function readSelectors(
  loader: Loader,
): Promise<Pick<Manifest, 'selectors' | 'defaultSelector' | 'indirectSelection'>> {
  const members = yamlMembers({ ...loader.settings, vars: own(loader.project.vars, loader.root.name) ?? {} });
  const yaml = await YamlValue.parse(loader.files.isFile(FILE) ? loader.files.text(FILE) : '', FILE).rendered(members);
  const selectors = new Map<string, Selector>();
  let defaultSelector: string | undefined;
  for (const item of yaml.get('selectors').items()) {
    const called = item.get('name').as(name);
    if (selectors.has(called)) throw invalid(item, `Two selectors are named ${called}. Rename one.`);
    selectors.set(called, selectorOf(item.get('definition')));
    if (!item.get('default').optional(flag)) continue;
    if (defaultSelector) throw invalid(item, `${defaultSelector} and ${called} are both the default. Keep one.`);
    defaultSelector = called;
  }
  return {
    selectors: selectors.size > 0 ? Object.fromEntries(selectors) : undefined,
    defaultSelector,
    indirectSelection: loader.root.yaml.get('flags').get('indirect_selection').optional(indirectSelection),
  };
}

function selectorOf(yaml: YamlValue): Selector {
  if (!isDataMap(yaml.data)) return parseSelector([yaml.as(word)]);
  const keys = Object.keys(yaml.data);
  if (keys.includes('method')) return without(criterionOf(yaml), [yaml]);
  const [key] = keys;
  if (keys.length !== 1 || key === undefined || key === 'exclude') {
    throw invalid(
      yaml,
      'A selector is a union, an intersection, or a method with a value. Put exclude inside one of them.',
    );
  }
  if (key !== 'union' && key !== 'intersection') return { criterion: `${key}:${textIn(yaml.get(key))}` };
  const items = yaml.get(key).items();
  const exclusions = items.filter(({ data }) => isDataMap(data) && Object.keys(data).join() === 'exclude');
  const parts = items.filter((item) => !exclusions.includes(item)).map(selectorOf);
  return without(key === 'union' ? { union: parts } : { intersection: parts }, exclusions);
}

function without(include: Selector, holders: readonly YamlValue[]): Selector {
  const union = holders.flatMap((holder) => holder.get('exclude').items()).map(selectorOf);
  return union.length > 0 ? { include, exclude: { union } } : include;
}

function criterionOf(yaml: YamlValue): Selector {
  const given = yaml.as(criterion);
  const up = given.childrens_parents ? '@' : given.parents ? `${given.parents_depth ?? ''}+` : '';
  const down = given.children && !given.childrens_parents ? `+${given.children_depth ?? ''}` : '';
  return { criterion: `${up}${given.method}:${textIn(yaml.get('value'))}${down}`, indirect: given.indirect_selection };
}

function textIn(yaml: YamlValue): string {
  return textOf(yaml.as(z.union([word, z.number(), z.boolean()])));
}

function invalid({ location }: YamlValue, message: string): UsageError {
  return new UsageError('invalid_selection', message, { location });
}
