import type { Column } from '../database/database.js';
import { AnnalsError } from '../errors.js';
import type { HistoryColumn, Operation, Shape } from '../ledger/batches.js';
import { widerType } from './column-types.js';

export interface WantedColumn extends Column {
  readonly role?: string;
  /** What rows that are already there take, if the column has to be added. */
  readonly fill?: string;
}

export interface Evolution {
  readonly columns: readonly HistoryColumn[];
  readonly operations: readonly Operation[];
}

export interface EvolutionOptions {
  readonly timezone: string;
  /** Old name to new. */
  readonly renamed?: Readonly<Record<string, string>>;
}

/** The columns of a table that is about to be created. */
export function firstColumns(wanted: readonly WantedColumn[]): HistoryColumn[] {
  return wanted.map((column, index) => newColumn(column, index + 1));
}

/** How a history table's columns must change to take the wanted ones. None is ever dropped or narrowed. */
export function evolve(
  stored: readonly HistoryColumn[],
  wanted: readonly WantedColumn[],
  { timezone, renamed = {} }: EvolutionOptions,
): Evolution {
  const operations: Operation[] = [];
  const columns = stored.map((column): HistoryColumn => {
    const successor = successorOf(column, stored, wanted, renamed);
    if (!successor) return { ...column, fed: false };
    const { id, name, type } = column;
    if (successor.name !== name) operations.push({ op: 'rename', column: id, from: name, to: successor.name });
    const wider = widerType(type, successor.type);
    if (wider !== type) operations.push({ op: 'retype', column: id, from: type, to: wider, timezone });
    return { ...column, name: successor.name, type: wider, fed: column.role === undefined };
  });

  for (const column of wanted) {
    if (columns.some(({ name, role }) => name === column.name && role === column.role)) continue;
    const added = newColumn(column, nextColumnId(columns));
    columns.push(added);
    operations.push({ op: 'add', column: added.id, name: added.name, ...(column.fill ? { fill: column.fill } : {}) });
  }
  return { columns, operations };
}

/** What differs between two shapes, apart from the columns' names and types, as operations for the record. */
export function configurationChanges(before: Shape, after: Shape): Operation[] {
  const settingsOf = ({ columns, key, config }: Shape): Shape['config'] => ({
    ...config,
    key,
    columnsNotInQuery: columns.filter(({ fed, role }) => !fed && !role).map(({ name }) => name),
  });
  const old = settingsOf(before);
  return Object.entries(settingsOf(after))
    .filter(([setting, value]) => Object.hasOwn(old, setting) && JSON.stringify(value) !== JSON.stringify(old[setting]))
    .map(([setting, to]) => ({ op: 'configure', setting, from: old[setting] ?? null, to }));
}

export function nextColumnId(columns: readonly HistoryColumn[]): number {
  return Math.max(0, ...columns.map(({ id }) => id)) + 1;
}

function newColumn({ name, type, role }: WantedColumn, id: number): HistoryColumn {
  return { id, name, type, fed: role === undefined, ...(role ? { role } : {}) };
}

function successorOf(
  column: HistoryColumn,
  stored: readonly HistoryColumn[],
  wanted: readonly WantedColumn[],
  renamed: Readonly<Record<string, string>>,
): WantedColumn | undefined {
  if (column.role) return wanted.find(({ role }) => role === column.role);
  const named = (name: string): WantedColumn | undefined => wanted.find((one) => one.name === name && !one.role);
  const successor = renameChain(column.name, renamed).map(named).find(Boolean);
  if (!successor || successor.name === column.name) return successor;
  if (stored.some(({ name }) => name === successor.name)) {
    throw new AnnalsError(
      'rename_conflict',
      `meta.annals.renamed maps ${column.name} to ${successor.name}, but the table already has both columns. ` +
        'Their histories cannot be merged: remove that entry.',
    );
  }
  return successor;
}

/** A name and all that it was renamed to in turn. */
export function renameChain(name: string, renamed: Readonly<Record<string, string>>): string[] {
  const chain = new Set([name]);
  for (const link of chain) {
    const next = Object.hasOwn(renamed, link) ? renamed[link] : undefined;
    if (next !== undefined) chain.add(next);
  }
  return [...chain];
}
