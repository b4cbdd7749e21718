import { posix } from 'node:path';
import { z } from 'zod';
import { UsageError } from '../../errors.js';
import { tagsWithTimes } from '../../files/yaml/scalars.js';
import { type DataMap, mapOf, own } from '../data.js';
import type { Members } from '../python/objects.js';
import { isHookKey } from './config.js';
import type { ProjectFiles } from './files.js';
import { name, word } from './schemas.js';
import { YamlValue } from './yaml-value.js';

const PROJECT_FILE = 'dbt_project.yml';

/** Each kind's keys, the current one first, and its default folder. */
const RESOURCE_FOLDERS = {
  model: ['model-paths', 'source-paths', 'models'],
  seed: ['seed-paths', 'data-paths', 'seeds'],
  snapshot: ['snapshot-paths', 'snapshots'],
  test: ['test-paths', 'tests'],
  macro: ['macro-paths', 'macros'],
  analysis: ['analysis-paths', 'analyses'],
  function: ['function-paths', 'functions'],
  docs: ['docs-paths', 'docs'],
};

export type ResourceKind = keyof typeof RESOURCE_FOLDERS;

/** The project itself, or a package that it installed. */
export interface Package {
  readonly name: string;
  /** From the project folder. */
  readonly folder: string;
  /** Its `dbt_project.yml`, rendered. */
  readonly yaml: YamlValue;
}

export function parseProjectFile(files: ProjectFiles, folder: string): YamlValue {
  const file = posix.join(folder, PROJECT_FILE);
  if (files.isFile(file)) return YamlValue.parse(files.text(file), file);
  throw new UsageError(
    'no_project',
    files.isFile(posix.join(folder, 'dbt_project.yaml'))
      ? `Rename dbt_project.yaml to ${PROJECT_FILE} in ${files.root}.`
      : `There is no ${PROJECT_FILE} in ${files.root}. Pass --project DIR, or start a project with annals init.`,
  );
}

/** Hooks and vars are left as they are: they are rendered where they are used. */
export async function readPackage(yaml: YamlValue, folder: string, members: Members): Promise<Package> {
  const late = ['vars', 'on-run-start', 'on-run-end', 'query-comment'];
  const rendered = await yaml.rendered(
    members,
    (key, path) => isHookKey(key) || (path.length === 0 && late.includes(key)),
  );
  return { name: packageName(rendered.get('name')), folder, yaml: rendered };
}

export function packageName(yaml: YamlValue): string {
  return yaml.as(z.string().regex(/^[\p{L}_][\p{L}\p{N}_]*$/u, 'must be letters, digits and "_", as in my_project'));
}

export function installPath(yaml: YamlValue): string {
  return posix.normalize((yaml.optional(word) ?? 'dbt_packages').replaceAll('\\', '/'));
}

export function resourceFolders({ yaml }: Package, kind: ResourceKind): string[] {
  const choices = RESOURCE_FOLDERS[kind];
  const given = choices.slice(0, -1).map((key) => yaml.get(key).optional(z.array(name)));
  return (given.find(Boolean) ?? choices.slice(-1)).map((folder) => folder.replaceAll('\\', '/'));
}

export async function readInstalledPackages(files: ProjectFiles, root: Package, members: Members): Promise<Package[]> {
  const installed = installPath(root.yaml.get('packages-install-path'));
  const packages: Package[] = [];
  for (const entry of files.namesIn(installed)) {
    const folder = posix.join(installed, entry);
    if (!files.isFile(posix.join(folder, PROJECT_FILE))) continue;
    const found = await readPackage(parseProjectFile(files, folder), folder, members);
    if (found.name === 'dbt' || [root, ...packages].some((other) => other.name === found.name)) {
      throw new UsageError('duplicate_package', `The name ${found.name} is taken. Remove or rename this package.`, {
        location: found.yaml.get('name').location,
      });
    }
    packages.push(found);
  }
  // A listing does not say what a package calls itself, so only the numbers can be compared.
  for (const file of ['packages.yml', 'dependencies.yml'].filter((candidate) => files.isFile(candidate))) {
    const listing = YamlValue.parse(files.text(file), file).get('packages');
    const listed = new Set(listing.items().map(({ data }) => JSON.stringify({ ...mapOf(data), version: null }))).size;
    if (listed > packages.length) {
      throw new UsageError(
        'packages_not_installed',
        `This file lists ${listed} ${listed === 1 ? 'package' : 'packages'}, and ${installed} holds ${packages.length}. Run annals deps.`,
        { location: listing.location },
      );
    }
  }
  return packages;
}

/** Weakest first: the package's own, the project's, and the command line's. In each file, scoped beats global. */
export function varsOf(files: ProjectFiles, of: Package, root: Package, given: DataMap): DataMap {
  const declared = [of, root].flatMap(({ folder }) => {
    const file = posix.join(folder, PROJECT_FILE);
    const yaml = YamlValue.parse(files.text(file), file, tagsWithTimes);
    const vars = Object.fromEntries(
      yaml
        .get('vars')
        .entries()
        .map(([key, value]) => [key, value.data]),
    );
    return [vars, mapOf(own(vars, of.name))];
  });
  return Object.fromEntries([...declared, given].flatMap((vars) => Object.entries(vars)));
}

export function dispatchOrder({ yaml }: Package): Record<string, string[]> {
  const entries = yaml
    .get('dispatch')
    .optional(z.array(z.object({ macro_namespace: word, search_order: z.array(word) })));
  return Object.fromEntries((entries ?? []).map((entry) => [entry.macro_namespace, entry.search_order]));
}
