import { readFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import type { Column } from '../../database/database.js';
import { AnnalsError, messageOf, systemErrorCode, UsageError } from '../../errors.js';
import { cellError, type FileColumn } from '../../files/cells/column.js';
import { dateOrderOf } from '../../files/cells/date-order.js';
import { findDateOrder, withYearFirst } from '../../files/cells/dates.js';
import { unguardCell } from '../../files/csv/export.js';
import { isSpeltLike, matchHeaders } from '../../files/table/headers.js';
import { readTable } from '../../files/table/read-table.js';
import type { DateOrder, FileSettings } from '../../files/table/settings.js';
import { sha256 } from '../../files/text/hash.js';
import { isMoment } from '../../history/conversions.js';
import { isRelativeVersion } from '../read/versions.js';
import { normalizeText } from '../read/written-times.js';

export const VERSION = 'correct_version';
export const COMMENT = 'comment';
const DIGEST = 'digest';
/** `approved_by` is the column of the approvals view, and `by` the flag. */
const APPROVER_NAMES = ['approver', 'approved_by', 'by'];
export const FILE_KEY = 'csv:';
/** Of a row whose version is `latest` or `approved`. */
export const RELATIVE_KEY = `${FILE_KEY}relative:`;

export interface ApprovalsFile {
  /** Its name in messages, and the author of the rows that name no approver. */
  readonly file: string;
  readonly bytes: Uint8Array;
  readonly settings: FileSettings;
}

export interface ApprovalRow {
  readonly line: number;
  readonly period: string[];
  readonly version: string;
  readonly comment: string;
  /** Empty if it names none. */
  readonly approver: string;
  /** Empty if it pins none. */
  readonly digest: string;
  /** Of the row as it is written. */
  readonly key: string;
}

export interface ApprovalRows {
  readonly rows: ApprovalRow[];
  readonly warnings: string[];
  /** These rows with the year first in their dates. Rows that were imported before need no order of day and month. */
  withDatesSettled(rows: readonly ApprovalRow[]): ApprovalRow[];
}

/** Nothing when the file is not there. */
export async function readApprovalsFile(
  folder: string,
  file: string,
  settings: FileSettings,
): Promise<ApprovalsFile | undefined> {
  try {
    return { file, settings, bytes: await readFile(resolve(folder, file)) };
  } catch (error) {
    if (systemErrorCode(error) === 'ENOENT') return undefined;
    throw new AnnalsError('unreadable_file', messageOf(error), { location: { file }, cause: error });
  }
}

/** Where a report `hasApprovers`, rows that differ only in their approver are different rows. */
export async function readApprovalRows(
  source: ApprovalsFile,
  period: readonly Column[],
  hasApprovers: boolean,
): Promise<ApprovalRows> {
  const { file, bytes, settings } = source;
  if (bytes.length === 0) return { rows: [], warnings: [], withDatesSettled: () => [] };
  const table = await readTable(bytes, { ...settings, file, use: 'approvals' });
  const unguard = table.delimiter === undefined ? (cell: string) => cell : unguardCell;
  const required = [...period.map(({ name }) => name), VERSION];
  const header = table.header.map(unguard);
  const approverName = approverColumns(required).find((name) => header.some((written) => isSpeltLike(written, name)));
  const digestName = required.some((name) => isSpeltLike(name, DIGEST)) ? undefined : DIGEST;
  const optional = [COMMENT, approverName, digestName].filter((name) => name !== undefined);
  const names = matchHeaders({ ...table, header }, [...required, ...optional]);
  const missing = required.filter((name) => !names.includes(name));
  if (missing.length > 0) {
    throw new UsageError(
      'bad_approvals_file',
      `There is no column ${missing.join(' or ')}. The first line must be: ${[...required, COMMENT, ...(hasApprovers ? approverColumns(required).slice(0, 1) : [])].join(',')}`,
      { location: { file } },
    );
  }
  const columnNamed = (name: string): FileColumn & { cells: string[] } => {
    const index = names.indexOf(name);
    return { table, name, cells: table.rows.map((row) => unguard(row[index] ?? '')) };
  };
  const periods = period.map(({ name }) => columnNamed(name));
  const [versions, comments, approvers] = [columnNamed(VERSION), columnNamed(COMMENT), columnNamed(approverName ?? '')];
  const digests = columnNamed(digestName ?? '');
  const rows = table.lines.map((line, index) => {
    const row = {
      period: periods.map(({ cells }) => cells[index] ?? ''),
      version: versions.cells[index]?.trim() ?? '',
      comment: comments.cells[index]?.trim() ?? '',
      approver: approvers.cells[index]?.trim() ?? '',
      digest: digests.cells[index]?.trim() ?? '',
    };
    const prefix = isRelativeVersion(row.version) ? RELATIVE_KEY : FILE_KEY;
    const texts = [row.version, row.comment, ...(hasApprovers && row.approver ? [row.approver] : [])];
    const key = prefix + sha256(JSON.stringify([row.period, ...texts.map(normalizeText)]));
    return { ...row, key, line };
  });
  const others = table.header.filter((_, index) => names[index] === undefined);
  return {
    // A row without a version is a period that nobody has approved yet.
    rows: rows.filter(({ version }) => version !== ''),
    warnings: [
      ...table.warnings,
      ...(others.length > 0 ? [`${file}: Not imported: the column ${others.join(', ')}.`] : []),
    ],
    withDatesSettled(some) {
      if (some.length === 0) return [];
      const orders = periods.map((column, index) =>
        isMoment(period[index]?.type ?? '') ? dateOrderOf(column) : undefined,
      );
      // A version's time is given to the second, so where the order is in doubt, the runs of the report settle it.
      const isLeftToRuns = !settings.dateOrder && 'inDoubt' in findDateOrder(versions.cells);
      const versionOrder = isLeftToRuns ? undefined : dateOrderOf(versions);
      return some.map((row) => {
        const place = table.lines.indexOf(row.line);
        const period = periods.map((column, index) => settledCell(column, place, orders[index]));
        return { ...row, period, version: settledCell(versions, place, versionOrder).trim() };
      });
    },
  };
}

/** The names that the approver's column may have beside a period's columns, the usual one first. */
export function approverColumns(period: readonly string[]): string[] {
  return APPROVER_NAMES.filter((name) => !period.some((taken) => isSpeltLike(taken, name)));
}

function settledCell(column: FileColumn, row: number, order: DateOrder | undefined): string {
  const cell = column.cells[row] ?? '';
  const settled = order ? withYearFirst(cell, order) : cell;
  if (settled !== undefined) return settled;
  const problem = `is no date in the column's date_order, ${order}. Write it with the year first, as in 2026-01-31.`;
  throw cellError(column, row, 'bad_approvals_row', problem);
}
