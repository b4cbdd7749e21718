import type { Database } from '../../database/database.js';
import { counted } from '../../files/text/counted.js';
import { sha256 } from '../../files/text/hash.js';
import { type LedgerRecord, uploadChunks } from '../../ledger/archive-records.js';
import { type Pin, readJournalRows } from '../../ledger/archive-state.js';
import type { Scope } from '../../ledger/scopes.js';
import { recordText } from '../format/entries.js';
import type { Findings } from './findings.js';

const MOST_NAMED = 20;

/** The hash of each row, by the words that name it. */
export type RowHashes = Map<string, string>;

/** The ledger at one moment. */
export interface LedgerState {
  readonly ledgerHeads: Pin[];
  readonly stored: RowHashes;
  readonly queued: RowHashes;
}

export async function readLedgerState(database: Database, scope: Scope): Promise<LedgerState> {
  const stored: RowHashes = new Map();
  const queued: RowHashes = new Map();
  const ledgerHeads = await readJournalRows(database, scope.id, (place, record) =>
    addRecord(place === 'stored' ? stored : queued, record),
  );
  return { ledgerHeads, stored, queued };
}

/** The first record of a row counts, so that an edit cannot pass by being archived too. */
export function addRecord(hashes: RowHashes, { source, content }: LedgerRecord): void {
  const names: Record<string, string> = {
    runs: `The run ${content.id}`,
    entries: `The result of ${content.node} in run ${content.run_id}`,
    contracts: `Text ${content.number} of the contract ${content.contract}`,
    approvals: `Event ${content.sequence} in the approvals of ${content.report}`,
  };
  const name = `${names[source] ?? `The row ${content.hash}`} (annals.${source})`;
  const keep = (key: string, columns: LedgerRecord['content']): void => {
    if (!hashes.has(key)) hashes.set(key, sha256(recordText(columns)));
  };
  if (source === 'runs') {
    const { status, finished_at, ...start } = content;
    keep(name, start);
    if (status !== 'running') keep(`The end of run ${content.id} (annals.runs)`, { status, finished_at });
  } else {
    // An entry may learn its warnings, and a better code for its error, after its commit.
    keep(name, source === 'entries' ? { ...content, warnings: null, error_code: null } : content);
  }
}

/** `archived` holds the records of the journal up to the ledger's head. */
export function verifyLedgerRows(findings: Findings, { stored, queued }: LedgerState, archived: RowHashes): void {
  const differences: string[] = [];
  for (const name of new Set([...archived.keys(), ...stored.keys()])) {
    const expected = archived.get(name) ?? queued.get(name);
    const found = stored.get(name);
    if (found === expected) continue;
    const difference = !found
      ? 'was removed from the database'
      : expected
        ? 'differs from the archive'
        : 'is not in the archive';
    differences.push(`${name} ${difference}.`);
  }
  for (const text of differences.slice(0, MOST_NAMED)) findings.problem('ledger_changed', {}, text);
  const more = differences.length - MOST_NAMED;
  if (more > 0)
    findings.problem('ledger_changed', {}, `${counted(more, 'more row differs', 'more rows differ')} in the ledger.`);
}

export async function verifySeeds(
  database: Database,
  findings: Findings,
  seeds: ReadonlyMap<string, readonly string[]>,
): Promise<void> {
  for (const [upload, chunks] of seeds) {
    const stored: string[] = [];
    for await (const content of uploadChunks(database, upload)) stored.push(sha256(content));
    if (stored.join() === chunks.join()) continue;
    findings.problem(
      'ledger_changed',
      {},
      `The rows of the seed upload ${upload} (annals.uploads) differ from the archive.`,
    );
  }
}
