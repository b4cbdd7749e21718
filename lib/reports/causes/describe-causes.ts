/** The words for causes that the terminal, the pages and the evidence share. */
import type { Cell } from '../../database/database.js';
import { counted } from '../../files/text/counted.js';
import type { Cause, Causes } from './causes.js';
import type { Effect } from './states.js';

export function causesTitle({ causes, search }: Causes): string {
  const found = causes.length === 0 ? 'no cause' : counted(causes.length, 'cause');
  return `Data: ${found}${search?.changedRows ? ` among ${counted(search.changedRows, 'changed row')}` : ''}`;
}

/** Such as `id=3`, or `9,990 rows`. */
export function describeRows({ key, change, rows, ends = [] }: Omit<Cause, 'effects'>): string {
  if (key) return describeKey(key);
  if (change === 'retyped') return 'its types';
  if (change === 'replaced') return 'all its rows';
  const span = ends.map((end) => describeKey(end.key)).join(' to ');
  return change === 'joined' ? `${counted(rows, 'row')}, from ${span}` : counted(rows, 'row');
}

/** A part that is an expression of SQL is given by its value alone. */
export function describeKey(key: Readonly<Record<string, Cell>>): string {
  const parts = Object.entries(key).map(
    ([name, value]) => (/\w\(|\|\||::/.test(name) ? '' : `${name}=`) + spelt(value),
  );
  return parts.length > 0 ? parts.join(', ') : 'a row';
}

/** A line for each column that changed, or one for a whole row. */
export function describeChange({ change, columns }: Omit<Cause, 'effects'>): string[] {
  if (change === 'joined') return ['together, since the logic fails between them'];
  if (change === 'group') return ['a group, not told apart'];
  if (change === 'replaced') return ['not told apart, since the versions read it from different tables'];
  if (columns.length === 0) return [change];
  if (change === 'added' || change === 'removed')
    return [`${change}: ${columns.map(({ column, from, to }) => `${column}=${spelt(from ?? to)}`).join(', ')}`];
  return columns.map(({ column, from, to }) => `${column}: ${spelt(from)} → ${spelt(to)}`);
}

/** An effect on what is no number. */
export function describeMove({ column, from, to }: Effect): string {
  return column === null ? `copies: ${from ?? 0} → ${to ?? 0}` : `${spelt(from)} → ${spelt(to)}`;
}

/** What a reader must know of how far the search went. */
export function searchNotes({ causes, search }: Causes): string[] {
  if (!search) return [];
  const grouped = causes.filter(({ change }) => change === 'group').reduce((sum, { rows }) => sum + rows, 0);
  const rest = grouped > 0 ? `${counted(grouped, 'row')} are given as groups` : 'some columns are not given';
  const advice = 'To go further, run annals explain with a higher --max-reruns and --max-seconds.';
  return [
    causes.length > 1 && 'Where rows interact, their shares depend on the order in which they were applied.',
    !search.rowByRow && 'Not every row was tried alone, so rows that cancel each other may be missing.',
    search.pastBudget && `The budget ended after ${counted(search.reruns, 'rerun')}, so ${rest}. ${advice}`,
  ].filter((note) => note !== false);
}

function spelt(value: Cell): string {
  return value === null ? '∅' : value || "''";
}
