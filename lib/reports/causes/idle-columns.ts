/** Finds the columns that the logic reads, and that changed in a cause, but had no part in its effects. */
import type { Sql } from '../../database/sql.js';
import { isNumber } from '../../history/column-types.js';
import type { InputColumn } from './changed-inputs.js';
import { type ChangedRow, emptyColumns, revertColumns } from './changed-rows.js';

/** Whether a state stays the same after these edits. Nothing when the budget is spent. */
type Trial = (edits: readonly Sql[], state: number) => Promise<boolean | undefined>;

/** The rows without those columns. Rows that come first are tried first. */
export async function withoutIdleColumns(rows: readonly ChangedRow[], isSame: Trial): Promise<ChangedRow[]> {
  const idle = new Map<ChangedRow, InputColumn[]>();
  for (const row of rows) {
    if (idle.has(row)) continue;
    if (row.change === 'changed') {
      // A row that moved the period did so through some column, unless the logic counts its versions.
      const mostIdle = row.columns.length - (row.input.readsHistory ? 0 : 1);
      const isIdle = (columns: InputColumn[]): ReturnType<Trial> => isSame(revertColumns(row, columns), row.position);
      const idleBefore = [...idle].findLast(([other]) => other.input === row.input && other.change === 'changed');
      idle.set(row, await findIdle([row], mostIdle, isIdle, idleBefore?.[1]));
      continue;
    }
    // An input's added rows are tried together, as are its removed ones, in a state that has them all.
    const alike = rows.filter(({ input, change }) => input === row.input && change === row.change);
    const positions = alike.map(({ position }) => position);
    const state = row.change === 'added' ? Math.max(...positions) : Math.min(...positions) - 1;
    const isIdle = (columns: InputColumn[]): ReturnType<Trial> =>
      isSame(emptyColumns(row.input, positions, columns), state);
    const columns = await findIdle(alike, Number.POSITIVE_INFINITY, isIdle);
    for (const one of alike) idle.set(one, columns);
  }
  return rows.map((row) => ({ ...row, columns: row.columns.filter(({ column }) => !idle.get(row)?.includes(column)) }));
}

/**
 * Each column is tried together with those found idle, so that of two that can stand in for each other, one stays. The
 * last needs no trial if all others are idle, so the `likely` ones come first and all at once, and numbers come last.
 */
async function findIdle(
  rows: readonly ChangedRow[],
  most: number,
  isIdle: (columns: InputColumn[]) => ReturnType<Trial>,
  likely: readonly InputColumn[] = [],
): Promise<InputColumn[]> {
  const changed = [...new Set(rows.flatMap((row) => row.columns.map(({ column }) => column)))];
  const guess = changed.filter((column) => likely.includes(column));
  const idle = guess.length > 0 && guess.length <= most && (await isIdle(guess)) ? guess : [];
  const columns = changed
    .filter((column) => !idle.includes(column))
    .sort((one, other) => Number(isNumber(one.type)) - Number(isNumber(other.type)));
  for (const [index, column] of columns.entries()) {
    const answer = idle.length < most && (await isIdle([...idle, column]));
    // A column that was not tried may hold personal data that had no part, so it is not shown.
    if (answer === undefined) return [...idle, ...columns.slice(index)];
    if (answer) idle.push(column);
  }
  return idle;
}
