/**
 * Lets a query read its tracked inputs as this run tracked them, so that what it gives can be replayed whatever writers
 * do meanwhile. The views on the way stay live for their other readers: the query gets temporary copies of them.
 */
import { z } from 'zod';
import { relationUses, wholeTokensOf, withOriginalNames } from '../database/relation-uses.js';
import { ident, isSameRelation, join, qualified, raw, type Sql, sql } from '../database/sql.js';
import { trackedName, trackingNodeOf } from '../history/tracked.js';
import { rowsAsTracked } from '../history/tracked-rows.js';
import { eitherSignal } from '../ledger/apply.js';
import { isOwnColumn } from '../ledger/batches.js';
import { describe } from '../ledger/describe.js';
import type { Input } from '../ledger/entries.js';
import { withoutErased } from '../ledger/later-erasures.js';
import { expect, named, run, type Step } from '../ledger/steps.js';
import { fillHoles } from '../ledger/stored-sql.js';
import { isAsReached, type ReachedInput, readReachedInputs } from '../ledger/tracking.js';
import { parentsFirst } from '../project/edges.js';
import { hooksText, withMacros } from '../project/hook-writes.js';
import { secretsOf } from '../project/secrets/secrets.js';
import { trackedReaders } from '../project/tracked-inputs.js';
import type { NodeContext } from './context.js';
import { hasErasedKey, type RowForm } from './erased-keys.js';
import type { Task } from './execute.js';
import { columnsIn } from './expressions.js';
import { mayWrite } from './indirect-writes.js';
import { renderHost } from './render-host.js';
import { QUERY } from './user-sql.js';
import { withoutSecretStrings } from './view-secrets.js';

export interface TrackedRead {
  /** What is read in the place of the query. */
  readonly query: string;
  /** They follow the definition of `QUERY`, and give it that text. */
  readonly steps: readonly Step[];
  /** They free the inputs for a hook that alters them. */
  readonly release: readonly Step[];
  /** The query's own, and for each input to track either its history or why that was not read. */
  readonly inputs: readonly Input[];
}

/** A query whose relations are all named with their schema. */
interface Reading {
  readonly query: string;
  readonly inputs: readonly Input[];
  readonly preHooks?: readonly string[];
}

const RESULT = raw('pg_temp.annals_tracked');
const LIVE = raw('pg_temp.annals_live');

/** Gives the query as it is if the node leads to no tracked report. It never fails for the sake of tracking. */
export async function readAsTracked(node: Task, context: NodeContext, reading: Reading): Promise<TrackedRead> {
  const live: TrackedRead = { query: reading.query, steps: [], release: [], inputs: reading.inputs };
  const scopeId = context.scope.id;
  const { reached, wanted } = await reachInputs(node, context, reading.inputs);
  const reasons = new Map<ReachedInput, string | undefined>();
  for (const one of wanted) reasons.set(one, whyNotTracked(one) ?? (await whyStale(one, node, context, reading)));
  const tracked = wanted.filter((one) => reasons.get(one) === undefined);
  const inputsWith = (whyNone?: string): Input[] => [
    ...reading.inputs,
    ...wanted.map((one) => trackingInput(one, reasons.get(one) ?? whyNone)),
  ];
  if (tracked.length === 0) return { ...live, inputs: inputsWith() };

  const copies = await planCopies(context, reading.query, reached, tracked);
  const whyNone = await whyCopiesDiffer(node, context, reading.query, copies);
  if (whyNone !== undefined) return { ...live, inputs: inputsWith(whyNone) };
  const copied = [...tracked, ...copies.views.map(({ view }) => view)];
  return {
    query: sql`select * from ${RESULT}`.text,
    steps: named(
      'read the tracked inputs as this run tracked them',
      copied.map((one) => expect(isAsReached(scopeId, one))),
      copies.statements.map((statement) => run(statement)),
      run(sql`drop view ${QUERY} cascade`),
      run(sql`create temp view annals_query as select * from ${RESULT}`),
    ),
    release: named('drop the copies of the views', run(sql`drop view if exists ${join(copies.names)} cascade`)),
    inputs: inputsWith(),
  };
}

/** The same inputs, for a table that was built outside annals, from what this run has tracked since. */
export async function withTrackedInputs(node: Task, context: NodeContext, inputs: readonly Input[]): Promise<Input[]> {
  const { wanted } = await reachInputs(node, context, inputs);
  return [...inputs, ...wanted.map((one) => trackingInput(one, whyNotTracked(one)))];
}

