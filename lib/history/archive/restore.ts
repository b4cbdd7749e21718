import type { ApprovalRecord } from '../../approvals/approval-store.js';
import { JOURNAL } from '../../archive/layout.js';
import { ArchiveDamageError } from '../../archive/seal.js';
import { describeRelation, sql } from '../../database/sql.js';
import { AnnalsError, UsageError } from '../../errors.js';
import { listHistoryTables, loadHistory } from '../../ledger/batches.js';
import { migrate } from '../../ledger/migrate.js';
import { createScope, findScope, type Scope, type ScopeName } from '../../ledger/scopes.js';
import { didYouMean } from '../../text/suggest.js';
import type { Stores } from '../session.js';
import { Shelf } from './entries.js';
import { type Finding, Findings } from './findings.js';
import { journalLength, notedHeads } from './heads.js';
import { approvalsLacking, restoreJournal } from './restore-ledger.js';
import { inTheWay, planTable, progressOf, type TablePlan } from './restore-plan.js';
import type { Restoration } from './restore-steps.js';
import { restoreTable } from './restore-table.js';
import { type Survey, surveyArchive } from './survey.js';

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

/** Brings back from the archive what the database lacks. It never overwrites, and goes on where it was stopped. */
export async function restoreHistory(stores: Stores, name: ScopeName, options: RestoreOptions = {}): Promise<Restored> {
  const { database, archive, approvals } = stores;
  const { select = [], acceptLoss = false } = options;
  const shelf = new Shelf(archive, name);
  const archived = await shelf.scopeFile();
  if (!archived) {
    throw new UsageError(
      'nothing_archived',
      `There is no ${shelf.layout.scope} in ${archive.location}. Name the archive with --archive.`,
    );
  }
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

  const noted = await notedHeads(database, archived.id);
  const findings = new Findings();
  const survey = await surveyArchive(shelf, findings, { noted });
  const journalEntries = Math.max(0, (survey.head?.number ?? 0) - journalLength(noted));
  const isWhole = known !== undefined && journalEntries === 0 && !(await progressOf(database, archived.id, JOURNAL));
  if (select.length > 0 && !isWhole) {
    throw new UsageError(
      'ledger_behind',
      'The ledger itself lacks part of the archive. Run annals restore without --select.',
    );
  }
  const locations = { archive: archive.location, approvals: approvals.location };
  const scope: Scope = { ...archived, ...(select.length > 0 && known ? known : locations) };
  const isRebound = known !== undefined && (known.archive !== scope.archive || known.approvals !== scope.approvals);
  if (!isWhole || isRebound) refuseDamage(findings.problems);
  const plans = await planTables(stores, scope, survey, { select, acceptLoss, problems: findings.problems });
  const lacking = (): Promise<ApprovalRecord[]> =>
    select.length > 0 ? Promise.resolve([]) : approvalsLacking(database, approvals, scope.id);
  if (isWhole && !isRebound && plans.length === 0 && (await lacking()).length === 0) {
    throw new AnnalsError(
      'nothing_to_restore',
      'The database lacks nothing that the archive has, and restore never overwrites. To replace a table that annals ' +
        'verify finds damaged, move it aside first (alter table … rename to …).',
    );
  }

  const warnings: string[] = [];
  const restoration: Restoration = {
    database,
    shelf,
    scopeId: scope.id,
    acceptLoss,
    warn: (message) => warnings.push(message),
  };
  if (!isWhole) {
    // From here to the end, runs are refused.
    await database.query(
      sql`insert into annals.restores (scope_id, work) values (${scope.id}::uuid, ${JOURNAL}) on conflict do nothing`,
    );
    await createScope(database, scope);
    await restoreJournal(restoration, journalLength(noted) + 1, survey.head?.number ?? 0);
  }
  const tables: RestoredTable[] = [];
  for (const plan of plans) {
    const { table, batches, behind, lost } = plan;
    await restoreTable(restoration, plan, survey.pinned.get(table.id) ?? 0);
    if (lost.length > 0)
      warnings.push(`${table.name} is without the rows of ${batchList(lost)}. The next run compares the source anew.`);
    const played = batches.length - (behind?.firstBatch ?? 1) + 1;
    const restored = {
      name: table.name,
      kind: table.kind,
      relation: describeRelation(table.relation),
      batches: played,
    };
    tables.push(restored);
    options.onTable?.(restored);
  }
  const events = await lacking();
  for (const event of events) await approvals.append(event);
  await database.query(sql`
    with rebound as (
      update annals.scopes set archive = ${scope.archive}, approvals = ${scope.approvals} where id = ${scope.id}::uuid
    )
    delete from annals.restores where scope_id = ${scope.id}::uuid and work = ${JOURNAL}`);
  if (isRebound)
    warnings.push(`From now on the archive is ${scope.archive}, and the record of approvals is ${scope.approvals}.`);
  return { tables, journalEntries, approvals: events.length, warnings };
}

async function planTables(
  { database }: Stores,
  scope: Scope,
  survey: Survey,
  { select, acceptLoss, problems }: { select: readonly string[]; acceptLoss: boolean; problems: readonly Finding[] },
): Promise<TablePlan[]> {
  const known = await listHistoryTables(database, scope.id);
  const names = new Map([...survey.tables, ...known].map(({ id, name }) => [id, name]));
  const unknown = select.find((name) => ![...names.values()].includes(name));
  if (unknown !== undefined) {
    throw new UsageError(
      'unknown_table',
      `There is no history table ${unknown}.${didYouMean(unknown, names.values())}`,
    );
  }

  const plans: TablePlan[] = [];
  for (const [id, name] of names) {
    if (select.length > 0 && !select.includes(name)) continue;
    const chain = survey.tables.find((one) => one.id === id);
    const table = known.find((one) => one.id === id);
    const plan = await planTable(database, scope.id, chain, table && (await loadHistory(database, table)));
    if (!plan && table && select.length > 0) throw inTheWay(table, table.relation, 'has rows');
    if (!plan) continue;
    refuseDamage(problems.filter((problem) => problem.table === chain?.name));
    if (plan.lost.length > 0 && !acceptLoss) {
      throw new AnnalsError(
        'batches_lost',
        `The table of ${name} is gone, and ${batchList(plan.lost)} never reached the archive. If a backup has the ` +
          'table, put it back from there. Otherwise go on without those rows: annals restore --accept-loss',
      );
    }
    plans.push(plan);
  }
  return plans;
}

function refuseDamage(problems: readonly Finding[]): void {
  if (problems.length === 0) return;
  const lines = problems.slice(0, 10).map(({ message }) => message);
  throw new ArchiveDamageError(
    `The archive is damaged, so nothing was restored. Put these back from a copy or an older version:\n${lines.join('\n')}`,
  );
}

function batchList(numbers: readonly number[]): string {
  return numbers.length === 1 ? `batch ${numbers[0]}` : `batches ${numbers[0]} to ${numbers.at(-1)}`;
}
