import type { Database } from '../../database/database.js';
import { sha256 } from '../../files/text/hash.js';
import { type LedgerRecord, uploadChunks } from '../../ledger/archive-records.js';
import type { Pin } from '../../ledger/archive-state.js';
import { readLedgerMoment, runRecords, textRecords } from '../../ledger/journal-rows.js';
import type { Scope } from '../../ledger/scopes.js';
import { recordText } from '../format/entries.js';
import type { DatabaseVerifyContext } from './context.js';
import { Progress } from './progress.js';

/** A guess, to turn the rows of a step into runs. A result is much larger than a row's hash. */
const ROWS_IN_RUN = 50_000;
const MOST_RUNS_AT_ONCE = 1000;
const TEXTS_AT_ONCE = 1000;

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

interface LedgerReading {
  readonly progress: Progress;
  /** Of its steps. */
  readonly name: string;
}

/** Passes on the ledger's rows and its queue as they were at one moment, and gives the heads of that moment. */
export async function readLedger(
  database: Database,
  scope: Scope,
  { progress, name }: LedgerReading,
  onRecord: (place: 'stored' | 'queued', record: LedgerRecord) => void,
): Promise<Pin[]> {
  // Texts and uploads belong to no scope. Those count that this scope's results name.
  const used = progress.keep(`${name} used`, () => ({ texts: new Set<string>(), uploads: new Set<unknown>() }));
  const passOn: typeof onRecord = (place, record) => {
    const { sql_hash: text, upload } = place === 'stored' && record.source === 'entries' ? record.content : {};
    if (typeof text === 'string') used.texts.add(text);
    if (upload) used.uploads.add(upload);
    onRecord(place, record);
  };
  const moment = await progress.once(`${name} moment`, () => readLedgerMoment(database, scope.id, passOn));
  const runsAtOnce = Math.min(MOST_RUNS_AT_ONCE, Math.ceil(progress.stepRows / ROWS_IN_RUN));
  await progress.each(`${name} results`, groupsOf(moment.endedRuns, runsAtOnce), async (runs) => {
    for await (const record of runRecords(database, scope.id, runs)) passOn('stored', record);
  });
  await progress.each(`${name} texts`, groupsOf([...used.texts], TEXTS_AT_ONCE), async (hashes) => {
    for await (const record of textRecords(database, hashes)) passOn('stored', record);
  });
  for (const record of moment.keptUploads.splice(0))
    if (used.uploads.has(record.content.hash)) passOn('stored', record);
  return moment.heads;
}

function groupsOf<T>(items: readonly T[], size: number): T[][] {
  return Array.from({ length: Math.ceil(items.length / size) }, (_, index) =>
    items.slice(index * size, (index + 1) * size),
  );
}

export async function readLedgerState(
  database: Database,
  scope: Scope,
  isWanted?: RowFilter,
  reading: LedgerReading = { progress: new Progress(), name: 'ledger' },
): Promise<LedgerState> {
  const rows = reading.progress.keep(
    reading.name,
    (): Omit<LedgerState, 'ledgerHeads'> => ({ stored: new Map(), queued: new Map() }),
  );
  const ledgerHeads = await readLedger(database, scope, reading, (place, record) =>
    addRecord(rows[place], record, isWanted),
  );
  return { ledgerHeads, ...rows };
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

export async function verifySeeds(
  { database, findings, progress }: DatabaseVerifyContext,
  seeds: ReadonlyMap<string, readonly string[]>,
): Promise<void> {
  await progress.each('uploads', [...seeds], async ([upload, chunks]) => {
    const stored: string[] = [];
    for await (const content of uploadChunks(database, upload)) stored.push(sha256(content));
    if (stored.join() === chunks.join()) return;
    findings.problem(
      'ledger_changed',
      {},
      `The rows of the seed upload ${upload} (annals.uploads) differ from the archive.`,
    );
  });
}
