import type { Explanation } from '../../reports/replay/explain.js';
import { exactSum, isDecimal, isZero } from '../decimal.js';
import type { Series } from './series.js';

export interface Move {
  /** `unsplit`: of rows that could not be replayed. `rows`: of those that only one of the versions has. */
  readonly cause: 'data' | 'logic' | 'unsplit' | 'rows';
  readonly amount: string;
}

/** How the sum of one figure got from one version to another. The moves add up exactly. */
export interface Waterfall {
  readonly figure: string;
  readonly from: string;
  readonly moves: readonly Move[];
  readonly to: string;
}

/** One for each figure that moved, unless a NaN or an infinity leaves it without a sum. */
export function waterfallsOf(explanation: Explanation, { figures, sums }: Series): Waterfall[] {
  return figures.shown.flatMap((figure, index) => {
    const from = sums.get(explanation.from.version)?.[index] ?? '0';
    const to = sums.get(explanation.to.version)?.[index] ?? '0';
    const changes = explanation.changes.filter(({ column }) => column === figure);
    const parts = [
      ['data', changes.flatMap(({ data }) => data ?? [])],
      ['logic', changes.flatMap(({ logic }) => logic ?? [])],
      ['unsplit', changes.flatMap(({ change, data }) => (data === null ? (change ?? []) : []))],
    ] as const;
    const amounts = parts.flatMap(([, terms]) => terms);
    if (![from, to, ...amounts].every(isDecimal)) return [];

    const moves: Move[] = parts.flatMap(([cause, terms]) =>
      terms.length > 0 ? { cause, amount: exactSum(terms) } : [],
    );
    const rest = exactSum([to], [from, ...amounts]);
    if (!isZero(rest)) moves.push({ cause: 'rows', amount: rest });
    return moves.length > 0 ? { figure, from, moves, to } : [];
  });
}
