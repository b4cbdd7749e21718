import { raw, type Sql, sql } from '../database/sql.js';
import { type Description, type Failure, isUnchanged } from '../ledger/describe.js';
import { ensureGuard } from '../ledger/guard.js';
import { allowUpdates } from '../ledger/publications.js';
import { expect, named, run, type Step, warn } from '../ledger/steps.js';
import { withHoles } from '../ledger/stored-sql.js';
import type { RenderableNode } from '../project/context/run-contexts.js';
import type { Span } from '../project/event-time.js';
import { awaitLocks } from './await-locks.js';
import type { NodeContext } from './context.js';
import { type Draft, type DraftRecipe, draftNode, expectColumns, inFile } from './draft.js';
import { inPlaceOfPlaceholder, leaveHistory } from './empty.js';
import { type Ending, execute, type Task, type Work } from './execute.js';
import { ContractChecks, likelyColumns, type StandIn } from './gates/contract-checks.js';
import { noteHooksAfterCommit, runHooksAfterCommit } from './hooks.js';
import { LaterErasureCheck } from './later-erasures.js';
import { LaterHooks } from './later-hooks.js';
import { explainFailure } from './sql-failure.js';
import { readAsTracked } from './tracked-reads.js';
import { defineQuery, QUERY, type UserStatement } from './user-sql.js';
import { hookWithVisibleColumns } from './visible-columns.js';

export interface Planned extends Pick<Work, 'steps' | 'writesHistory' | 'extendsTable' | 'upload'> {
  /** Keeps the rows of the node's table that hooks replace. It is called for those that run while that is history. */
  readonly guardHooks?: (hooks: readonly Step[], moment: 'before' | 'after') => Step[];
  /** What the entry says of the query, if the rows are not those of the rendered one. */
  readonly recorded?: RecordedQuery | undefined;
}

export type RecordedQuery = Pick<Work, 'sql' | 'templateHash' | 'inputs'>;

/** One batch of a microbatch model. */
export interface Part {
  /** It gets the entry, in the node's place. */
  readonly task: Task;
  readonly span: Span;
  readonly onPlanned: (query: RecordedQuery) => void;
}

/** What one kind of node adds to what all do: render, describe, plan, apply. */
export interface Recipe extends DraftRecipe {
  readonly materialized: string;
  readonly part?: Part | undefined;
  /** For the first attempt, if that was made ahead. */
  readonly draft?: Promise<Draft> | undefined;
  /** It gets the entry, in the node's place. */
  readonly task?: Task | undefined;
  /** What the rewritten query reads in place of an input. It is held to that input's contracts. */
  readonly standIn?: () => StandIn | undefined;
  /** The steps between the hooks. They read the node's query as `QUERY`. */
  plan(description: Description, query: NodeQuery): Planned | Promise<Planned>;
}

export interface NodeQuery {
  readonly text: Sql;
  /** A contract checks an input while the query reads it. */
  readonly isGated: boolean;
  /** Hooks run before it, in its transaction. */
  readonly hasPreHooks: boolean;
}

