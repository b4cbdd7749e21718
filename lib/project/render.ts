import { UsageError } from '../errors.js';
import { callMacro, Dict, str, type Value } from '../jinja/index.js';
import { sha256 } from '../text/hash.js';
import { didYouMean } from '../text/suggest.js';
import { DBT, MacroLibrary } from './context/macro-library.js';
import {
  configValue,
  graphValue,
  isEphemeral,
  nodeValue,
  referenceMembers,
  relationValueOf,
} from './context/node-members.js';
import { RelationValue } from './context/relation.js';
import { TemplateContext } from './context/template-context.js';
import { GENERIC_TEST, genericTestFunction } from './context/test-arguments.js';
import { own, toData, toValue } from './data.js';
import { type Cte, withCtes } from './inline-ephemeral.js';
import type { Hook, Manifest, ModelNode, ProjectNode, SeedNode, SnapshotNode, Template, TestNode } from './manifest.js';
import { PostHookGuard } from './post-hook-guard.js';
import { type Members, Module } from './python/objects.js';
import { describeReference, NodeIndex, type Reference } from './references.js';
import type { NodeOutcome, RenderedHook, RenderedNode, RenderedSql, RenderHost } from './rendering.js';

type RenderableNode = SeedNode | ModelNode | SnapshotNode | TestNode;

/** Renders a node's query, with its ephemeral parents inlined, and then its hooks. */
export async function renderNode(manifest: Manifest, node: RenderableNode, host: RenderHost): Promise<RenderedNode> {
  const ctes = new Map<string, Cte>();
  const authored: unknown[] = [];
  const guard = new PostHookGuard(host, node.relation);

  async function renderQuery(current: RenderableNode): Promise<{ query: RenderedSql; context: TemplateContext }> {
    const ephemerals = new Set<ModelNode>();
    const context = nodeContext(manifest, current, guard.host, (parent) => {
      if (parent.kind === 'model' && parent.id !== current.id && isEphemeral(parent)) ephemerals.add(parent);
    });
    if (current.kind === 'seed') return { query: { sql: '', locate: () => ({ file: current.path }) }, context };
    const query = await renderSql(current.template, context);
    authored.push(authoredParts(manifest, current, context));
    for (const parent of ephemerals) {
      if (ctes.has(parent.id)) continue;
      ctes.set(parent.id, {
        name: str(relationValueOf(parent, host.database)),
        query: (await renderQuery(parent)).query,
      });
    }
    return { query, context };
  }

  const { query, context } = await renderQuery(node);
  return {
    ...withCtes(query, [...ctes.values()]),
    preHooks: node.kind === 'test' ? [] : await renderPreHooks(node.preHooks, context),
    ...(await renderPostHooks(node.kind === 'test' ? [] : node.postHooks, context, guard)),
    inputs: [...inputsOf(manifest, node, new Set())],
    templateHash: sha256(JSON.stringify(authored)),
  };
}

/** Renders an `on-run-start` hook, or with the nodes' outcomes an `on-run-end` one. */
export async function renderRunHook(
  manifest: Manifest,
  hook: Hook,
  host: RenderHost,
  outcomes: readonly NodeOutcome[] = [],
): Promise<RenderedSql> {
  const ended = outcomes.flatMap((outcome) => {
    const node = own(manifest.nodes, outcome.id);
    return node ? [{ ...outcome, node }] : [];
  });
  const built = ended.filter(
    ({ node, status }) => node.kind !== 'test' && !isEphemeral(node) && !/^(?:skip|error|fail)/.test(status),
  );
  const schemas = [...new Set(built.map(({ node }) => node.relation.schema))];
  const results = ended.map(({ node, status, message, ms }) => {
    const fields = {
      status,
      message: message ?? null,
      execution_time: ms / 1000,
      adapter_response: new Dict(),
      failures: null,
      timing: [],
      thread_id: 'MainThread',
    };
    return new Module('RunResult', {
      ...fields,
      get node(): Value {
        return nodeValue(node, host.database);
      },
      to_dict: () => new Dict(Object.entries({ ...fields, node: nodeValue(node, host.database) })),
    });
  });
  const context = freeContext(manifest, hook.package ?? manifest.project, host, {
    results,
    schemas,
    database_schemas: schemas.map((schema) => [host.database, schema]),
  });
  return renderSql(hook.template, context);
}

/** Calls a macro by its name or by `package.name`, and gives what it printed or returned. */
export async function runOperation(
  manifest: Manifest,
  macroName: string,
  args: Readonly<Record<string, unknown>>,
  host: RenderHost,
): Promise<string> {
  const library = MacroLibrary.of(manifest);
  const macro = library.anywhere(manifest.project, macroName);
  if (!macro) {
    const hint = didYouMean(macroName.replace(/.*\./, ''), library.names()) || ' Define it in a file under macros/.';
    throw new UsageError('unknown_macro', `There is no macro named ${macroName}.${hint}`);
  }
  const context = freeContext(manifest, macro.package === DBT ? manifest.project : macro.package, host, {});
  const kwargs = new Map(Object.entries(args).map(([name, value]) => [name, toValue(toData(value, 'plain'))]));
  return str((await callMacro(context.callable(macro), [], kwargs, macro.template)) ?? '');
}

