import { structuredPatch } from 'diff';
import { z } from 'zod';
import type { Cell } from '../../database/database.js';
import { sessionSettings } from '../../database/settings.js';
import { join, json, raw, type Sql, sql } from '../../database/sql.js';
import { csvLine } from '../../files/csv/export.js';
import { closedBy, HistoryTable } from '../../history/history-table.js';
import { batchOf, touchedBetween } from '../../history/known-at.js';
import type { History } from '../../ledger/batches.js';
import { readJson } from '../../ledger/json-queries.js';
import type { LineageStep } from '../../ledger/report-lineages.js';
import { fillHoles } from '../../ledger/stored-sql.js';
import { uploadedRows } from '../../ledger/uploads.js';
import { secretsOf } from '../../project/secrets/secrets.js';
import { cell, valueText } from '../digest.js';
import { snapshotsReadBy } from '../lineage.js';
import type { ReportPeriod } from '../read/periods.js';
import type { Provenance } from '../read/provenance.js';
import { configOf, type ReportSession } from '../report-table.js';

const MOST_SOURCE_ROWS = 1000;
const MOST_DIFF_EDITS = 2000;

export interface SourceRowChange {
  readonly key: Readonly<Record<string, Cell>>;
  readonly change: 'added' | 'changed' | 'removed';
  readonly columns: readonly { readonly column: string; readonly from: Cell; readonly to: Cell }[];
}

export interface SourceChanges {
  readonly snapshot: string;
  /** How many rows differ. `rows` has the first thousand, those that name the period before the others. */
  readonly count: number;
  readonly rows: readonly SourceRowChange[];
}

export interface LogicChange {
  readonly name: string;
  readonly kind: 'model' | 'seed';
  /** `rendered`: nobody edited it, but it rendered to other SQL, as `run_started_at` does. */
  readonly change: 'added' | 'removed' | 'edited' | 'rendered';
  /** Unified, without file headers. */
  readonly diff: string;
}

const cells = z.array(z.string().nullable());
const changedRowSchema = z.object({
  key: cells,
  before: cells.nullable(),
  after: cells.nullable(),
  differing: z.array(z.number()),
  count: z.number(),
});

/** The current rows that differ in each snapshot that both versions read. */
export async function sourceChanges(
  reportPeriod: ReportPeriod,
  from: Provenance,
  to: Provenance,
): Promise<SourceChanges[]> {
  if (!from.lineage || !to.lineage) return [];
  const later = snapshotsReadBy(to.lineage);
  const found: SourceChanges[] = [];
  for (const [table, { batch }] of snapshotsReadBy(from.lineage)) {
    const history = to.snapshots.get(table);
    const other = later.get(table)?.batch ?? batch;
    if (history && other !== batch) found.push(await compareBatches(reportPeriod, history, batch, other));
  }
  return found.filter(({ count }) => count > 0);
}

async function compareBatches(
  { session, report, period }: ReportPeriod,
  history: History,
  from: number,
  to: number,
): Promise<SourceChanges> {
  const shape = batchOf(history, Math.max(from, to));
  const table = new HistoryTable(history, shape);
  const columns = table.dataColumns;
  const keyParts = await Promise.all(shape.key.map((part) => secretsOf(session.project).revealStored(part)));
  const current = (batch: number, other: number): Sql => sql`(
    select array[${join(keyParts.map((part) => sql`(${raw(part)}\n)::text`))}] as key,
      array[${join(columns.map(({ name }) => sql`${cell('known', name)}::text`))}] as cells,
      array[${join(columns.map(({ name, type }) => valueText(cell('known', name), type)))}] as compared
    from (${touchedBetween(history, batch, other, { shapeOf: shape.number, ownColumns: true })}) as known
    where ${closedBy} is null and ${table.isNotDeleted}
  )`;
  const query = sql`
    select jsonb_build_object(
      'key', key, 'before', before.cells, 'after', after.cells, 'count', count(*) over (),
      'differing', array(
        select at - 1 from generate_series(1, ${columns.length}) as at
        where before.compared[at] is distinct from after.compared[at]
        order by at
      )
    )
    from ${current(from, to)} as before
    full join ${current(to, from)} as after using (key)
    where before.compared is distinct from after.compared
    order by to_jsonb(before.compared || after.compared) @> ${json(period.values)} desc, length(key::text), key
    limit ${MOST_SOURCE_ROWS}`;
  const settings = sessionSettings(configOf(report.last).timezone);
  const found = await readJson(session.database, query, changedRowSchema, { settings });

  const keyNames = shape.key.map((part) => /^"([^"]*)"$/.exec(part)?.[1] ?? part);
  const rows = found.map(
    ({ key, before, after, differing }): SourceRowChange => ({
      key: Object.fromEntries(keyNames.map((name, index) => [name, key[index] ?? null])),
      change: before && after ? 'changed' : after ? 'added' : 'removed',
      columns: differing
        .map((at) => ({ column: columns[at]?.name ?? '', from: before?.[at] ?? null, to: after?.[at] ?? null }))
        .filter(({ column }) => !keyNames.includes(column)),
    }),
  );
  return { snapshot: history.name, count: found[0]?.count ?? 0, rows };
}

