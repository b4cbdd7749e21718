import type { Column } from '../../database/database.js';
import type { NodeContext } from '../../engine/context.js';
import { LEFT_ALONE, leaveHistory } from '../../engine/empty.js';
import { type Ending, execute, recordOutcome } from '../../engine/execute.js';
import { describeRelationNow } from '../../ledger/describe.js';
import { createPlaceholder } from '../../ledger/empty.js';
import type { Step } from '../../ledger/steps.js';
import type { ReportNode } from '../../project/manifest.js';
import type { ReportView } from '../../project/report-relations.js';
import { VERSION_COLUMNS } from '../report-views.js';
import { restatementColumns } from '../restatements-view.js';
import { incomingColumns, resolveConfig } from './rows-table.js';

/** A report under `--empty` records nothing. A view that a node refers to and that is not there yet gets a placeholder. */
export function leaveReport(node: ReportNode, context: NodeContext): Promise<Ending> {
  const { nodes, timezone } = context.project.manifest;
  const views = Object.values(nodes).flatMap((one) =>
    one.kind === 'report_view' && one.report === node.id ? one : [],
  );
  const model = nodes[node.model];
  if (!model || views.length === 0) return recordOutcome(node, context, { status: 'skipped', warnings: [LEFT_ALONE] });
  return execute(node, context, async () => {
    const incoming = incomingColumns((await describeRelationNow(context.database, model.relation)).columns);
    const { period, figures } = resolveConfig(node, incoming, undefined, timezone);
    const columnsOf = (view: ReportView): Column[] =>
      view === 'restatements'
        ? [
            ...period.flatMap((name) => incoming.filter((column) => column.name === name)),
            ...restatementColumns(period, figures),
          ]
        : [...incoming, ...VERSION_COLUMNS];
    const placeholders: Step[] = [];
    for (const { relation, view } of views) {
      const { kind } = await describeRelationNow(context.database, relation);
      if (kind === null) placeholders.push(...createPlaceholder(relation, columnsOf(view)));
    }
    return { steps: [...placeholders, ...leaveHistory(node.relation, undefined)] };
  });
}