const indexes = new WeakMap<Manifest, NodeIndex<ProjectNode>>();

function resolve(manifest: Manifest, reference: Reference, from: string): ProjectNode {
  const index = indexes.get(manifest) ?? new NodeIndex(Object.values(manifest.nodes), manifest.project);
  indexes.set(manifest, index);
  const node = index.find(reference, from);
  if (!node) throw index.notFound(reference);
  return node;
}

function runContext(manifest: Manifest, packageName: string, host: RenderHost, members: Members): TemplateContext {
  Object.defineProperty(members, 'graph', { get: () => graphValue(manifest, host.database) });
  return new TemplateContext({
    project: manifest,
    package: packageName,
    database: host.database,
    readEnv: (name) => own(host.env ?? process.env, name) ?? own(manifest.env, name),
    run: { manifest, host },
    members,
  });
}

/** For run hooks and operations, which belong to no node and may refer to any. */
function freeContext(manifest: Manifest, packageName: string, host: RenderHost, members: Members): TemplateContext {
  return runContext(manifest, packageName, host, {
    ...referenceMembers((reference) => relationValueOf(resolve(manifest, reference, packageName), host.database)),
    config: configValue(() => ({})),
    model: toValue({ name: 'operation', package_name: packageName, resource_type: 'operation', config: {} }),
    is_incremental: () => false,
    should_full_refresh: () => host.fullRefresh,
    ...members,
  });
}

function nodeContext(
  manifest: Manifest,
  node: RenderableNode,
  host: RenderHost,
  onReference: (parent: ProjectNode) => void,
): TemplateContext {
  const fullRefresh = (node.kind === 'test' ? undefined : node.fullRefresh) ?? host.fullRefresh;
  const incremental = node.kind === 'model' && node.materialized === 'incremental' && !fullRefresh;
  const context: TemplateContext = runContext(manifest, node.package, host, {
    ...referenceMembers((reference) => {
      const parent = resolve(manifest, reference, node.package);
      if (parent.kind !== 'source' && parent.id !== node.id && !node.dependsOn.includes(parent.id)) {
        const call = describeReference(reference);
        throw new UsageError(
          'hidden_ref',
          `${call} was not reached when the project was parsed, so ${node.name} may run too early. Add this line to it: -- depends_on: {{ ${call} }}`,
          { location: reference.location },
        );
      }
      onReference(parent);
      return relationValueOf(parent, host.database);
    }),
    this: RelationValue.of(host.database, node.relation),
    schema: node.relation.schema,
    config: configValue(() => node.config ?? {}),
    get model(): Value {
      return nodeValue(node, host.database);
    },
    is_incremental: async () => incremental && (await host.kindOf(node.relation)) === 'table',
    should_full_refresh: () => fullRefresh,
    should_store_failures: () => node.kind === 'test' && node.storeFailures !== false,
    [GENERIC_TEST]: genericTestFunction((node.kind === 'test' && node.arguments) || {}, node.package, () => context),
  });
  return context;
}

async function renderSql(template: Template, context: TemplateContext): Promise<RenderedSql> {
  const { text, locate } = await context.render(template);
  return { sql: text, locate };
}

async function renderHook({ template, transaction }: Hook, context: TemplateContext): Promise<RenderedHook> {
  return { ...(await renderSql(template, context)), transaction };
}

async function renderPreHooks(hooks: readonly Hook[], context: TemplateContext): Promise<RenderedHook[]> {
  const rendered: RenderedHook[] = [];
  for (const hook of hooks) rendered.push(await renderHook(hook, context));
  return rendered.filter(({ sql }) => sql.trim() !== '');
}

async function renderPostHooks(
  hooks: readonly Hook[],
  context: TemplateContext,
  guard: PostHookGuard,
): Promise<Pick<RenderedNode, 'postHooks' | 'laterHooks'>> {
  const rendered: RenderedHook[] = [];
  for (const hook of hooks) {
    const early = await guard.unlessTooEarly(() => renderHook(hook, context));
    if (!early) break;
    rendered.push(early);
  }
  return {
    postHooks: rendered.filter(({ sql }) => sql.trim() !== ''),
    laterHooks: hooks.slice(rendered.length).map((hook) => () => renderHook(hook, context)),
  };
}

function inputsOf(manifest: Manifest, node: ProjectNode, inputs: Set<string>, seen = new Set<string>()): Set<string> {
  for (const id of node.dependsOn) {
    const parent = own(manifest.nodes, id);
    if (!parent || seen.has(id)) continue;
    seen.add(id);
    if (isEphemeral(parent)) inputsOf(manifest, parent, inputs, seen);
    else inputs.add(id);
  }
  return inputs;
}

function authoredParts(manifest: Manifest, node: Exclude<RenderableNode, SeedNode>, context: TemplateContext): unknown {
  const textOf = ({ text }: Template): string => text.replace(/\r\n?/g, '\n');
  const macros = [...context.macrosUsed].filter((macro) => macro.package !== DBT);
  const vars = own(manifest.vars, node.package);
  return [
    textOf(node.template),
    node.kind === 'test' ? node.arguments : null,
    macros.map((macro) => textOf(macro.template)).sort(),
    [...context.varsRead].sort().map((name) => [name, own(vars, name) ?? null]),
  ];
}
