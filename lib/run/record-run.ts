/** A run that records the reports of what dbt built. It walks the project that `project/dbt` makes of dbt's manifest. */
import type { Database } from '../database/database.js';
import { isSameRelation } from '../database/sql.js';
import { UsageError } from '../errors.js';
import { readRelationKinds } from '../ledger/dbt-records.js';
import type { DbtBuild } from '../project/dbt/artifacts.js';
import { type Catalogue, onlyReports, reportsOf, withDbtModels } from '../project/dbt/as-project.js';
import type { Project } from '../project/manifest.js';
import { selectNodes } from '../project/selection/selection.js';
import type { RunKind } from './lifecycle.js';
import type { RunRequest } from './request.js';
import { databaseName } from './run-context.js';
import { projectRun } from './run-project.js';

export type RecordRequest = Pick<RunRequest, 'runKey' | 'job' | 'at' | 'threads' | 'dryRun' | 'caller' | 'gitCommit'>;

/** The selected reports of a project, with their approvals and nothing else. */
export function reportsToRecord(
  given: Project,
  { select = [], exclude = [] }: Pick<RunRequest, 'select' | 'exclude'>,
): Project {
  const project = onlyReports(given);
  const { manifest } = project;
  const { ids, warnings } = selectNodes(manifest, { select, exclude });
  const kept = Object.entries(manifest.nodes).filter(([id, node]) =>
    ids.has(node.kind === 'approvals' ? node.report : id),
  );
  const selected = { ...manifest, nodes: Object.fromEntries(kept) };
  if (reportsOf(manifest).length === 0) {
    throw new UsageError(
      'invalid_report',
      'annals.yml declares no report. Add one, such as:\n\n  reports:\n    revenue: {model: fct_revenue, period: month, key: [region], track: true}',
    );
  }
  if (warnings.length > 0 || kept.length === 0) {
    throw new UsageError(
      'invalid_selection',
      `${warnings[0] ?? 'Nothing is selected.'} Select reports by their names.`,
    );
  }
  return { ...project, manifest: selected };
}

/** `reports` is as `reportsToRecord` gives it. This writes nothing. */
export async function projectOfBuild(reports: Project, build: DbtBuild, database: Database): Promise<Project> {
  const models = [...build.nodes.values()].flatMap(({ kind, relation }) => (kind === 'model' ? relation : []));
  const found = await readRelationKinds(database, models);
  const catalogue: Catalogue = {
    databaseName: await databaseName(database),
    kindOf(relation) {
      const one = found.find((other) => isSameRelation(other, relation));
      return one && (one.isView ? 'view' : 'table');
    },
  };
  return withDbtModels(reports, build, catalogue);
}

export function recordRun(project: Project, request: RecordRequest): RunKind {
  const kind = projectRun(project, { ...request, command: 'run', select: [], exclude: [] }, undefined);
  const manifestDigest = reportsOf(project.manifest)[0]?.dbt?.digest;
  return { ...kind, asked: { ...kind.asked, command: 'record', request: { ...kind.asked.request, manifestDigest } } };
}
