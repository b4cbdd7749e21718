import type { Column } from '../../database/database.js';
import { json, sql } from '../../database/sql.js';
import type { NodeContext } from '../../engine/context.js';
import { leaveHistory } from '../../engine/empty.js';
import { type Ending, execute, isOwnFailure } from '../../engine/execute.js';
import { findColumn } from '../../engine/expressions.js';
import { sha256 } from '../../files/text/hash.js';
import { HistoryTable } from '../../history/history-table.js';
import type { TableRecord } from '../../ledger/batches.js';
import { describeRelationNow } from '../../ledger/describe.js';
import { isPlaceholder } from '../../ledger/empty.js';
import { named, note, type Step, verdict, warn, when } from '../../ledger/steps.js';
import type { ApprovalsNode } from '../../project/manifest.js';
import { keepComparisonsSteps } from '../read/restated.js';
import { findReport } from '../report-table.js';
import { approvalsViewColumns, approvalsViewSteps } from '../report-views.js';
import { importApprovals } from './approvals-csv.js';
import { readApprovalsFile } from './approvals-file.js';

/** Imports the new rows of a report's approvals CSV, and makes the view that `ref` reaches, even if a row is bad. */
export function runApprovals(node: ApprovalsNode, context: NodeContext): Promise<Ending> {
  const { scope, project } = context;
  return execute(node, context, async () => {
    if (context.empty) return { steps: leaveHistory(node.relation, await missingViewColumns(node, context)) };
    const report = await findReport(context, project.manifest.nodes[node.report]?.name ?? node.report);
    const view = approvalsViewSteps(node.relation, report, report.last);
    const templateHash = sha256(JSON.stringify(view));
    const isStale = sql`
      annals.relation_oid(${node.relation.schema}, ${node.relation.name}) is null or ${isPlaceholder(node.relation)}
      or ${templateHash} is distinct from (select template_hash from annals.last_entry(${scope.id}::uuid, ${node.id}))`;
    return {
      materialized: 'approvals',
      templateHash,
      steps: [
        ...when(isStale, view),
        ...named('record the import of the approvals file', await importSteps(node, report, context)),
        ...keepComparisonsSteps(HistoryTable.of(report)),
      ],
    };
  });
}

/** For a placeholder, unless there is a view. */
async function missingViewColumns(
  node: ApprovalsNode,
  { database, project: { manifest } }: NodeContext,
): Promise<Column[] | undefined> {
  const report = manifest.nodes[node.report];
  const model = report?.kind === 'report' && manifest.nodes[report.model];
  if (!model || (await describeRelationNow(database, node.relation)).kind !== null) return undefined;
  const { columns } = await describeRelationNow(database, model.relation);
  return approvalsViewColumns(report.period.flatMap((name) => findColumn(name, columns) ?? []));
}

async function importSteps(node: ApprovalsNode, report: TableRecord, context: NodeContext): Promise<Step[]> {
  const { project, dryRun } = context;
  try {
    const source = await readApprovalsFile(project.root, node.file, node);
    if (!source) return [];
    const at = context.run.pinned ? context.run.clock : undefined;
    const { imported, warnings } = await importApprovals(context, report, source, { at, dryRun });
    return [
      note('imported', sql`select ${json(imported)}`),
      ...warnings.map((message) => warn('approvals_file', message)),
    ];
  } catch (error) {
    if (!isOwnFailure(error)) throw error;
    return [verdict(error.code, sql`select 'error', ${error.message}`)];
  }
}