/** What the node reads, directly or through views, and those of them that this run was to track. */
async function reachInputs(
  node: Task,
  { project, database, scope, run }: NodeContext,
  inputs: readonly Input[],
): Promise<{ reached: ReachedInput[]; wanted: ReachedInput[] }> {
  if (!trackedReaders(project.manifest).get(node.id)?.length) return { reached: [], wanted: [] };
  const ofRun = { scopeId: scope.id, runId: run.id, prefix: trackingNodeOf('') };
  const reached = await readReachedInputs(database, ofRun, inputs);
  return { reached, wanted: reached.filter(({ tracking, view }) => tracking !== null && view === null) };
}

function trackingInput({ input, history }: ReachedInput, why: string | undefined): Input {
  const node = trackingNodeOf(input.node);
  if (history && why === undefined) return { node, kind: 'tracked', ...history.relation };
  return { node, kind: 'untracked', schema: 'annals', name: node, why };
}

function whyNotTracked({ input, tracking, history }: ReachedInput): string | undefined {
  if (tracking?.status === 'success' && history) return undefined;
  return tracking?.warnings[0]?.message ?? `The run did not track ${trackedName(input.node)}.`;
}

/** The node must see what hooks and templates wrote after the input was tracked: its own, and those of nodes above it. */
async function whyStale(
  { input }: ReachedInput,
  node: Task,
  context: NodeContext,
  { preHooks = [] }: Reading,
): Promise<string | undefined> {
  const { manifest } = context.project;
  const parentsOf = (id: string): readonly string[] => manifest.nodes[id]?.dependsOn ?? [];
  const untilTracked = new Set(parentsFirst([input.node], parentsOf));
  const writers = parentsFirst([node.id], parentsOf).flatMap((id) =>
    untilTracked.has(id) ? [] : (manifest.nodes[id] ?? []),
  );
  for (const writer of writers.filter((one) => 'preHooks' in one)) {
    const template = 'template' in writer ? withMacros(manifest, writer.template.text) : '';
    const texts = {
      ...(writer.id === node.id ? { 'pre-hook': preHooks.join('\n') } : { hook: hooksText(manifest, writer) }),
      'template query': /\b(run_query|statement|adapter\.execute)\s*\(/.test(template) ? template : '',
    };
    for (const [what, text] of Object.entries(texts)) {
      // A pre-hook that names the input may also alter it, or make it anew.
      const namesInput = what === 'pre-hook' && columnsIn(text, [input]).length > 0;
      if (!namesInput && !(await mayWrite(context, writer.id, text, input))) continue;
      return `A ${what} of ${writer.name} may change ${trackedName(input.node)} after it was tracked. Move it to on-run-start.`;
    }
  }
  return undefined;
}

interface Copies {
  /** They end with the definition of `RESULT`. */
  readonly statements: readonly Sql[];
  readonly names: readonly Sql[];
  /** The views that were copied, each with the SQL that annals built it from. */
  readonly views: readonly { readonly view: ReachedInput; readonly text: string }[];
}

async function planCopies(
  context: NodeContext,
  query: string,
  reached: readonly ReachedInput[],
  tracked: readonly ReachedInput[],
): Promise<Copies> {
  const { timezone } = context.project.manifest;
  const byNode = new Map(reached.map((one) => [one.input.node, one]));
  const inputsOf = (id: string): string[] => byNode.get(id)?.view?.inputs.map(({ node }) => node) ?? [];
  const copied: Input[] = [];
  const statements: Sql[] = [];
  const views: Copies['views'][number][] = [];

  for (const id of parentsFirst(byNode.keys(), inputsOf)) {
    const one = byNode.get(id);
    if (!one) continue;
    const name = copyName(copied.length);
    if (one.history && tracked.includes(one)) {
      // Rows that were deleted everywhere must not come back into a report.
      const erasures = one.erasures.filter(({ everywhere }) => !everywhere);
      const isErased = (columns: RowForm['columns']): Sql => hasErasedKey(erasures, { columns, timezone });
      const rows = rowsAsTracked(one.history, one.input, erasures.length > 0 ? isErased : undefined, timezone);
      statements.push(sql`create temp view ${name} as ${rows}`);
    } else if (one.view && copied.some(({ node }) => inputsOf(id).includes(node))) {
      const text = await builtFrom(context, one.view);
      statements.push(...defineOverCopies(name, text, copied));
      views.push({ view: one, text });
    } else continue;
    copied.push(one.input);
  }
  return {
    statements: [...statements, ...defineOverCopies(RESULT, query, copied)],
    names: [...copied.map((_, index) => copyName(index)), RESULT],
    views,
  };
}

async function builtFrom(context: NodeContext, view: NonNullable<ReachedInput['view']>): Promise<string> {
  const filled = fillHoles(view.sql, (node) => {
    const { schema = '', name = '' } = view.inputs.find((input) => input.node === node) ?? {};
    return sql`${ident(context.databaseName)}.${qualified({ schema, name })}`.text;
  });
  return (await renderHost(context).toSend({ sql: filled, locate: () => ({ file: '' }) })).sql;
}

/** SQL may name a column by its table, so each copy has its original's name while the view that reads it is defined. */
function defineOverCopies(name: Sql, query: string, copied: readonly Input[]): Sql[] {
  const lentTo = new Map<string, number>();
  let text = '';
  let done = 0;
  for (const { relation, start, end } of relationUses(wholeTokensOf(query))) {
    const index = copied.findIndex((input) => isSameRelation(input, relation));
    if (index < 0) continue;
    if (!lentTo.has(relation.name)) lentTo.set(relation.name, index);
    const copy = lentTo.get(relation.name) === index ? sql`pg_temp.${ident(relation.name)}` : copyName(index);
    text += query.slice(done, start) + copy.text;
    done = end;
  }
  // Of two relations with one name, only one can have it.
  const aliased = withOriginalNames(
    text + query.slice(done),
    ({ schema, name }) => copied.find((_, index) => `${schema}.${name}` === copyName(index).text)?.name,
  );
  return [
    ...[...lentTo].map(([lent, index]) => sql`alter view ${copyName(index)} rename to ${ident(lent)}`),
    sql`create temp view ${name} as\n${raw(aliased)}`,
    ...[...lentTo].map(([lent, index]) => sql`alter view pg_temp.${ident(lent)} rename to annals_tracked_${index}`),
  ];
}

function copyName(index: number): Sql {
  return sql`pg_temp.annals_tracked_${index}`;
}

/** Nothing if the query over the copies is the live one in all but the time of its rows. */
async function whyCopiesDiffer(
  node: Task,
  context: NodeContext,
  query: string,
  { statements, views }: Copies,
): Promise<string | undefined> {
  const secrets = secretsOf(context.project);
  const rebuilt = (index: number): Sql => sql`pg_temp.annals_rebuilt_${index}`;
  // A view of the source keeps an erased value that its stored SQL has a token for.
  const definitionOf = (view: Sql): Sql => withoutErased(context.scope.id, sql`pg_get_viewdef(${view.text}::regclass)`);
  const areAsBuilt = views.map(
    ({ view }, index) => sql`${definitionOf(rebuilt(index))} = ${definitionOf(qualified(view.input))}`,
  );
  const all = [
    sql`create temp view ${LIVE} as\n${raw(query)}`,
    ...views.map(
      ({ view, text }, index) =>
        sql`create temp view ${rebuilt(index)} as\n${raw(withoutSecretStrings(view.input, text))}`,
    ),
    ...statements,
    sql`create temp view annals_query as select * from ${RESULT}`,
    sql`create temp view annals_probe as select * from ${LIVE}`,
  ];
  const request = {
    scope: context.scope.id,
    node: node.id,
    relation: node.relation,
    settings: context.settings,
    statements: await Promise.all(all.map(({ text }) => secrets.reveal(text))),
    lookup: sql`select to_jsonb(array[${join(areAsBuilt)}]::boolean[])`.text,
  };
  const answer = await describe(context.database, request, eitherSignal(context));
  if ('error' in answer) return `${node.name} cannot read the tracked rows: ${secrets.hide(answer.error.message)}.`;

  const stale =
    views[
      z
        .array(z.boolean())
        .parse(JSON.parse(answer.lookup ?? '[]'))
        .indexOf(false)
    ];
  if (stale) return `The view ${stale.view.input.name} or its inputs changed since annals built it. Build it again.`;
  // A report stores none of annals' own columns, which its model may have.
  const live = answer.probe.filter((column) => node.kind !== 'report' || !isOwnColumn(column));
  if (JSON.stringify(answer.query) === JSON.stringify(live)) return undefined;
  return `The tracked rows give ${node.name} other columns than its inputs do now. The next run tracks it again.`;
}
