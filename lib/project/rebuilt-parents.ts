/** A node of a project, or of dbt's manifest. */
interface GraphNode {
  readonly id: string;
  readonly kind: string;
  readonly dependsOn: readonly string[];
  readonly materialized?: string;
}

/** The table and view models whose rebuild by dbt drops a materialized view, directly or along with the views in between. */
export function rebuiltParents(nodeOf: (id: string) => GraphNode | undefined, view: GraphNode): string[] {
  const modelsAbove = ({ dependsOn }: GraphNode): GraphNode[] =>
    dependsOn.flatMap((id) => nodeOf(id) ?? []).filter((parent) => parent.kind === 'model');
  const reached = new Set(modelsAbove(view));
  for (const model of reached) {
    if (model.materialized === 'table' || model.materialized === 'incremental') continue;
    for (const parent of modelsAbove(model)) reached.add(parent);
  }
  return [...reached]
    .filter(({ materialized }) => materialized === 'table' || materialized === 'view')
    .map(({ id }) => id);
}
