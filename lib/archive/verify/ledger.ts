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

/** By a row's name. */
type RowFilter = (name: string) => boolean;

/** The ledger at one moment. */
export interface LedgerState {
  readonly ledgerHeads: Pin[];
  readonly stored: RowHashes;
  readonly queued: RowHashes;
}

export async function readLedgerState(database: Database, scope: Scope, isWanted?: RowFilter): Promise<LedgerState> {
  const stored: RowHashes = new Map();
  const queued: RowHashes = new Map();
  const ledgerHeads = await readJournalRows(database, scope.id, (place, record) =>
    addRecord(place === 'stored' ? stored : queued, record, isWanted),
  );
  return { ledgerHeads, stored, queued };
}

/** The first record of a row counts, so that an edit cannot pass by being archived too. */
export function addRecord(hashes: RowHashes, record: LedgerRecord, isWanted: RowFilter = () => true): void {
  for (const [name, hash] of rowsOfRecord(record)) if (!hashes.has(name) && isWanted(name)) hashes.set(name, hash);
}

/** The name and the hash of a record's row. A run that has ended counts as two. */
export function rowsOfRecord({ source, content }: LedgerRecord): [string, string][] {
  const names: Record<string, string> = {
    runs: `The run ${content.id}`,
    entries: `The result of ${content.node} in run ${content.run_id}`,
    contracts: `Text ${content.number} of the contract ${content.contract}`,
    approvals: `Event ${content.sequence} in the approvals of ${content.report}`,
  };
  const name = `${names[source] ?? `The row ${content.hash}`} (annals.${source})`;
  const row = (key: string, columns: LedgerRecord['content']): [string, string] => [key, sha256(recordText(columns))];
  if (source !== 'runs') {
    // An entry may learn its warnings, and a better code for its error, after its commit.
    return [row(name, source === 'entries' ? { ...content, warnings: null, error_code: null } : content)];
  }
  const { status, finished_at, ...start } = content;
  if (status === 'running') return [row(name, start)];
  return [row(name, start), row(`The end of run ${content.id} (annals.runs)`, { status, finished_at })];
}

/** `archived` holds the records of the journal up to the ledger's head. */
export function* differingRows({ stored, queued }: LedgerState, archived: RowHashes): Generator<string> {
  for (const name of new Set([...archived.keys(), ...stored.keys()])) {
    const expected = archived.get(name) ?? queued.get(name);
    const found = stored.get(name);
    if (found === expected) continue;
    const difference = !found
      ? 'was removed from the database'
      : expected
        ? 'differs from the archive'
        : 'is not in the archive';
    yield `${name} ${difference}.`;
  }
}

export async function reportLedgerRows(findings: Findings, differences: AsyncIterable<string>): Promise<void> {
  let count = 0;
  for await (const text of differences) if (++count <= MOST_NAMED) findings.problem('ledger_changed', {}, text);
  const more = count - MOST_NAMED;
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
