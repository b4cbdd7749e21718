/** An explanation as lines of data against logic. The data's part is the sum of the causes' effects, so the two agree. */
import Big from 'big.js';
import type { Cell, Column } from '../../../database/database.js';
import type { Explanation } from '../../../reports/replay/explain.js';
import { type FigureChange, isFigure } from '../../../reports/replay/figures.js';
import { exactSum, isDecimal, isZero } from '../../decimal.js';

type Key = FigureChange['key'];

export interface Amounts {
  readonly change: string;
  readonly data: string;
  readonly logic: string;
}

export interface SplitLine {
  readonly key: Key;
  /** Null for a row that came or went without an amount. */
  readonly column: string | null;
  /** Absent for what is no number. */
  readonly amounts?: Amounts;
  readonly cause: FigureChange['cause'];
}

interface Terms extends Omit<SplitLine, 'amounts'> {
  readonly added: string[];
  readonly taken: string[];
  readonly data: string[];
}

/** The largest change first. A line also stands for a figure that did not move, because data and logic cancel in it. */
export function splitLines({ changes, added, removed, causes }: Explanation, values: readonly Column[]): SplitLine[] {
  const lines = new Map<string, Terms>();
  const lineOf = (key: Key, column: string | null, cause: SplitLine['cause']): Terms => {
    const name = JSON.stringify([key, column]);
    const line = lines.get(name) ?? { key, column, cause, added: [], taken: [], data: [] };
    lines.set(name, line);
    return line;
  };
  for (const { key, column, change, cause } of changes) {
    const line = lineOf(key, column, cause);
    if (change !== null) line.added.push(change);
  }
  const figures = values.filter(({ type }) => isFigure(type));
  for (const [side, rows] of [['added', added] as const, ['taken', removed] as const]) {
    for (const { key, row, cause } of rows) {
      const given = figures.filter(({ name }) => typeof row[name] === 'string');
      for (const column of given) lineOf(key, column.name, cause)[side].push(plainFigure(row[column.name], column));
      if (given.length === 0) lineOf(key, null, cause);
    }
  }
  for (const { key, column, change } of causes.flatMap(({ effects }) => effects)) {
    if (change !== null) lineOf(key, column, 'both').data.push(change);
  }
  const split = [...lines.values()].flatMap(({ added, taken, data, ...line }): SplitLine[] => {
    const terms = [...added, ...taken, ...data];
    if (terms.length === 0 || !terms.every(isDecimal)) return [line];
    const amounts = amountsOf(exactSum(added, taken), data);
    const [byData, byLogic] = [!isZero(amounts.data), !isZero(amounts.logic)];
    const cause = byData && byLogic ? 'both' : byData ? 'data' : byLogic ? 'logic' : line.cause;
    return byData || byLogic || added.length + taken.length > 0 ? [{ ...line, cause, amounts }] : [];
  });
  const sizeOf = ({ amounts }: SplitLine): number => (amounts ? Math.abs(Number(amounts.change)) : -1);
  return split.sort((one, other) => sizeOf(other) - sizeOf(one));
}

/** A figure's total change. It comes from the lines, since the totals of floats also differ by noise. */
export function amountsOfColumn(lines: readonly SplitLine[], name: string): Amounts {
  const own = lines.flatMap(({ column, amounts }) => (column === name && amounts ? amounts : []));
  const ofData = own.map(({ data }) => data);
  return amountsOf(exactSum(own.map(({ change }) => change)), ofData);
}

/** The logic's part is what the data leaves of a change. All three have the same number of decimals. */
function amountsOf(change: string, ofData: readonly string[]): Amounts {
  const logic = exactSum([change], ofData);
  const data = exactSum([change], [logic]);
  return { change: exactSum([data, logic]), data, logic };
}

/** An explanation spells money as `-$1,234.50`, and a large float with an exponent. */
function plainFigure(text: Cell | undefined, { type }: Column): string {
  const figure = type === 'money' ? (text ?? '').replace(/[$,]/g, '') : (text ?? '');
  return /\de/.test(figure) ? new Big(figure).toFixed() : figure;
}
