import type { YamlPath } from '../../files/yaml/yaml.js';
import { isMapping, type Mapping, mappingOf, type Report } from './document.js';

/** A mapping of the original, which remembers the keys that were used. */
export class DcsMapping {
  readonly #unusedKeys: Set<string>;
  readonly #children = new Map<string, DcsMapping>();

  constructor(
    private readonly content: Mapping,
    readonly path: YamlPath,
    private readonly reader: DcsReader,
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
    return this.peek(key);
  }

  takeAll(): Mapping {
    this.#unusedKeys.clear();
    return this.content;
  }

  part(key: string): DcsMapping {
    const [value, path] = [this.take(key), [...this.path, key]];
    if (value !== undefined && !isMapping(value)) this.reader.report('error', path, `${key} must be a mapping.`);
    const part = this.#children.get(key) ?? new DcsMapping(mappingOf(value), path, this.reader);
    this.#children.set(key, part);
    return part;
  }

  /** The mappings under a key, with their names. */
  parts(key: string): [string, DcsMapping][] {
    const owner = this.part(key);
    return owner.unusedKeys.map((name) => [name, owner.part(name)]);
  }

  /** With the keys of the definition that `$ref` names, less those that it has itself. */
  resolved(): DcsMapping {
    const { $ref, ...own } = this.content;
    if ($ref === undefined) return this;
    this.takeAll();
    const steps = String($ref).split('/');
    const target = steps.slice(1).reduce<unknown>((at, step) => mappingOf(at)[step], this.reader.original);
    if (steps[0] === '#' && isMapping(target) && this.reader.mayInline(this.path)) {
      return new DcsMapping({ ...target, ...own }, this.path, this.reader).resolved();
    }
    const cause = steps[0] === '#' ? 'names no definition, or one that holds itself' : 'is never fetched';
    this.reader.report('error', [...this.path, '$ref'], `${$ref} ${cause}. Put the definition under definitions.`);
    return new DcsMapping(own, this.path, this.reader);
  }
}

const MOST_INLINED = 20_000;
const DEEPEST_PATH = 40;

/** Keeps track of what a conversion has used and made. */
export class DcsReader {
  readonly all: DcsMapping[] = [];
  readonly root: DcsMapping;
  readonly #origins = new WeakMap<object, YamlPath>();
  #inlined = new Map<string, number>();

  constructor(
    readonly original: Mapping,
    readonly report: Report,
  ) {
    this.root = new DcsMapping(original, [], this);
  }

  /** False once definitions refer to each other without end. */
  mayInline(path: YamlPath): boolean {
    const times = (this.#inlined.get(path.join()) ?? 0) + 1;
    this.#inlined.set(path.join(), times);
    return times < DEEPEST_PATH && path.length < DEEPEST_PATH && this.#inlined.size < MOST_INLINED;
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

  reportDropped(): void {
    for (const { path, unusedKeys } of this.all.filter((part) => part.unusedKeys.length > 0)) {
      const owner = path.length > 0 ? ` of ${path.join('.')}` : '';
      this.report(
        'notice',
        [...path, ...unusedKeys.slice(0, 1)],
        `ODCS has no place for ${unusedKeys.join(', ')}${owner}: dropped.`,
      );
    }
  }
}
