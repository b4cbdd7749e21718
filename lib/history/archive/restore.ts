import type { ApprovalRecord } from '../../approvals/approval-store.js';
import { JOURNAL } from '../../archive/layout.js';
import { ArchiveDamageError, asDamage } from '../../archive/seal.js';
import { SqlError } from '../../database/database.js';
import { describeRelation, sql } from '../../database/sql.js';
import { AnnalsError, UsageError } from '../../errors.js';
import { migrate } from '../../ledger/migrate.js';
import { createScope, findScope, type Scope, type ScopeName } from '../../ledger/scopes.js';
import type { Stores } from '../session.js';
import { type ScopeFile, Shelf } from './entries.js';
import { type Finding, Findings } from './findings.js';
import { journalLength, NO_ARCHIVE, notedHeads } from './heads.js';
import { chooseTables, listDamage } from './restore-choice.js';
import { approvalsLacking, lostRuns, restoreJournal, salvageJournal } from './restore-ledger.js';
import { progressOf, type TablePlan } from './restore-plan.js';
import { type Restoration, recordSteps, takeTurn } from './restore-steps.js';
import { restoreTable } from './restore-table.js';
import { scopeFileLost } from './scope-file.js';
import { type Survey, soundUpTo, surveyArchive } from './survey.js';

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
  const { archived, known } = await openScopes(stores, shelf, name);
  const noted = await notedHeads(database, archived.id);
  const findings = new Findings();
  const survey = await surveyArchive(shelf, findings, { noted });
  const { problems } = findings;

  const inLedger = journalLength(noted);
  const isWhole =
    known !== undefined && survey.journal.length <= inLedger && !(await progressOf(database, archived.id, JOURNAL));
  if (select.length > 0 && !isWhole) {
    throw new UsageError(
      'ledger_behind',
      'The ledger itself lacks part of the archive. Run annals restore without --select.',
    );
  }
  const choice = await chooseTables(database, archived.id, { ...survey, problems }, { select, acceptLoss });
  const { plans, left } = choice;
  const wasCutOff = known?.archive === NO_ARCHIVE && problems.length > 0;
  const cutsJournal = soundUpTo(survey.journal, inLedger) < survey.journal.length;
  const cutsOff = acceptLoss && (wasCutOff || cutsJournal || choice.cutsChain);
  const locations = select.length > 0 && known ? known : { archive: archive.location, approvals: approvals.location };
  const scope: Scope = { ...archived, ...locations, ...(cutsOff ? { archive: NO_ARCHIVE } : {}) };
  const isRebound = known !== undefined && (known.archive !== scope.archive || known.approvals !== scope.approvals);
  if (isRebound && (isWhole || wasCutOff) && !cutsOff && problems.length > 0) {
    const orElse = wasCutOff ? '\nTo finish a restore that goes on without them: annals restore --accept-loss' : '';
    throw new ArchiveDamageError(`The archive is damaged, so nothing was restored. ${listDamage(problems)}${orElse}`);
  }
  const lacking = (): Promise<ApprovalRecord[]> =>
    select.length > 0 ? Promise.resolve([]) : approvalsLacking(database, approvals, scope.id);
  if (isWhole && !isRebound && plans.length + left.length === 0 && (await lacking()).length === 0) {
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
  if (cutsOff) await database.query(rebind);
  const ledgerLeft = isWhole
    ? undefined
    : await restoreLedger(restoration, scope, { ...survey, problems }, inLedger).catch(asDamage);
  if (ledgerLeft) left.unshift(ledgerLeft);

  const tables: RestoredTable[] = [];
  for (const plan of plans) {
    try {
      if (ledgerLeft || cutsJournal) await provideRuns(restoration, plan);
      await restoreTable(restoration, plan, survey.pinned.get(plan.table.id) ?? 0);
      tables.push(summaryOf(plan));
      options.onTable?.(summaryOf(plan));
    } catch (error) {
      left.push(
        error instanceof SqlError
          ? new AnnalsError(error.code, `${plan.table.name} was left: ${error.message}`)
          : asDamage(error),
      );
    }
  }
  if (left[0])
    throw new AnnalsError(
      left[0].code,
      [incomplete(tables, isWhole), ...warnings, ...left.map(({ message }) => message)].join('\n\n'),
    );

  const events = await lacking();
  for (const event of events) await approvals.append(event);
  await database.query(sql`
    with rebound as (${rebind})
    delete from annals.restores where scope_id = ${scope.id}::uuid and work = ${JOURNAL}`);
  if (cutsOff) {
    warnings.push(
      'The damaged archive cannot be continued, and nothing is archived until you run: annals restore --new-archive --archive PLACE',
    );
  } else if (isRebound) {
    warnings.push(`From now on the archive is ${scope.archive}, and the record of approvals is ${scope.approvals}.`);
  }
  const journalEntries = [...survey.journal.sound].filter((number) => number > inLedger).length;
  return { tables, journalEntries, approvals: events.length, warnings };
}

