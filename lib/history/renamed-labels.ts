/** When a label of an enum is renamed, a history column of that enum becomes text, with the labels that its rows had. */
import type { Database } from '../database/database.js';
import { ident, join, qualified, raw, type Sql, sql } from '../database/sql.js';
import type { History, TableIdentity, TableRecord } from '../ledger/batches.js';
import { withViewsAside } from '../ledger/dependent-views.js';
import { type DescribedColumn, describeRelationNow, type Target } from '../ledger/describe.js';
import { named, run, type Step, warn } from '../ledger/steps.js';
import { isUsersType } from './conversions.js';
import type { HistoryTable } from './history-table.js';

/** Longer than any label, so that it can stand for one while two are swapped. */
const PLACEHOLDER = '#'.repeat(64);

/** The table's columns as they are after {@link keepEarlierLabels}. */
export function columnsWithLabelsKept({ columns, renamedLabels }: Target): DescribedColumn[] {
  return columns.map((column) =>
    renamedLabels.some((label) => label.column === column.name) ? { ...column, type: textTypeOf(column) } : column,
  );
}

export function keepEarlierLabels({ name, relation }: TableIdentity, { columns, renamedLabels }: Target): Step[] {
  if (renamedLabels.length === 0) return [];
  const retypes = columns.flatMap((column) => {
    const labels = renamedLabels.filter((label) => label.column === column.name);
    if (labels.length === 0) return [];
    return sql`alter ${ident(column.name)} type ${raw(textTypeOf(column))} using ${earlierText(column, labels)}`;
  });
  const warnings = renamedLabels.map(({ column, from, to }) =>
    warn(
      'label_renamed',
      `The label ${from} of ${name}.${column} was renamed to ${to}. The column is text from now on, so that history keeps ${from}.`,
    ),
  );
  return named(
    "keep the enum's earlier labels, as text",
    withViewsAside(relation, [run(sql`alter table ${qualified(relation)} ${join(retypes)}`)]),
    warnings,
  );
}

/** For reading before a run has taken {@link keepEarlierLabels}: the table as it will be after that. */
export async function withEarlierLabels<Table extends TableRecord>(
  database: Database,
  table: Table,
): Promise<Table & Pick<History, 'stored'>> {
  if (!table.last.columns.some(({ type }) => isUsersType(type))) return table;
  const target = await describeRelationNow(database, table.relation);
  if (target.renamedLabels.length === 0) return table;
  const labelsOf = (name: string): Target['renamedLabels'] =>
    target.renamedLabels.filter(({ column }) => column === name);
  const values = target.columns.map((column) => {
    const labels = labelsOf(column.name);
    return labels.length > 0 ? sql`${earlierText(column, labels)} as ${ident(column.name)}` : ident(column.name);
  });
  const columns = table.last.columns.map((column) => {
    const relabelled = target.columns.find(({ name }) => name === column.name && labelsOf(name).length > 0);
    return relabelled ? { ...column, type: textTypeOf(relabelled) } : column;
  });
  return {
    ...table,
    last: { ...table.last, columns },
    stored: sql`select ${join(values)} from ${qualified(table.relation)}`,
  };
}

/** Lets the next run see whether a label was renamed. */
export function noteLabels({ identity, name, shape }: HistoryTable): Step[] {
  if (!shape.columns.some(({ type }) => isUsersType(type))) return [];
  return named("note the enums' labels", run(sql`select annals.note_labels(${identity.id}::uuid, ${name.text})`));
}

function textTypeOf({ type, base }: DescribedColumn): string {
  return (base ?? type).endsWith('[]') ? 'text[]' : 'text';
}

function earlierText(column: DescribedColumn, labels: Target['renamedLabels']): Sql {
  const value = sql`${ident(column.name)}::${raw(textTypeOf(column))}`;
  if (textTypeOf(column) === 'text') {
    const cases = labels.map(({ from, to }) => sql`when ${to} then ${from}`);
    return sql`case ${value} ${join(cases, ' ')} else ${value} end`;
  }
  const replacements = [
    ...labels.map(({ to }) => [to, PLACEHOLDER + to] as const),
    ...labels.map(({ from, to }) => [PLACEHOLDER + to, from] as const),
  ];
  return replacements.reduce((array, [found, put]) => sql`array_replace(${array}, ${found}, ${put})`, value);
}
