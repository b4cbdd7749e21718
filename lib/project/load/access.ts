/** dbt's groups, and its rules on who may `ref` a model. */
import { type Location, UsageError } from '../../errors.js';
import { didYouMean } from '../../files/text/suggest.js';
import { isEphemeral } from '../context/node-members.js';
import { listOf, mapOf, own, textOf } from '../data.js';
import type { Manifest, ProjectNode } from '../manifest.js';
import type { Loader } from './loader.js';
import { flag } from './schemas.js';

const ACCESS = ['private', 'protected', 'public'];

/** A unit test reads fixtures, and reports and transfers have no group. */
const KINDS_WITH_REFS: readonly ProjectNode['kind'][] = ['model', 'seed', 'snapshot', 'test'];

interface Reader {
  readonly name: string;
  readonly package: string;
  readonly group: string | undefined;
  readonly location: Location;
}

export function checkAccess(
  loader: Loader,
  nodes: Manifest['nodes'],
  resources: NonNullable<Manifest['resources']>,
): void {
  const groups = Object.values(resources.groups ?? {}).map(({ name }) => textOf(name ?? ''));
  const checkRefs = (reader: Reader, parents: readonly string[]): void => {
    for (const parent of parents.flatMap((id) => own(nodes, id) ?? [])) {
      if (parent.kind === 'model' && !parent.fault) checkRef(loader, reader, parent);
    }
  };
  for (const node of Object.values(nodes)) {
    // A fault may have cut a node's config short, and must stop only that node.
    if (!KINDS_WITH_REFS.includes(node.kind) || node.fault) continue;
    checkSettings(node, groups);
    const { name, package: packageName, path } = node;
    checkRefs(
      { name, package: packageName, group: settingOf(node, 'group'), location: { file: path } },
      node.dependsOn,
    );
  }
  for (const exposure of Object.values(resources.exposures ?? {})) {
    const text = (key: string): string => textOf(exposure[key] ?? '');
    const location = { file: text('original_file_path') };
    const reader = { name: text('name'), package: text('package_name'), group: undefined, location };
    checkRefs(reader, listOf(mapOf(exposure.depends_on).nodes).map(textOf));
  }
}

/** It may stand beside `config` in a properties file, or in it. */
function settingOf({ properties, config }: ProjectNode, key: 'access' | 'group'): string | undefined {
  const data = properties?.[key] ?? config?.[key];
  return data ? textOf(data) : undefined;
}

function checkSettings(node: ProjectNode, groups: readonly string[]): void {
  const refusal = (message: string): UsageError =>
    new UsageError('invalid_config', message, { location: { file: node.path } });
  const [group, access] = [settingOf(node, 'group'), node.kind === 'model' && settingOf(node, 'access')];
  if (group && !groups.includes(group)) {
    const fix = didYouMean(group, groups) || ' Declare it under groups in a properties file.';
    throw refusal(`${node.name} is in the group ${group}, which does not exist.${fix}`);
  }
  if (access && !ACCESS.includes(access))
    throw refusal(`The access of ${node.name} must be private, protected or public, not "${access}".`);
  if (access === 'public' && isEphemeral(node))
    throw refusal(`${node.name} is ephemeral, and so cannot be public. Make it a view, or protected.`);
}

function checkRef(loader: Loader, reader: Reader, model: ProjectNode): void {
  const access = settingOf(model, 'access') ?? 'protected';
  const refusal = (reason: string): UsageError =>
    new UsageError('invalid_config', `${reader.name} may not ref ${model.name}, which is ${access} ${reason}`, {
      location: reader.location,
    });
  const group = settingOf(model, 'group');
  if (access === 'private' && (!group || reader.group !== group)) {
    const owner = group ? `to the group ${group}` : 'and has no group';
    throw refusal(`${owner}. Put both in one group, or make ${model.name} protected.`);
  }
  if (access === 'public' || reader.package === model.package) return;
  const restricts = loader.packages.find(({ name }) => name === model.package)?.yaml.get('restrict-access');
  if (restricts?.optional(flag))
    throw refusal(`in ${model.package}, a package with restrict-access. Use a public model.`);
}
