import { sha256 } from '../files/text/hash.js';
import { str } from '../jinja/index.js';
import { DBT } from './context/macro-library.js';
import { isEphemeral, relationValueOf } from './context/node-members.js';
import { compiledMembers, nodeContext, type RenderableNode } from './context/run-contexts.js';
import type { TemplateContext } from './context/template-context.js';
import { own } from './data.js';
import { databaseOf } from './databases.js';
import { type Cte, withCtes } from './inline-ephemeral.js';
import type { Hook, Manifest, ModelNode, ProjectNode, SeedNode, Template, TestNode } from './manifest.js';
import { refuseFaulty } from './node-fault.js';
import { PostHookGuard } from './post-hook-guard.js';
import type { RenderedHook, RenderedNode, RenderedSql, RenderHost } from './rendering.js';
import { sessionSetup, withSessionSetup } from './session-setup.js';
import { withStoredNames } from './stored-names.js';

/** Renders a node's query, with its ephemeral parents inlined, and then its hooks. */
export async function renderNode(manifest: Manifest, node: RenderableNode, host: RenderHost): Promise<RenderedNode> {
  const ctes = new Map<string, Cte>();
  const authored: unknown[] = [];
  const guard = new PostHookGuard(host, node.relation);
  host.session?.start();

  async function renderQuery(current: RenderableNode): Promise<{ query: RenderedSql; context: TemplateContext }> {
    refuseFaulty(current);
    const ephemerals = new Set<ModelNode>();
    const context = nodeContext(
      manifest,
      current,
      guard.host,
      (parent) => {
        if (parent.kind === 'model' && parent.id !== current.id && isEphemeral(parent)) ephemerals.add(parent);
      },
      guard.kindBeforeWrite,
    );
    if (current.kind === 'seed') return { query: { sql: '', locate: () => ({ file: current.path }) }, context };
    const parents = current.dependsOn.flatMap((id) => own(manifest.nodes, id) ?? []).filter(({ unquoted }) => unquoted);
    const relations = parents.map((parent) => relationValueOf(parent, databaseOf(manifest, parent, host.database)));
    const query = withStoredNames(await renderSql(current.template, context), relations);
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

  const startedAt = performance.now();
  const { query, context } = await renderQuery(node);
  const whole = withCtes(query, [...ctes.values()]);
  if (node.kind !== 'seed')
    host.onCompiled?.(node.id, { sql: whole.sql, ms: Math.round(performance.now() - startedAt) });
  context.add(compiledMembers(manifest, node, host, whole.sql));
  const preHooks = node.kind === 'test' ? [] : await renderHooks(node.preHooks, context);
  return {
    ...whole,
    preHooks: [...sessionSetup(host, { file: node.path }), ...preHooks],
    ...(await renderPostHooks(node.kind === 'test' ? [] : node.postHooks, context, guard)),
    inputs: [...inputsOf(manifest, node, new Set())],
    templateHash: sha256(JSON.stringify(authored, (_, part) => part?.$time ?? part)),
  };
}

/** For a node that has committed: its post-hooks, of which the last `later` had to wait for that. */
export async function renderPostHooksAgain(
  manifest: Manifest,
  node: Exclude<RenderableNode, TestNode>,
  host: RenderHost,
  later: number,
): Promise<Pick<RenderedNode, 'postHooks' | 'laterHooks'>> {
  const context = nodeContext(manifest, node, host, () => undefined);
  const early = node.postHooks.slice(0, node.postHooks.length - later);
  return {
    postHooks: await renderHooks(early, context),
    laterHooks: node.postHooks.slice(early.length).map((hook) => () => renderLaterHook(hook, context, host)),
  };
}

async function renderSql(template: Template, context: TemplateContext): Promise<RenderedSql> {
  const { text, locate } = await context.render(template);
  return { sql: text, locate };
}

async function renderHook({ template, transaction }: Hook, context: TemplateContext): Promise<RenderedHook> {
  return { ...(await renderSql(template, context)), transaction };
}

async function renderLaterHook(hook: Hook, context: TemplateContext, host: RenderHost): Promise<RenderedHook> {
  return withSessionSetup(await renderHook(hook, context), host);
}

async function renderHooks(hooks: readonly Hook[], context: TemplateContext): Promise<RenderedHook[]> {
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
    const early = await guard.renderBeforeWrite(() => renderHook(hook, context));
    if (!early) {
      await guard.noteKind();
      break;
    }
    rendered.push(early);
  }
  return {
    postHooks: rendered.filter(({ sql }) => sql.trim() !== ''),
    laterHooks: hooks.slice(rendered.length).map((hook) => () => renderLaterHook(hook, context, guard.host)),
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
