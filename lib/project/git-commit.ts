import { execFileSync } from 'node:child_process';
import { realpathSync } from 'node:fs';
import { nearestFolderWith } from './nearest-folder.js';

export function gitCommitOf(folder: string): string | undefined {
  try {
    // Looking for .git costs far less than starting a process.
    if (!process.env.GIT_DIR && !nearestFolderWith('.git', realpathSync(folder))) return undefined;
    return execFileSync('git', ['rev-parse', 'HEAD'], {
      cwd: folder,
      encoding: 'utf8',
      stdio: ['ignore', 'pipe', 'ignore'],
    }).trim();
  } catch {
    // No git, or no commit yet: the run simply has none.
    return undefined;
  }
}
