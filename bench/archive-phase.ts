// One phase of bench/archive.ts, in a process of its own: PHASE DATABASE_URL ARCHIVE ROWS
import assert from 'node:assert/strict';
import { restoreHistory } from '../lib/archive/restore/restore.js';
import { verifyHistory } from '../lib/archive/verify/verify.js';
import { updateArchive } from '../lib/archive/write/write.js';
import { openPg } from '../lib/database/pg/database.js';
import { ledgerApprovals } from '../lib/ledger/approvals.js';
import { findScope } from '../lib/ledger/scopes.js';
import { folderArchive } from '../lib/stores/objects/folder-archive.js';

const [phase, url = '', folder = '', rows] = process.argv.slice(2);
const name = { project: 'bench', targetSchema: 'analytics' };
const database = openPg({ url });
const stores = { database, archive: folderArchive(folder), approvals: ledgerApprovals(database) };
const started = performance.now();
try {
  if (phase === 'copy') {
    const scope = await findScope(database, name);
    assert(scope);
    assert.deepEqual(await updateArchive({ ...stores, scope }), { warnings: [], stopped: false, pending: 0 });
  } else if (phase === 'verify') {
    const { problems, archived } = await verifyHistory(stores, name);
    assert.deepEqual([problems, archived.rows], [[], Number(rows)]);
  } else {
    await restoreHistory(stores, name);
  }
} finally {
  await database.close();
}
const seconds = (performance.now() - started) / 1000;
const { userCPUTime, systemCPUTime, maxRSS } = process.resourceUsage();
console.log(
  `${phase}: ${seconds.toFixed(1)} s, ${Math.round(Number(rows) / seconds)} rows/s, ` +
    `${((userCPUTime + systemCPUTime) / 1e6).toFixed(1)} s of its own CPU, ${Math.round(maxRSS / 1024)} MB resident at most`,
);
