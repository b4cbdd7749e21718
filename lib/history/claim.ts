import { randomUUID } from 'node:crypto';
import { describeRelation, ident, qualified, type Sql, sql } from '../database/sql.js';
import { AnnalsError } from '../errors.js';
import {
  type Batch,
  type HistoryColumn,
  isOwnColumn,
  OPENED_BY,
  type Operation,
  rowsLeftByBatches,
  type TableIdentity,
  type TableRecord,
} from '../ledger/batches.js';
import type { Target } from '../ledger/describe.js';
import { refuseDisposableTable } from '../ledger/disposable.js';
import { beginWriting } from '../ledger/guard.js';
import { named, refuseIf, run, type Step, warn } from '../ledger/steps.js';
import { supersededByThisBatch } from '../ledger/superseded.js';
import { withInQuery } from './columns.js';
import { type EvolutionOptions, nextColumnId, renameChain } from './evolution.js';
import { ownColumnsOf, supersededSteps } from './operations.js';
import { columnsWithLabelsKept, keepEarlierLabels } from './renamed-labels.js';

/** A history table as a node finds it, before the node writes. */
export interface Claim {
  readonly table: TableIdentity;
  /** False when the node must create it. */
  readonly exists: boolean;
  /** Absent when the ledger does not know the table yet. */
  readonly last: Batch | undefined;
  /** The columns that it really has. */
  readonly columns: readonly HistoryColumn[];
  /** What others did to it since the last batch. They belong in an `adopted` batch. */
  readonly operations: readonly Operation[];
  /** What makes it ready: our own columns, and a check that its rows are still there. */
  readonly steps: readonly Step[];
}

export interface ClaimOptions extends EvolutionOptions {
  /** Column name to role, for columns that the ledger has not seen. */
  readonly roles?: ReadonlyMap<string, string>;
}

/** Refuses to let a node that keeps no history write over a history table. */
export function refuseHistory(name: string, { history }: Target): void {
  if (!history) return;
  throw new AnnalsError(
    'history_protected',
    `${describeRelation(history.relation)} holds the history of the ${history.kind} ${history.name}, and ${name} ` +
      'would replace it. Put the configuration back, give this node another alias, or end that history: ' +
      `annals retire ${history.name}`,
  );
}

/** Matches what a node wants to write with what the ledger knows and the database has. */
export function claimTable(
  scopeId: string,
  wanted: Omit<TableIdentity, 'id'>,
  target: Target,
  options: ClaimOptions,
): Claim {
  const known = knownTable(scopeId, wanted, target);
  const table = { ...wanted, id: known?.id ?? target.plannedId ?? randomUUID() };
  const place = describeRelation(wanted.relation);
  if (target.kind === null) return { table, exists: false, last: undefined, columns: [], operations: [], steps: [] };
  if (target.kind !== 'table') {
    throw new AnnalsError('not_a_table', `${place} exists and is no table. Drop it, or give ${wanted.name} an alias.`);
  }

  const own = ownColumnsOf(wanted).map(({ name }) => name);
  const missing = own.filter((name) => !target.columns.some((column) => column.name === name));
  if (known && missing.length > 0) throw lost(known, `${place} has lost ${missing.join(' and ')}, so it was rebuilt`);

  const { columns, operations } = reconcile(known, target, options);
  if (!known) {
    const steps = named("add annals' own columns", ownColumnSteps(table, own, missing));
    return { table, exists: true, last: undefined, columns, operations: [{ op: 'adopt' }], steps };
  }
  if (known !== target.history) operations.unshift({ op: 'move', from: known.relation, to: wanted.relation });
  const steps = [
    ...named('check that the table still has its rows', refuseEmptied(known, table)),
    ...keepEarlierLabels(table, target),
    ...named('give superseded rows the columns that others changed', supersededSteps(table, operations)),
  ];
  return { table, exists: true, last: known.last, columns, operations, steps };
}

