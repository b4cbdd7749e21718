import { SqlError } from '../database/database.js';
import { AnnalsError } from '../errors.js';
import { amendEntry, type Entry } from '../ledger/entries.js';
import { haveHooksRun, noteHooksRun } from '../ledger/hooks-run.js';
import type { RenderedHook, RenderedNode } from '../project/rendering.js';
import { secretsOf } from '../project/secrets/secrets.js';
import type { NodeContext } from './context.js';
import type { NodeHost } from './render-host.js';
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
  await runHooksOutsideTransaction(context, hooks);
  await noteHooksRun(database, run.id, node);
}

/** Each statement commits by itself. A dry run leaves them out. */
async function runHooksOutsideTransaction(context: NodeContext, hooks: readonly RenderedHook[]): Promise<void> {
  if (context.dryRun) return;
  for (const hook of hooks.filter(runsOutsideTransaction)) await runHook(context, hook);
}

/**
 * The post-hooks that could not share the node's transaction. The node's work stands whatever they do: one that
 * asks for no transaction can only warn, and one whose template had to wait for the table fails the run.
 */
export async function runHooksAfterCommit(
  context: NodeContext,
  entry: Entry,
  { postHooks, laterHooks }: RenderedNode,
  host: NodeHost,
): Promise<Entry> {
  if (context.dryRun) return entry;
  const earlierWarnings = host.warnings.length;
  const outside = await failureOf(() => runHooksOutsideTransaction(context, postHooks));
  const later = await failureOf(async () => {
    for (const render of laterHooks) {
      host.forget();
      await runHook(context, await render());
    }
  });
  const warnings = [
    ...(outside === undefined ? [] : [{ code: 'hook_failed', message: outside }]),
    ...host.warnings.slice(earlierWarnings).map((message) => ({ code: 'template_warning', message })),
  ];
  if (warnings.length === 0 && later === undefined) return entry;
  const message = `${later}\nThis post-hook queries the database, so it ran after ${entry.name} had committed.`;
  return amendEntry(context.database, context.run.id, {
    ...entry,
    warnings: [...entry.warnings, ...warnings],
    error: later === undefined ? null : { code: 'hook_failed', message },
  });
}

async function failureOf(work: () => Promise<void>): Promise<string | undefined> {
  try {
    await work();
    return undefined;
  } catch (error) {
    if (error instanceof AnnalsError) return error.message;
    throw error;
  }
}

async function runHook(context: NodeContext, hook: RenderedHook): Promise<void> {
  const { database, settings } = context;
  const statements = statementsOf(hook).filter(({ sql }) => !isTransactionControl(sql));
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
