import { UsageError } from '../../errors.js';
import { isEphemeral, type NodeFacts, relationValueOf } from '../context/node-members.js';
import type { DataMap } from '../data.js';
import type { ProjectNode } from '../manifest.js';
import { describeReference, type Reference } from '../references.js';
import { buildNode, type GraphLinks } from './build-node.js';
import { callsData, macrosCalled } from './calls.js';
import { Config, isHookKey, type Setting, setting } from './config.js';
import { warnOfRefToRoot } from './dbt-warnings.js';
import { fileData } from './file-data.js';
import type { Graph } from './graph.js';
import type { Loader } from './loader.js';
import { faultOf } from './node-faults.js';
import { type ParsedNode, parseNode, referenceIn } from './parse-node.js';
import { word } from './schemas.js';
import { overrideFault } from './unsupported.js';

/** Hooks are rendered again when they run, which is when the database's name is known. */
const DATABASE_AT_RUN_TIME = '{{ target.database }}';

/** Finds a node's parents and adds it to the graph. A test of something absent is left out, as in dbt. */
export async function linkNode(loader: Loader, graph: Graph, parsed: ParsedNode, facts: NodeFacts): Promise<void> {
  const { draft, references } = parsed;
  const resolve = (reference: Reference): NodeFacts => graph.resolve(reference, facts.package);
  const missing = references.find((reference) => !graph.find(reference, facts.package));
  if (missing && draft.kind === 'test') {
    const needsNoNotice = graph.isDisabled(missing, facts.package) || (draft.generic && missing === references[0]);
    if (!needsNoNotice)
      loader.warn(
        'NodeNotFoundOrDisabled',
        `${graph.missing(missing, facts.package).message} The test ${draft.name} is passed over.`,
      );
    return;
  }

  const [inHook] = draft.kind === 'seed' ? parsed.hookReferences : [];
  if (inHook) {
    const message = `Seeds cannot depend on other nodes, and a hook of ${draft.name} calls ${describeReference(inHook)}. Move the hook to a model.`;
    throw new UsageError('invalid_config', message, { location: inHook.location });
  }

  for (const reference of references) warnOfRefToRoot(loader, draft, reference, resolve(reference));
  const foreign = await foreignTables(loader, parsed, resolve);
  const others = [...parsed.hookReferences.map(resolve), ...foreign.values()].filter(({ id }) => id !== facts.id);
  const parents = [...references.map(resolve), ...others];
  const config = await withNamedHooks(loader, parsed, facts, resolve);
  const attachedTo = draft.generic && parents[0]?.id;
  const node = buildOrStandIn(loader, parsed, config, {
    facts: {
      ...facts,
      config: config.values,
      dependsOn: [...new Set(parents.map(({ id }) => id))],
      properties: { ...usesOf(loader, parsed), ...facts.properties, ...attachment(draft.generic && parents[0]) },
    },
    attachedTo,
    foreignTables: new Map([...foreign].map(([call, { relation }]) => [call, relation])),
  });
  graph.add(node, draft.location);
}

/** A node that annals cannot run is built with stand-ins for those settings. */
function buildOrStandIn(loader: Loader, parsed: ParsedNode, config: Config, links: GraphLinks): ProjectNode {
  const { draft } = parsed;
  let { fault } = parsed;
  try {
    const node = buildNode(draft, config, links);
    return { ...node, fault: fault ?? overrideFault(loader, node) };
  } catch (error) {
    fault ??= faultOf(error);
  }
  const isIncremental = config.values.materialized === 'incremental';
  const standIns = {
    materialized: draft.kind === 'model' ? (isIncremental ? 'incremental' : 'table') : draft.kind,
    incremental_strategy: null,
    on_schema_change: 'fail',
    merge_exclude_columns: null,
    store_failures_as: null,
    ...(config.values.strategy !== 'timestamp' && { strategy: 'check', check_cols: 'all' }),
  };
  const settings = Object.entries(standIns).map(([key, data]) => setting(key, data, config.location));
  try {
    return { ...buildNode(draft, new Config([...config.settings, ...settings], config.location), links), fault };
  } catch (error) {
    // The first fault may be why a setting is missing.
    throw error instanceof UsageError ? new UsageError(fault.code, fault.message) : error;
  }
}

/** What `graph` shows of a node's file, and of the calls and the config in it. */
function usesOf(loader: Loader, { draft, config, inline, references, hookReferences }: ParsedNode): DataMap {
  const hooks = [...config.hooks('pre-hook'), ...config.hooks('post-hook')].map(({ template }) => template.text);
  const macros = draft.generic ? [] : macrosCalled(loader, draft.package.name, [draft.template?.text ?? '', ...hooks]);
  const given = loader.withProjectSettings(draft.package, draft.kind, draft.fqn, [...draft.settings, ...inline]);
  const asMap = (settings: readonly Setting[]): DataMap =>
    Object.fromEntries(settings.map(({ key, data }) => [key, data]));
  return {
    ...callsData([...references, ...hookReferences]),
    ...fileData(loader, draft),
    ...(macros.length > 0 && { depends_on: { macros } }),
    ...(given.length > 0 && { unrendered_config: asMap(given) }),
    ...(inline.length > 0 && { config_call_dict: asMap(inline) }),
  };
}

/** A generic test is in the group of what it tests. dbt attaches none to a source. */
function attachment(tested: NodeFacts | undefined): DataMap {
  if (!tested || tested.kind === 'source') return {};
  return { attached_node: tested.id, group: tested.properties?.group ?? tested.config?.group ?? null };
}

async function foreignTables(
  loader: Loader,
  { draft }: ParsedNode,
  resolve: (reference: Reference) => NodeFacts,
): Promise<Map<string, NodeFacts>> {
  const tables = new Map<string, NodeFacts>();
  for (const constraint of [
    ...draft.constraints,
    ...draft.columns.flatMap((column) => column.get('constraints').items()),
  ]) {
    const to = constraint.get('to');
    const call = to.optional(word);
    if (call === undefined) continue;
    const reference = /\(/.test(call) ? await referenceIn(loader, draft, call, to.location) : undefined;
    const table = reference && resolve(reference);
    if (!table || isEphemeral(table)) {
      throw new UsageError('invalid_config', "to must be the ref() or source() of a table, such as ref('customers').", {
        location: to.location,
      });
    }
    tables.set(call, table);
  }
  return tables;
}

/** A hook that `config()` builds from `this` or `ref` needs their real names, so its template is rendered once more. */
async function withNamedHooks(
  loader: Loader,
  { draft, config, inline }: ParsedNode,
  facts: NodeFacts,
  resolve: (reference: Reference) => NodeFacts,
): Promise<Config> {
  const isHook = ({ key }: Setting): boolean => isHookKey(key) || key === 'sql_header';
  if (!inline.some(isHook)) return config;
  const again = await parseNode(loader, draft, {
    self: relationValueOf(facts, DATABASE_AT_RUN_TIME),
    resolve: (reference) => relationValueOf(resolve(reference), DATABASE_AT_RUN_TIME),
  });
  return new Config(
    [...config.settings.filter((item) => !isHook(item)), ...again.config.settings.filter(isHook)],
    config.location,
  );
}
