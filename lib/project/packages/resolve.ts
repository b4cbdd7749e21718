import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { isAbsolute, join, relative, resolve, sep } from 'node:path';
import { z } from 'zod';
import { formatLocation } from '../../errors.js';
import { validate } from '../../files/validate.js';
import type { SettingContext } from '../render-setting.js';
import {
  type Declaration,
  invalidPackages,
  labelOf,
  readDeclarations,
  readYamlFile,
  toDeclarations,
} from './declarations.js';
import { downloadArchive } from './download.js';
import { checkOut } from './git.js';
import { chooseVersion, type Listing, readListing } from './hub.js';

interface Workspace extends SettingContext {
  readonly root: string;
  /** An empty folder for downloads. */
  readonly scratch: string;
  warn(message: string): void;
}

/** A package at one version, with its files at hand. */
export interface FetchedPackage {
  /** Its project's name. */
  readonly name: string;
  readonly folder: string;
  readonly declaration: Declaration;
  /** A hub version, or a commit. */
  readonly version: string | undefined;
  /** Its entry in the lock file, less the name. */
  readonly pin: Readonly<Record<string, unknown>>;
  /** The hub's list of what it depends on. */
  readonly listed?: unknown;
}

type Requests = [Declaration, ...Declaration[]];

const MAX_FETCHES = 500;
const PROJECT_FILE = 'dbt_project.yml';
const projectSchema = z.object({
  name: z.string().regex(/^[\p{L}_][\p{L}\p{N}_]*$/u, 'must be letters, digits and underscores'),
});

/** Fetches the packages, and with `transitive` also those that they ask for, until every request is met. */
export async function resolvePackages(
  declarations: readonly Declaration[],
  workspace: Workspace,
  transitive: boolean,
): Promise<FetchedPackage[]> {
  const listings = new Map<string, Listing>();
  const requests = new Map<string, Requests>();
  const fetched = new Map<string, FetchedPackage>();
  let fetches = 0;
  for (let pending = declarations; pending.length > 0; ) {
    for (const declaration of pending) {
      const key = await identify(declaration, listings, workspace);
      requests.set(key, [...(requests.get(key) ?? []), declaration] as Requests);
    }
    const next: Declaration[] = [];
    for (const [key, asked] of requests) {
      const listing = asked[0].kind === 'package' ? listings.get(asked[0].source) : undefined;
      const declaration = agreedDeclaration(asked);
      const version = listing && chooseVersion(listing, asked);
      const earlier = fetched.get(key);
      if (earlier && (listing ? earlier.version === version : earlier.declaration === declaration)) continue;
      if (++fetches > MAX_FETCHES)
        throw invalidPackages(`There are over ${MAX_FETCHES} packages.`, declaration.location);
      const files = await fetchFiles(
        declaration,
        listing,
        version,
        join(workspace.scratch, String(fetches)),
        workspace,
      );
      const found = { ...files, declaration, name: await projectName(files.folder, declaration) };
      fetched.set(key, found);
      if (transitive) next.push(...(await dependenciesOf(found, workspace)));
    }
    pending = next;
  }
  return distinctlyNamed([...fetched.values()]);
}

/** What is the same for two declarations of one package. */
async function identify(
  declaration: Declaration,
  listings: Map<string, Listing>,
  workspace: Workspace,
): Promise<string> {
  const { kind, source, subdirectory = '' } = declaration;
  if (kind === 'local') return `local ${resolve(workspace.root, source)}`;
  if (kind !== 'package') return `${kind} ${source.replace(/(\.git)?\/?$/, '')} ${subdirectory}`;
  const listing = listings.get(source) ?? (await readListing(declaration, workspace.env));
  if (!listings.has(source) && listing.name !== source) {
    workspace.warn(`${formatLocation(declaration.location)}: ${source} is now called ${listing.name}.`);
  }
  listings.set(source, listing);
  return `package ${listing.name}`;
}