function knownTable(scopeId: string, wanted: Omit<TableIdentity, 'id'>, target: Target): TableRecord | undefined {
  const { history, moved } = target;
  const place = describeRelation(wanted.relation);
  if (history && history.scopeId !== scopeId) {
    throw new AnnalsError(
      'history_of_another_scope',
      `${place} holds history of another project or target schema (${history.node}). ` +
        'Run with that project name and target, or give this node a schema of its own.',
    );
  }
  if (history && (history.kind !== wanted.kind || moved)) refuseHistory(wanted.name, target);
  if (moved && (moved.exists || target.kind === null)) {
    const from = qualified(moved.relation).text;
    if (!moved.exists) throw lost(moved, `${describeRelation(moved.relation)} is gone`);
    throw new AnnalsError(
      'table_moved',
      `The history of ${wanted.name} is in ${describeRelation(moved.relation)}, but its configuration now says ` +
        `${place}. Put the configuration back, or move the table there (alter table ${from} rename to …, or set schema …).`,
    );
  }
  if (history && target.kind === null) throw lost(history, `${place} is gone`);
  return history ?? moved ?? undefined;
}

function reconcile(
  known: TableRecord | undefined,
  target: Target,
  { timezone, renamed = {}, roles }: ClaimOptions,
): { columns: HistoryColumn[]; operations: Operation[] } {
  const recorded = known?.last.columns ?? [];
  const actual = columnsWithLabelsKept(target).filter((column) => !isOwnColumn(column));
  const isRecorded = (name: string): boolean => recorded.some((column) => column.name === name);
  const operations: Operation[] = [];
  const byName = new Map<string, HistoryColumn>();

  for (const column of recorded) {
    const newNames = column.role
      ? [...(roles ?? [])].filter(([, role]) => role === column.role).map(([name]) => name)
      : [];
    const found = [...renameChain(column.name, renamed), ...newNames]
      .filter((name) => name === column.name || !isRecorded(name))
      .map((name) => actual.find((candidate) => candidate.name === name))
      .find(Boolean);
    if (!found) throw columnLost(known?.name, column);
    const { id, name, type } = column;
    if (found.name !== name) operations.push({ op: 'rename', column: id, from: name, to: found.name });
    if (found.type !== type) operations.push({ op: 'retype', column: id, from: type, to: found.type, timezone });
    byName.set(found.name, { ...column, name: found.name, type: found.type });
  }
  for (const { name, type } of actual.filter((column) => !byName.has(column.name))) {
    const role = roles?.get(name);
    const id = nextColumnId([...byName.values()]);
    byName.set(name, withInQuery({ id, name, type, role }, !role));
    operations.push({ op: 'add', column: id, name });
  }
  return { columns: [...byName.values()], operations };
}

function ownColumnSteps(table: TableIdentity, own: readonly string[], missing: readonly string[]): Step[] {
  const { relation } = table;
  return own.flatMap((name) => {
    if (missing.includes(name)) return run(sql`alter table ${qualified(relation)} add ${ident(name)} integer`);
    return [
      refuseDisposableTable(relation),
      warn(
        'renumbered',
        `${describeRelation(relation)} has ${name} from a ledger that this is not. Its rows are adopted anew.`,
      ),
      ...beginWriting(table),
      run(sql`update ${qualified(relation)} set ${ident(name)} = null`),
    ];
  });
}

/** True of a table that has none of the rows that its batches left. dbt may have filled it again. */
function isEmptied({ id, relation }: TableIdentity): Sql {
  return sql`not exists (select from ${qualified(relation)} where ${ident(OPENED_BY)} is not null)
    and ${rowsLeftByBatches({ id })} > 0`;
}

function refuseEmptied(known: TableRecord, table: TableIdentity): Step {
  const { message } = lost(known, `${describeRelation(table.relation)} was emptied`);
  return refuseIf(
    'history_lost',
    sql`
    select ${message}
    where ${isEmptied(table)} and not exists (${supersededByThisBatch(table)})`,
  );
}

function lost({ name, last }: TableRecord, what: string): AnnalsError {
  return new AnnalsError(
    'history_lost',
    `${what}, and the ledger has ${last.number} ${last.number === 1 ? 'batch' : 'batches'} of its history. ` +
      `Bring it back from the archive: annals restore --select ${name}\nOr end that history: annals retire ${name}`,
  );
}

function columnLost(table: string | undefined, { name, type }: HistoryColumn): AnnalsError {
  return new AnnalsError(
    'column_lost',
    `The table of ${table} no longer has the column ${name} (${type}). If it was renamed, rename it back or declare ` +
      `it in meta.annals.renamed; if it was dropped, move the table aside and run: annals restore --select ${table}`,
  );
}
