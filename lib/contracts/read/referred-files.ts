import { posix } from 'node:path';
import { messageWithoutLocation, UsageError } from '../../errors.js';
import { didYouMean } from '../../files/text/suggest.js';
import { isMapping, type Mapping, parseDocument } from './document.js';

/** The text of a file, by a path with forward slashes. Nothing when there is none. */
export type TextSource = (file: string) => string | undefined;

/** A contract's file in the folder that its `$ref`s may not leave. Paths start at that folder. */
export interface ProjectPlace {
  readonly path: string;
  readonly source: TextSource;
}

/** What a `$ref` names. */
export interface Target {
  readonly value: unknown;
  /** The file that holds it, from which its own `$ref`s start. */
  readonly file: string;
  /** `file#/pointer`, the same however the `$ref` was spelt. */
  readonly address: string;
}

/** A `$ref` that cannot be followed. The message goes after the reference. */
export class BadReference extends Error {}

/** Follows the `$ref`s of one contract, and keeps what they took from other files. */
export class ReferredFiles {
  /** By address. Only these parts of other files belong to the contract. */
  readonly parts = new Map<string, unknown>();
  readonly #documents = new Map<string, unknown>();

  constructor(
    readonly place: ProjectPlace,
    own: Mapping,
  ) {
    this.#documents.set(place.path, own);
  }

  get paths(): string[] {
    return [...this.#documents.keys()].filter((path) => path !== this.place.path);
  }

  /** @throws BadReference */
  follow(reference: unknown, from: string): Target {
    if (typeof reference !== 'string' || reference === '') {
      throw new BadReference('is no reference. Write one in quotes, such as "#/definitions/name".');
    }
    const [, written = '', fragment = ''] = /^([^#]*)#?(.*)$/s.exec(reference) ?? [];
    const file = written === '' ? from : this.#load(written, from);
    const steps = fragment.split('/').filter(Boolean);
    const value = steps.reduce(stepInto, this.#documents.get(file));
    const address = `${file}#/${steps.join('/')}`;
    if (file !== this.place.path) this.parts.set(address, value);
    return { value, file, address };
  }

  /** Gives the file's path. Tools read such paths from the referring file or from the project's folder, so both do. */
  #load(written: string, from: string): string {
    const given = decoded(written.replace(/^file:(\/\/)?/i, '')).replaceAll('\\', '/');
    if (/^([a-z][a-z\d+.-]+:|\/\/)/i.test(given)) {
      throw new BadReference('is never fetched. Copy the file into the project, and name it by its path.');
    }
    const folders = given.startsWith('./') ? [posix.dirname(from)] : [posix.dirname(from), '.'];
    const paths = [...new Set(folders.map((folder) => posix.join(folder, given)))].filter(
      (path) => path.split('/')[0] !== '..',
    );
    if (/^(\/|[a-z]:)/i.test(given) || paths.length === 0) {
      throw new BadReference('must be a relative path that stays inside the project. Copy the file in.');
    }
    if (!/\.(ya?ml|json)$/i.test(given)) throw new BadReference('must name a .yaml, .yml or .json file.');
    try {
      const [path, another] = paths.filter((one) => this.#documents.has(one) || this.place.source(one) !== undefined);
      if (path === undefined) throw new BadReference(`names no file. Looked for ${paths.join(' and ')}.`);
      if (another !== undefined) {
        const fromRoot = posix.relative(`/${posix.dirname(from)}`, `/${another}`);
        throw new BadReference(`may be ${path} or ${another}. Write ./${given} or ${fromRoot}.`);
      }
      if (!this.#documents.has(path)) this.#parse(path);
      return path;
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      const line = error.location?.line === undefined ? '' : ` at line ${error.location.line}`;
      throw new BadReference(`cannot be read${line}. ${messageWithoutLocation(error)}`);
    }
  }

  #parse(path: string): void {
    const text = this.place.source(path) ?? '';
    if (text.includes('\0')) throw new BadReference('holds a NUL character. Save it as plain text.');
    const { value, repeatedKeys } = parseDocument(text, path);
    const [repeated] = repeatedKeys;
    if (repeated) throw new BadReference(`cannot be read at line ${repeated.line}. ${repeated.problem} Remove one.`);
    this.#documents.set(path, value);
  }
}

/** One step of a JSON pointer. */
function stepInto(owner: unknown, step: string): unknown {
  const key = decoded(step).replaceAll('~1', '/').replaceAll('~0', '~');
  const members = new Map(isMapping(owner) || Array.isArray(owner) ? Object.entries(owner) : []);
  if (members.has(key)) return members.get(key);
  throw new BadReference(`names no definition: there is no ${key}.${didYouMean(key, members.keys()) || ' Define it.'}`);
}

function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
