/** The explanation of two versions, as far as one request can get it. */
import { z } from 'zod';
import { isLostConnectionState, SqlError } from '../../../database/database.js';
import { rowsEverOpened } from '../../../ledger/batches.js';
import { secretsOf } from '../../../project/secrets/secrets.js';
import { loadReplayable, type Provenance } from '../../../reports/read/provenance.js';
import { countChanges } from './changes-table.js';
import { type Explained, explanationOf, withinRequest } from './explanations.js';
import { type OpenPeriod, type PeriodRequest, pairQuery, requirePair } from './open-period.js';

/** An explanation holds the rows that differ in memory. */
export const MOST_EXPLAINED_ROWS = 100_000;
/** Of the versions and their inputs. The embedded database replays so many in about two seconds. */
const MOST_ROWS_UNASKED = 30_000;

/** The embedded database has one connection, so every other page waits while it searches. */
const SEARCH_SECONDS = { usual: 8, further: 60 };
const EMBEDDED_SEARCH_SECONDS = { usual: 2, further: 15 };

export const whyQuery = pairQuery.extend({ search: z.literal('further').optional() });

export interface Why {
  readonly pair: readonly [Provenance, Provenance];
  /** `unasked`: it would hold up the other pages, so it waits for a click. */
  readonly outcome: Explained | { readonly failure: string } | 'too_large' | 'unasked' | 'under_way';
  readonly blocksOthers: boolean;
}

export async function readWhy(request: PeriodRequest<z.infer<typeof whyQuery>>, open: OpenPeriod): Promise<Why> {
  const { session, report } = open;
  const [from, to] = requirePair(open, request.query);
  const pair = [await loadReplayable(session, report, from), await loadReplayable(session, report, to)] as const;
  const blocksOthers = session.database.driver === 'pglite' && request.viewer !== undefined;
  const depth = request.query.search ?? 'usual';

  const attempt = async (): Promise<Why['outcome']> => {
    if (blocksOthers && depth === 'usual') {
      const inputRows = await rowsEverOpened(
        session.database,
        pair.flatMap(({ snapshots }) => [...snapshots.keys()]),
      );
      if (from.rows + to.rows + inputRows > MOST_ROWS_UNASKED) return 'unasked';
    }
    if (from.rows + to.rows > MOST_EXPLAINED_ROWS) {
      const counts = await countChanges(open, pair);
      if (counts.reduce((sum, { rows }) => sum + rows, 0) > MOST_EXPLAINED_ROWS) return 'too_large';
    }
    const work = explanationOf(open, pair, (blocksOthers ? EMBEDDED_SEARCH_SECONDS : SEARCH_SECONDS)[depth]);
    try {
      return (await (request.viewer ? withinRequest(work) : work)) ?? 'under_way';
    } catch (error) {
      if (!(error instanceof SqlError) || isLostConnectionState(error.fields.sqlState)) throw error;
      return { failure: secretsOf(session.project).hide(error.message) };
    }
  };
  return { pair, blocksOthers, outcome: await attempt() };
}
