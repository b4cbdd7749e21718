/** What dbt warns of in a project that annals reads without trouble. It matters under `warn_error`. */

import { UsageError } from '../../errors.js';
import type { NodeFacts } from '../context/node-members.js';
import { mapOf, textOf } from '../data.js';
import type { Manifest } from '../manifest.js';
import type { Reference } from '../references.js';
import type { Config } from './config.js';
import type { Draft } from './drafts.js';
import type { Loader } from './loader.js';

/** Keys of dbt_project.yml, each with its warning, the value that is let pass, and the fix. */
const OLD_KEYS = [
  ['source-paths', 'ConfigSourcePathDeprecation', null, 'Rename it to model-paths.'],
  ['data-paths', 'ConfigDataPathDeprecation', null, 'Rename it to seed-paths.'],
  ['log-path', 'ConfigLogPathDeprecation', 'logs', 'Use --log-path.'],
  ['target-path', 'ConfigTargetPathDeprecation', 'target', 'Use --target-path.'],
] as const;

/** Call it last, when every node has taken its config. */
export function warnOfProjectFiles(loader: Loader): void {
  for (const unused of loader.unusedConfig()) loader.warn('UnusedResourceConfigPath', unused);
  for (const [key, name, usual, fix] of OLD_KEYS) {
    const { data, location } = loader.root.yaml.get(key);
    if (data !== null && data !== usual) loader.warnQuietly(name, `${key} is deprecated. ${fix}`, location);
  }
  if (loader.settings.profileFlags) {
    loader.warnQuietly('ProjectFlagsMovedDeprecation', 'Move config from profiles.yml to flags in dbt_project.yml.');
  }
}

export function warnOfConstraints(loader: Loader, draft: Draft, { values }: Config): void {
  const materialized = textOf(values.materialized ?? '');
  if (draft.kind !== 'model' || !mapOf(values.contract).enforced || ['table', 'incremental'].includes(materialized))
    return;
  const constraint = [
    ...draft.constraints,
    ...draft.columns.flatMap((column) => column.get('constraints').items()),
  ].find(({ data }) => mapOf(data).warn_unsupported !== false);
  if (!constraint) return;
  loader.warnQuietly(
    'UnsupportedConstraintMaterialization',
    `${draft.name} is materialized as ${materialized}, which has no constraints. Make it a table, or set warn_unsupported: false.`,
    constraint.location,
  );
}

/** A name with a space works here. It is an error only if the project asks for that, or for `warn_error`. */
export function warnOfName(loader: Loader, { name, location }: Draft): void {
  if (!name.includes(' ')) return;
  const message = `The name "${name}" has a space. Rename it.`;
  if (loader.flags.require_resource_names_without_spaces) throw new UsageError('invalid_config', message, { location });
  loader.warnQuietly('ResourceNamesWithSpacesDeprecation', message, location);
}

/** A package's `ref` finds the project's node first, which the package may not have meant. */
export function warnOfRefToRoot(
  loader: Loader,
  from: Draft,
  { source, package: named, location }: Reference,
  to: NodeFacts,
): void {
  const { root, flags } = loader;
  if (from.package === root || to.package !== root.name || source !== undefined || named !== undefined) return;
  if (flags.require_ref_searches_node_package_before_root) return;
  const text = `${from.name}, of the package ${from.package.name}, reads the project's ${to.name}. Write ref('${root.name}', '${to.name}').`;
  loader.warnQuietly('PackageNodeDependsOnRootProjectNode', text, location);
}

export function warnOfSemanticLayer(
  loader: Loader,
  nodes: Manifest['nodes'],
  { metrics = {}, semantic_models: semanticModels = {} }: NonNullable<Manifest['resources']>,
): void {
  if (Object.keys(metrics).length === 0 || Object.keys(semanticModels).length === 0) return;
  const models = Object.values(nodes).filter(({ kind }) => kind === 'model');
  const spine = models.find(({ name }) => name === 'metricflow_time_spine');
  if (spine && !models.some(({ properties }) => properties?.time_spine)) {
    const text = `Give ${spine.name} a time_spine in its properties.`;
    loader.warnQuietly('MFTimespineWithoutYamlConfigurationDeprecation', text, { file: spine.path });
  }
  for (const { section, yaml } of loader.resources) {
    const { window, grain_to_date: grain } = mapOf(mapOf(yaml.data).type_params);
    if (section !== 'metrics' || !(window || grain)) continue;
    const text = 'window and grain_to_date belong under cumulative_type_params.';
    loader.warnQuietly('MFCumulativeTypeParamsDeprecation', text, yaml.location);
  }
}
