import { structuredPatch } from 'diff';
import { z } from 'zod';
import { sql } from '../../database/sql.js';
import { csvLine } from '../../files/csv/export.js';
import { readJson } from '../../ledger/json-queries.js';
import type { LineageStep } from '../../ledger/report-lineages.js';
import { fillHoles } from '../../ledger/stored-sql.js';
import { uploadedRows } from '../../ledger/uploads.js';
import { secretsOf } from '../../project/secrets/secrets.js';
import type { ReportPeriod } from '../read/periods.js';
import type { Provenance } from '../read/provenance.js';
import type { ReportSession } from '../report-table.js';

const MOST_DIFF_EDITS = 2000;

export interface LogicChange {
  readonly name: string;
  readonly kind: 'model' | 'seed';
  /** `rendered`: nobody edited it, but it rendered to other SQL, as `run_started_at` does. */
  readonly change: 'added' | 'removed' | 'edited' | 'rendered';
  /** Unified, without file headers. */
  readonly diff: string;
}

const cells = z.array(z.string().nullable());

/** The models and seeds that differ between two versions, those upstream first. */
export async function logicChanges(
  { session }: ReportPeriod,
  from: Provenance,
  to: Provenance,
  diffOf: (before: string, after: string) => string = unifiedDiff,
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
    const diff = diffOf(await textOfStep(session, old, from), await textOfStep(session, now, to));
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
