import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { type Location, UsageError } from '../../errors.js';
import { decodeText } from '../../files/text/decode.js';
import { type Origin, validate } from '../../files/validate.js';
import { parseYaml, type YamlDocument } from '../../files/yaml/yaml.js';
import { renderSetting, type SettingContext } from '../render-setting.js';

const KINDS = ['package', 'git', 'local', 'tarball'] as const;

/** One entry of a `packages` list. */
export interface Declaration {
  readonly kind: (typeof KINDS)[number];
  /** The hub name, URL or path. */
  readonly source: string;
  readonly versions: readonly string[];
  readonly prerelease: boolean;
  readonly revision: string | undefined;
  readonly subdirectory: string | undefined;
  readonly warnUnpinned: boolean;
  /** Before rendering, so without the value of any secret. */
  readonly written: Readonly<Record<string, unknown>>;
  /** After rendering. */
  readonly rendered: Readonly<Record<string, unknown>>;
  readonly location: Location;
}

const flag = z.union([z.boolean(), z.stringbool()]).nullish();
const text = z.string().min(1, 'is empty').nullish();
const entrySchema = z.strictObject({
  package: z
    .string()
    .regex(/^\w[\w.-]*\/\w[\w.-]*$/, 'must be written as owner/name')
    .optional(),
  git: text,
  local: text,
  tarball: text,
  name: text,
  version: z.union([z.string(), z.array(z.string())]).nullish(),
  install_prerelease: flag,
  'install-prerelease': flag,
  // YAML would turn the tag 1.10 into 1.1, so only a whole number may go without quotes.
  revision: z.union([z.string(), z.int().transform(String)]).nullish(),
  subdirectory: text,
  'warn-unpinned': flag,
  warn_unpinned: flag,
});
const listSchema = z.array(z.record(z.string(), z.unknown())).nullish();

/** The packages that the project in `folder` asks for. `prefix` goes before the file's name in messages. */
export async function readDeclarations(
  folder: string,
  prefix: string,
  context: SettingContext,
): Promise<Declaration[]> {
  const lists: Declaration[][] = [];
  for (const name of ['packages.yml', 'dependencies.yml']) {
    const file = prefix + name;
    const document = await readYamlFile(join(folder, name), file);
    if (!document) continue;
    const origin = { file, lineOf: document.lineOf };
    const { packages, projects } = validate(
      z.strictObject({ packages: listSchema, projects: listSchema }),
      document.value ?? {},
      origin,
    );
    if (projects?.length) {
      throw invalidPackages('Dependencies on other projects are not supported. Declare their tables as sources.', {
        file,
        line: document.lineOf(['projects']),
      });
    }
    if (packages?.length) lists.push(await toDeclarations(packages, origin, context));
  }
  const [declarations = [], second] = lists;
  if (second)
    throw invalidPackages('Packages are listed in dependencies.yml too. Keep one list.', {
      file: `${prefix}packages.yml`,
    });
  return declarations;
}

export async function toDeclarations(list: unknown, origin: Origin, context: SettingContext): Promise<Declaration[]> {
  const declarations: Declaration[] = [];
  for (const [index, written] of (validate(listSchema, list, { ...origin, path: ['packages'] }) ?? []).entries()) {
    const path = ['packages', index];
    const locate = (...keys: string[]): Location => ({ file: origin.file, line: origin.lineOf?.([...path, ...keys]) });
    if ('private' in written)
      throw invalidPackages('"private" packages are not supported. Give the URL under "git".', locate());
    const rendered = Object.fromEntries(
      await Promise.all(
        Object.entries(written).map(async ([key, value]) => [key, await renderSetting(value, locate(key), context)]),
      ),
    );
    const entry = validate(entrySchema, rendered, { ...origin, path });
    const [kind, otherKind] = KINDS.filter((key) => entry[key]);
    if (!kind || otherKind) throw invalidPackages(`A package needs exactly one of ${KINDS.join(', ')}.`, locate());
    const versions = [entry.version ?? []].flat();
    if (kind === 'package' && versions.length === 0) {
      throw invalidPackages(`${entry.package} needs a version, such as [">=1.0.0", "<2.0.0"].`, locate());
    }
    if (kind === 'git' && versions.length > 0)
      throw invalidPackages('A git package takes "revision", not "version".', locate('version'));
    declarations.push({
      kind,
      source: entry[kind] ?? '',
      versions,
      prerelease: entry.install_prerelease ?? entry['install-prerelease'] ?? false,
      revision: entry.revision ?? undefined,
      subdirectory: entry.subdirectory ?? undefined,
      warnUnpinned: entry['warn-unpinned'] ?? entry.warn_unpinned ?? true,
      written,
      rendered,
      location: locate(),
    });
  }
  return declarations;
}

/** Where a package comes from, as its declaration writes it, less any login in the URL. */
export function labelOf({ kind, written }: Declaration): string {
  return withoutLogins(String(written[kind]));
}

export function withoutLogins(text: string): string {
  return text.replace(/:\/\/[^/\n]*@/g, '://');
}

export async function readYamlFile(path: string, file: string): Promise<YamlDocument | undefined> {
  return existsSync(path) ? parseYaml(decodeText(await readFile(path), file), file) : undefined;
}

export function invalidPackages(message: string, location: Location): UsageError {
  return new UsageError('invalid_packages', message, { location });
}
