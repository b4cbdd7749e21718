// A snapshot's first load: how fast the archive copies, verifies and restores it, and in how much memory.
//   ANNALS_BENCH_DB=postgres://user@localhost/postgres npx tsx bench/archive.ts [ROWS [--copy-only]]
// The role must be able to create a database. The script makes one, and drops it at the end.
import assert from 'node:assert/strict';
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { restoreHistory } from '../lib/history/archive/restore.js';
import { verifyHistory } from '../lib/history/archive/verify.js';
import { archiveOwed } from '../lib/history/archive/write.js';
import { ledgerApprovals, loadProject, openArchive, openSession } from '../lib/index.js';
import { type Workbench, withWorkbench } from './workbench.js';

const ROWS = Number(process.argv[2] ?? 5_000_000);
const COPY_ONLY = process.argv[3] === '--copy-only';

const SNAPSHOT = `
  {% snapshot orders %}
  {{ config(unique_key='id', strategy='timestamp', updated_at='updated_at') }}
  select n::bigint as id, (n % 100003)::integer as customer, (array['open', 'paid', 'sent'])[n % 3 + 1] as status,
    (n % 99991 / 100.0)::numeric(12, 2) as amount, 'user' || n || '@example.org' as email,
    timestamp '2024-01-01' + n * interval '1.000001 seconds' as updated_at
  from generate_series(1, ${ROWS}) as n
  {% endsnapshot %}`;

async function measure<T>(name: string, work: () => Promise<T>): Promise<T> {
  const [started, cpuBefore] = [performance.now(), process.cpuUsage()];
  const result = await work();
  const seconds = (performance.now() - started) / 1000;
  const { user, system } = process.cpuUsage(cpuBefore);
  console.log(
    `${name}: ${seconds.toFixed(1)} s, ${Math.round(ROWS / seconds)} rows/s, ${((user + system) / 1e6).toFixed(1)} s of ` +
      `CPU in this process, peak resident memory so far ${Math.round(process.resourceUsage().maxRSS / 1024)} MB`,
  );
  return result;
}

async function bench({ database, root, sql, write, timeNode }: Workbench): Promise<void> {
  write({ 'dbt_project.yml': 'name: bench', 'snapshots/orders.sql': SNAPSHOT });
  await measure('snapshot', () => timeNode({ command: 'snapshot' }));
  const archive = await openArchive('.annals/archive', root);
  const stores = { database, archive, approvals: ledgerApprovals(database) };
  const session = await openSession(await loadProject(root, { env: {} }), stores);

  assert.deepEqual(await measure('copy', () => archiveOwed(session)), { warnings: [], stopped: false, owed: 0 });
  const bytes = (await archive.list('')).reduce((sum, key) => sum + statSync(join(archive.location, key)).size, 0);
  console.log(`archive: ${Math.round(bytes / 1e6)} MB`);
  if (COPY_ONLY) return;

  const { problems, archived } = await measure('verify', () => verifyHistory(session, session.scope));
  assert.deepEqual([problems, archived.rows], [[], ROWS]);

  await sql('drop schema annals, analytics cascade');
  await measure('restore', () => restoreHistory(session, session.scope));
  assert.deepEqual(await sql('select count(*) from analytics.orders'), [[String(ROWS)]]);
}

await withWorkbench(bench);