/** The scope as the archive has it, and as the database does. They must be one history. */
async function openScopes(
  { database }: Stores,
  shelf: Shelf,
  name: ScopeName,
): Promise<{ archived: ScopeFile; known: Scope | undefined }> {
  const archived = await shelf.scopeFile().catch(asDamage);
  if (!archived || archived instanceof ArchiveDamageError) throw await scopeFileLost(shelf, name, archived);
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

/** Runs are refused from here to the end of the restore. `inLedger` entries of the journal are there already. */
async function restoreLedger(
  restoration: Restoration,
  scope: Scope,
  { journal, problems }: Pick<Survey, 'journal'> & { readonly problems: readonly Finding[] },
  inLedger: number,
): Promise<undefined> {
  const { database, acceptLoss, warn } = restoration;
  await database.query(
    sql`insert into annals.restores (scope_id, work) values (${scope.id}::uuid, ${JOURNAL}) on conflict do nothing`,
  );
  await createScope(database, scope);
  const last = soundUpTo(journal, inLedger);
  await restoreJournal(restoration, inLedger + 1, last);
  if (last >= journal.length) return;

  const damage = problems.filter(({ table }) => table === null);
  if (!acceptLoss) {
    throw new ArchiveDamageError(
      `The ledger is without the runs, logic and approvals from entry ${last + 1} of the journal on. ` +
        `${listDamage(damage)}\nOr go on without what they held: annals restore --accept-loss`,
    );
  }
  for (const { message } of damage) warn(`${message} The runs, logic and approvals that it held are lost.`);
  await salvageJournal(
    restoration,
    [...journal.sound].filter((number) => number > last),
  );
}

/** Where the journal is damaged, a table needs the runs that wrote it, and a report all its approvals. */
async function provideRuns(restoration: Restoration, { table, batches }: TablePlan): Promise<void> {
  const runs = await lostRuns(
    restoration,
    batches.map(({ batch }) => batch),
  );
  if (restoration.acceptLoss) {
    for (const step of recordSteps(runs)) await takeTurn(restoration, [step]);
  } else if (runs.length > 0 || table.kind === 'report') {
    throw new ArchiveDamageError(
      `${table.name} was left. Its own entries are sound, but it needs that part of the journal.`,
    );
  }
}

function summaryOf({ table: { name, kind, relation }, batches, behind }: TablePlan): RestoredTable {
  return { name, kind, relation: describeRelation(relation), batches: batches.length - (behind?.firstBatch ?? 1) + 1 };
}

function incomplete(tables: readonly RestoredTable[], isLedgerWhole: boolean): string {
  const back =
    tables.length > 0 ? `Back in full: ${tables.map(({ name }) => name).join(', ')}.` : 'No table was restored.';
  return `The restore is incomplete${isLedgerWhole ? '' : ', and runs are refused until it has ended'}. ${back}`;
}
