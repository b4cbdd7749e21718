/** The nodes by which `ref` reaches the views of reports. */
import { isTest } from './is-test.js';
import type { Manifest, ProjectNode, ReportNode, ReportViewNode } from './manifest.js';
import { REPORT_VIEWS, viewName, viewRelation } from './report-relations.js';

type Named = Pick<ProjectNode, 'id' | 'kind' | 'name'> & { readonly report?: string };

/**
 * A name that one of `others` has goes on meaning that node: a report is often called as its model is. A view waits for
 * its report's approvals file too, so that its readers see what the same run approves.
 */
export function reportViewNodes(
  reports: readonly Pick<ReportNode, 'id' | 'name' | 'package' | 'path' | 'relation'>[],
  others: readonly Named[],
): ReportViewNode[] {
  const isReferable = (node: Named): boolean => !isTest(node) && !['source', 'report', 'transfer'].includes(node.kind);
  const taken = new Set(others.filter(isReferable).map(({ name }) => name));
  return reports.flatMap((report) => {
    const approvals = others.filter((node) => node.kind === 'approvals' && node.report === report.id);
    return REPORT_VIEWS.flatMap((view): ReportViewNode[] => {
      const name = viewName(report.name, view);
      if (taken.has(name)) return [];
      return [
        {
          kind: 'report_view',
          id: `report_view.${report.package}.${name}`,
          name,
          package: report.package,
          path: report.path,
          fqn: [report.package, name],
          tags: [],
          dependsOn: [report.id, ...approvals.map(({ id }) => id)],
          relation: viewRelation(report.relation, view),
          report: report.id,
          view,
        },
      ];
    });
  });
}

/** The manifest's nodes, and the views that no node refers to. A macro or `--inline` may still do so. */
export function withAllReportViews({ nodes }: Manifest): ProjectNode[] {
  const all = Object.values(nodes);
  const reports = all.filter((node) => node.kind === 'report');
  return [...all, ...reportViewNodes(reports, all)];
}
