/**
 * `annals deps`: resolves the declared packages against the lock file, fetches them, and installs them together.
 */
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, realpath, rename, rm, symlink, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { AnnalsError, UsageError } from '../../errors.js';
import { hideSecrets, isSecretName } from '../../files/text/secrets.js';
import type { SettingContext } from '../render-setting.js';
import { invalidPackages, labelOf, readDeclarations } from './declarations.js';
import { LOCK_FILE, lockText, readLock } from './lock.js';
import { contains, type FetchedPackage, resolvePackages } from './resolve.js';

export interface InstallRequest extends SettingContext {
  /** The project folder. */
  readonly root: string;
  /** `packages-install-path`, relative to `root`. */
  readonly installPath: string;
  /** Choose the versions again, whatever the lock file says. */
  readonly upgrade?: boolean | undefined;
  log(line: string): void;
}

interface InstalledPackage {
  readonly name: string;
  readonly source: string;
  /** A hub version, or a commit. */
  readonly version: string | undefined;
}

/** Replaces the installed packages with those that the project asks for. Nothing changes until all are fetched. */
export async function installPackages(request: InstallRequest): Promise<InstalledPackage[]> {
  const { env } = request;
  // A short value is no credential, and would occur in messages by chance.
  const credentials = Object.keys(env).filter((name) => isSecretName(name) && (env[name]?.length ?? 0) >= 8);
  const hide = (text: string): string => hideSecrets(text, env, credentials);
  try {
    return await install({
      ...request,
      root: resolve(request.root),
      log: (line) => request.log(hide(line)),
    });
  } catch (error) {
    if (error instanceof AnnalsError) error.message = hide(error.message);
    throw error;
  }
}

async function install(request: InstallRequest): Promise<InstalledPackage[]> {
  const { root, installPath, log } = request;
  const declarations = await readDeclarations(root, '', request);
  if (declarations.length === 0) {
    log('No packages are listed in packages.yml or dependencies.yml.');
    return [];
  }
  const locked = request.upgrade ? undefined : await readLock(root, declarations, request);
  await mkdir(resolve(root, installPath), { recursive: true });
  const folder = await realpath(resolve(root, installPath));
  const earlier = await installedNames(folder, request);
  // Inside the folder, so that every move stays on one file system.
  const scratch = await mkdtemp(join(folder, '.installing-'));
  try {
    const warn = (message: string): void => log(`warning: ${message}`);
    const packages = await resolvePackages(locked ?? declarations, { ...request, scratch, warn }, !locked);
    const moves = earlier.map((name): Move => [join(folder, name), join(scratch, `earlier-${name}`)]);
    for (const each of packages) moves.push([await stage(each, folder, scratch), join(folder, each.name)]);
    const lock = locked ? undefined : lockText(declarations, packages);
    await moveAll(moves, async () => {
      if (lock) await writeFile(join(root, LOCK_FILE), lock);
    });
    return packages.map(({ name, declaration, version }) => {
      const source = labelOf(declaration);
      log(`Installed ${name}${version ? ` ${version}` : ''} from ${source}`);
      return { name, source, version };
    });
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

/** What an install replaces. A folder that holds anything but packages is not ours to empty. */
async function installedNames(folder: string, { root, installPath }: InstallRequest): Promise<string[]> {
  const entries = (await readdir(folder, { withFileTypes: true })).filter(({ name }) => !name.startsWith('.'));
  const foreign = entries.find(
    (entry) => !entry.isSymbolicLink() && !existsSync(join(folder, entry.name, 'dbt_project.yml')),
  );
  if (!foreign && !contains(folder, await realpath(root))) return entries.map(({ name }) => name);
  throw new UsageError(
    'invalid_packages',
    `The packages folder ${installPath} holds ${foreign?.name ?? 'the project'}, which is not an installed package. ` +
      'Move that away, or change packages-install-path.',
  );
}

/** A local package is linked, as in dbt, so that edits to it count at once. */
async function stage(
  { name, folder: source, declaration }: FetchedPackage,
  folder: string,
  scratch: string,
): Promise<string> {
  if (declaration.kind !== 'local') return source;
  const real = await realpath(source);
  if (contains(folder, real))
    throw invalidPackages(
      'A local package cannot lie in the packages folder, which is replaced. Move it.',
      declaration.location,
    );
  const link = join(scratch, `link-${name}`);
  await symlink(real, link, 'junction');
  return link;
}

type Move = readonly [from: string, to: string];

/** Makes every move and then finishes, or takes them all back. */
async function moveAll(moves: readonly Move[], finish: () => Promise<void>): Promise<void> {
  const done: Move[] = [];
  try {
    for (const move of moves) {
      await rename(...move);
      done.unshift(move);
    }
    await finish();
  } catch (error) {
    for (const [from, to] of done) await rename(to, from);
    throw error;
  }
}
