import { readdirSync, readFileSync, realpathSync, type Stats, statSync } from 'node:fs';
import { posix, resolve } from 'node:path';
import ignore from 'ignore';
import { AnnalsError, messageOf, UsageError } from '../../errors.js';
import { decodeText } from '../../files/text/decode.js';

export interface ProjectPath {
  /** From the project folder. */
  readonly path: string;
  /** The folders between the resource folder, such as `models`, and the file. */
  readonly folders: readonly string[];
  readonly stem: string;
  /** In lower case, without the dot. */
  readonly extension: string;
}

const MAX_BYTES = 16 * 1024 * 1024;

/** Reads a project's files by their relative paths. It is synchronous because that is faster for small files. */
export class ProjectFiles {
  readonly #listings = new Map<string, ProjectPath[]>();

  constructor(readonly root: string) {}

  isFile(path: string): boolean {
    return this.#stat(path)?.isFile() ?? false;
  }

  /** With line endings made alike, so that no result depends on them. */
  text(path: string): string {
    if ((this.#stat(path)?.size ?? 0) > MAX_BYTES) {
      throw new UsageError('file_too_large', 'The file has over 16 MiB. Split it, or move its data into a seed.', {
        location: { file: path },
      });
    }
    try {
      return decodeText(readFileSync(resolve(this.root, path)), path).replace(/\r\n?/g, '\n');
    } catch (error) {
      if (error instanceof AnnalsError) throw error;
      const message = `The file cannot be read: ${messageOf(error)}.`;
      throw new UsageError('unreadable_file', message, { location: { file: path }, cause: error });
    }
  }

  /** Without hidden entries and editors' backup files, as in dbt. */
  namesIn(folder: string): string[] {
    if (!this.#stat(folder)?.isDirectory()) return [];
    return readdirSync(resolve(this.root, folder))
      .filter((name) => !/^[.#~]/.test(name))
      .sort();
  }

  /** The files under some resource folders of the package in `base`, less those that its `.dbtignore` names. */
  list(base: string, resourceFolders: readonly string[], extensions: readonly string[]): ProjectPath[] {
    const found = resourceFolders.flatMap((folder) => this.#listing(base, posix.join(base, folder)));
    const wanted = found.filter(({ extension }) => extensions.includes(extension));
    return [...new Map(wanted.map((file) => [file.path, file])).values()];
  }

  #listing(base: string, top: string): ProjectPath[] {
    const known = this.#listings.get(top);
    if (known) return known;
    const ignoreFile = posix.join(base, '.dbtignore');
    const rules = this.isFile(ignoreFile) && ignore({ ignorecase: false }).add(this.text(ignoreFile));
    const files = this.#walk(top, [], []).filter(({ path }) => {
      const inPackage = posix.relative(base, path);
      return !rules || inPackage.startsWith('../') || !rules.ignores(inPackage);
    });
    this.#listings.set(top, files);
    return files;
  }

  #walk(folder: string, folders: readonly string[], ancestors: readonly string[]): ProjectPath[] {
    const names = this.namesIn(folder);
    const real = names.length > 0 ? realpathSync(resolve(this.root, folder)) : '';
    // A link may lead back to a folder above it.
    if (ancestors.includes(real)) return [];
    return names.flatMap((name) => {
      const path = posix.join(folder, name);
      if (this.#stat(path)?.isDirectory()) return this.#walk(path, [...folders, name], [...ancestors, real]);
      const ext = /\.csv\.gz$/i.exec(name)?.[0] ?? posix.extname(name);
      const stem = posix.basename(name, ext);
      return { path, folders, stem, extension: ext.slice(1).toLowerCase() };
    });
  }

  #stat(path: string): Stats | undefined {
    try {
      return statSync(resolve(this.root, path), { throwIfNoEntry: false });
    } catch {
      return undefined;
    }
  }
}
