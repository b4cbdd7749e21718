import { ConnectionError, type Database } from '../../database/database.js';
import { UsageError } from '../../errors.js';
import { counted } from '../../files/text/counted.js';
import { awayFromHome, describeReached } from '../../history/home.js';
import { approvalsFor, archiveFor } from '../../history/own-stores.js';
import { type Head, journalLength, type Pin, wroteEntry } from '../../ledger/archive-state.js';
import { findScopeIfLedger, type Scope, type ScopeName } from '../../ledger/scopes.js';
import type { ApprovalStore } from '../../stores/approvals/approval-store.js';
import type { Archive } from '../../stores/objects/archive.js';
import { NO_ARCHIVE } from '../../stores/objects/no-archive.js';
import { writtenByOtherDatabase } from '../errors.js';
import type { Hashed } from '../format/encoding.js';
import { type JournalEntry, summaryOf } from '../format/entries.js';
import { OtherWriterCheck } from '../other-writer.js';
import { ScopeArchive } from '../scope-archive.js';
import { verifyApprovals } from './approvals.js';
import { type Chains, readChains } from './chains.js';
import { newSalt } from './checksums.js';
import type { VerifyContext } from './context.js';
import { type ArchivedRows, verifyFiles } from './files.js';
import { type Finding, Findings } from './findings.js';
import { verifySeeds } from './ledger.js';
import { LedgerSums } from './ledger-sums.js';
import { verifyNothingElse } from './other-objects.js';
import { verifyTables } from './table.js';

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

interface Ledger {
  readonly sums: LedgerSums;
  readonly ledgerHeads: readonly Pin[];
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
  const scopeArchive = new ScopeArchive(sources.archive, name);
  const findings = new Findings();
  const context: VerifyContext = { scopeArchive, findings, salt: newSalt(), signal };
  // The ledger is read first, so a run in the meantime can only make the archive look ahead, never behind.
  const ledger = await openLedger(sources, name, findings);
  const suspected = ledger && awayFromHome(ledger.scope, await describeReached(ledger.database));
  if (suspected) {
    findings.problem(suspected.code, {}, suspected.message);
    return verification({ head: undefined, tables: [] }, findings);
  }
  if (ledger?.scope.archive === NO_ARCHIVE) return verifyWithoutArchive(ledger, findings, options);

  const seeds = new Map<string, readonly string[]>();
  let isExpected = expectHead === undefined;
  let isAhead = false;
  const otherWriter = new OtherWriterCheck(ledger?.scope, ledger?.ledgerHeads ?? []);
  const onJournalEntry = async (hashed: Hashed<JournalEntry>): Promise<void> => {
    isExpected ||= hashed.hash === expectHead;
    for (const { upload, chunks } of hashed.entry.seeds) seeds.set(upload, chunks);
    if (!ledger) return;
    otherWriter.see(hashed);
    if (hashed.entry.number > journalLength(ledger.ledgerHeads))
      isAhead ||= !(await wroteEntry(ledger.database, ledger.scope.id, summaryOf(hashed)));
    else for (const record of hashed.entry.records) ledger.sums.addArchived(record);
  };
  const chains = await readChains(scopeArchive, findings, {
    ledgerHeads: ledger?.ledgerHeads ?? [],
    onJournalEntry,
    signal,
  });
  const place = `${sources.archive.location}/${scopeArchive.layout.root}`;
  if (chains.listing.isEmpty && !ledger) {
    throw new UsageError(
      'nothing_recorded',
      `There is nothing to verify at ${place}. Run annals build, or check --archive.`,
    );
  }
  if (ledger && (archiveFor(ledger.scope, sources.archive) !== sources.archive || !isArchiveOf(ledger, chains))) {
    const text = `${place} is not the archive of this database's history, which was written to ${ledger.scope.archive}.`;
    findings.problems.length = 0;
    findings.problem('other_archive', {}, text);
    return verification(chains, findings);
  }

