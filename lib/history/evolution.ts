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
  readonly joins: readonly ColumnJoin[];
}

/** A rename of which the table has both columns. The type of `into` holds the values of `from`. */
export interface ColumnJoin {
  readonly from: HistoryColumn;
  readonly into: HistoryColumn;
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
  const joinedInto = new Map(stored.map((column) => [column, laterColumnOf(column, stored, wanted, renamed)]));
  const columns = stored.map((column): HistoryColumn => {
    const successor = joinedInto.get(column) ? undefined : successorOf(column, stored, wanted, renamed);
    const { id, name, type, role } = column;
    const newName = successor?.name ?? name;
    if (newName !== name) operations.push({ op: 'rename', column: id, from: name, to: newName });
    const base = baseOf(type);
    const incoming = [successor ?? column, ...stored.filter((other) => joinedInto.get(other) === column)];
    const isUnchanged = successor !== undefined && incoming.every((one) => one.type === type);
    const wider = isUnchanged ? type : incoming.reduce((wide, one) => widerType(wide, baseOf(one.type)), base);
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
  const joins = stored.flatMap((column, index) => {
    const [from, into] = [columns[index], columns.find(({ id }) => id === joinedInto.get(column)?.id)];
    return from && into ? { from, into } : [];
  });
  return { columns, operations, joins };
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

/** The stored column that carries on a column which has left the query, by a rename that was declared late. */
function laterColumnOf(
  column: HistoryColumn,
  stored: readonly HistoryColumn[],
  wanted: readonly WantedColumn[],
  renamed: Readonly<Record<string, string>>,
): HistoryColumn | undefined {
  const chain = renameChain(column.name, renamed);
  const inQuery = chain.filter((name) => wanted.some((one) => one.name === name && isDataColumn(one)));
  if (!isDataColumn(column) || inQuery.length !== 1) return undefined;
  return chain
    .slice(1, chain.indexOf(inQuery[0] ?? '') + 1)
    .map((name) => stored.find((one) => one.name === name && isDataColumn(one)))
    .findLast(Boolean);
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
      `meta.annals.renamed maps ${column.name} to ${successor.name}, and that to another column of the query. ` +
        'Rename them in two runs, with one entry in each.',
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
