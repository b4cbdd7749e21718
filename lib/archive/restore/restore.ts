import { SqlError } from '../../database/database.js';
import { describeRelation } from '../../database/sql.js';
import { AnnalsError } from '../../errors.js';
import { undeclaredRestore } from '../../history/home.js';
import type { Stores } from '../../history/session.js';
import { isTracked } from '../../history/tracked.js';
import { endJournalRestore } from '../../ledger/restores.js';
import { ABANDONED_ARCHIVE, type ScopeName, setStoreLocations } from '../../ledger/scopes.js';
import type { ApprovalRecord } from '../../stores/approvals/approval-store.js';
import { asDamage } from '../errors.js';
import { fillGaps } from '../replace/rewrite-entries.js';
import { ScopeArchive } from '../scope-archive.js';
import { missingApprovals } from './approvals.js';
import type { RestoreContext } from './context.js';
import { restoreLedger } from './ledger.js';
import { keepLostErasures } from './lost-erasures.js';
import { planRestore, type RestorePlan } from './plan-restore.js';
import type { TablePlan } from './plan-table.js';
import { restoreLostRuns } from './salvage.js';
import { restoreTable } from './table.js';
import { withSharedTypes } from './types.js';

export interface RestoreOptions {
  /** The names of lost tables, in a ledger that is whole. By default: everything that the database lacks. */
  readonly select?: readonly string[] | undefined;
  /** Go on without rows that neither the archive nor the database still has. */
  readonly acceptLoss?: boolean | undefined;
  /** Into an empty database, for staging: it does not take over the archive or the approvals store. */
  readonly asCopy?: boolean | undefined;
  /** Also restore what another database wrote to the archive. */
  readonly acceptOtherDatabase?: boolean | undefined;
  readonly onTable?: ((table: RestoredTable) => void) | undefined;
}

export interface RestoredTable {
  readonly name: string;
  readonly kind: string;
  readonly relation: string;
  readonly batches: number;
}

export interface Restored {
  readonly tables: readonly RestoredTable[];
  /** Entries of the journal, which hold runs, logic, seeds and approvals. */
  readonly journalEntries: number;
  /** Events written to a store of approvals outside the database. */
  readonly approvals: number;
  /** What to do next, if this is not the database that wrote the archive. */
  readonly suspectedCopy?: string | undefined;
  readonly warnings: readonly string[];
}

/**
 * Brings back from the archive what the database lacks. It never overwrites, and goes on where it was stopped.
 * What is damaged it leaves, and names in the error that it throws once the rest is back.
 */
export async function restoreHistory(stores: Stores, name: ScopeName, options: RestoreOptions = {}): Promise<Restored> {
  const { database, archive, approvals } = stores;
  const { select = [], acceptLoss = false, asCopy = false, acceptOtherDatabase = false } = options;
  const scopeArchive = new ScopeArchive(archive, name);
  if (!asCopy) await fillGaps(scopeArchive);
  const restorePlan = await planRestore(stores, scopeArchive, name, {
    select,
    acceptLoss,
    asCopy,
    acceptOtherDatabase,
  });
  const { chains, chosen, scope, inLedger, isLedgerWhole, changesStores } = restorePlan;
  const eventsToAppend = async (): Promise<ApprovalRecord[]> =>
    select.length > 0 || approvals.location !== scope.approvals ? [] : missingApprovals(database, approvals, scope.id);
  if (
    isLedgerWhole &&
    !changesStores &&
    chosen.plans.length + chosen.skipped.length === 0 &&
    (await eventsToAppend()).length === 0
  ) {
    throw new AnnalsError(
      'nothing_to_restore',
      'The database lacks nothing that the archive has, and restore never overwrites. To replace a table that annals ' +
        'verify finds damaged, move it aside first (alter table … rename to …).',
    );
  }

  const warnings = [...chosen.losses];
  const context: RestoreContext = {
    database,
    scopeArchive,
    scopeId: scope.id,
    acceptLoss,
    // A table that is started again warns again.
    warn: (message) => {
      if (!warnings.includes(message)) warnings.push(message);
    },
  };
  // First, so that no run writes to the damaged archive even if this restore is stopped.
  if (scope.archive === ABANDONED_ARCHIVE) await setStoreLocations(database, scope);
  const { tables, skipped } = await restoreLedgerAndTables(context, restorePlan, options.onTable);
  if (skipped[0]) {
    const lines = [incompleteMessage(tables, isLedgerWhole), ...warnings, ...skipped.map(({ message }) => message)];
    throw new AnnalsError(skipped[0].code, lines.join('\n\n'));
  }

  const events = await eventsToAppend();
  for (const event of events) await approvals.append(event);
  await endJournalRestore(database, scope);
  if (scope.archive === ABANDONED_ARCHIVE) {
    warnings.push(
      'The damaged archive cannot be continued, and nothing is archived until you run: ' +
        'annals restore --new-archive --archive PLACE',
    );
  } else if (changesStores) {
    warnings.push(`From now on the archive is ${scope.archive}, and the record of approvals is ${scope.approvals}.`);
  }
  const journalEntries = chains.journal.intact.countFrom(inLedger + 1);
  const suspectedCopy = scope.home?.isUndeclared ? undeclaredRestore().message : undefined;
  return { tables, journalEntries, approvals: events.length, suspectedCopy, warnings };
}

/** The ledger, then each table. One that fails does not stop the others. */
async function restoreLedgerAndTables(
  context: RestoreContext,
  { chains, chosen, scope, inLedger, isLedgerWhole, isJournalDamaged }: RestorePlan,
  onTable: RestoreOptions['onTable'],
): Promise<{ tables: RestoredTable[]; skipped: AnnalsError[] }> {
  const damage = isLedgerWhole ? undefined : await restoreLedger(context, scope, chains, inLedger).catch(asDamage);
  const skipped = [...(damage ? [damage] : []), ...chosen.skipped];
  const tables: RestoredTable[] = [];
  for (const plan of withSharedTypes(chosen.plans)) {
    try {
      if (damage || isJournalDamaged) await restoreLostRuns(context, plan);
      await restoreTable(context, plan, chains.pinned.get(plan.table.id) ?? 0);
      const restored = summaryOf(plan);
      tables.push(restored);
      onTable?.(restored);
    } catch (error) {
      if (error instanceof SqlError)
        skipped.push(new AnnalsError(error.code, `${plan.table.name} was not restored: ${error.message}`));
      else skipped.push(asDamage(error));
    }
  }
  for (const lost of chosen.lostEntries) await keepLostErasures(context, lost);
  return { tables, skipped };
}

function summaryOf({ table: { name, kind, relation }, last, behind }: TablePlan): RestoredTable {
  const batches = last.number - (behind?.firstBatch ?? 1) + 1;
  return { name, kind: isTracked(last) ? 'tracked' : kind, relation: describeRelation(relation), batches };
}

function incompleteMessage(tables: readonly RestoredTable[], isLedgerWhole: boolean): string {
  const back =
    tables.length > 0 ? `Back in full: ${tables.map(({ name }) => name).join(', ')}.` : 'No table was restored.';
  return `The restore is incomplete${isLedgerWhole ? '' : ', and runs are refused until it has ended'}. ${back}`;
}