  const rows = new Map<string, ArchivedRows>();
  for (const chain of chains.tables)
    rows.set(chain.id, await verifyFiles(context, chain, chains.listing.chains.get(chain.id)));
  const chunks = new Set([...seeds.values()].flat());
  for (const hash of chunks)
    await findings.unlessDamaged({}, scopeArchive.file(scopeArchive.layout.seedChunk(hash), hash));
  await verifyNothingElse(context, chains, chunks);
  if (!isExpected) {
    findings.problem(
      'head_not_found',
      {},
      `No entry of the journal has the hash ${expectHead}: it was cut off or rewritten.`,
    );
  }
  for (const { id, name: table, length } of chains.tables.filter(
    (chain) => chain.length > (chains.pinned.get(chain.id) ?? 0),
  )) {
    const batch = Math.min(length, (chains.pinned.get(id) ?? 0) + 1);
    findings.warning('not_pinned', { table, batch }, 'the head hash does not cover it yet. The next run sees to that.');
  }

  if (ledger) {
    if (isAhead && otherWriter.found) {
      const { code, message } = writtenByOtherDatabase(scopeArchive);
      findings.problem(code, {}, message);
    } else if (isAhead) {
      findings.problem('ledger_behind', {}, 'The archive has runs that the database lacks. Run: annals restore');
    }
    await verifyTables({ ...context, database: ledger.database }, ledger.scope, chains.tables, rows);
    await ledger.sums.verify({ ...context, database: ledger.database }, ledger.scope);
    await verifySeeds(ledger.database, findings, seeds);
    await verifyApprovals(ledger, findings);
    const waiting = counted(ledger.sums.owedRows, 'row');
    if (ledger.sums.owedRows > 0)
      findings.warning('records_owed', {}, `The archive is still owed ${waiting} of the ledger.`);
  } else if ('database' in sources && !findings.problems.some(({ code }) => code === 'database_unreachable')) {
    const verdict = findings.problems.length === 0 ? 'is intact' : 'was checked';
    findings.problem(
      'ledger_lost',
      {},
      `The archive ${verdict}, but this database has none of its history. Run: annals restore`,
    );
  }
  return verification(chains, findings, [...rows.values()]);
}

async function verifyWithoutArchive(
  ledger: Ledger,
  findings: Findings,
  { expectHead }: VerifyOptions,
): Promise<Verification> {
  findings.warning('not_archived', {}, 'This history has no archive, so its rows were not checked.');
  if (expectHead !== undefined) findings.problem('head_not_found', {}, `There is no archive to hold ${expectHead}.`);
  await verifyApprovals(ledger, findings);
  return verification({ head: undefined, tables: [] }, findings);
}

async function openLedger(sources: Sources, name: ScopeName, findings: Findings): Promise<Ledger | undefined> {
  if (!('database' in sources)) return undefined;
  const { database } = sources;
  try {
    const scope = await findScopeIfLedger(database, name);
    return scope && { database, approvals: approvalsFor(scope, sources), scope, ...(await readSums(database, scope)) };
  } catch (error) {
    if (!(error instanceof ConnectionError)) throw error;
    findings.problem(error.code, {}, `Only the archive was checked. ${error.message}`);
    return undefined;
  }
}

async function readSums(database: Database, scope: Scope): Promise<Pick<Ledger, 'sums' | 'ledgerHeads'>> {
  const sums = await LedgerSums.read(database, scope);
  return { sums, ledgerHeads: sums.heads };
}

function isArchiveOf({ scope, ledgerHeads }: Ledger, chains: Chains): boolean {
  if (chains.listing.isEmpty) return ledgerHeads.length === 0;
  return chains.scope === undefined || chains.scope.id === scope.id;
}

function verification(
  { head, tables }: Pick<Chains, 'head' | 'tables'>,
  { problems, warnings }: Findings,
  rows: readonly ArchivedRows[] = [],
): Verification {
  const total = (of: keyof ArchivedRows['totals']): number => rows.reduce((sum, { totals }) => sum + totals[of], 0);
  return {
    status: problems.length === 0 ? 'success' : 'error',
    head: head ?? null,
    archived: {
      tables: tables.filter(({ length }) => length > 0).length,
      batches: total('batches'),
      files: total('files'),
      rows: total('rows'),
    },
    problems,
    warnings,
  };
}
