/** A snapshot's key: its names, its place in an address, and the SQL that finds it. */
import { z } from 'zod';
import type { Cell } from '../../../database/database.js';
import { allOf, ident, join, type Sql, sql } from '../../../database/sql.js';
import { isNumber, isWhole } from '../../../history/column-types.js';
import { snapshotPath } from '../../../history/console-paths.js';
import type { HistoryTable } from '../../../history/history-table.js';
import type { HistoryColumn, Shape } from '../../../ledger/batches.js';
import { hasMarker, withSecretNames } from '../../../project/secrets/markers.js';
import { keyOf } from '../../../snapshots/past/read.js';
import { figure, value } from '../../frame/format.js';
import { type Content, html } from '../../frame/html.js';
import type { PageContext } from '../../frame/page.js';

export const cells = z.array(z.string().nullable());

/** A link has the exact values as JSON, which tells NULL from any text. */
export const linkedKey = z
  .string()
  .transform((text, context) => {
    try {
      return JSON.parse(text) as unknown;
    } catch {
      context.addIssue('must be a JSON array');
      return z.NEVER;
    }
  })
  .pipe(cells);

/** `values` are in the order of the key's parts. */
export function keyLink({ link }: PageContext, snapshot: string, values: readonly Cell[], label: Content): Content {
  return html`<a href="${link(`${snapshotPath(snapshot)}/key`, { key: JSON.stringify(values) })}">${label}</a>`;
}

/** A column's name, or an expression. */
export function keyNames({ key, columns }: Shape): string[] {
  return key.map((part) => columnOf(columns, part)?.name ?? withSecretNames(part));
}

/** None if the key is made with a secret, which no page may use: an error could quote it. */
export function keyParts(table: HistoryTable): Sql[] {
  return table.shape.key.some(hasMarker) ? [] : keyOf({ table });
}

/** The columns that are neither dbt's nor one of `keyParts`. */
export function valueColumns(table: HistoryTable): HistoryColumn[] {
  const shown = keyParts(table).length > 0 ? table.shape.key : [];
  return table.dataColumns.filter(({ name }) => !shown.includes(ident(name).text));
}

/** A whole number gets no separators, since it is as often an id or a year as an amount. */
export function storedValue(cell: Cell, type: string): Content {
  return isNumber(type) && !isWhole(type) ? figure(cell) : value(cell);
}

export function textsOf(values: readonly Sql[]): Sql {
  return sql`array[${join(values.map((value) => sql`(${value})::text collate "default"`))}]::text[]`;
}

/** A condition that the key's indexes serve. They hold each part of several in an array. */
export function hasKey(table: HistoryTable, values: readonly Cell[]): Sql {
  const { key, columns } = table.shape;
  const conditions = keyParts(table).map((part, index) => {
    const value = values[index] ?? null;
    if (key.length === 1 || columnOf(columns, key[index])?.type.endsWith('[]')) {
      return value === null ? sql`${part} is null` : sql`${part} = ${value}`;
    }
    return sql`array[${part}] = ${value === null ? '{NULL}' : `{"${value.replace(/["\\]/g, '\\$&')}"}`}`;
  });
  return allOf(conditions);
}

export function columnOf(columns: readonly HistoryColumn[], part: string | undefined): HistoryColumn | undefined {
  return columns.find(({ name }) => ident(name).text === part);
}
