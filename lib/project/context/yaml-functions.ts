/** Loaded when first called. `yaml` is CommonJS, and a bundle's `import()` of that has no named exports. */
import { type ScalarTag, stringify, type Tags } from 'yaml';
import { tagsWithTimes } from '../../files/yaml/scalars.js';
import { parseYaml } from '../../files/yaml/yaml.js';
import { Dict, iterate, str, Tuple, toPlain, type Value } from '../../jinja/index.js';
import { toData } from '../data.js';
import { Moment } from '../python/datetime.js';
import { valueWithTimes } from '../python/yaml-times.js';

export function fromYaml(text: string): Value {
  return valueWithTimes(toData(parseYaml(text, 'fromyaml', tagsWithTimes).exactValue));
}

export function toYaml(value: Value, sortMapEntries: boolean): string {
  const options = { version: '1.1', indentSeq: false, singleQuote: true, aliasDuplicateObjects: false } as const;
  return stringify(forYaml(value), { ...options, sortMapEntries, customTags: asInPython });
}

/** A float or a date, which is written as Python prints it and without quotes. */
class Printed {
  constructor(readonly text: string) {}
}

const printedTag: ScalarTag = {
  tag: 'printed',
  default: true,
  identify: (value) => value instanceof Printed,
  resolve: (text) => text,
  stringify: ({ value }) => (value as Printed).text,
};

function forYaml(value: Value): unknown {
  if (Array.isArray(value) || value instanceof Tuple) return iterate(value).map(forYaml);
  if (value instanceof Dict) return new Map([...value].map(([key, item]) => [toPlain(key), forYaml(item)]));
  return value instanceof Moment || Number.isFinite(value) ? new Printed(str(value)) : toPlain(value);
}

/** To Python, a dict is a plain mapping, and `y` and `n` are no booleans, so they need no quotes. */
function asInPython(tags: Tags): Tags {
  const plain = tags.filter((tag) => typeof tag === 'string' || !tag.tag.endsWith(':omap'));
  const narrowed = plain.map((tag) =>
    typeof tag !== 'string' && tag.tag.endsWith(':bool') && 'test' in tag && tag.test
      ? { ...tag, test: new RegExp(`^(?![YyNn]$)${tag.test.source}`) }
      : tag,
  );
  return [printedTag, ...narrowed];
}
