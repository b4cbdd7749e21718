/** The rows of one version, in the columns that the report had then. */
import { z } from 'zod';
import type { Column, Row } from '../../../database/database.js';
import { join, type Sql, sql } from '../../../database/sql.js';
import { isDataColumn } from '../../../history/columns.js';
import { HistoryTable } from '../../../history/history-table.js';
import { cell, sortKey } from '../../../reports/digest.js';
import type { StoredVersion } from '../../../reports/read/provenance.js';
import { rowsOf } from '../../../reports/read/versions.js';
import { decimalOf, isFigure } from '../../../reports/replay/figures.js';
import { columnsNamed, configOf } from '../../../reports/report-table.js';
import { type FileRows, rowsOfQuery } from '../../frame/downloads.js';
import { figure, value } from '../../frame/format.js';
import type { Content } from '../../frame/html.js';
import { type List, readList } from '../../frame/list.js';
import { emptyState } from '../../frame/parts.js';
import { listTable } from '../../frame/table.js';
import type { OpenPeriod, PeriodRequest } from './open-period.js';

export interface VersionRows {
  /** `isAmount`: a number that names no row. A year or an account's number gets no separators. */
  readonly columns: readonly (Column & { readonly isAmount: boolean })[];
  readonly list: List<Row>;
}

/** In the types of today, which hold the values of then. */
export function columnsOf({ report }: OpenPeriod, { batch }: StoredVersion): Column[] {
  const ids = new HistoryTable(report, batch).queryColumns.filter(isDataColumn).map(({ id }) => id);
  return ids.flatMap((id) => report.last.columns.filter((column) => column.id === id));
}

export async function readRows(request: PeriodRequest, open: OpenPeriod, stored: StoredVersion): Promise<VersionRows> {
  const { period, rowKey } = configOf(stored.batch);
  const keys = columnsNamed(open.report.last, rowKey);
  const others = columnsOf(open, stored).filter(({ name }) => !rowKey.includes(name));
  const varying = [...keys, ...others.filter(({ name }) => !period.includes(name))];
  const columns = varying.length > 0 ? varying : others;
  const texts = columns.map((column) => sql`${plainValue(column)}::text`);
  const list = await readList(request, {
    rows: rowsOf(open.report, open.period, stored.version),
    item: sql`to_jsonb(array[${join(texts)}])`,
    schema: z.array(z.string().nullable()),
    order: orderOf(open, stored),
    sorts: Object.fromEntries(columns.map((column) => [column.name, orderBy(column)])),
    searched: texts,
    total: stored.version.rows,
    options: open.options,
  });
  const isAmount = ({ name, type }: Column): boolean => isFigure(type) && ![...rowKey, ...period].includes(name);
  return { columns: columns.map((column) => ({ ...column, isAmount: isAmount(column) })), list };
}

export function rowsTable(request: PeriodRequest, { columns, list }: VersionRows): Content {
  return listTable(request, list, {
    name: 'Rows',
    columns: columns.map(({ name, isAmount }, index) => ({
      heading: name,
      sort: name,
      isFigure: isAmount,
      cell: (row) => (isAmount ? figure : value)(row[index] ?? null),
    })),
    empty: emptyState('This version has no rows', 'The period was no longer in the report when it was recorded.'),
  });
}

export function rowsFile(open: OpenPeriod, stored: StoredVersion): FileRows {
  return rowsOfQuery(open.session.database, {
    rows: rowsOf(open.report, open.period, stored.version),
    columns: columnsOf(open, stored).map((column) => ({
      name: column.name,
      type: column.type === 'money' ? 'numeric' : column.type,
      value: plainValue(column),
    })),
    order: orderOf(open, stored),
    options: open.options,
  });
}

/** Money is a plain number, since its sign would be the server's and not the report's. */
function plainValue({ name, type }: Column): Sql {
  return type === 'money' ? decimalOf(cell('listed', name), type) : cell('listed', name);
}

function orderBy(column: Column): Sql {
  return column.type === 'money' ? plainValue(column) : sortKey('listed', column);
}

/** Rows that tie in all columns look the same, so their order does not matter. */
function orderOf(open: OpenPeriod, stored: StoredVersion): Sql {
  const keys = columnsNamed(open.report.last, configOf(stored.batch).rowKey);
  return join((keys.length > 0 ? keys : columnsOf(open, stored)).map(orderBy));
}
