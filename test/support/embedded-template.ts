import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { cpSync, existsSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const MADE_BY = ['node_modules/@electric-sql/pglite/package.json', 'lib/database/pglite-connections.ts'];
const fingerprint = createHash('sha256')
  .update(MADE_BY.map((file) => readFileSync(join(ROOT, file), 'utf8')).join())
  .digest('hex');
const TEMPLATE = join(ROOT, 'node_modules/.cache/annals', `embedded-${fingerprint.slice(0, 16)}`);

/** Makes an empty embedded database once. A process of its own does it, as it takes seconds and much memory. */
export async function prepareEmbeddedTemplate() {
  if (existsSync(TEMPLATE)) return;
  const draft = `${TEMPLATE}.${process.pid}`;
  const script = `import('./lib/database/pglite-database.ts')
    .then(({ openEmbedded }) => openEmbedded(process.argv[1])).then((database) => database.close())`;
  try {
    await promisify(execFile)(process.execPath, ['--import', 'tsx', '-e', script, draft], { cwd: ROOT });
    renameSync(draft, TEMPLATE);
  } catch (error) {
    if (!existsSync(TEMPLATE)) throw error;
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
}

/** Puts an empty embedded database in `directory`, so that `openEmbedded(directory)` starts quickly. */
export function copyEmbeddedTemplate(directory: string) {
  cpSync(TEMPLATE, directory, { recursive: true });
}
