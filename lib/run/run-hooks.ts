import { raw } from '../database/sql.js';
import type { NodeContext } from '../engine/context.js';
import { type Ending, execute } from '../engine/execute.js';
import { hooksInTransaction, runPreHooksOnce } from '../engine/hooks.js';
import { renderHost } from '../engine/render-host.js';
import { explainFailure } from '../engine/sql-failure.js';
import { hookWithVisibleColumns } from '../engine/visible-columns.js';
import type { Entry } from '../ledger/entries.js';
import { named, run } from '../ledger/steps.js';
import type { Hook, Manifest } from '../project/manifest.js';
import { renderRunHook } from '../project/operations.js';
import { withSessionSetup } from '../project/session-setup.js';
import { outcomesOf } from './outcomes.js';

interface RunHook {
  readonly id: string;
  readonly name: string;
  readonly hook: Hook;
}

export function runHooksOf(manifest: Manifest, moment: 'start' | 'end'): RunHook[] {
  const hooks = moment === 'start' ? manifest.onRunStart : manifest.onRunEnd;
  return hooks.map((hook) => {
    const owner = hook.package ?? manifest.project;
    const index = hooks.filter((other) => other.package === hook.package).indexOf(hook);
    const name = `${owner}-on-run-${moment}-${index}`;
    return { id: `operation.${owner}.${name}`, name, hook };
  });
}

/** An `on-run-start` or `on-run-end` hook has an entry like a node, so a retry does not run it twice. */
export function runRunHook(
  { id, name, hook }: RunHook,
  context: NodeContext,
  ended: readonly Entry[],
): Promise<Ending> {
  const { manifest } = context.project;
  const task = { id, name, kind: 'operation', relation: { schema: manifest.target.schema, name } };
  return execute(task, context, async (attempt) => {
    const outcomes = ended.length > 0 ? await outcomesOf(context, ended) : [];
    const host = renderHost(context);
    const startedAt = performance.now();
    const rendered = await renderRunHook(manifest, hook, host, outcomes);
    host.onCompiled?.(id, { sql: rendered.sql, ms: Math.round(performance.now() - startedAt) });
    const hooks = [withSessionSetup({ ...rendered, transaction: hook.transaction }, host)];
    if (attempt === 1) await runPreHooksOnce(context, id, hooks);
    const statements = hooksInTransaction(hooks);
    return {
      steps: named(
        'run the hook',
        ...statements.map((statement) => run(raw(hookWithVisibleColumns(manifest, statement)))),
      ),
      explain: (failure) => explainFailure(context, statements[failure.statement] ?? rendered, failure),
    };
  });
}
