import { execFileSync } from 'node:child_process';
import { UsageError } from '../../errors.js';
import { decodeText } from '../../files/text/decode.js';
import type { TextSource } from '../read/referred-files.js';

const MOST_BYTES = 64 * 1024 * 1024;

/** The YAML files under some paths of a folder, as a commit has them. Paths are relative to the folder. */
export function filesAt(root: string, ref: string, paths: readonly string[]): { files: string[]; source: TextSource } {
  const git = (...args: string[]): Buffer =>
    execFileSync('git', args, { cwd: root, stdio: 'pipe', maxBuffer: MOST_BYTES });
  let commit: string;
  try {
    commit = git('rev-parse', '--verify', '--end-of-options', `${ref}^{commit}`).toString().trim();
  } catch (cause) {
    const message = `git finds no commit "${ref}" in ${root}. In CI, fetch that branch first.`;
    throw new UsageError('unknown_revision', message, { cause });
  }
  const listed = git('ls-tree', '-r', '-z', '--name-only', commit, '--', ...paths)
    .toString()
    .split('\0');
  const source: TextSource = (file) => {
    let bytes: Buffer;
    try {
      bytes = git('cat-file', 'blob', `${commit}:./${file}`);
    } catch {
      return undefined;
    }
    return decodeText(bytes, `${ref}:${file}`).replace(/\r\n?/g, '\n');
  };
  return { files: listed.filter((file) => /\.ya?ml$/i.test(file)), source };
}
