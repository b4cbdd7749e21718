import { type Location, UsageError } from '../../errors.js';
import type { HostFunction } from '../../jinja/index.js';
import { configValue, graphValue, referenceMembers } from '../context/node-members.js';
import { RelationValue } from '../context/relation.js';
import { mapOf, toData } from '../data.js';
import type { Hook, ShownNode, Template } from '../manifest.js';
import type { Reference } from '../references.js';
import { callsData, macrosCalled } from './calls.js';
import { Config, type Setting, setting, settingsIn } from './config.js';
import type { Graph } from './graph.js';
import type { Loader } from './loader.js';
import type { Package } from './project-file.js';
import { flag } from './schemas.js';

/** The analyses and the run's hooks, which dbt lists among the nodes. */
export async function readShownNodes(
  loader: Loader,
  graph: Graph,
  hooks: Readonly<Record<string, readonly Hook[]>>,
): Promise<ShownNode[]> {
  const shown = async (of: Package, kind: string, steps: string[], template: Template): Promise<ShownNode> => {
    const nodeName = steps.at(-1) ?? '';
    const inline: Setting[] = [];
    const references = await referencesIn(loader, of, template, inline);
    if (kind === 'operation' || isEnabledAnalysis(loader, of, steps, inline, template))
      for (const reference of references) graph.resolve(reference, of.name);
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
  for (const { data, location } of loader.analyses) {
    const { name } = mapOf(data);
    if (nodes.some((node) => node.kind === 'analysis' && node.name === name)) continue;
    loader.warn('NoNodeForYamlKey', `There is no analysis named ${name}, so its properties are passed over.`, location);
  }
  return nodes;
}

function isEnabledAnalysis(
  loader: Loader,
  of: Package,
  steps: readonly string[],
  inline: readonly Setting[],
  location: Location,
): boolean {
  const described = loader.analyses
    .filter(({ data }) => mapOf(data).name === steps.at(-1))
    .flatMap((yaml) => settingsIn(yaml.get('config')));
  const settings = loader.withProjectSettings(of, 'analysis', [of.name, ...steps], [...described, ...inline]);
  return new Config(settings, location).read('enabled', flag) ?? true;
}

/**
 * The refs and sources that a render reaches. `inline` gets the settings of its `config()` calls.
 * Nothing here is built, so a fault of the template only ends the search.
 */
export async function referencesIn(
  loader: Loader,
  of: Package,
  template: Template,
  inline: Setting[] = [],
): Promise<Reference[]> {
  const { database, target } = loader.settings;
  const references: Reference[] = [];
  const members = referenceMembers((reference) => {
    references.push(reference);
    return RelationValue.of(database, { schema: target.schema, name: reference.name });
  });
  const configure: HostFunction = (_, kwargs, { location }) => {
    for (const [key, value] of kwargs) inline.push(setting(key, toData(value), location));
    return '';
  };
  try {
    const graph = graphValue(undefined, database);
    await loader.context(of, { ...members, config: configValue(() => ({}), { configure }), graph }).render(template);
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
  }
  return references;
}
