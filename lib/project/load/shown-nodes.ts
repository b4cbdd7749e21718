import { UsageError } from '../../errors.js';
import { configValue, graphValue, referenceMembers } from '../context/node-members.js';
import { RelationValue } from '../context/relation.js';
import type { Hook, ShownNode, Template } from '../manifest.js';
import type { Reference } from '../references.js';
import { callsData, macrosCalled } from './calls.js';
import type { Graph } from './graph.js';
import type { Loader } from './loader.js';
import type { Package } from './project-file.js';

/** The analyses and the run's hooks, which dbt lists among the nodes. */
export async function readShownNodes(
  loader: Loader,
  graph: Graph,
  hooks: Readonly<Record<string, readonly Hook[]>>,
): Promise<ShownNode[]> {
  const shown = async (of: Package, kind: string, steps: string[], template: Template): Promise<ShownNode> => {
    const nodeName = steps.at(-1) ?? '';
    const references = await referencesIn(loader, of, template);
    return {
      kind,
      id: `${kind}.${of.name}.${nodeName}`,
      name: nodeName,
      package: of.name,
      path: template.file,
      fqn: [of.name, ...steps],
      tags: [],
      dependsOn: [...new Set(references.flatMap((reference) => graph.find(reference, of.name)?.id ?? []))],
      relation: { schema: loader.project.target.schema, name: nodeName },
      template,
      properties: {
        path: `${steps.join('/')}.sql`,
        ...callsData(references),
        depends_on: { macros: macrosCalled(loader, of.name, [template.text]) },
      },
    };
  };
  const nodes: ShownNode[] = [];
  for (const of of loader.packages) {
    for (const { path: file, folders, stem } of loader.list(of, ['analysis'], ['sql'])) {
      const template = { text: loader.files.text(file), file, line: 1 };
      nodes.push(await shown(of, 'analysis', ['analysis', ...folders, stem], template));
    }
    for (const [key, all] of Object.entries(hooks)) {
      for (const [index, { template }] of all.filter((hook) => hook.package === of.name).entries()) {
        const node = await shown(of, 'operation', ['hooks', `${of.name}-${key}-${index}`], template);
        const properties = { ...node.properties, original_file_path: './dbt_project.yml', index };
        nodes.push({ ...node, tags: [key], properties });
      }
    }
  }
  return nodes;
}

/** The refs and sources that a render reaches. Nothing here is built, so a fault of the template only ends the search. */
export async function referencesIn(loader: Loader, of: Package, template: Template): Promise<Reference[]> {
  const { database, target } = loader.settings;
  const references: Reference[] = [];
  const members = referenceMembers((reference) => {
    references.push(reference);
    return RelationValue.of(database, { schema: target.schema, name: reference.name });
  });
  try {
    const graph = graphValue(undefined, database);
    await loader.context(of, { ...members, config: configValue(() => ({})), graph }).render(template);
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
  }
  return references;
}
