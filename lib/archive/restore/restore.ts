import { SqlError } from '../../database/database.js';
import { describeRelation, sql } from '../../database/sql.js';
import { AnnalsError } from '../../errors.js';
import type { Stores } from '../../history/session.js';
import type { ScopeName } from '../../ledger/scopes.js';
import type { ApprovalRecord } from '../../stores/approvals/approval-store.js';
import { Shelf } from '../format/entries.js';
import { JOURNAL } from '../format/layout.js';
import { asDamage } from '../format/seal.js';
import { NO_ARCHIVE } from '../heads.js';
import { examine, type Intent } from './intent.js';
import { approvalsLacking, restoreLedger } from './ledger.js';
import type { TablePlan } from './plan.js';
import { provideRuns } from './salvage.js';
import type { Restoration } from './steps.js';
import { restoreTable } from './table.js';

export interface RestoreOptions {
  /** The names of lost tables, in a ledger that is whole. By default: everything that the database lacks. */
  readonly select?: readonly string[] | undefined;
  /** Go on without rows that neither the archive nor the database still has. */
  readonly acceptLoss?: boolean | undefined;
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
  readonly warnings: readonly string[];
}

/**
 * Brings back from the archive what the database lacks. It never overwrites, and goes on where it was stopped.
 * What is damaged it leaves, and names in the error that it throws once the rest is back.
 */
export async function restoreHistory(stores: Stores, name: ScopeName, options: RestoreOptions = {}): Promise<Restored> {
  const { database, archive, approvals } = stores;
  const { select = [], acceptLoss = false } = options;
  const shelf = new Shelf(archive, name);
  const intent = await examine(stores, shelf, name, { select, acceptLoss });
  const { survey, choice, scope, inLedger, isLedgerWhole, isRebound } = intent;
  const lacking = async (): Promise<ApprovalRecord[]> =>
    select.length > 0 ? [] : approvalsLacking(database, approvals, scope.id);
  if (isLedgerWhole && !isRebound && choice.plans.length + choice.left.length === 0 && (await lacking()).length === 0) {
    throw new AnnalsError(
      'nothing_to_restore',
      'The database lacks nothing that the archive has, and restore never overwrites. To replace a table that annals ' +
        'verify finds damaged, move it aside first (alter table … rename to …).',
    );
  }

  const warnings = [...choice.losses];
  const restoration: Restoration = {
    database,
    shelf,
    scopeId: scope.id,
    acceptLoss,
    warn: (message) => warnings.push(message),
  };
  const rebind = sql`update annals.scopes set archive = ${scope.archive}, approvals = ${scope.approvals} where id = ${scope.id}::uuid`;
  // First, so that no run writes to the damaged archive even if this restore is stopped.
  if (scope.archive === NO_ARCHIVE) await database.query(rebind);
  const { tables, left } = await playBack(restoration, intent, options.onTable);
  if (left[0]) {
    const lines = [incomplete(tables, isLedgerWhole), ...warnings, ...left.map(({ message }) => message)];
    throw new AnnalsError(left[0].code, lines.join('\n\n'));
  }

  const events = await lacking();
  for (const event of events) await approvals.append(event);
  await database.query(sql`
    with rebound as (${rebind})
    delete from annals.restores where scope_id = ${scope.id}::uuid and work = ${JOURNAL}`);
  if (scope.archive === NO_ARCHIVE) {
    warnings.push(
      'The damaged archive cannot be continued, and nothing is archived until you run: ' +
        'annals restore --new-archive --archive PLACE',
    );
  } else if (isRebound) {
    warnings.push(`From now on the archive is ${scope.archive}, and the record of approvals is ${scope.approvals}.`);
  }
  const journalEntries = [...survey.journal.sound].filter((number) => number > inLedger).length;
  return { tables, journalEntries, approvals: events.length, warnings };
}

/** The ledger, then each table. One that fails does not keep the others back. */
async function playBack(
  restoration: Restoration,
  { survey, choice, scope, inLedger, isLedgerWhole, isJournalCut }: Intent,
  onTable: RestoreOptions['onTable'],
): Promise<{ tables: RestoredTable[]; left: AnnalsError[] }> {
  const damage = isLedgerWhole ? undefined : await restoreLedger(restoration, scope, survey, inLedger).catch(asDamage);
  const left = [...(damage ? [damage] : []), ...choice.left];
  const tables: RestoredTable[] = [];
  for (const plan of choice.plans) {
    try {
      if (damage || isJournalCut) await provideRuns(restoration, plan);
      await restoreTable(restoration, plan, survey.pinned.get(plan.table.id) ?? 0);
      const restored = summaryOf(plan);
      tables.push(restored);
      onTable?.(restored);
    } catch (error) {
      if (error instanceof SqlError)
        left.push(new AnnalsError(error.code, `${plan.table.name} was left: ${error.message}`));
      else left.push(asDamage(error));
    }
  }
  return { tables, left };
}

function summaryOf({ table: { name, kind, relation }, batches, behind }: TablePlan): RestoredTable {
  return { name, kind, relation: describeRelation(relation), batches: batches.length - (behind?.firstBatch ?? 1) + 1 };
}

function incomplete(tables: readonly RestoredTable[], isLedgerWhole: boolean): string {
  const back =
    tables.length > 0 ? `Back in full: ${tables.map(({ name }) => name).join(', ')}.` : 'No table was restored.';
  return `The restore is incomplete${isLedgerWhole ? '' : ', and runs are refused until it has ended'}. ${back}`;
}
