/**
 * A report keeps each version of a model's rows, by period, in one append-only table. `record/` adds versions, `read/`
 * finds them, `replay/` reruns and explains them, `causes/` finds the rows that moved them, `approvals/` says which is
 * correct, and `evidence/` exports them. This file has the table's columns and configuration, and finds a report by its
 * name.
 */
import { z } from 'zod';
import type { Column } from '../database/database.js';
import { qualified, type Relation, type Sql, sql } from '../database/sql.js';
import { UsageError } from '../errors.js';
import { didYouMean } from '../files/text/suggest.js';
import { isDataColumn } from '../history/columns.js';
import { openedBy } from '../history/history-table.js';
import type { Session } from '../history/session.js';
import type { HistoryColumn, Shape, TableRecord } from '../ledger/batches.js';
import type { DescribedColumn } from '../ledger/describe.js';
import { listReports } from '../ledger/report-versions.js';
import { named, run, type Step } from '../ledger/steps.js';
import type { Manifest, ReportNode } from '../project/manifest.js';
import { ROWS_SUFFIX } from '../project/report-relations.js';

/** All that reading a report needs. */
export type ReportSession = Pick<Session, 'database' | 'scope'> & {
  readonly project: Pick<Session['project'], 'manifest' | 'secrets'>;
};

/** The columns that tie a stored row to its version. */
export const ROLE_COLUMNS = [
  { name: 'annals_period', type: 'text', role: 'period' },
  { name: 'annals_version', type: 'integer', role: 'version' },
] as const;

const configSchema = z.object({
  period: z.array(z.string()),
  rowKey: z.array(z.string()),
  ignore: z.array(z.string()),
  keep: z.enum(['changes', 'every_run', 'day']),
  timezone: z.string(),
  figures: z.array(z.string()).default([]),
  materiality: z
    .array(z.object({ column: z.string().nullable(), amount: z.string().nullable(), share: z.string().nullable() }))
    .default([]),
  /** Null: the report has no `grants`. */
  readers: z.array(z.string()).nullable().default(null),
});

/** A report's declaration as each of its batches records it. */
export type ReportConfig = z.infer<typeof configSchema>;

export function configOf({ config }: Pick<Shape, 'config'>): ReportConfig {
  return configSchema.parse(config);
}

export function timezoneOf({ last }: TableRecord): string {
  return configOf(last).timezone;
}

/** A report stores no domain: one may refuse the NULL of a column that comes or goes, and would hide a figure. */
export function withBaseTypes(columns: readonly DescribedColumn[]): Column[] {
  return columns.map(({ name, type, base }) => ({ name, type: base ?? type }));
}

/** The columns that make a version. */
export function comparedColumns(shape: Shape): HistoryColumn[] {
  const { ignore } = configOf(shape);
  return shape.columns.filter((column) => isDataColumn(column) && !ignore.includes(column.name));
}

export function columnsNamed(shape: Shape, names: readonly string[]): HistoryColumn[] {
  return names.flatMap((name) => shape.columns.filter((column) => column.name === name));
}

export function periodColumns(shape: Shape): HistoryColumn[] {
  return columnsNamed(shape, configOf(shape).period);
}

export function rowsRelation({ relation }: Pick<ReportNode, 'relation'>): Relation {
  return { schema: relation.schema, name: relation.name + ROWS_SUFFIX };
}

export function mainView(rows: Relation): Relation {
  return { schema: rows.schema, name: rows.name.slice(0, -ROWS_SUFFIX.length) };
}

/** What a new table of a report's rows needs: its indexes, and the refusal of all but inserts. */
export function protectRowsSteps(rows: Relation): Step[] {
  const table = qualified(rows);
  return named(
    'index the rows, and allow only inserts',
    run(sql`create index on ${table} (annals_period, annals_version)`),
    run(sql`create index on ${table} (${openedBy})`),
    run(sql`
      create trigger annals_append_only before update or delete or truncate on ${table}
      for each statement execute function annals.refuse_change()`),
  );
}

/**
 * A subquery of one stored row of a period, which has the period's values in the types of today. Without the order, the
 * planner would scan the table for each period, in the hope of an early match.
 */
export function anyRowOf(rows: Relation, period: Sql): Sql {
  return sql`(select * from ${qualified(rows)} where annals_period = ${period} order by annals_version limit 1)`;
}

export function declaredReports({ nodes }: Manifest): ReportNode[] {
  return Object.values(nodes).filter((node) => node.kind === 'report');
}

/** A report's table, whether or not the project still declares the report. */
export async function findReport({ database, scope, project }: ReportSession, name: string): Promise<TableRecord> {
  const tables = await listReports(database, scope.id);
  const table = tables.find((candidate) => candidate.name === name);
  if (table) return table;
  const declared = declaredReports(project.manifest).map((report) => report.name);
  if (declared.includes(name)) {
    throw new UsageError('no_versions', `The report ${name} has no versions yet. Run: annals build`);
  }
  throw unknownReport(name, [...new Set([...declared, ...tables.map((known) => known.name)])]);
}

export function unknownReport(name: string, names: readonly string[]): UsageError {
  const hint = names.length > 0 ? ` The reports are: ${names.join(', ')}.` : ' Declare one in annals.yml.';
  return new UsageError('unknown_report', `There is no report ${name}.${didYouMean(name, names) || hint}`);
}
