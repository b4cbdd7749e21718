import { didYouMean } from '../../files/text/suggest.js';
import type { YamlPath } from '../../files/yaml/yaml.js';
import { isMapping, type Mapping, mappingOf, type Report } from './document.js';
import { BadReference, type ReferredFiles, type Target } from './referred-files.js';

/** Where a value was written: its file, and the addresses of the `$ref`s that led there. */
interface Provenance {
  readonly file: string;
  readonly followed: readonly string[];
}

/** Keys of the specification's versions that say nothing about the data. */
const DESCRIBING_KEYS = [
  ...['name', 'domain', 'title', 'description', 'tags', 'links', 'example', 'examples', 'lineage', 'namespace'],
  ...['contact', 'dataProduct', 'outputPort', 'policies', 'support', 'backup', 'cron', 'unlimited', 'deprecated'],
];

/** Keys that constrain data in JSON Schema, ODCS, Soda or dbt, or elsewhere in this specification. */
const OTHER_TOOLS_RULES =
  /^(\$ref|const|nullable|not_?null|(all|any|one)Of|properties|columns|logicalTypeOptions|relationships|constraints|checks( for .*)?|(data_)?tests|required|unique|enum|min|max|precision|scale)$/i;

/** A mapping of the original, which remembers the keys that were used. */
export class DcsMapping {
  /** The keys that were looked for, with which a misspelt one is compared. */
  readonly soughtKeys = new Set<string>();
  readonly #unusedKeys: Set<string>;
  readonly #children = new Map<string, DcsMapping>();

  constructor(
    private readonly content: Mapping,
    readonly path: YamlPath,
    private readonly reader: DcsReader,
    private readonly provenanceOf: (key: string) => Provenance,
  ) {
    this.#unusedKeys = new Set(Object.keys(content));
    reader.all.push(this);
  }

