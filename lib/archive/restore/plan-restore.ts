import { UsageError } from '../../errors.js';
import { restoredHome } from '../../history/home.js';
import type { Stores } from '../../history/session.js';
import { archiveHeads, JOURNAL, journalLength } from '../../ledger/archive-state.js';
import { restoreProgress } from '../../ledger/restores.js';
import { ABANDONED_ARCHIVE, type Scope, type ScopeName } from '../../ledger/scopes.js';
import { ArchiveDamageError, writtenByOtherDatabase } from '../errors.js';
import { OtherWriterCheck } from '../other-writer.js';
import type { ScopeArchive } from '../scope-archive.js';
import { type Chains, intactUpTo, readChains } from '../verify/chains.js';
import { Findings, listDamage } from '../verify/findings.js';
import { type ChosenTables, chooseTables, type RestoreRequest } from './choose-tables.js';
import { openScope } from './open-scope.js';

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
  request: RestoreRequest & { readonly asCopy: boolean; readonly acceptOtherDatabase: boolean },
): Promise<RestorePlan> {
  const { database } = stores;
  const { known, restored } = await openScope(stores, scopeArchive, name, request.asCopy);
  const ledgerHeads = await archiveHeads(database, restored.id);
  const otherWriter = new OtherWriterCheck(known, ledgerHeads);
  let lastPlaces: readonly string[] | undefined;
  const chains = await readChains(scopeArchive, new Findings(), {
    ledgerHeads,
    onJournalEntry(hashed) {
      otherWriter.see(hashed);
      lastPlaces = hashed.entry.places;
    },
  });
  const { journal, problems } = chains;
  const inLedger = journalLength(ledgerHeads);
  const goesOn = (await restoreProgress(database, restored.id, JOURNAL)) !== undefined;
  if (known && !goesOn && otherWriter.found && !request.acceptOtherDatabase) throw writtenByOtherDatabase(scopeArchive);
  const isLedgerWhole = known !== undefined && journal.length <= inLedger && !goesOn;
  if (request.select.length > 0 && !isLedgerWhole) {
    throw new UsageError(
      'ledger_behind',
      'The ledger itself lacks part of the archive. Run annals restore without --select.',
    );
  }
  const chosen = await chooseTables({ database, scopeArchive, scopeId: restored.id }, chains, request);

  const isJournalDamaged = intactUpTo(journal, inLedger) < journal.length;
  const wasAbandoned = known?.archive === ABANDONED_ARCHIVE && problems.length > 0;
  const isLossy = wasAbandoned || isJournalDamaged || chosen.endsBeforeDamage;
  const abandonsArchive = request.acceptLoss && isLossy && !request.asCopy;
  const scope = {
    ...(request.select.length > 0 && known ? known : restored),
    ...(!known && !request.asCopy && restored.home ? { home: restoredHome(restored.home, lastPlaces) } : {}),
    ...(abandonsArchive ? { archive: ABANDONED_ARCHIVE } : {}),
  };
  const changesStores = known !== undefined && (known.archive !== scope.archive || known.approvals !== scope.approvals);

  // A database that works must not be tied to a damaged archive.
  if (changesStores && (isLedgerWhole || wasAbandoned) && !abandonsArchive && problems.length > 0) {
    const orElse = wasAbandoned ? '\nTo finish a restore that goes on without them: annals restore --accept-loss' : '';
    throw new ArchiveDamageError(`The archive is damaged, so nothing was restored. ${listDamage(problems)}${orElse}`);
  }
  return { chains, chosen, scope, changesStores, inLedger, isLedgerWhole, isJournalDamaged };
}
