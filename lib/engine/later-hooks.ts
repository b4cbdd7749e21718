/**
 * A post-hook whose template queries the database can be rendered only once the table is written. So its node keeps its
 * transaction open meanwhile, and a failure of the hook takes the node's work back, as in dbt.
 */
import { CallTimeoutError, type Database } from '../database/database.js';
import { LOCK_NOT_AVAILABLE } from '../database/lock-retries.js';
import { sql } from '../database/sql.js';
import { AnnalsError } from '../errors.js';
import { type Answer, DEADLOCK, type Plan, submitPlan } from '../ledger/apply.js';
import { applyInParts, type OpenPlan, PartFailed } from '../ledger/apply-in-parts.js';
import type { Failure } from '../ledger/describe.js';
import { noteHooksRun } from '../ledger/hooks-run.js';
import { named, run, type Step, warn } from '../ledger/steps.js';
import type { RenderableNode } from '../project/context/run-contexts.js';
import { withMacros } from '../project/hook-writes.js';
import { concatenate } from '../project/inline-ephemeral.js';
import type { Hook } from '../project/manifest.js';
import type { RenderedHook, RenderedNode } from '../project/rendering.js';
import { secretsOf } from '../project/secrets/secrets.js';
import type { NodeContext } from './context.js';
import type { Draft } from './draft.js';
import { cancelled, isOwnFailure, sqlStateOf } from './execute.js';
import { postHookKey } from './hooks.js';
import { withSecrets } from './plan-secrets.js';
import { asLocal } from './template-session.js';
import { runsOutsideTransaction, statementsOf, type UserStatement } from './user-sql.js';

/** The name of the step that keeps the hooks' place in a plan. */
const PLACE = 'render and run the post-hooks that query the database';
/** `exceptions.raise_compiler_error` and its like, and the statements of PL/pgSQL. */
const RAISES = /\bexceptions\s*\.\s*raise_|\braise\s+(?!notice|warning|info|log|debug)|\bassert\s/i;

/** How the node's plan treats any post-hook. */
export interface HookPlanning {
  stepsOf(statements: readonly UserStatement[]): Step[];
  explain(step: Step | undefined, failure: Failure): Promise<string>;
}

export class LaterHooks {
  /** As they are configured, in the order of `laterHooks`. */
  readonly #hooks: readonly Hook[];
  /** By index: what is left for after the commit of a hook that was rendered before it. */
  readonly #afterCommit = new Map<number, RenderedHook>();
  /** The statement of a hook that is running. */
  #running: Step | undefined;
  #isTooLong = false;

  constructor(
    private readonly node: RenderableNode,
    private readonly context: NodeContext,
    private readonly draft: Pick<Draft, 'host' | 'rendered'>,
  ) {
    const all = node.kind === 'test' ? [] : node.postHooks;
    this.#hooks = all.slice(all.length - draft.rendered.laterHooks.length);
  }

  /** If so, the plan needs `place` among its steps, and must be sent by `send`. */
  get shareTransaction(): boolean {
    return this.#hooks.some((hook) => hook.transaction);
  }

  get place(): Step[] {
    return this.shareTransaction ? named(PLACE, run(sql`select`)) : [];
  }

