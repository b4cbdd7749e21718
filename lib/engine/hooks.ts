import { SqlError } from '../database/database.js';
import { json, sql } from '../database/sql.js';
import { AnnalsError } from '../errors.js';
import { amendEntry, type Entry, withFinalStatus } from '../ledger/entries.js';
import { haveHooksRun, noteHooksRun } from '../ledger/hooks-run.js';
import { named, note, type Step } from '../ledger/steps.js';
import type { ModelNode, SeedNode, SnapshotNode } from '../project/manifest.js';
import { renderPostHooksAgain } from '../project/render.js';
import type { RenderedHook, RenderedNode } from '../project/rendering.js';
import { secretsOf } from '../project/secrets/secrets.js';
import type { NodeContext } from './context.js';
import { isOwnFailure } from './execute.js';
import { type NodeHost, renderHost } from './render-host.js';
import { explainFailure, sqlFailureOf } from './sql-failure.js';
import {
  isTransactionControl,
  needsNoTransaction,
  runsOutsideTransaction,
  statementsOf,
  type UserStatement,
} from './user-sql.js';
import { hookWithVisibleColumns } from './visible-columns.js';

/** The statements of the hooks that share their node's transaction. */
export function hooksInTransaction(hooks: readonly RenderedHook[]): UserStatement[] {
  return hooks.filter((hook) => !runsOutsideTransaction(hook)).flatMap(statementsOf);
}

/**
 * Runs the other pre-hooks, once in a run. A node that was handed over may time out on a lock, and is then begun
 * again by another process.
 */
export async function runPreHooksOnce(
  context: NodeContext,
  node: string,
  hooks: readonly RenderedHook[],
): Promise<void> {
  const { database, run, dryRun } = context;
  if (dryRun || !hooks.some(runsOutsideTransaction) || (await haveHooksRun(database, run.id, node))) return;
  for (const hook of hooks.filter(runsOutsideTransaction)) await runHook(context, hook);
  await noteHooksRun(database, run.id, node);
}

type PostHooks = Pick<RenderedNode, 'postHooks' | 'laterHooks'>;

/** In an entry's details if it has hooks after its commit: how many of them could not be rendered before the write. */
export const LATER_HOOKS = 'laterHooks';

/** Commits with the node that hooks are to follow, for the process that takes the run up if this one ends first. */
export function noteHooksAfterCommit({ postHooks, laterHooks }: PostHooks): Step[] {
  if (laterHooks.length === 0 && !postHooks.some(runsOutsideTransaction)) return [];
  return named('note that post-hooks follow the commit', note(LATER_HOOKS, sql`select ${json(laterHooks.length)}`));
}

export function hasHooksAfterCommit({ status, error, details }: Entry): boolean {
  return status === 'success' && !error && details[LATER_HOOKS] !== undefined;
}

/** For a node that an earlier process of the run committed. */
export async function resumeHooksAfterCommit(node: object, context: NodeContext, entry: Entry): Promise<Entry> {
  if (!hasHooksAfterCommit(entry) || !hasPostHooks(node)) return entry;
  const host = renderHost(context);
  const later = Number(entry.details[LATER_HOOKS]);
  return runHooksAfterCommit(context, entry, host, () =>
    renderPostHooksAgain(context.project.manifest, node, host, later),
  );
}

/** Under which the ledger notes that a post-hook has run. `index` counts the hooks outside the transaction, then the later ones. */
export function postHookKey(node: string, index: number): string {
  return `${node} post-hook ${index}`;
}

function hasPostHooks(node: object): node is SeedNode | ModelNode | SnapshotNode {
  return 'postHooks' in node;
}

/**
 * The post-hooks that could not share the node's transaction, but for those that have run. As in dbt, the first that
 * fails ends them and fails the node. Its work stands.
 */
export async function runHooksAfterCommit(
  context: NodeContext,
  entry: Entry,
  host: NodeHost,
  render: () => PostHooks | Promise<PostHooks>,
): Promise<Entry> {
  const { database, run, dryRun } = context;
  // Even their render is not repeated, since it may send queries.
  const all = `${entry.node} post-hooks`;
  if (dryRun || !hasHooksAfterCommit(entry) || (await haveHooksRun(database, run.id, all)))
    return withFinalStatus(entry);
  let earlierWarnings = host.warnings.length;
  let error: Entry['error'] = null;
  try {
    const { postHooks, laterHooks } = await render();
    earlierWarnings = host.warnings.length;
    const outside = postHooks.filter(runsOutsideTransaction).map((hook) => async () => hook);
    for (const [index, hook] of [...outside, ...laterHooks].entries()) {
      const key = postHookKey(entry.node, index);
      if (await haveHooksRun(database, run.id, key)) continue;
      host.forget();
      await runHook(context, await hook());
      await noteHooksRun(database, run.id, key);
    }
    await noteHooksRun(database, run.id, all);
  } catch (thrown) {
    if (!isOwnFailure(thrown)) throw thrown;
    const message = `${thrown.message}\nThis post-hook ran after ${entry.name} had committed, so that work stands.`;
    error = { code: 'hook_failed', message: secretsOf(context.project).hide(message) };
  }
  const warnings = host.warnings.slice(earlierWarnings).map((message) => ({ code: 'template_warning', message }));
  if (warnings.length === 0 && !error) return entry;
  return amendEntry(database, run.id, { ...entry, warnings: [...entry.warnings, ...warnings], error });
}

async function runHook(context: NodeContext, hook: RenderedHook): Promise<void> {
  const { database, settings } = context;
  const statements = statementsOf(hook).filter((statement) => !isTransactionControl(statement.sql));
  const toSend = (statement: UserStatement): string => hookWithVisibleColumns(context.project.manifest, statement);
  const transactions = runsOutsideTransaction(hook) ? statements.map((statement) => [statement]) : [statements];
  const secrets = secretsOf(context.project);
  for (const [first, ...others] of transactions) {
    if (!first) continue;
    const scripts = await Promise.all([first, ...others].map((one) => secrets.reveal(toSend(one))));
    try {
      if (needsNoTransaction(first.sql)) await database.executeAlone(await secrets.reveal(first.sql));
      else await database.execute(scripts, { settings });
    } catch (error) {
      if (!(error instanceof SqlError)) throw error;
      const message = await explainFailure(context, others.length > 0 ? hook : first, sqlFailureOf(error));
      throw new AnnalsError('hook_failed', message, { cause: error });
    }
  }
}
