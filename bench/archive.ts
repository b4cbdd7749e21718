// How fast the archive copies, verifies and restores a first load of 5M rows, and in how much memory. The table is that
// of snapshots.ts, whose 9 columns are 16 in a file. Each phase is a single run in a process of its own, with a folder
// as the archive. Node's one thread sets the pace of the copy, while the database sorts the next slice.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { copyLedgerSql } from '../lib/cdk/bundles.js';
import { CASES, configure, createSource, KEYS, TABLE } from './items.js';
import { withWorkbench } from './workbench.js';

const ROWS = 5 * KEYS;

await withWorkbench(async (bench) => {
  const { url, root, sql, timeNode } = bench;
  await createSource(bench, ROWS);
  configure(bench, CASES.timestamp);
  console.log(`snapshot of ${ROWS} rows: ${await timeNode({ command: 'snapshot' })} ms`);

  // Bundled as it ships, because tsx alone takes over 100 MB.
  const outfile = join(root, 'phase.mjs');
  await build({
    entryPoints: [fileURLToPath(new URL('./archive-phase.ts', import.meta.url))],
    outfile,
    bundle: true,
    platform: 'node',
    format: 'esm',
    banner: { js: "const require = (await import('node:module')).createRequire(import.meta.url);" },
  });
  copyLedgerSql(root);
  const measure = (phase: string): void => {
    execFileSync(process.execPath, [outfile, phase, url, join(root, '.annals', 'archive'), String(ROWS)], {
      stdio: 'inherit',
    });
  };

  measure('copy');
  measure('verify');
  await sql('drop schema annals, analytics cascade');
  measure('restore');
  assert.deepEqual(await sql(`select count(*) from ${TABLE}`), [[String(ROWS)]]);
});