export async function materialize(node: RenderableNode, context: NodeContext, recipe: Recipe): Promise<Ending> {
  const { manifest } = context.project;
  let last: { readonly host: Draft['host']; readonly later: LaterHooks } | undefined;
  const checks = new ContractChecks(node, context);
  const erased = new LaterErasureCheck(context);

  const task = recipe.part?.task ?? recipe.task ?? node;
  const entry = await execute(task, context, async (attempt) => {
    const draft = await ((attempt === 1 && recipe.draft) || draftNode(node, context, recipe, attempt));
    const { host, rendered, before, after, written, query, hidesOwnColumns, inputs } = draft;
    const description = erased.describe(draft.description);
    const later = new LaterHooks(node, context, draft);
    last = { host, later };
    const foundKind = description.hasPlaceholder ? 'view' : description.target.kind;
    // `is_incremental()` was answered before another run created or dropped the table.
    if (before.length === 0 && host.reportedOtherKind(node.relation, foundKind)) {
      return { steps: [expect(sql`false`)] };
    }
    const preHooks = rendered.preHooks.map((hook) => hook.sql);
    const tracked = await readAsTracked(node, context, { query: query?.sql ?? '', inputs, preHooks });
    const text = raw(tracked.query);
    const hasPreHooks = before.length > 0;
    const isGated = checks.gatesRead(inputs).length > 0;
    const { guardHooks, recorded, ...planned } = await recipe.plan(description, { text, isGated, hasPreHooks });
    const isAsDescribed = isUnchanged({ scope: context.scope.id, node: node.id, relation: node.relation }, description);
    if (context.empty && planned.writesHistory) {
      const isNew = description.target.kind === null;
      const columns = isNew ? likelyColumns(recipe.materialized, description, planned.steps) : undefined;
      const steps = inPlaceOfPlaceholder(node.relation, description, leaveHistory(node.relation, columns));
      return { steps: [expect(isAsDescribed), ...steps] };
    }
    const copiesRows = node.kind !== 'test' && recipe.materialized !== 'view';
    const writing = erased.around(planned.steps, description, rendered.inputs);
    const load = copiesRows ? await checks.whileReading(text, inputs, writing, recipe.standIn?.()) : writing;
    const checkResult = await checks.check(
      node,
      'error',
      likelyColumns(recipe.materialized, description, planned.steps),
    );

    const origins = new Map<Step, UserStatement>();
    const userStep = (statement: UserStatement, name: string, text: Sql): Step => {
      const step = { ...run(text), name };
      origins.set(step, statement);
      return step;
    };
    const hookSteps = (hooks: readonly UserStatement[], moment: 'before' | 'after'): Step[] =>
      hooks.map((statement) =>
        userStep(
          statement,
          moment === 'before' ? 'run the pre-hooks' : 'run the post-hooks',
          raw(hookWithVisibleColumns(manifest, statement)),
        ),
      );
    const guarded = (steps: Step[], moment: 'before' | 'after'): Step[] => {
      if (steps.length === 0) return steps;
      const { history, kind } = description.target;
      const isHistory = moment === 'after' || history !== null;
      return [
        ...(moment === 'before' && history && kind === 'table' ? ensureGuard(history) : []),
        ...allowUpdates(node.relation),
        ...(isHistory && guardHooks ? guardHooks(steps, moment) : steps),
      ];
    };
    const explain = (step: Step | undefined, failure: Failure): Promise<string> => {
      const statement = step && origins.get(step);
      return statement ? explainFailure(context, statement, failure) : Promise.resolve(inFile(node, failure));
    };
    const hasPostHooks = after.length > 0 || later.shareTransaction;
    const work = [
      ...named(
        "pass on the template's warnings",
        host.warnings.map((message) => warn('template_warning', message)),
      ),
      ...guarded(hookSteps(before, 'before'), 'before'),
      expect(isAsDescribed),
      // The view also locks the sources, so that their columns stay as they were planned for.
      ...(query ? [userStep(query, 'define the query', defineQuery(query)), expectColumns(description)] : []),
      ...tracked.steps,
      ...inPlaceOfPlaceholder(node.relation, description, load),
      // A post-hook may drop or alter what the query read.
      ...(query && hasPostHooks ? named('drop the query', run(sql`drop view if exists ${QUERY} cascade`)) : []),
      ...(hasPostHooks ? tracked.release : []),
      ...guarded([...hookSteps(after, 'after'), ...later.place], 'after'),
      ...checkResult,
      ...noteHooksAfterCommit(rendered),
    ];
    const hooks = { hasHooks: hasPreHooks || hasPostHooks, hasPreHooks };
    const steps = [...awaitLocks(node.relation, description.target, { steps: work, inputs, ...hooks }), ...work];
    const recordedQuery = {
      inputs: tracked.inputs,
      templateHash: rendered.templateHash,
      sql:
        written && node.kind !== 'test'
          ? withHoles(written.sql, inputs, context.databaseName, { hidesOwnColumns })
          : undefined,
      ...recorded,
    };
    recipe.part?.onPlanned(recordedQuery);
    return {
      ...planned,
      ...recordedQuery,
      steps,
      materialized: recipe.materialized,
      onAgain: (found) => erased.useFound(found) || checks.useFoundColumns(found),
      explain: (failure) => explain(steps[failure.statement], failure),
      send: later.shareTransaction
        ? (plan) => later.send(plan, { stepsOf: (statements) => hookSteps(statements, 'after'), explain })
        : undefined,
    };
  });
  if (!entry || !last) return entry;
  const { host, later } = last;
  return runHooksAfterCommit(context, entry, host, () => later.afterCommit);
}
