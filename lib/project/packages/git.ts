import { execFile } from 'node:child_process';
import { cp, lstat, mkdir } from 'node:fs/promises';
import { basename, resolve } from 'node:path';
import { promisify } from 'node:util';
import { messageOf } from '../../errors.js';
import type { Env } from '../../files/text/secrets.js';
import { type Declaration, invalidPackages } from './declarations.js';
import { fetchFailure } from './download.js';

const TIMEOUT_MS = 600_000;
/** Set inside a git hook, these would point every command at the user's own repository. */
const REPOSITORY_VARIABLES = /^GIT_(?:DIR|WORK_TREE|INDEX_FILE|OBJECT_DIRECTORY|COMMON_DIR|NAMESPACE)$/;

/** Puts the files of a revision in `folder`, without links or git's own folder, and returns the commit. */
export async function checkOut(declaration: Declaration, folder: string, root: string, env: Env): Promise<string> {
  const { source, revision = 'HEAD', location } = declaration;
  if (source.startsWith('-')) throw invalidPackages('A git URL cannot start with "-".', location);
  if (/^[-+]|[\s:*^~]|^$/.test(revision))
    throw invalidPackages(`"${revision}" is not a tag, a branch or a commit.`, location);
  const url = source.includes(':') ? source : resolve(root, source);
  const clone = `${folder}.git`;
  await mkdir(clone);
  const inherited = Object.entries(env).filter(([name]) => !REPOSITORY_VARIABLES.test(name));
  const gitEnv = {
    GIT_ALLOW_PROTOCOL: 'file:git:http:https:ssh',
    GIT_TERMINAL_PROMPT: '0',
    ...Object.fromEntries(inherited),
  };
  const git = async (...args: string[]): Promise<string> => {
    try {
      return (await promisify(execFile)('git', args, { cwd: clone, env: gitEnv, timeout: TIMEOUT_MS })).stdout.trim();
    } catch (error) {
      const { code, stderr } = error as { code?: unknown; stderr?: string };
      throw fetchFailure(declaration, code === 'ENOENT' ? 'git is not installed' : stderr?.trim() || messageOf(error));
    }
  };

  await git('init', '--quiet');
  const fetched = await git('fetch', '--quiet', '--depth=1', '--', url, revision).then(
    () => 'FETCH_HEAD',
    async () => {
      // An abbreviated commit can only be found in the whole history.
      await git('fetch', '--quiet', '--tags', '--', url, '+refs/heads/*:refs/remotes/origin/*');
      return revision;
    },
  );
  const commit = await git('rev-parse', '--verify', `${fetched}^{commit}`).catch(() => {
    throw fetchFailure(declaration, `it has no tag, branch or commit "${revision}"`);
  });
  await git('checkout', '--quiet', '--detach', commit);
  const filter = async (path: string): Promise<boolean> =>
    basename(path) !== '.git' && !(await lstat(path)).isSymbolicLink();
  await cp(clone, folder, { recursive: true, filter });
  return commit;
}
