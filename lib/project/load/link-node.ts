import { UsageError } from '../../errors.js';
import { isEphemeral, type NodeFacts, relationValueOf } from '../context/node-members.js';
import type { Reference } from '../references.js';
import { buildNode } from './build-node.js';
import { Config, isHookKey, type Setting } from './config.js';
import type { Graph } from './graph.js';
import type { Loader } from './loader.js';
import { type ParsedNode, parseNode, referenceIn } from './parse-node.js';
import { word } from './schemas.js';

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

  const foreign = await foreignTables(loader, parsed, resolve);
  const others = [...parsed.hookReferences.map(resolve), ...foreign.values()].filter(({ id }) => id !== facts.id);
  const parents = [...references.map(resolve), ...others];
  const config = await withNamedHooks(loader, parsed, facts, resolve);
  const attachedTo = draft.generic && parents[0]?.id;
  const node = buildNode(draft, config, {
    facts: {
      ...facts,
      config: config.values,
      dependsOn: [...new Set(parents.map(({ id }) => id))],
      properties: attachedTo ? { ...facts.properties, attached_node: attachedTo } : facts.properties,
    },
    attachedTo,
    foreignTables: new Map([...foreign].map(([call, { relation }]) => [call, relation])),
  });
  graph.add(node, draft.location);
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
