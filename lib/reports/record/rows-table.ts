import type { Column } from '../../database/database.js';
import { describeRelation, ident, raw, type Sql, sql } from '../../database/sql.js';
import type { NodeContext } from '../../engine/context.js';
import type { ErrorCode } from '../../error-codes.js';
import { AnnalsError } from '../../errors.js';
import { didYouMean } from '../../files/text/suggest.js';
import { claimTable } from '../../history/claim.js';
import { widened } from '../../history/conversions.js';
import { baseAmong, configurationChanges, evolve, firstColumns } from '../../history/evolution.js';
import { HistoryTable } from '../../history/history-table.js';
import { createHistoryTable } from '../../history/operations.js';
import { writeBatch } from '../../history/write-batch.js';
import type { Batch } from '../../ledger/batches.js';
import type { DescribedColumn, Target } from '../../ledger/describe.js';
import { named, type Step, warn } from '../../ledger/steps.js';
import type { ReportNode } from '../../project/manifest.js';
import { LONGEST_NAME_BYTES, viewName } from '../../project/report-relations.js';
import { cell } from '../digest.js';
import { measuredColumns } from '../read/compare-versions.js';
import { spellPeriod } from '../read/periods.js';
import { isFigure } from '../replay/figures.js';
import {
  configOf,
  periodColumns,
  protectRowsSteps,
  type ReportConfig,
  ROLE_COLUMNS,
  rowsRelation,
  withBaseTypes,
} from '../report-table.js';
import { reportViewSteps, VIEW_COLUMNS } from '../report-views.js';
import { LONGEST_FIGURE_BYTES } from '../restatements-view.js';

/** A report's table, made ready for rows of the given columns. */
export interface RowsTable {
  readonly table: HistoryTable;
  readonly config: ReportConfig;
  /** The incoming columns, in the types that they come in. */
  readonly incoming: readonly Column[];
  /** All steps of one batch: those that prepare the table, `rowSteps`, the batch's record, and the views. */
  write(rowSteps: readonly Step[]): Step[];
}

/** The columns that a report takes from a relation. Those of annals, which `select *` passes through, are left out. */
export function incomingColumns(columns: readonly DescribedColumn[]): Column[] {
  return withBaseTypes(columns).filter(({ name }) => !name.startsWith('annals_'));
}

/** An incoming value in the type of the column that stores it. NULL if the source no longer has the column. */
function asStored({ incoming, config }: RowsTable, { name, type }: Column, value: Sql): Sql {
  const from = incoming.find((column) => column.name === name)?.type;
  if (from === undefined) return sql`null::${raw(type)}`;
  return widened(value, { from, to: type, timezone: config.timezone });
}

/** The table's data columns, from the incoming rows called `alias`. */
export function selectAsStored(rows: RowsTable, alias: string): Sql[] {
  return rows.table.dataColumns.map(
    (column) => sql`${asStored(rows, column, cell(alias, column.name))} as ${ident(column.name)}`,
  );
}

/** The period id that an incoming row will have once it is stored. */
export function spellIncomingPeriod(rows: RowsTable, valueIn: (column: Column, index: number) => Sql): Sql {
  return spellPeriod(periodColumns(rows.table.shape), (column, index) =>
    asStored(rows, column, valueIn(column, index)),
  );
}

export function planRowsTable(
  node: ReportNode,
  { scope, project }: NodeContext,
  target: Target,
  incoming: readonly Column[],
): RowsTable {
  const { timezone } = project.manifest;
  const relation = rowsRelation(node);
  refuseNames(node, incoming);
  const claim = claimTable(scope.id, { node: node.id, name: node.name, kind: 'report', relation }, target, {
    timezone,
  });
  const { table: identity, last } = claim;
  if (claim.exists && !last) {
    throw refusal(
      'not_our_table',
      `${describeRelation(relation)} exists, but the ledger does not know it as the rows of ${node.name}. Move it ` +
        'aside, or if the ledger was lost, run: annals restore',
    );
  }

  const config = resolveConfig(node, incoming, last, timezone);
  const wanted = [...ROLE_COLUMNS, ...incoming];
  const evolution = last
    ? evolve(claim.columns, wanted, { timezone, baseOf: baseAmong(target.columns) })
    : { columns: firstColumns(wanted), operations: [{ op: 'create' } as const] };
  const shape = { columns: [...evolution.columns], key: [], marker: null, config };
  const reconfigured = last ? configurationChanges({ ...last, config: configOf(last) }, shape) : [];
  const operations = [...evolution.operations, ...reconfigured];

  const table = new HistoryTable(identity, shape);
  refuseOtherThanNumbers(table);
  const names = incoming.map(({ name }) => name);
  const warnings = config.ignore
    .filter((name) => !shape.columns.some((column) => column.name === name))
    .map((name) =>
      warn('unknown_column', `${node.name} ignores ${name}, a column it never had.${didYouMean(name, names)}`),
    );
  const createOrAdopt = last
    ? writeBatch(new HistoryTable(identity, { ...last, columns: [...claim.columns] }), {
        kind: 'adopted',
        found: claim.operations,
        rows: [],
      })
    : named('create the table', createHistoryTable(identity, shape.columns), protectRowsSteps(relation));
  // Who was given the views loses them when `grants` is taken out.
  const readers = config.readers ?? (last && configOf(last).readers ? [] : null);
  return {
    table,
    config,
    incoming,
    write: (rowSteps) => [
      ...named('warn of unknown ignored columns', warnings),
      ...claim.steps,
      ...createOrAdopt,
      ...writeBatch(table, { kind: 'run', operations, rows: rowSteps }),
      ...reportViewSteps(identity, shape, { missingOnly: operations.length + claim.operations.length === 0, readers }),
    ],
  };
}