  get unusedKeys(): string[] {
    return [...this.#unusedKeys];
  }

  peek(key: string): unknown {
    return Object.hasOwn(this.content, key) ? (this.content[key] ?? undefined) : undefined;
  }

  take(key: string): unknown {
    this.#unusedKeys.delete(key);
    this.soughtKeys.add(key);
    return this.peek(key);
  }

  takeAll(): Mapping {
    this.#unusedKeys.clear();
    return this.content;
  }

  /** A flag that is neither true nor false would otherwise be taken for absent. */
  takeFlag(key: string): boolean | undefined {
    const value = this.take(key);
    if (value === undefined || typeof value === 'boolean') return value;
    this.reader.report('error', [...this.path, key], `${key} must be true or false, without quotes.`);
    return undefined;
  }

  /** The mapping under a key, with what its `$ref` names. */
  part(key: string): DcsMapping {
    const part = this.#children.get(key) ?? this.#child(this.take(key), [key], this.provenanceOf(key));
    this.#children.set(key, part);
    return part;
  }

  /** The mappings under a key, with their names. */
  parts(key: string): [string, DcsMapping][] {
    const owner = this.part(key);
    return owner.unusedKeys.map((name) => [name, owner.part(name)]);
  }

  /** The mappings of a list. One may stand in the list's place, and a `$ref` may name either. */
  entries(key: string): DcsMapping[] {
    const [value, provenance] = this.#dereferenced(this.take(key), key);
    if (value === undefined) return [];
    if (!Array.isArray(value)) return [this.#child(value, [key], provenance)];
    return value.map((item, index) => this.#child(item, [key, index], provenance));
  }

  /** The value under a key, or what it names if it is only a `$ref`, which may also be written as text. */
  inlined(key: string): unknown {
    const value = this.take(key);
    const [, , $ref] = (typeof value === 'string' && /^\s*\$ref:\s*(["']?)(.+?)\1\s*$/.exec(value)) || [];
    return this.#dereferenced($ref === undefined ? value : { $ref }, key)[0];
  }

  #dereferenced(written: unknown, key: string): [unknown, Provenance] {
    let [value, provenance] = [written, this.provenanceOf(key)];
    while (isMapping(value) && Object.keys(value).join() === '$ref') {
      const target = this.reader.follow(value.$ref, [...this.path, key, '$ref'], provenance);
      if (!target) return [undefined, provenance];
      [value, provenance] = [target.value, target.provenance];
    }
    return [value, provenance];
  }

  /** A mapping's own keys win over those of the definition that its `$ref` names. */
  #child(written: unknown, steps: YamlPath, start: Provenance): DcsMapping {
    const path = [...this.path, ...steps];
    const members = new Map<string, { value: unknown; provenance: Provenance }>();
    let next: { value: unknown; provenance: Provenance } | undefined = { value: written ?? {}, provenance: start };
    while (next) {
      const { provenance }: { provenance: Provenance } = next;
      if (!isMapping(next.value))
        this.reader.report('error', path, `${path.slice(-steps.length).join('.')} must be a mapping.`);
      const { $ref, ...own } = mappingOf(next.value);
      for (const [key, value] of Object.entries(own)) if (!members.has(key)) members.set(key, { value, provenance });
      next = $ref === undefined ? undefined : this.reader.follow($ref, [...path, '$ref'], provenance);
    }
    const content = Object.fromEntries([...members].map(([key, { value }]) => [key, value]));
    return new DcsMapping(content, path, this.reader, (key) => members.get(key)?.provenance ?? start);
  }
}

const MOST_FOLLOWED = 20_000;
const DEEPEST_PATH = 100;

/** Keeps track of what a conversion has used and made. */
export class DcsReader {
  readonly all: DcsMapping[] = [];
  readonly root: DcsMapping;
  readonly #origins = new WeakMap<object, YamlPath>();
  #timesFollowed = 0;

  constructor(
    original: Mapping,
    private readonly referred: ReferredFiles,
    readonly report: Report,
  ) {
    this.root = new DcsMapping(original, [], this, () => ({ file: referred.place.path, followed: [] }));
  }

  /** What a `$ref` names. Nothing, after an error is reported, if it cannot be followed. */
  follow(reference: unknown, path: YamlPath, from: Provenance): (Target & { provenance: Provenance }) | undefined {
    if (++this.#timesFollowed > MOST_FOLLOWED) {
      const message = `With its definitions written out, the contract has over ${MOST_FOLLOWED} references. Split it.`;
      if (this.#timesFollowed === MOST_FOLLOWED + 1) this.report('error', path, message);
      return undefined;
    }
    try {
      const target = this.referred.follow(reference, from.file);
      if (from.followed.includes(target.address)) {
        throw new BadReference('names a definition that holds itself. Write out as many levels as should be checked.');
      }
      if (path.length > DEEPEST_PATH) throw new BadReference('is nested too deeply. Use fewer levels.');
      if (target.value === null) throw new BadReference('names something empty. Fill it in.');
      return { ...target, provenance: { file: target.file, followed: [...from.followed, target.address] } };
    } catch (error) {
      if (!(error instanceof BadReference)) throw error;
      const holder = from.file === this.referred.place.path ? '' : ` in ${from.file}`;
      this.report('error', path, `The $ref ${reference}${holder} ${error.message}`);
      return undefined;
    }
  }

  /** The mapping without what is absent or empty. Remembers where in the original it came from. */
  converted({ path }: Pick<DcsMapping, 'path'>, content: Mapping): Mapping {
    const isEmpty = (value: unknown): boolean =>
      value === undefined || ((Array.isArray(value) || isMapping(value)) && Object.keys(value).length === 0);
    const converted = Object.fromEntries(Object.entries(content).filter(([, value]) => !isEmpty(value)));
    this.#origins.set(converted, path);
    return converted;
  }

  links(owner: DcsMapping): Mapping[] {
    return Object.entries(owner.part('links').takeAll()).map(([type, url]) => ({ type, url }));
  }

  origin(document: Mapping, path: YamlPath): YamlPath {
    let found: YamlPath = [];
    let at: unknown = document;
    for (const [index, step] of [...path, ''].entries()) {
      if (typeof at !== 'object' || at === null) break;
      const origin = this.#origins.get(at);
      if (origin) found = [...origin, ...path.slice(index, index + 1)];
      at = (at as Mapping)[step];
    }
    return found;
  }

  /** The specification admits any key, so only one that is nearly a key of annals' checks is an error. */
  reportDropped(): void {
    for (const { path, unusedKeys, soughtKeys } of this.all) {
      const owner = path.length > 0 ? ` of ${path.join('.')}` : '';
      const holdsRules = path.length === 0 || path[0] === 'models' || path[0] === 'servicelevels';
      const isDescribing = (key: string): boolean =>
        !holdsRules ||
        path.at(-1) === 'config' ||
        key.startsWith('x-') ||
        DESCRIBING_KEYS.includes(key) ||
        soughtKeys.has(key);
      const dropped = unusedKeys.filter(isDescribing);
      if (dropped.length > 0) {
        this.report(
          'notice',
          [...path, ...dropped.slice(0, 1)],
          `ODCS has no place for ${dropped.join(', ')}${owner}: dropped.`,
        );
      }
      for (const key of unusedKeys.filter((unused) => !isDescribing(unused))) {
        const hint = didYouMean(
          key,
          [...soughtKeys].filter((sought) => !DESCRIBING_KEYS.includes(sought)),
        );
        const isRule = Boolean(hint) || OTHER_TOOLS_RULES.test(key);
        const message = `${key}${owner} cannot be checked: the specification has no such key here.${hint}`;
        this.report(isRule ? 'error' : 'warning', [...path, key], `${message} If it is no rule, call it x-${key}.`);
      }
    }
  }
}
