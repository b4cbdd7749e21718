import type { Database } from '../../database/database.js';
import { CANONICAL_SETTINGS } from '../../database/settings.js';
import { sql } from '../../database/sql.js';
import { AnnalsError } from '../../errors.js';
import { counted } from '../../files/text/counted.js';
import { sha256 } from '../../files/text/hash.js';
import { LEDGER_LOCATION, ledgerApprovals } from '../../ledger/approvals.js';
import type { Scope } from '../../ledger/scopes.js';
import { openChain } from '../../stores/approvals/approval-event.js';
import type { ApprovalRecord, ApprovalStore } from '../../stores/approvals/approval-store.js';
import { type LedgerRecord, type Pin, recordSchema, spellRecord } from '../format/entries.js';
import { notedHeadsQuery, notedSchema } from '../heads.js';
import { uploadChunks } from '../write/journal.js';
import type { Findings } from './findings.js';

const MOST_NAMED = 20;

/** The hash of each row, by the words that name it. */
export type RowHashes = Map<string, string>;

/** The ledger at one moment. */
export interface LedgerState {
  readonly noted: Pin[];
  readonly stored: RowHashes;
  readonly queued: RowHashes;
}

export async function readLedgerState(database: Database, scope: Scope): Promise<LedgerState> {
  const id = sql`${scope.id}::uuid`;
  const query = sql`
    select 'noted', null, * from (${notedHeadsQuery(scope.id)}) as noted
    union all
    select 'stored', source, content from annals.journal_rows(${id})
    union all
    (select 'queued', source, content from annals.archive_queue where scope_id = ${id} order by position)`;
  const state: LedgerState = { noted: [], stored: new Map(), queued: new Map() };
  for await (const { rows } of database.read(query.text, { settings: CANONICAL_SETTINGS })) {
    for (const [part, source, text] of rows) {
      const content: unknown = JSON.parse(text ?? 'null');
      if (part === 'noted') state.noted.push(notedSchema.parse(content));
      else addRecord(part === 'stored' ? state.stored : state.queued, recordSchema.parse({ source, content }));
    }
  }
  return state;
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
    if (!hashes.has(key)) hashes.set(key, sha256(spellRecord(columns)));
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

/** `archived` holds the records of the journal as far as the ledger had noted it. */
export function verifyLedgerRows(findings: Findings, { stored, queued }: LedgerState, archived: RowHashes): void {
  const differences: string[] = [];
  for (const name of new Set([...archived.keys(), ...stored.keys()])) {
    const expected = archived.get(name) ?? queued.get(name);
    const found = stored.get(name);
    if (found === expected) continue;
    const verdict = !found
      ? 'was removed from the database'
      : expected
        ? 'differs from the archive'
        : 'is not in the archive';
    differences.push(`${name} ${verdict}.`);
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

/** Checks each log's own chain, and the ledger's copy against the store that is the record. */
export async function verifyApprovals(
  { database, approvals, scope }: { database: Database; approvals: ApprovalStore; scope: Scope },
  findings: Findings,
): Promise<void> {
  const isApart = scope.approvals !== LEDGER_LOCATION;
  const hasRecord = isApart && approvals.location === scope.approvals;
  if (isApart && !hasRecord) {
    findings.warning(
      'approvals_unchecked',
      {},
      `The record of approvals, ${scope.approvals}, was not checked from here.`,
    );
  }
  const reports = await database.query(sql`
    select report from annals.approvals where scope_id = ${scope.id}::uuid
    union
    select name from annals.tables where scope_id = ${scope.id}::uuid and kind = 'report'`);
  for (const report of reports.flatMap(([name]) => name ?? [])) {
    const log = { scope: scope.id, report };
    const mirrored = await ledgerApprovals(database).list(log, 1);
    verifyChain(findings, report, mirrored, 'the database');
    if (!hasRecord) continue;
    const recorded = await approvals.list(log, 1);
    verifyChain(findings, report, recorded, approvals.location);
    const lacking = mirrored.find(({ hash }, index) => recorded[index]?.hash !== hash);
    if (lacking) {
      const text = `event ${lacking.sequence} of its approvals is missing from ${approvals.location}, or differs there.`;
      findings.problem('approvals_changed', { table: report }, text);
    } else if (recorded.length > mirrored.length) {
      const text = `the database still lacks ${counted(recorded.length - mirrored.length, 'approval event')}.`;
      findings.warning('approvals_owed', { table: report }, text);
    }
  }
}

function verifyChain(findings: Findings, report: string, records: readonly ApprovalRecord[], where: string): void {
  try {
    openChain(records);
  } catch (error) {
    if (!(error instanceof AnnalsError)) throw error;
    findings.problem('approvals_changed', { table: report }, `the chain of its approvals in ${where} is broken.`);
  }
}
