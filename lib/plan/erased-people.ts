/** A build keeps erased people out of history. A plan that did not would show their values, as a change of the figures. */
import { qualified, sql } from '../database/sql.js';
import { hasErasedKey } from '../engine/erased-keys.js';
import type { Task } from '../engine/execute.js';
import { AnnalsError } from '../errors.js';
import { asTokenColumns, withTokens } from '../history/tokens.js';
import { describeRelationNow } from '../ledger/describe.js';
import { readErasedKeys } from '../ledger/erased-keys.js';
import { readSeedErasures } from '../ledger/token-erasures.js';
import { withoutErasedRows } from '../models/seeds/erased-rows.js';
import { parentsFirst } from '../project/edges.js';
import { keepsHistory } from '../project/keeps-history.js';
import type { ProjectNode, ReportNode, SeedNode } from '../project/manifest.js';
import { inputsToTrack, trackedReaders } from '../project/tracked-inputs.js';
import { rowsRelation } from '../reports/report-table.js';
import { trackingTask } from '../snapshots/tracking/tracked-snapshot.js';
import type { Planning } from './logic.js';
import type { PlannedRows } from './planned-relations.js';

/** The rows as a history takes them: with its tokens, and without the rows that were deleted everywhere. */
export async function asHistoryTakes(
  node: Pick<Task, 'id' | 'name' | 'relation'>,
  { context: { database, scope, project }, relations, erased }: Planning,
  rows: PlannedRows,
): Promise<PlannedRows> {
  if (erased === 'nobody') return rows;
  const { history, tokenRules: rules } = await describeRelationNow(database, node.relation);
  if (!history) return rows;
  const deleted = (await readErasedKeys(database, scope.id, node.id, history.id)).filter(
    ({ everywhere }) => everywhere,
  );
  if (rules.length + deleted.length === 0) return rows;
  if (erased === 'unrecognisable') {
    throw new AnnalsError(
      'access_denied',
      `People were erased from ${node.name}, and this login may not read the hashes that recognise them in the source. ` +
        'Plan with a member of pg_read_all_data.',
    );
  }
  const columns = asTokenColumns(rows.columns, history.last.columns);
  const query = sql`
    select * from ${withTokens({ tableId: history.id, rules }, columns, qualified(rows.relation))} as annals_kept
    where not ${hasErasedKey(deleted, { columns, timezone: project.manifest.timezone })}`;
  return relations.define(query.text, { isTable: true });
}

/** The inputs for {@link readAsTracked}. Reports share their models, so another report's count too. */
export function inputsWithErased(report: ReportNode, { context, erased }: Planning): readonly ProjectNode[] {
  const { manifest } = context.project;
  if (erased === 'recognisable') return [...trackedReaders(manifest).values()].flat();
  return erased === 'unrecognisable' && report.track ? inputsToTrack(manifest, report) : [];
}

/** From now on, the plan reads an input as a build reads its tracked rows. */
export async function readAsTracked(input: ProjectNode, planning: Planning): Promise<void> {
  const { context, relations } = planning;
  const { relation } = input;
  const live = relations.find(relation) ?? {
    relation,
    columns: (await describeRelationNow(context.database, relation)).columns,
  };
  const rows = await asHistoryTakes(trackingTask(input, context.scope), planning, live);
  if (rows !== live) relations.replace(relation, rows);
}

/** Rows that come only from history have no erased person, so a login without the hashes can plan them. */
export async function asReportTakes(report: ReportNode, planning: Planning, rows: PlannedRows): Promise<PlannedRows> {
  const { nodes } = planning.context.project.manifest;
  const parentsOf = (id: string): readonly string[] => {
    const node = nodes[id];
    return node && !keepsHistory(node) ? node.dependsOn : [];
  };
  const readsSource = parentsFirst([report.model], parentsOf).some((id) => nodes[id]?.kind === 'source');
  if (planning.erased === 'unrecognisable' && !readsSource) return rows;
  return asHistoryTakes({ ...report, relation: rowsRelation(report) }, planning, rows);
}

export async function asSeedLoads(seed: SeedNode, planning: Planning, rows: PlannedRows): Promise<PlannedRows> {
  const { context, relations, erased } = planning;
  const erasures = erased === 'recognisable' ? await readSeedErasures(context.database, context.scope.id, seed.id) : [];
  if (erasures.length === 0) return rows;
  const kept = withoutErasedRows(erasures, rows.columns, qualified(rows.relation));
  return relations.define(sql`select * from ${kept} as annals_kept`.text, { isTable: true });
}
