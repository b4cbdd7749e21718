import { formatLocation } from '../../errors.js';
import { didYouMean } from '../../files/text/suggest.js';
import { isDataMap } from '../data.js';
import { isHookKey, MAPPING_KEYS, type Setting, setting } from './config.js';
import { resemblesSnapshotMapping } from './misspelt-config.js';
import type { YamlValue } from './yaml-value.js';

/** A section of `dbt_project.yml`, such as `models`: settings by package, folder and node. */
export class ConfigTree {
  readonly #settings: Setting[] = [];
  readonly #children = new Map<string, ConfigTree>();
  /** The steps that nodes took from here, whether or not the tree has them. */
  readonly #asked = new Set<string>();
  readonly #yaml: YamlValue;

  /** Without its `+`, a mapping such as `meta` is a setting, unless `isStep` knows a folder or file of that name. */
  constructor(yaml: YamlValue, isStep: (name: string) => boolean) {
    this.#yaml = yaml;
    for (const [key, value] of yaml.entries()) {
      const isMappingKey = MAPPING_KEYS.includes(key) || resemblesSnapshotMapping(key, value.data);
      const takesMapping = isHookKey(key) || (isMappingKey && !isStep(key));
      if (isDataMap(value.data) && !key.startsWith('+') && !takesMapping) {
        this.#children.set(key, new ConfigTree(value, isStep));
      } else if (value.data !== null || !isStep(key)) this.#settings.push(setting(key, value.data, value.location));
    }
  }

  /** Shallowest first. */
  settingsFor([step, ...rest]: readonly string[]): Setting[] {
    if (step === undefined) return this.#settings;
    this.#asked.add(step);
    return [...this.#settings, ...(this.#children.get(step)?.settingsFor(rest) ?? [])];
  }

  /** A notice for each path that no node has. */
  unused(): string[] {
    return [...this.#children].flatMap(([step, child]) =>
      this.#asked.has(step)
        ? child.unused()
        : `${formatLocation(child.#yaml.location)}: The config under ${step} applies to nothing.${didYouMean(step, this.#asked)}`,
    );
  }
}
