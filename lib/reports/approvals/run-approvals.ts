import { json, sql } from '../../database/sql.js';
import type { NodeContext } from '../../engine/context.js';
import { type Ending, execute, isOwnFailure } from '../../engine/execute.js';
import { sha256 } from '../../files/text/hash.js';
import type { TableRecord } from '../../ledger/batches.js';
import { named, note, type Step, verdict, warn, when } from '../../ledger/steps.js';
import type { ApprovalsNode } from '../../project/manifest.js';
import { findReport } from '../report-table.js';
import { approvalsViewSteps } from '../report-views.js';
import { importApprovals } from './approvals-csv.js';
import { readApprovalsFile } from './approvals-file.js';

/** Imports the new rows of a report's approvals CSV, and makes the view that `ref` reaches, even if a row is bad. */
export function runApprovals(node: ApprovalsNode, context: NodeContext): Promise<Ending> {
  const { scope, project } = context;
  return execute(node, context, async () => {
    const report = await findReport(context, project.manifest.nodes[node.report]?.name ?? node.report);
    const view = approvalsViewSteps(node.relation, report, report.last);
    const templateHash = sha256(JSON.stringify(view));
    const isStale = sql`
      annals.relation_oid(${node.relation.schema}, ${node.relation.name}) is null
      or ${templateHash} is distinct from (select template_hash from annals.last_entry(${scope.id}::uuid, ${node.id}))`;
    return {
      materialized: 'approvals',
      templateHash,
      steps: [
        ...when(isStale, view),
        ...named('record the import of the approvals file', await importSteps(node, report, context)),
      ],
    };
  });
}

async function importSteps(node: ApprovalsNode, report: TableRecord, context: NodeContext): Promise<Step[]> {
  const { project, run, dryRun } = context;
  try {
    const source = await readApprovalsFile(project.root, node.file, node);
    if (!source) return [];
    const at = run.pinned ? run.clock : undefined;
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