  /** The node's hooks, such that none is rendered a second time after the commit. */
  get afterCommit(): RenderedNode {
    const { rendered } = this.draft;
    const laterHooks = rendered.laterHooks.map((render, index) => async () => this.#afterCommit.get(index) ?? render());
    return { ...rendered, laterHooks };
  }

  async send(plan: Plan, planning: HookPlanning): Promise<Answer> {
    const { database, cancel } = this.context;
    const place = plan.steps.findIndex(({ name }) => name === PLACE);
    this.#afterCommit.clear();
    this.#running = undefined;
    if (this.#isTooLong) return this.#commitFirst(plan, place);
    try {
      return await applyInParts(database, { ...plan, steps: plan.steps.slice(0, place) }, async (open) => [
        ...(await this.#runAll(open, plan, planning)),
        ...plan.steps.slice(place + 1),
      ]);
    } catch (error) {
      if (error instanceof PartFailed) return this.#record(error, plan, planning);
      if (!isOwnFailure(error)) throw error;
      if (cancel?.aborted) throw cancelled();
      const sqlState = sqlStateOf(error);
      if (sqlState === LOCK_NOT_AVAILABLE) return { locked: true };
      if (sqlState === DEADLOCK) return { again: true };
      // A hook's own statement would have no more time after the commit.
      if (!(error instanceof CallTimeoutError) || this.#running) throw error;
      this.#isTooLong = true;
      return this.send(plan, planning);
    }
  }

  /** Gives the steps that pass on the templates' warnings. */
  async #runAll(open: OpenPlan, plan: Plan, { stepsOf }: HookPlanning): Promise<Step[]> {
    const { host, rendered } = this.draft;
    const earlierWarnings = host.warnings.length;
    const earlierOutside = rendered.postHooks.filter(runsOutsideTransaction).length;
    for (const [index, render] of rendered.laterHooks.entries()) {
      if (!this.#hooks[index]?.transaction) continue;
      const hook = await this.#render(open, render);
      if (this.context.cancel?.aborted) throw cancelled();
      if (runsOutsideTransaction(hook)) {
        this.#afterCommit.set(index, hook);
        continue;
      }
      // One call each, so that each has the Data API's 45 seconds to itself.
      for (const step of stepsOf(statementsOf(hook))) {
        this.#running = step;
        const { steps } = await withSecrets({ ...plan, steps: [step] }, secretsOf(this.context.project));
        await open.perform(steps);
      }
      this.#running = undefined;
      await noteHooksRun(open.database, plan.run, postHookKey(plan.node, earlierOutside + index));
    }
    return host.warnings.slice(earlierWarnings).map((message) => warn('template_warning', message));
  }

  /** A query that no transaction can hold, such as `vacuum`, is put before the hook's own SQL, and so runs with that. */
  async #render({ transaction, database }: OpenPlan, render: () => Promise<RenderedHook>): Promise<RenderedHook> {
    const secrets = secretsOf(this.context.project);
    const postponed: string[] = [];
    const inTransaction: Database = {
      ...database,
      async execute(statements) {
        const result = await transaction.execute(statements.map(asLocal).join('\n;\n'));
        // The Data API's driver reads a result through a cursor, which would keep its table in use.
        await transaction.query(sql`close all`);
        return result;
      },
      executeAlone: async (statement) => void postponed.push(secrets.withMarkers(statement)),
    };
    try {
      const hook = await this.draft.host.within(inTransaction, render);
      const before = postponed.map((statement) => ({ sql: `${statement}\n;\n`, locate: () => hook.locate(0) }));
      return before.length > 0 ? { ...concatenate([...before, hook]), transaction: false } : hook;
    } catch (error) {
      if (!isOwnFailure(error)) throw error;
      throw new AnnalsError('hook_failed', secrets.hide(error.message), { cause: error });
    }
  }

  /** The failure's entry was rolled back with the work, so it is written again. */
  async #record({ answer }: PartFailed, plan: Plan, { explain }: HookPlanning): Promise<Answer> {
    if (!('entry' in answer)) return answer;
    const { entry, failure } = answer;
    const { status, warnings, details } = entry;
    const error =
      failure && entry.error?.code === 'sql_error'
        ? { ...entry.error, message: await explain(this.#running, failure) }
        : entry.error;
    const outcome = { status, error, warnings, details };
    return submitPlan(this.context.database, { ...plan, steps: [], elapsedMs: entry.ms, outcome });
  }

  /** Only a statement that commits by itself outlasts the Data API's time-out. The hooks then follow it. */
  #commitFirst(plan: Plan, place: number): Promise<Answer> {
    const { node, context } = this;
    const cause = `${node.name} has a post-hook whose template queries the database, and the Data API ends each statement of such a node after 45 seconds.`;
    if (this.#mayRefuseRows()) {
      throw new AnnalsError(
        'hook_failed',
        `${cause} Nothing was written, because the hook can raise an error. Make the check a contract, or a hook of ` +
          'plain SQL, which have no such limit. If the rows may stay when the hook fails, give it transaction: false.',
        { location: { file: node.path } },
      );
    }
    const warning = warn(
      'hook_after_commit',
      `${cause} So the node was built again, and committed before the hook. To do that at once, give the hook transaction: false.`,
    );
    const steps = plan.steps.map((step, index) => (index === place ? warning : step));
    return submitPlan(context.database, { ...plan, steps }, context);
  }

  #mayRefuseRows(): boolean {
    const { manifest } = this.context.project;
    return this.#hooks.some(
      ({ transaction, template }) => transaction && RAISES.test(withMacros(manifest, template.text)),
    );
  }
}
