import { AnnalsError, UsageError } from '../../errors.js';
import type { Stores } from '../../history/session.js';
import { archiveHeads, JOURNAL, journalLength } from '../../ledger/archive-state.js';
import { migrate } from '../../ledger/migrate.js';
import { restoreProgress } from '../../ledger/restores.js';
import { ABANDONED_ARCHIVE, findScope, type Scope, type ScopeName } from '../../ledger/scopes.js';
import { ArchiveDamageError, asDamage } from '../errors.js';
import type { ScopeFile } from '../format/entries.js';
import type { ScopeArchive } from '../scope-archive.js';
import { type Chains, intactUpTo, readChains } from '../verify/chains.js';
import { Findings, listDamage } from '../verify/findings.js';
import { type ChosenTables, chooseTables, type RestoreRequest } from './choose-tables.js';
import { scopeFileLost } from './scope-file.js';

/** What a restore is about to do. */
export interface RestorePlan {
  readonly chains: Chains;
  readonly chosen: ChosenTables;
  /** With the stores that it has afterwards. */
  readonly scope: Scope;
  /** `scope` names other stores than the ledger does now. */
  readonly changesStores: boolean;
  /** How many entries of the journal the ledger has. */
  readonly inLedger: number;
  readonly isLedgerWhole: boolean;
  /** An entry that the ledger lacks is damaged. */
  readonly isJournalDamaged: boolean;
}

/** Compares the archive with the database. It restores nothing, and refuses what must not be begun. */
export async function planRestore(
  stores: Stores,
  scopeArchive: ScopeArchive,
  name: ScopeName,
  request: RestoreRequest,
): Promise<RestorePlan> {
  const { database, archive, approvals } = stores;
  const { archived, known } = await openScopes(stores, scopeArchive, name);
  const ledgerHeads = await archiveHeads(database, archived.id);
  const chains = await readChains(scopeArchive, new Findings(), { ledgerHeads });
  const { journal, problems } = chains;
  const inLedger = journalLength(ledgerHeads);
  const isLedgerWhole =
    known !== undefined && journal.length <= inLedger && !(await restoreProgress(database, archived.id, JOURNAL));
  if (request.select.length > 0 && !isLedgerWhole) {
    throw new UsageError(
      'ledger_behind',
      'The ledger itself lacks part of the archive. Run annals restore without --select.',
    );
  }
  const chosen = await chooseTables(database, archived.id, chains, request);

  const isJournalDamaged = intactUpTo(journal, inLedger) < journal.length;
  const wasAbandoned = known?.archive === ABANDONED_ARCHIVE && problems.length > 0;
  const abandonsArchive = request.acceptLoss && (wasAbandoned || isJournalDamaged || chosen.endsBeforeDamage);
  const locations =
    request.select.length > 0 && known ? known : { archive: archive.location, approvals: approvals.location };
  const scope = { ...archived, ...locations, ...(abandonsArchive ? { archive: ABANDONED_ARCHIVE } : {}) };
  const changesStores = known !== undefined && (known.archive !== scope.archive || known.approvals !== scope.approvals);

  // A database that works must not be tied to a damaged archive.
  if (changesStores && (isLedgerWhole || wasAbandoned) && !abandonsArchive && problems.length > 0) {
    const orElse = wasAbandoned ? '\nTo finish a restore that goes on without them: annals restore --accept-loss' : '';
    throw new ArchiveDamageError(`The archive is damaged, so nothing was restored. ${listDamage(problems)}${orElse}`);
  }
  return { chains, chosen, scope, changesStores, inLedger, isLedgerWhole, isJournalDamaged };
}

/** The scope as the archive has it, and as the database does. They must be one history. */
async function openScopes(
  { database }: Stores,
  scopeArchive: ScopeArchive,
  name: ScopeName,
): Promise<{ archived: ScopeFile; known: Scope | undefined }> {
  const archived = await scopeArchive.scopeFile().catch(asDamage);
  if (!archived || archived instanceof ArchiveDamageError) throw await scopeFileLost(scopeArchive, name, archived);
  await migrate(database);
  const known = await findScope(database, name);
  if (known && known.id !== archived.id) {
    throw new AnnalsError(
      'restore_would_overwrite',
      `This database has another history of ${name.project} than the archive, and restore never overwrites. Restore ` +
        'into an empty database, or keep this history and give it an archive of its own: ' +
        'annals restore --new-archive --archive PLACE',
    );
  }
  return { archived, known };
}
