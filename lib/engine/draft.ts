/** What comes before a node is planned: its template is rendered, and its query and its table are described. */
import { SqlError } from '../database/database.js';
import { json, type Sql, sql } from '../database/sql.js';
import { AnnalsError } from '../errors.js';
import { eitherSignal } from '../ledger/apply.js';
import { type Description, describe, type Failure } from '../ledger/describe.js';
import type { Input } from '../ledger/entries.js';
import { expect, type Step } from '../ledger/steps.js';
import type { RenderableNode } from '../project/context/run-contexts.js';
import type { Span } from '../project/event-time.js';
import { renderNode } from '../project/render.js';
import type { RenderedNode } from '../project/rendering.js';
import { secretsOf } from '../project/secrets/secrets.js';
import type { NodeContext } from './context.js';
import { withTokenLiterals } from './erased-literals.js';
import { inputsOf } from './execute.js';
import { hooksInTransaction, runPreHooksOnce } from './hooks.js';
import { type NodeHost, renderHost } from './render-host.js';
import { explainFailure } from './sql-failure.js';
import { defineQuery, onlyQuery, QUERY, type UserStatement } from './user-sql.js';
import { hookWithVisibleColumns } from './visible-columns.js';

export interface DraftRecipe {
  /** Of one batch of a microbatch model. */
  readonly part?: { readonly span: Span } | undefined;
  /** Expressions over the query's columns, whose types the plan needs. They come back as `description.probe`. */
  readonly probe?: readonly Sql[];
  /** A query of one value that the plan needs. */
  readonly lookup?: Sql | undefined;
  /** Columns of which the plan wants to know whether they are unique. */
  readonly key?: readonly string[] | undefined;
  /** The plan wants to know whether the query can be read by row age. */
  readonly rowAge?: boolean | undefined;
  /** The same for capture: if true in any case, and if false only where the query has been captured. */
  readonly capture?: boolean | undefined;
  /** Gives a query to take the place of the node's own, and which reads none of its inputs. */
  readonly rewrite?: (query: string, inputs: readonly Input[]) => Promise<string>;
}

export interface Draft {
  readonly host: NodeHost;
  readonly rendered: RenderedNode;
  /** The statements of the pre-hooks and post-hooks that share the node's transaction. */
  readonly before: readonly UserStatement[];
  readonly after: readonly UserStatement[];
  /** The query as the ledger keeps it, and as it is sent. A seed has none. */
  readonly written: UserStatement | undefined;
  readonly query: UserStatement | undefined;
  /** It is sent without annals' own columns of the history that it reads. */
  readonly hidesOwnColumns: boolean;
  readonly inputs: readonly Input[];
  readonly description: Description;
}

/** The first attempt also runs the pre-hooks that have no transaction. */
export async function draftNode(
  node: RenderableNode,
  context: NodeContext,
  recipe: DraftRecipe,
  attempt: number,
): Promise<Draft> {
  const { manifest } = context.project;
  const host = { ...renderHost(context), batch: recipe.part?.span };
  const rendered = await renderNode(manifest, node, host);
  if (attempt === 1) await runPreHooksOnce(context, node.id, rendered.preHooks);
  const before = hooksInTransaction(rendered.preHooks);
  const after = hooksInTransaction(rendered.postHooks);
  const own = node.kind === 'seed' ? undefined : onlyQuery(rendered);
  const ownInputs = inputsOf(manifest, rendered.inputs);
  const written = own && recipe.rewrite ? await rewritten(node, recipe.rewrite(own.sql, ownInputs)) : own;
  const sent = written && (await host.toSend(written));
  const description = await describeNode(node, context, recipe, { before, query: sent, withHooks: attempt > 1 });
  const mayNameErased = description.erasedSnapshots.length > 0 && !recipe.rewrite;
  const query = sent && mayNameErased ? await withTokenLiterals(node, context, sent, ownInputs) : sent;
  noteWhetherNew(node, context, description);
  const inputs = recipe.rewrite ? [] : ownInputs;
  return { host, rendered, before, after, written, query, hidesOwnColumns: sent !== written, inputs, description };
}

async function rewritten({ path }: RenderableNode, query: Promise<string>): Promise<UserStatement> {
  return { sql: await query, locate: () => ({ file: path }) };
}

export function expectColumns({ query }: Description): Step {
  return expect(sql`annals.columns_of(${QUERY.text}::regclass) = ${json(query)}`);
}

interface Statements {
  readonly before: readonly UserStatement[];
  readonly query: UserStatement | undefined;
  /** Hooks are run and taken back only when they turn out to matter, since sequences do not roll back. */
  readonly withHooks: boolean;
}

async function describeNode(
  node: RenderableNode,
  context: NodeContext,
  recipe: DraftRecipe,
  { before, query, withHooks }: Statements,
): Promise<Description> {
  const hooks = withHooks ? before : [];
  const probes = (recipe.probe ?? []).map((expression, index) => `(${expression.text}\n) as probe_${index}`);
  const secrets = secretsOf(context.project);
  const statements = [
    ...hooks.map((hook) => hookWithVisibleColumns(context.project.manifest, hook)),
    ...(query ? [defineQuery(query).text] : []),
    ...(probes.length > 0 ? [`create temp view annals_probe as select ${probes.join(', ')} from ${QUERY.text}`] : []),
  ];
  const answer = await describe(
    context.database,
    {
      scope: context.scope.id,
      node: node.id,
      relation: node.relation,
      settings: context.settings,
      statements: await Promise.all(statements.map((statement) => secrets.reveal(statement))),
      lookup: recipe.lookup?.text,
      key: recipe.key,
      rowAge: recipe.rowAge,
      capture: recipe.capture,
    },
    eitherSignal(context),
  );
  if (!('error' in answer)) return answer;
  if (!withHooks && before.length > 0) return describeNode(node, context, recipe, { before, query, withHooks: true });

  const { error } = answer;
  const failed = [...hooks, query][error.statement];
  if (failed) throw new SqlError(await explainFailure(context, failed, error), { sqlState: error.sqlState });
  throw new AnnalsError(
    'bad_config',
    `${inFile(node, error)}\nThe configuration of ${node.name} has an expression that does not fit its query.`,
  );
}

export function inFile({ path }: RenderableNode, { message, detail, hint }: Failure): string {
  return [`${path}: ${message}`, detail, hint].filter(Boolean).join('\n');
}

function noteWhetherNew(node: RenderableNode, { compiled, fullRefresh }: NodeContext, { target }: Description): void {
  const query = compiled.get(node.id);
  const isRebuilt = node.kind === 'model' && (node.fullRefresh ?? fullRefresh);
  if (query) compiled.set(node.id, { ...query, isNew: target.kind !== 'table' || isRebuilt });
}
