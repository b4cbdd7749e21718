import { ConnectionError, type Database } from '../../database/database.js';
import { UsageError } from '../../errors.js';
import { counted } from '../../files/text/counted.js';
import { findScopeIfLedger, type Scope, type ScopeName } from '../../ledger/scopes.js';
import type { ApprovalStore } from '../../stores/approvals/approval-store.js';
import type { Archive } from '../../stores/objects/archive.js';
import { type Head, type JournalEntry, Shelf } from '../format/entries.js';
import type { Sealed } from '../format/seal.js';
import { journalLength, wroteEntry } from '../heads.js';
import { type ArchivedRows, type Inspection, verifyFiles, verifyNothingElse } from './files.js';
import { type Finding, Findings } from './findings.js';
import {
  addRecord,
  type LedgerState,
  type RowHashes,
  readLedgerState,
  verifyApprovals,
  verifyLedgerRows,
  verifySeeds,
} from './ledger.js';
import { type Survey, standingEntries, surveyArchive } from './survey.js';
import { verifyTables } from './table.js';
import { newSalt } from './tally.js';

export interface VerifyOptions {
  /** A head hash from earlier, which the journal must have among its entries. */
  readonly expectHead?: string | undefined;
  readonly signal?: AbortSignal | undefined;
}

export interface Verification {
  readonly status: 'success' | 'error';
  /** The last entry of the journal. Its hash covers everything before it, in every chain. */
  readonly head: Head | null;
  /** What the archive holds. */
  readonly archived: {
    readonly tables: number;
    readonly batches: number;
    readonly files: number;
    readonly rows: number;
  };
  readonly problems: readonly Finding[];
  readonly warnings: readonly Finding[];
}

type Sources =
  { readonly archive: Archive } | { readonly archive: Archive; database: Database; approvals: ApprovalStore };

interface Ledger extends LedgerState {
  readonly database: Database;
  readonly approvals: ApprovalStore;
  readonly scope: Scope;
}

/** Checks an archive against itself and, if they are given, against the database and the approvals. */
export async function verifyHistory(
  sources: Sources,
  name: ScopeName,
  options: VerifyOptions = {},
): Promise<Verification> {
  const { expectHead, signal } = options;
  const shelf = new Shelf(sources.archive, name);
  const findings = new Findings();
  const inspection: Inspection = { shelf, findings, salt: newSalt(), signal };
  // The ledger is read first, so whatever a run adds meanwhile is only ever a surplus of the archive's.
  const ledger = await openLedger(sources, name, findings);

  const records: RowHashes = new Map();
  const seeds = new Map<string, readonly string[]>();
  let isExpected = expectHead === undefined;
  let isAhead = false;
  const onJournalEntry = async (sealed: Sealed<JournalEntry>): Promise<void> => {
    isExpected ||= sealed.hash === expectHead;
    for (const { upload, chunks } of sealed.entry.seeds) seeds.set(upload, chunks);
    if (!ledger) return;
    if (sealed.entry.number > journalLength(ledger.noted))
      isAhead ||= !(await wroteEntry(ledger.database, ledger.scope.id, sealed));
    else for (const record of sealed.entry.records) addRecord(records, record);
  };
  const survey = await surveyArchive(shelf, findings, { noted: ledger?.noted ?? [], onJournalEntry, signal });
  const place = `${sources.archive.location}/${shelf.layout.root}`;
  if (survey.keys.length === 0 && !ledger) {
    throw new UsageError(
      'nothing_recorded',
      `There is nothing to verify at ${place}. Run annals build, or check --archive.`,
    );
  }
  if (ledger && !isArchiveOf(ledger, survey)) {
    const text = `${place} is not the archive of this database's history, which was written to ${ledger.scope.archive}.`;
    findings.problems.length = 0;
    findings.problem('other_archive', {}, text);
    return verification(survey, findings);
  }

  const rows = new Map<string, ArchivedRows>();
  for (const chain of survey.tables) rows.set(chain.id, await verifyFiles(inspection, chain));
  const chunks = new Set([...seeds.values()].flat());
  for (const hash of chunks) await findings.unlessDamaged({}, shelf.file(shelf.layout.seedChunk(hash), hash));
  verifyNothingElse(inspection, survey, chunks);
  if (!isExpected) {
    findings.problem(
      'head_not_found',
      {},
      `No entry of the journal has the hash ${expectHead}: it was cut off or rewritten.`,
    );
  }
  for (const { id, name: table, length } of survey.tables.filter(
    (chain) => chain.length > (survey.pinned.get(chain.id) ?? 0),
  )) {
    const batch = Math.min(length, (survey.pinned.get(id) ?? 0) + 1);
    findings.warning('not_pinned', { table, batch }, 'the head hash does not cover it yet. The next run sees to that.');
  }

  if (ledger) {
    if (isAhead)
      findings.problem('ledger_behind', {}, 'The archive has runs that the database lacks. Run: annals restore');
    const comparison = { ...inspection, database: ledger.database };
    await verifyTables(comparison, ledger.scope, survey.tables, rows);
    verifyLedgerRows(findings, ledger, records);
    await verifySeeds(ledger.database, findings, seeds);
    await verifyApprovals(ledger, findings);
    const waiting = counted(ledger.queued.size, 'row');
    if (ledger.queued.size > 0)
      findings.warning('records_owed', {}, `The archive is still owed ${waiting} of the ledger.`);
  } else if ('database' in sources && !findings.problems.some(({ code }) => code === 'database_unreachable')) {
    const verdict = findings.problems.length === 0 ? 'is intact' : 'was checked';
    findings.problem(
      'ledger_lost',
      {},
      `The archive ${verdict}, but this database has none of its history. Run: annals restore`,
    );
  }
  return verification(survey, findings);
}

async function openLedger(sources: Sources, name: ScopeName, findings: Findings): Promise<Ledger | undefined> {
  if (!('database' in sources)) return undefined;
  const { database, approvals } = sources;
  try {
    const scope = await findScopeIfLedger(database, name);
    return scope && { database, approvals, scope, ...(await readLedgerState(database, scope)) };
  } catch (error) {
    if (!(error instanceof ConnectionError)) throw error;
    findings.problem(error.code, {}, `Only the archive was checked. ${error.message}`);
    return undefined;
  }
}

function isArchiveOf({ scope, noted }: Ledger, survey: Survey): boolean {
  if (survey.keys.length === 0) return noted.length === 0;
  return survey.scope === undefined || survey.scope.id === scope.id;
}

function verification({ head, tables }: Survey, { problems, warnings }: Findings): Verification {
  const entries = tables.flatMap(standingEntries);
  const files = entries.flatMap((entry) => entry.files);
  return {
    status: problems.length === 0 ? 'success' : 'error',
    head: head ?? null,
    archived: {
      tables: tables.filter(({ length }) => length > 0).length,
      batches: entries.length,
      files: files.length,
      rows: files.reduce((sum, { rows }) => sum + rows, 0),
    },
    problems,
    warnings,
  };
}
