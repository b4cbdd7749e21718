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
import { addLaterEntries, readListing } from './listing.js';
import { verifyNothingElse } from './other-objects.js';
import { Progress } from './progress.js';
import { verifyTables } from './table.js';

export interface VerifyOptions {
  /** A head hash from earlier, which the journal must have among its entries. */
  readonly expectHead?: string | undefined;
  readonly signal?: AbortSignal | undefined;
  /** To go on from, and to hand over. See `in-steps.ts`. */
  readonly progress?: Progress | undefined;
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
  const { expectHead, signal, progress = new Progress() } = options;
  const scopeArchive = new ScopeArchive(sources.archive, name);
  const findings = progress.keep('findings', () => new Findings());
  const context: VerifyContext = { scopeArchive, findings, progress, salt: progress.keep('salt', newSalt), signal };
  const ledger = await openLedger(sources, name, context);
  const suspected = ledger && awayFromHome(ledger.scope, await describeReached(ledger.database));
  if (suspected) {
    findings.problem(suspected.code, {}, suspected.message);
    return verification({ head: undefined, tables: [] }, findings);
  }
  if (ledger?.scope.archive === NO_ARCHIVE) return verifyWithoutArchive(ledger, context, options);

  // The ledger's moment follows the listing, so it knows what runs have added to the archive during a long one.
  const listing = await readListing(scopeArchive, progress);
  const sums = ledger && (await LedgerSums.read(ledger.database, ledger.scope, progress));
  const ledgerHeads = sums?.heads ?? [];
  await progress.once('later entries', () => addLaterEntries(scopeArchive, listing, ledgerHeads));

  const journal = progress.keep('journal', () => ({
    seeds: new Map<string, readonly string[]>(),
    isExpected: expectHead === undefined,
    isAhead: false,
    otherWriter: new OtherWriterCheck(ledger?.scope, ledgerHeads),
  }));
  const onJournalEntry = async (hashed: Hashed<JournalEntry>): Promise<void> => {
    journal.isExpected ||= hashed.hash === expectHead;
    for (const { upload, chunks } of hashed.entry.seeds) journal.seeds.set(upload, chunks);
    if (!ledger) return;
    journal.otherWriter.see(hashed);
    if (hashed.entry.number > journalLength(ledgerHeads))
      journal.isAhead ||= !(await wroteEntry(ledger.database, ledger.scope.id, summaryOf(hashed)));
    else for (const record of hashed.entry.records) sums?.addArchived(record);
  };
  const chains = await readChains(scopeArchive, findings, { ledgerHeads, onJournalEntry, signal, progress });
  const place = `${sources.archive.location}/${scopeArchive.layout.root}`;
  if (listing.isEmpty && !ledger) {
    throw new UsageError(
      'nothing_recorded',
      `There is nothing to verify at ${place}. Run annals build, or check --archive.`,
    );
  }
  const isOwn = (scope: Scope): boolean =>
    archiveFor(scope, sources.archive) === sources.archive && isArchiveOf(scope, ledgerHeads, chains);
  if (ledger && !isOwn(ledger.scope)) {
    const text = `${place} is not the archive of this database's history, which was written to ${ledger.scope.archive}.`;
    findings.problems.length = 0;
    findings.problem('other_archive', {}, text);
    return verification(chains, findings);
  }

  const rows = await progress.once('objects', async () => {
    const archived = await verifyObjects(context, chains, journal.seeds);
    if (!journal.isExpected) {
      const text = `No entry of the journal has the hash ${expectHead}: it was cut off or rewritten.`;
      findings.problem('head_not_found', {}, text);
    }
    if (journal.isAhead && journal.otherWriter.found) {
      const { code, message } = writtenByOtherDatabase(scopeArchive);
      findings.problem(code, {}, message);
    } else if (journal.isAhead) {
      findings.problem('ledger_behind', {}, 'The archive has runs that the database lacks. Run: annals restore');
    }
    return archived;
  });

  if (ledger && sums) {
    const withDatabase = { ...context, database: ledger.database };
    await verifyTables(withDatabase, ledger.scope, chains.tables, rows);
    await progress.once('ledger rows', () => sums.verify(withDatabase, ledger.scope));
    await verifySeeds(withDatabase, journal.seeds);
    await verifyApprovals(ledger, context);
    if (sums.pendingRows > 0)
      findings.warning(
        'records_owed',
        {},
        `The archive still lacks ${counted(sums.pendingRows, 'row')} of the ledger.`,
      );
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

/** Reads every file that an entry names, and looks for objects that none does. Gives each table's rows, by its id. */
async function verifyObjects(
  context: VerifyContext,
  chains: Chains,
  seeds: ReadonlyMap<string, readonly string[]>,
): Promise<Map<string, ArchivedRows>> {
  const { scopeArchive, findings, progress } = context;
  const rows = new Map<string, ArchivedRows>();
  for (const chain of chains.tables)
    rows.set(chain.id, await verifyFiles(context, chain, chains.listing.chains.get(chain.id)));
  const chunks = new Set([...seeds.values()].flat());
  await progress.each('seed files', [...chunks], (hash) =>
    findings.unlessDamaged({}, scopeArchive.file(scopeArchive.layout.seedChunk(hash), hash)),
  );
  await verifyNothingElse(context, chains, chunks);
  for (const { id, name: table, length } of chains.tables) {
    const batch = (chains.pinned.get(id) ?? 0) + 1;
    if (batch > length) continue;
    findings.warning(
      'not_pinned',
      { table, batch },
      'the head hash does not cover it yet. After the next run it will.',
    );
  }
  return rows;
}

async function verifyWithoutArchive(
  ledger: Ledger,
  context: VerifyContext,
  { expectHead }: VerifyOptions,
): Promise<Verification> {
  const { findings } = context;
  await verifyApprovals(ledger, context);
  findings.warning('not_archived', {}, 'This history has no archive, so its rows were not checked.');
  if (expectHead !== undefined) findings.problem('head_not_found', {}, `There is no archive to hold ${expectHead}.`);
  return verification({ head: undefined, tables: [] }, findings);
}

async function openLedger(
  sources: Sources,
  name: ScopeName,
  { findings, progress }: VerifyContext,
): Promise<Ledger | undefined> {
  if (!('database' in sources)) return undefined;
  const { database } = sources;
  try {
    const scope = await findScopeIfLedger(database, name);
    return scope && { database, approvals: approvalsFor(scope, sources), scope };
  } catch (error) {
    // A job's next invocation tries again.
    if (!(error instanceof ConnectionError) || progress.isInSteps) throw error;
    findings.problem(error.code, {}, `Only the archive was checked. ${error.message}`);
    return undefined;
  }
}

function isArchiveOf(scope: Scope, ledgerHeads: readonly Pin[], chains: Chains): boolean {
  if (chains.listing.isEmpty && !chains.scope) return ledgerHeads.length === 0;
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
