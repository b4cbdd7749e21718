import type { Database } from '../../database/database.js';
import { AnnalsError, UsageError } from '../../errors.js';
import { didYouMean } from '../../files/text/suggest.js';
import { listHistoryTables, loadHistory } from '../../ledger/batches.js';
import { ArchiveDamageError } from '../format/seal.js';
import { listDamage } from '../verify/findings.js';
import { type Survey, soundUpTo, type TableChain } from '../verify/survey.js';
import { inTheWay, planTable, type TablePlan } from './plan.js';

export interface Wish {
  readonly select: readonly string[];
  readonly acceptLoss: boolean;
}

/** What a restore does with each table that the database lacks, in whole or in part. */
export interface Choice {
  readonly plans: TablePlan[];
  /** Why each table that cannot come back whole is left alone. */
  readonly left: AnnalsError[];
  /** With `acceptLoss`: what the tables will be without. */
  readonly losses: string[];
  /** A table ends before a damaged entry, so its chain cannot be continued. */
  cutsChain: boolean;
}

export async function chooseTables(
  database: Database,
  scopeId: string,
  { tables, problems }: Survey,
  { select, acceptLoss }: Wish,
): Promise<Choice> {
  const known = await listHistoryTables(database, scopeId);
  const names = new Map([...tables, ...known].map(({ id, name }) => [id, name]));
  const unknown = select.find((name) => ![...names.values()].includes(name));
  if (unknown !== undefined) {
    throw new UsageError(
      'unknown_table',
      `There is no history table ${unknown}.${didYouMean(unknown, names.values())}`,
    );
  }

  const choice: Choice = { plans: [], left: [], losses: [], cutsChain: false };
  for (const [id, name] of names) {
    if (select.length > 0 && !select.includes(name)) continue;
    const chain = tables.find((one) => one.id === id);
    const table = known.find((one) => one.id === id);
    const isDamaged = chain !== undefined && soundUpTo(chain) < chain.length;
    const inLedger = table?.last.number ?? 0;
    const isCertainlyLeft = isDamaged && !acceptLoss && inLedger < chain.length;
    const plan = isCertainlyLeft
      ? undefined
      : await planTable(database, scopeId, chain, table && (await loadHistory(database, table)));

    if (isDamaged && (plan || inLedger < chain.length)) {
      const lost = {
        first: Math.max(soundUpTo(chain), plan ? 0 : inLedger) + 1,
        last: Math.max(chain.length, inLedger),
      };
      if (!acceptLoss) {
        const damage = listDamage(problems.filter((problem) => problem.table === chain.name));
        choice.left.push(
          new ArchiveDamageError(
            `${name} was left. ${damage}\nOr go on without its ${batchRange(lost)}: annals restore --accept-loss`,
          ),
        );
        continue;
      }
      choice.cutsChain = true;
      choice.losses.push(lossOf(name, lost), ...forgottenErasures(chain, Math.max(lost.first, inLedger + 1)));
    } else if (!plan && table && select.length > 0) {
      throw inTheWay(table, table.relation, 'has rows');
    } else if (plan?.lost[0] !== undefined) {
      const lost = { first: plan.lost[0], last: Math.max(...plan.lost) };
      if (!acceptLoss) {
        choice.left.push(neverArchived(name, lost));
        continue;
      }
      choice.losses.push(lossOf(name, lost));
    }
    if (plan) choice.plans.push(plan);
  }
  return choice;
}

interface Batches {
  readonly first: number;
  readonly last: number;
}

function neverArchived(name: string, lost: Batches): AnnalsError {
  return new AnnalsError(
    'batches_lost',
    `The table of ${name} is gone, and ${batchRange(lost)} never reached the archive. If a backup has the ` +
      'table, put it back from there. Otherwise go on without those rows: annals restore --accept-loss',
  );
}

function lossOf(name: string, lost: Batches): string {
  return `${name} is without the rows of ${batchRange(lost)}. The next run compares the source anew.`;
}

function forgottenErasures({ name, entries }: TableChain, first: number): string[] {
  return entries
    .filter(({ entry }) => entry.number >= first && entry.batch.kind === 'erase')
    .map(
      ({ entry }) =>
        `Batch ${entry.number} of ${name} was an erasure. Its rows stay erased, but runs no longer pass over its keys.`,
    );
}

function batchRange({ first, last }: Batches): string {
  return first === last ? `batch ${first}` : `batches ${first} to ${last}`;
}
