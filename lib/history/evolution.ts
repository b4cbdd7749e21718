import type { Column } from '../database/database.js';
import { AnnalsError } from '../errors.js';
import type { HistoryColumn, Operation, Shape } from '../ledger/batches.js';
import { widerType } from './column-types.js';
import { isDataColumn, isInQuery, withInQuery } from './columns.js';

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
  /** The type that a domain rests on. A column keeps its domain only while the query has it too: it may refuse NULL. */
  readonly baseOf?: (type: string) => string;
}

/** The columns of a table that is about to be created. */
export function firstColumns(wanted: readonly WantedColumn[]): HistoryColumn[] {
  return wanted.map((column, index) => newColumn(column, index + 1));
}

/** How a history table's columns must change to take the wanted ones. None is ever dropped or narrowed. */
export function evolve(
  stored: readonly HistoryColumn[],
  wanted: readonly WantedColumn[],
  { timezone, renamed = {}, baseOf = (type) => type }: EvolutionOptions,
): Evolution {
  const operations: Operation[] = [];
  const columns = stored.map((column): HistoryColumn => {
    const successor = successorOf(column, stored, wanted, renamed);
    const { id, name, type, role } = column;
    const newName = successor?.name ?? name;
    if (newName !== name) operations.push({ op: 'rename', column: id, from: name, to: newName });
    const base = baseOf(type);
    const wider = successor?.type === type ? type : widerType(base, baseOf(successor?.type ?? type));
    if (wider !== type) {
      operations.push({ op: 'retype', column: id, from: wider === base ? type : base, to: wider, timezone });
    }
    return withInQuery({ ...column, name: newName, type: wider }, successor !== undefined && role === undefined);
  });

  for (const column of wanted) {
    if (columns.some(({ name, role }) => name === column.name && role === column.role)) continue;
    const added = newColumn({ ...column, type: baseOf(column.type) }, nextColumnId(columns));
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
    columnsNotInQuery: columns.filter((column) => isDataColumn(column) && !isInQuery(column)).map(({ name }) => name),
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
  return withInQuery({ id, name, type, role }, role === undefined);
}

function successorOf(
  column: HistoryColumn,
  stored: readonly HistoryColumn[],
  wanted: readonly WantedColumn[],
  renamed: Readonly<Record<string, string>>,
): WantedColumn | undefined {
  if (column.role) return wanted.find(({ role }) => role === column.role);
  const named = (name: string): WantedColumn | undefined => wanted.find((one) => one.name === name && !one.role);
  const chain = renameChain(column.name, renamed);
  const partner = stored.find(({ name }) => chain.includes(name) && name !== column.name && named(name));
  if (partner && named(column.name) && renameChain(partner.name, renamed).includes(column.name)) {
    throw new AnnalsError(
      'rename_conflict',
      `meta.annals.renamed swaps ${column.name} and ${partner.name}, and would do so again in every run. ` +
        'Swap them back in the query, or rename them in two runs by way of a third name.',
    );
  }
  const successor = chain.map(named).find(Boolean);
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

/** `baseOf` for the types of these described columns. */
export function baseAmong(
  columns: readonly (Column & { readonly base?: string | null | undefined })[],
): (type: string) => string {
  return (type) => columns.find((column) => column.type === type)?.base ?? type;
}
