// A snapshot's first load: how fast the archive copies, verifies and restores it, and in how much memory.
//   ANNALS_BENCH_DB=postgres://user@localhost/postgres npx tsx bench/archive.ts [ROWS]
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { withWorkbench } from './workbench.js';

const ROWS = Number(process.argv[2] ?? 5_000_000);

const SNAPSHOT = `
  {% snapshot orders %}
  {{ config(unique_key='id', strategy='timestamp', updated_at='updated_at') }}
  select n::bigint as id, (n % 100003)::integer as customer, (array['open', 'paid', 'sent'])[n % 3 + 1] as status,
    (n % 99991 / 100.0)::numeric(12, 2) as amount, 'user' || n || '@example.org' as email,
    timestamp '2024-01-01' + n * interval '1.000001 seconds' as updated_at
  from generate_series(1, ${ROWS}) as n
  {% endsnapshot %}`;

await withWorkbench(async ({ url, root, sql, write, timeNode }) => {
  write({ 'dbt_project.yml': 'name: bench', 'snapshots/orders.sql': SNAPSHOT });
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
  cpSync(fileURLToPath(new URL('../lib/ledger/migrations', import.meta.url)), join(root, 'migrations'), {
    recursive: true,
  });
  const measure = (phase: string): void => {
    execFileSync(process.execPath, [outfile, phase, url, join(root, '.annals', 'archive'), String(ROWS)], {
      stdio: 'inherit',
    });
  };

  measure('copy');
  measure('verify');
  await sql('drop schema annals, analytics cascade');
  measure('restore');
  assert.deepEqual(await sql('select count(*) from analytics.orders'), [[String(ROWS)]]);
});
