import type { YamlPath } from '../../files/yaml/yaml.js';
import { isMapping, type Mapping, mappingOf, type Report } from './document.js';

/** A mapping of the original, which remembers the keys that were used. */
export class Part {
  readonly #left: Set<string>;
  readonly #children = new Map<string, Part>();

  constructor(
    private readonly content: Mapping,
    readonly path: YamlPath,
    private readonly reader: DcsReader,
  ) {
    this.#left = new Set(Object.keys(content));
    reader.all.push(this);
  }

  get left(): string[] {
    return [...this.#left];
  }

  peek(key: string): unknown {
    return Object.hasOwn(this.content, key) ? (this.content[key] ?? undefined) : undefined;
  }

  take(key: string): unknown {
    this.#left.delete(key);
    return this.peek(key);
  }

  takeAll(): Mapping {
    this.#left.clear();
    return this.content;
  }

  part(key: string): Part {
    const [value, path] = [this.take(key), [...this.path, key]];
    if (value !== undefined && !isMapping(value)) this.reader.report('error', path, `${key} must be a mapping.`);
    const part = this.#children.get(key) ?? new Part(mappingOf(value), path, this.reader);
    this.#children.set(key, part);
    return part;
  }

  /** The mappings under a key, with their names. */
  parts(key: string): [string, Part][] {
    const owner = this.part(key);
    return owner.left.map((name) => [name, owner.part(name)]);
  }

  /** With the keys of the definition that `$ref` names, less those that it has itself. */
  resolved(): Part {
    const { $ref, ...own } = this.content;
    if ($ref === undefined) return this;
    this.takeAll();
    const steps = String($ref).split('/');
    const target = steps.slice(1).reduce<unknown>((at, step) => mappingOf(at)[step], this.reader.original);
    if (steps[0] === '#' && isMapping(target) && this.reader.mayInline(this.path)) {
      return new Part({ ...target, ...own }, this.path, this.reader).resolved();
    }
    const cause = steps[0] === '#' ? 'names no definition, or one that holds itself' : 'is never fetched';
    this.reader.report('error', [...this.path, '$ref'], `${$ref} ${cause}. Put the definition under definitions.`);
    return new Part(own, this.path, this.reader);
  }
}

const MOST_INLINED = 20_000;
const DEEPEST_PATH = 40;

/** Keeps track of what a conversion has used and made. */
export class DcsReader {
  readonly all: Part[] = [];
  readonly root: Part;
  readonly #origins = new WeakMap<object, YamlPath>();
  #inlined = new Map<string, number>();

  constructor(
    readonly original: Mapping,
    readonly report: Report,
  ) {
    this.root = new Part(original, [], this);
  }

  /** False once definitions refer to each other without end. */
  mayInline(path: YamlPath): boolean {
    const times = (this.#inlined.get(path.join()) ?? 0) + 1;
    this.#inlined.set(path.join(), times);
    return times < DEEPEST_PATH && path.length < DEEPEST_PATH && this.#inlined.size < MOST_INLINED;
  }

  /** The mapping without what is absent or empty. */
  made({ path }: Pick<Part, 'path'>, content: Mapping): Mapping {
    const isEmpty = (value: unknown): boolean =>
      value === undefined || ((Array.isArray(value) || isMapping(value)) && Object.keys(value).length === 0);
    const made = Object.fromEntries(Object.entries(content).filter(([, value]) => !isEmpty(value)));
    this.#origins.set(made, path);
    return made;
  }

  links(owner: Part): Mapping[] {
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
    for (const { path, left } of this.all.filter((part) => part.left.length > 0)) {
      const owner = path.length > 0 ? ` of ${path.join('.')}` : '';
      this.report(
        'notice',
        [...path, ...left.slice(0, 1)],
        `ODCS has no place for ${left.join(', ')}${owner}: dropped.`,
      );
    }
  }
}