function agreedDeclaration(asked: Requests): Declaration {
  const pinned = asked.find(({ revision }) => revision !== undefined) ?? asked[0];
  const other = asked.find(({ revision }) => revision !== undefined && revision !== pinned.revision);
  if (!other) return pinned;
  throw invalidPackages(
    `${labelOf(pinned)} is wanted at ${pinned.revision} here, and at ${other.revision} in ${formatLocation(other.location)}. Use one revision.`,
    pinned.location,
  );
}

async function fetchFiles(
  declaration: Declaration,
  listing: Listing | undefined,
  version: string | undefined,
  target: string,
  workspace: Workspace,
): Promise<Omit<FetchedPackage, 'name' | 'declaration'>> {
  const { kind, source, subdirectory, revision, written, location } = declaration;
  const pin = { [kind]: written[kind] };
  if (kind === 'local') return { folder: resolve(workspace.root, source), version, pin };
  if (kind === 'git') {
    if (!contains(target, resolve(target, subdirectory ?? '')))
      throw invalidPackages('The subdirectory must lie inside the repository.', location);
    if (declaration.warnUnpinned && ['HEAD', 'main', 'master'].includes(revision ?? 'HEAD')) {
      workspace.warn(
        `${formatLocation(location)}: ${labelOf(declaration)} is not pinned. Give a tag or a commit as its revision.`,
      );
    }
    const commit = await checkOut(declaration, target, workspace.root, workspace.env);
    return {
      folder: resolve(target, subdirectory ?? ''),
      version: commit,
      pin: { ...pin, revision: commit, subdirectory },
    };
  }
  const release = version === undefined ? undefined : listing?.versions[version];
  await downloadArchive(release?.downloads.tarball ?? source, target, declaration);
  // Most archives wrap the project in one folder.
  const inner = (await readdir(target)).map((name) => join(target, name));
  const folder = [target, ...inner].find((path) => existsSync(join(path, PROJECT_FILE))) ?? target;
  return { folder, version, pin: { ...pin, version }, listed: release?.packages };
}

async function projectName(folder: string, declaration: Declaration): Promise<string> {
  const file = `${labelOf(declaration)}/${PROJECT_FILE}`;
  const document = await readYamlFile(join(folder, PROJECT_FILE), file);
  if (document) return validate(projectSchema, document.value, { file, lineOf: document.lineOf }).name;
  const fix = declaration.kind === 'git' ? 'Check its subdirectory.' : 'Check that it names a dbt package.';
  throw invalidPackages(`${labelOf(declaration)} has no ${PROJECT_FILE}. ${fix}`, declaration.location);
}

async function dependenciesOf(
  { name, folder, listed, declaration }: FetchedPackage,
  workspace: Workspace,
): Promise<Declaration[]> {
  const isLocal = declaration.kind === 'local';
  const dependencies =
    listed === undefined
      ? await readDeclarations(folder, `${name}/`, workspace)
      : await toDeclarations(listed, { file: `${name}/packages.yml` }, workspace);
  // dbt reads every local path from the root project. One that is not there was meant from the package itself.
  return dependencies.map((each) => {
    if (each.kind !== 'local' || !isLocal || existsSync(resolve(workspace.root, each.source, PROJECT_FILE)))
      return each;
    const source = relative(workspace.root, resolve(folder, each.source)).replaceAll(sep, '/');
    return { ...each, source, written: { local: source } };
  });
}

function distinctlyNamed(packages: FetchedPackage[]): FetchedPackage[] {
  for (const { name, declaration } of packages) {
    const first = packages.find((other) => other.name === name)?.declaration ?? declaration;
    if (first === declaration) continue;
    throw invalidPackages(
      `${labelOf(declaration)} and ${labelOf(first)} are both the project ${name}. Use one of them.`,
      declaration.location,
    );
  }
  return packages;
}

/** True of the folder itself too. */
export function contains(folder: string, path: string): boolean {
  const relativePath = relative(folder, path);
  return relativePath.split(sep)[0] !== '..' && !isAbsolute(relativePath);
}
