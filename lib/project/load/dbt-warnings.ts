/** What dbt warns of in a project that annals reads without trouble. It matters under `warn_error`. */

import { mapOf, textOf } from '../data.js';
import type { Manifest } from '../manifest.js';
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

/** Such a model reads all of its inputs for each batch. */
export function warnOfUnfilteredBatches(loader: Loader, nodes: Manifest['nodes']): void {
  for (const node of Object.values(nodes)) {
    if (node.kind !== 'model' || !node.incremental.microbatch) continue;
    if (node.dependsOn.some((id) => nodes[id]?.config?.event_time)) continue;
    const message = `No input of the microbatch model ${node.name} has an event_time, so each batch reads all their rows.`;
    loader.warnUnderFlag('MicrobatchModelNoEventTimeInputs', message, { file: node.path });
  }
}
