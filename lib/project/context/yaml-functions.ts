/** Loaded when first called. `yaml` is CommonJS, and a bundle's `import()` of that has no named exports. */
import { stringify } from 'yaml';
import { tagsWithTimes } from '../../files/yaml/scalars.js';
import { parseYaml } from '../../files/yaml/yaml.js';
import { toPlain, type Value } from '../../jinja/index.js';
import { toData } from '../data.js';
import { valueWithTimes } from '../python/yaml-times.js';

export function fromYaml(text: string): Value {
  return valueWithTimes(toData(parseYaml(text, 'fromyaml', tagsWithTimes).exactValue));
}

export function toYaml(value: Value, sortMapEntries: boolean): string {
  return stringify(toPlain(value), { version: '1.1', indentSeq: false, singleQuote: true, sortMapEntries });
}
