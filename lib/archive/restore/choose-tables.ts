import { AnnalsError, UsageError } from '../../errors.js';
import { didYouMean } from '../../files/text/suggest.js';
import { isRetired } from '../../history/retired.js';
import { listHistoryTables, loadHistory } from '../../ledger/batches.js';
import { restoreProgress } from '../../ledger/restores.js';
import { ArchiveDamageError } from '../errors.js';
import { type Chains, intactUpTo } from '../verify/chains.js';
import { listDamage } from '../verify/findings.js';
import type { RestoreContext } from './context.js';
import type { LostEntries } from './lost-erasures.js';
import { planTable, type TablePlan, wouldOverwrite } from './plan-table.js';

export interface RestoreRequest {
  readonly select: readonly string[];
  readonly acceptLoss: boolean;
}

/** What a restore does with each table that the database lacks, in whole or in part. */
export interface ChosenTables {
  readonly plans: TablePlan[];
  /** Why each table that cannot come back whole is skipped. */
  readonly skipped: AnnalsError[];
  /** With `acceptLoss`: what the tables will be without. */
  readonly losses: string[];
  readonly lostEntries: LostEntries[];
  /** A table ends before a damaged entry, so its chain cannot be continued. */
  endsBeforeDamage: boolean;
}

export async function chooseTables(
  context: Pick<RestoreContext, 'database' | 'scopeArchive' | 'scopeId'>,
  { tables, problems }: Chains,
  { select, acceptLoss }: RestoreRequest,
): Promise<ChosenTables> {
  const { database, scopeId } = context;
  const known = await listHistoryTables(database, scopeId);
  const names = new Map([...tables, ...known].map(({ id, name }) => [id, name]));
  const unknown = select.find((name) => ![...names.values()].includes(name));
  if (unknown !== undefined) {
    throw new UsageError(
      'unknown_table',
      `There is no history table ${unknown}.${didYouMean(unknown, names.values())}`,
    );
  }

  const chosen: ChosenTables = { plans: [], skipped: [], losses: [], lostEntries: [], endsBeforeDamage: false };
  // Retired tables come first, since others may have taken their names.
  const identities = [...tables.flatMap(({ identity }) => identity ?? []), ...known];
  const retired = new Set(identities.filter(isRetired).map(({ id }) => id));
  for (const [id, name] of [...names].sort(([a], [b]) => Number(retired.has(b)) - Number(retired.has(a)))) {
    if (select.length > 0 && !select.includes(name)) continue;
    const chain = tables.find((one) => one.id === id);
    const table = known.find((one) => one.id === id);
    const isDamaged = chain !== undefined && intactUpTo(chain) < chain.length;
    const inLedger = table?.last.number ?? 0;
    const mayStayDropped = retired.has(id) && select.length === 0 && inLedger >= (chain?.length ?? 0);
    if (mayStayDropped && !(await restoreProgress(database, scopeId, id))) continue;
    const vacated = chosen.plans.flatMap(
      (plan) => (isRetired(plan.table) && (plan.behind ?? plan.outdated)?.relation) || [],
    );
    const isCertainlySkipped = isDamaged && !acceptLoss && inLedger < chain.length;
    const plan = isCertainlySkipped
      ? undefined
      : await planTable(context, chain, table && (await loadHistory(database, table)), vacated);

    if (isDamaged && (plan || inLedger < chain.length)) {
      const lost = {
        first: Math.max(intactUpTo(chain), plan ? 0 : inLedger) + 1,
        last: Math.max(chain.length, inLedger),
      };
      if (!acceptLoss) {
        const damage = listDamage(problems.filter((problem) => problem.table === chain.name));
        chosen.skipped.push(
          new ArchiveDamageError(
            `${name} was not restored. ${damage}\nOr go on without its ${batchRange(lost)}: annals restore --accept-loss`,
          ),
        );
        continue;
      }
      chosen.endsBeforeDamage = true;
      chosen.losses.push(lossOf(name, lost));
      chosen.lostEntries.push({ chain, first: Math.max(lost.first, inLedger + 1) });
    } else if (!plan && table && select.length > 0) {
      throw wouldOverwrite(table, table.relation, 'has rows');
    } else if (plan?.lost) {
      const { lost } = plan;
      if (!acceptLoss) {
        chosen.skipped.push(neverArchived(name, lost));
        continue;
      }
      chosen.losses.push(lossOf(name, lost));
    }
    if (plan) chosen.plans.push(plan);
  }
  return chosen;
}

interface LostBatches {
  readonly first: number;
  readonly last: number;
}

function neverArchived(name: string, lost: LostBatches): AnnalsError {
  return new AnnalsError(
    'batches_lost',
    `The table of ${name} is gone, and ${batchRange(lost)} never reached the archive. If a backup has the ` +
      'table, put it back from there. Otherwise go on without those rows: annals restore --accept-loss',
  );
}

function lossOf(name: string, lost: LostBatches): string {
  return `${name} is without the rows of ${batchRange(lost)}. The next run compares the source anew.`;
}

function batchRange({ first, last }: LostBatches): string {
  return first === last ? `batch ${first}` : `batches ${first} to ${last}`;
}
