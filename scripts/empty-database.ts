import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

const ROOT = fileURLToPath(new URL('..', import.meta.url));
const MADE_BY = ['node_modules/@electric-sql/pglite/package.json', 'lib/database/pglite/engine.ts'];
const fingerprint = createHash('sha256')
  .update(MADE_BY.map((file) => readFileSync(join(ROOT, file), 'utf8')).join())
  .digest('hex');

/** An empty embedded database, which the build packs and the tests copy. */
export const EMPTY_DATABASE = join(ROOT, 'node_modules/.cache/annals', `embedded-${fingerprint.slice(0, 16)}`);

/** Makes it once. A process of its own does it, as it takes seconds and much memory. */
export async function prepareEmptyDatabase(): Promise<void> {
  if (existsSync(EMPTY_DATABASE)) return;
  const draft = `${EMPTY_DATABASE}.${process.pid}`;
  const script = `import('./lib/database/pglite/database.ts')
    .then(({ openEmbedded }) => openEmbedded(process.argv[1])).then((database) => database.close())`;
  try {
    await promisify(execFile)(process.execPath, ['--import', 'tsx', '-e', script, draft], { cwd: ROOT });
    renameSync(draft, EMPTY_DATABASE);
  } catch (error) {
    if (!existsSync(EMPTY_DATABASE)) throw error;
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
}