export function resolveConfig(
  node: ReportNode,
  incoming: readonly Column[],
  last: Batch | undefined,
  timezone: string,
): ReportConfig {
  const names = incoming.map(({ name }) => name);
  // As in SQL, a name that was not quoted in the model may be written in any letter case.
  const find = (name: string): string | undefined => [name, name.toLowerCase()].find((one) => names.includes(one));
  const required = (setting: string, name: string): string => {
    const found = find(name);
    if (found !== undefined) return found;
    throw refusal(
      'unknown_column',
      `${setting} of the report ${node.name} is ${name}, but its rows have no such column.` +
        (didYouMean(name, names) || ` They have: ${names.join(', ')}.`),
    );
  };

  const before = last && configOf(last);
  const period = node.period.map((name) => required('The period', name));
  const rowKey = node.key.map((name) => required('The key', name));
  // An ignored column that leaves the model stays ignored, or its going would make a version.
  const removed = before?.ignore.filter(
    (name) => !names.includes(name) && last?.columns.some((old) => old.name === name),
  );
  const ignore = [...new Set([...node.ignore.map((name) => find(name) ?? name), ...(removed ?? [])])].sort();

  const both = [...period, ...rowKey].find((name) => ignore.includes(name));
  if (both !== undefined) {
    throw refusal('bad_config', `The report ${node.name} cannot ignore ${both}, which is part of its period or key.`);
  }
  if (before && [...before.period].sort().join('\0') !== [...period].sort().join('\0')) {
    const describePeriod = (columns: string[]): string =>
      columns.length > 0 ? `by ${columns.join(', ')}` : 'of the whole table';
    throw refusal(
      'period_changed',
      `The report ${node.name} has versions ${describePeriod(before.period)}, and now asks for versions ${describePeriod(period)}. ` +
        'Versions and approvals belong to their periods: put the period back, or give the report a new name.',
    );
  }
  return {
    period: before?.period ?? period,
    rowKey,
    ignore,
    keep: node.keep,
    timezone,
    figures: [...new Set(node.figures?.map((name) => required('One of the figures', name)))],
    materiality: (node.materiality ?? []).map(({ column, amount, share }) => ({
      column: column === null ? null : required('A column in the materiality', column),
      amount,
      share,
    })),
    readers: node.readers ? [...node.readers] : null,
  };
}

function refuseOtherThanNumbers(table: HistoryTable): void {
  const { figures, materiality } = configOf(table.shape);
  const numbers = measuredColumns(table).numbers.map(({ name }) => name);
  const settings = { figures, materiality: materiality.flatMap(({ column }) => column ?? []) };
  for (const [setting, names] of Object.entries(settings)) {
    const other = table.dataColumns.find(({ name }) => names.includes(name) && !numbers.includes(name));
    if (!other) continue;
    const why = isFigure(other.type) ? 'is ignored, or part of its period or key' : `is stored as ${other.type}`;
    throw refusal(
      'bad_config',
      `The report ${table.identity.name} has ${other.name} in its ${setting}, but that column ${why}. ` +
        (numbers.length > 0 ? `Name any of: ${numbers.join(', ')}.` : 'Take it out.'),
    );
  }
}

export function refuseNames({ name, relation, figures }: ReportNode, incoming: readonly Column[]): void {
  const taken = incoming.find((column) => VIEW_COLUMNS.includes(column.name));
  if (taken) {
    throw refusal(
      'reserved_column',
      `The model of the report ${name} has a column ${taken.name}, and the report's views add their own ` +
        `(${VIEW_COLUMNS.join(', ')}). Rename it in the model.`,
    );
  }
  if (Buffer.byteLength(viewName(relation.name, 'approved')) > LONGEST_NAME_BYTES) {
    const most = LONGEST_NAME_BYTES - viewName('', 'approved').length;
    throw refusal('name_too_long', `The name of the report ${name} is over ${most} bytes. Shorten it.`);
  }
  const long = figures?.find((figure) => Buffer.byteLength(figure) > LONGEST_FIGURE_BYTES);
  if (long) {
    throw refusal(
      'name_too_long',
      `The figure ${long} of the report ${name} has a name of over ${LONGEST_FIGURE_BYTES} bytes. Shorten it in the model.`,
    );
  }
}

function refusal(code: ErrorCode, message: string): AnnalsError {
  return new AnnalsError(code, message, { location: { file: 'annals.yml' } });
}