/** The models and seeds that differ between two versions, those upstream first. */
export async function logicChanges(
  { session }: ReportPeriod,
  from: Provenance,
  to: Provenance,
): Promise<LogicChange[]> {
  if (!from.lineage || !to.lineage) return [];
  const byNode = (steps: readonly LineageStep[]): Map<string, LineageStep> =>
    new Map(steps.filter(({ type }) => type === 'model' || type === 'seed').map((step) => [step.node, step]));
  const before = byNode(from.lineage.steps);
  const after = byNode(to.lineage.steps);

  const changes: LogicChange[] = [];
  for (const [node, step] of new Map([...before, ...after])) {
    const [old, now] = [before.get(node), after.get(node)];
    if (old?.type === 'seed' && now?.type === 'seed' && JSON.stringify(old) === JSON.stringify(now)) continue;
    const diff = unifiedDiff(await textOfStep(session, old, from), await textOfStep(session, now, to));
    if (diff === '') continue;
    const isUnedited = old?.type === 'model' && now?.type === 'model' && old.template === now.template;
    const change = !old ? 'added' : !now ? 'removed' : isUnedited ? 'rendered' : 'edited';
    changes.push({ name: step.name, kind: step.type === 'seed' ? 'seed' : 'model', change, diff });
  }
  return changes;
}

export function describeLogicChange({ kind, name, change }: LogicChange): string {
  return `the ${kind} ${name} ${change === 'rendered' ? 'rendered to other SQL' : `was ${change}`}`;
}

/** A model's SQL with its inputs by name, or a seed as CSV. Other steps have no text. */
export async function textOfStep(
  { database, project }: ReportSession,
  step: LineageStep | undefined,
  { lineage, texts }: Provenance,
): Promise<string> {
  if (step?.type === 'seed') {
    const rows = await readJson(database, sql`select cells from ${uploadedRows(step.upload)} as seed`, cells);
    return [step.columns.map(({ name }) => name), ...rows].map(csvLine).join('');
  }
  const stored = step?.type === 'model' ? texts.get(step.sql) : undefined;
  if (stored === undefined) return '';
  const text = fillHoles(stored, (node) => lineage?.steps.find((input) => input.node === node)?.name ?? node);
  // Release 0.1.0 stored the values of secrets.
  return `${secretsOf(project).hide(text).trim()}\n`;
}

function unifiedDiff(before: string, after: string): string {
  const options = { context: 2, stripTrailingCr: true, maxEditLength: MOST_DIFF_EDITS };
  const patch = structuredPatch('', '', before, after, undefined, undefined, options);
  if (!patch) return `@@ over ${MOST_DIFF_EDITS} lines differ @@`;
  return patch.hunks
    .flatMap((hunk) => [`@@ -${hunk.oldStart},${hunk.oldLines} +${hunk.newStart},${hunk.newLines} @@`, ...hunk.lines])
    .join('\n');
}
