import { SqlError } from '../database/database.js';
import { AnnalsError } from '../errors.js';
import type { RenderedHook } from '../project/rendering.js';
import type { NodeContext } from './context.js';
import { explainFailure, refusalOf } from './sql-failure.js';
import { isTransactionControl, needsNoTransaction, runsApart, statementsOf, type UserStatement } from './user-sql.js';

/** The statements of the hooks that share their node's transaction. */
export function hooksInside(hooks: readonly RenderedHook[]): UserStatement[] {
  return hooks.filter((hook) => !runsApart(hook)).flatMap(statementsOf);
}

/** Runs the other hooks, each statement committing by itself. A dry run leaves them out. */
export async function runHooksApart(context: NodeContext, hooks: readonly RenderedHook[]): Promise<void> {
  if (context.dryRun) return;
  const statements = hooks.filter(runsApart).flatMap(statementsOf);
  for (const statement of statements.filter(({ sql }) => !isTransactionControl(sql))) {
    try {
      if (needsNoTransaction(statement.sql)) await context.database.executeAlone(statement.sql);
      else await context.database.execute([statement.sql], { settings: context.settings });
    } catch (error) {
      if (!(error instanceof SqlError)) throw error;
      throw new AnnalsError('hook_failed', await explainFailure(context, statement, refusalOf(error)), {
        cause: error,
      });
    }
  }
}
