import { SqlError } from '../database/database.js';
import { ident, join, json, qualified, raw, sql } from '../database/sql.js';
import { withTokenLiterals } from '../engine/erased-literals.js';
import { inputsOf } from '../engine/execute.js';
import { isColumnName, requireColumn, withoutAlias } from '../engine/expressions.js';
import { explainFailure, sqlFailureOf } from '../engine/sql-failure.js';
import { onlyQuery, type UserStatement } from '../engine/user-sql.js';
import { AnnalsError } from '../errors.js';
import { isOwnColumn } from '../ledger/batches.js';
import { describeRelationNow, type Target } from '../ledger/describe.js';
import { mayReadHashes, readErasedKeys } from '../ledger/erased-keys.js';
import { readLastBuilds } from '../ledger/last-builds.js';
import { readStoredQuery } from '../ledger/materialized-views.js';
import { contractColumns, contractProbes } from '../models/contract.js';
import { checkColumns } from '../models/incremental.js';
import { spanOf } from '../models/microbatch.js';
import { readSeed } from '../models/seeds/read-seed.js';
import { parentsFirst } from '../project/edges.js';
import { type Span, splitSpan } from '../project/event-time.js';
import { writtenByHooks } from '../project/hook-writes.js';
import type { ModelNode, ProjectNode, SeedNode, SnapshotNode } from '../project/manifest.js';
import { rebuiltParents } from '../project/rebuilt-parents.js';
import { renderNode } from '../project/render.js';
import type { RenderedNode } from '../project/rendering.js';
import { asHistoryTakes, asSeedLoads, inputsWithErased, readAsTracked } from './erased-people.js';
import type { Logic, Planning } from './logic.js';
import { nextIncrementalRows } from './next-incremental.js';
import { nextSnapshotRows, whyNotPlanned } from './next-snapshot.js';
import type { PlannedRows } from './planned-relations.js';
import { planningHost } from './planning-host.js';

type Built = SeedNode | ModelNode | SnapshotNode;

interface PlannedNode {
  /** Absent: it is read as it stands. */
  readonly rows?: PlannedRows;
  readonly warnings: readonly string[];
}

/** Each batch of a microbatch model is a part of the plan's one statement. */
const MOST_BATCHES = 50;

/** The project's own seeds, snapshots and models, as `annals build` would run them. */
export const projectLogic: Logic = (planning) => {
  const { nodes } = planning.context.project.manifest;
  const planned = new Map<string, Promise<PlannedNode>>();
  const tracked = new Map<string, Promise<void>>();
  const parentsOf = (id: string): readonly string[] => {
    const node = nodes[id];
    return node && (node.kind === 'model' || node.kind === 'snapshot') ? node.dependsOn : [];
  };
  return async (report) => {
    const warnings: string[] = [];
    const toTrack = inputsWithErased(report, planning);
    let rows: PlannedRows | undefined;
    for (const id of parentsFirst([report.model], parentsOf)) {
      const node = nodes[id];
      if (node?.kind === 'report_view' && node.view !== 'approved') {
        warnings.push(`The view ${node.name} is read as it stands, without the versions that a build would add.`);
      }
      if (!node) continue;
      if (isBuilt(node)) {
        if (!planned.has(id)) planned.set(id, planNode(node, planning));
        const done = await planned.get(id);
        warnings.push(...(done?.warnings ?? []));
        rows = done?.rows;
      }
      if (toTrack.includes(node)) {
        if (!tracked.has(id)) tracked.set(id, readAsTracked(node, planning));
        await tracked.get(id);
      }
    }
    if (rows) return { rows, warnings };
    throw new AnnalsError('unknown_model', `The model of the report ${report.name} is not in the project.`);
  };
};

function isBuilt(node: ProjectNode): node is Built {
  return node.kind === 'model' ? node.materialized !== 'ephemeral' : node.kind === 'seed' || node.kind === 'snapshot';
}

/** The source may still have an erased person, whom only the hashes tell from a change. */
async function whyNotRecognised(
  node: SnapshotNode,
  { database, scope }: Planning['context'],
  target: Target,
): Promise<string | undefined> {
  const erasures = await readErasedKeys(database, scope.id, node.id, target.history?.id ?? null);
  if (erasures.length + target.tokenRules.length === 0 || (await mayReadHashes(database))) return undefined;
  return 'people were erased from it, and this login may not read the hashes that recognise them';
}

async function planNode(node: Built, planning: Planning): Promise<PlannedNode> {
  const { context, relations } = planning;
  const target = await describeRelationNow(context.database, node.relation);
  const obstacle =
    node.kind === 'snapshot' && (whyNotPlanned(node, target) ?? (await whyNotRecognised(node, context, target)));
  if (obstacle) return { warnings: [`The snapshot ${node.name} is read as it stands, since ${obstacle}.`] };

  const { manifest } = context.project;
  const { spans, isMerged } = batchesOf(node, planning, target);
  const batches: RenderedNode[] = [];
  const host = planningHost(planning);
  // A hook is not rendered either, since that may write.
  for (const batch of spans)
    batches.push(await renderNode(manifest, { ...node, preHooks: [], postHooks: [] }, { ...host, batch }));
  const rendered = batches[0] as RenderedNode;
  const queries: UserStatement[] = [];
  for (const batch of node.kind === 'seed' ? [] : batches) {
    const query = await host.toSend(onlyQuery(batch));
    const mayNameErased = planning.erased === 'recognisable';
    queries.push(
      mayNameErased ? await withTokenLiterals(node, context, query, inputsOf(manifest, batch.inputs)) : query,
    );
  }
  const warnings = [
    ...writtenByHooks(manifest, node).map(
      ({ name }) => `A hook of ${node.name} may change rows of ${name}, and a plan runs no hooks.`,
    ),
    ...(node.preHooks.some(({ isHeader }) => isHeader)
      ? [`${node.name} has a sql_header, which a plan does not run.`]
      : []),
    ...(isMerged ? [`${node.name} has over ${MOST_BATCHES} batches to run, and the plan takes them as one.`] : []),
  ];
  try {
    const kept = await keptQuery(node, planning);
    const rows = await rowsOf(node, planning, target, kept ? [kept] : queries.map((query) => query.sql));
    relations.replace(node.relation, rows);
    if (node.kind === 'model' && (kept || isExtended(node, planning, target))) {
      const [last] = await readLastBuilds(context.database, context.scope.id, node.id);
      if (last?.template !== rendered.templateHash && node.fullRefresh !== false) {
        warnings.push(`${notRebuilt(node.name, kept !== undefined)} To see it rebuilt, add --full-refresh.`);
      }
    }
    return { rows, warnings };
  } catch (error) {
    if (!(error instanceof SqlError)) throw error;
    const message = await explainFailure(context, queries[0] ?? rendered, sqlFailureOf(error));
    throw new SqlError(message, error.fields);
  }
}

/** The query of a materialized view that a build would only refresh. */
async function keptQuery(node: Built, { context }: Planning): Promise<string | undefined> {
  const { database, scope, project } = context;
  if (node.kind !== 'model' || node.materialized !== 'materialized_view') return undefined;
  const isMadeAnew =
    (node.fullRefresh ?? context.fullRefresh) || rebuiltParents((id) => project.manifest.nodes[id], node).length > 0;
  return isMadeAnew
    ? undefined
    : readStoredQuery(database, { scope: scope.id, node: node.id, relation: node.relation });
}

/** For a model whose edit a build would not apply to the rows that it has. */
export function notRebuilt(name: string, isMaterializedView: boolean): string {
  return isMaterializedView
    ? `The materialized view ${name} may have changed, and keeps its old query.`
    : `The incremental model ${name} may have changed, and keeps its rows.`;
}

/** One span, and that undefined, for all but a microbatch model. */
function batchesOf(
  node: Built,
  planning: Planning,
  target: Target,
): { spans: (Span | undefined)[]; isMerged: boolean } {
  if (node.kind !== 'model' || !node.incremental.microbatch) return { spans: [undefined], isMerged: false };
  const whole = spanOf(node.incremental.microbatch, planning.context, isExtended(node, planning, target));
  const spans = splitSpan(whole, node.incremental.microbatch.size);
  return spans.length > MOST_BATCHES ? { spans: [whole], isMerged: true } : { spans, isMerged: false };
}

async function rowsOf(
  node: Built,
  planning: Planning,
  target: Target,
  queries: readonly string[],
): Promise<PlannedRows> {
  const { relations } = planning;
  if (node.kind === 'seed') return asSeedLoads(node, planning, await seedRows(node, planning, target));
  const isTable = node.kind === 'snapshot' || node.materialized !== 'view';
  const query = queries.map((one) => (queries.length > 1 ? `(${one}\n)` : one)).join(' union all ');
  const returned = await relations.define(query, { isTable });
  if (node.kind === 'snapshot') return snapshotRows(node, planning, target, returned);

  const typed = node.contractEnforced && isTable ? await inDeclaredTypes(node, planning, returned) : returned;
  const incoming = await asHistoryTakes(node, planning, typed);
  if (!isExtended(node, planning, target)) return incoming;
  const [stored = [], own = []] = [target, incoming].map(({ columns }) => columns.filter((one) => !isOwnColumn(one)));
  checkColumns(node, stored, own, 'or rebuild the table with --full-refresh');
  const next = nextIncrementalRows(node.incremental, { relation: node.relation, columns: target.columns }, incoming);
  return relations.define(next.text, { isTable });
}

function isExtended(node: ModelNode, { context }: Planning, target: Target): boolean {
  return node.materialized === 'incremental' && target.kind === 'table' && !(node.fullRefresh ?? context.fullRefresh);
}

export async function seedRows(node: SeedNode, { context, relations }: Planning, target: Target): Promise<PlannedRows> {
  const reloads = target.kind === 'table' && !(node.fullRefresh ?? context.fullRefresh);
  const { columns, rows } = await readSeed(node, context, target, reloads);
  const cells = columns.map(({ name, type }, index) => sql`(cells->>${index})::${raw(type)} as ${ident(name)}`);
  const query = sql`select ${join(cells)} from jsonb_array_elements(${json(rows)}) as seed (cells)`;
  return relations.define(query.text, { isTable: true });
}

async function snapshotRows(
  node: SnapshotNode,
  { context, relations }: Planning,
  target: Target,
  source: PlannedRows,
): Promise<PlannedRows> {
  const written = withoutAlias(node.snapshot.updatedAt ?? 'localtimestamp');
  const time = isColumnName(written)
    ? ident(requireColumn(written, source.columns, 'updated_at', node.path).name)
    : raw(written);
  const probe = await relations.define(sql`select (${time}\n) from ${qualified(source.relation)}`.text, {
    isTable: false,
  });
  const erasures = await readErasedKeys(context.database, context.scope.id, node.id, target.history?.id ?? null);
  const next = nextSnapshotRows(node, context, target, source, probe.columns[0]?.type ?? 'text', erasures);
  return relations.define(next.text, { isTable: true });
}

/** A declared type may round a figure. */
async function inDeclaredTypes(node: ModelNode, { relations }: Planning, rows: PlannedRows): Promise<PlannedRows> {
  const probes = contractProbes(node).map((probe, index) => sql`${probe} as probe_${index}`);
  const { columns: probe } = await relations.define(sql`select ${join(probes)}`.text, { isTable: false });
  const returned = rows.columns.filter((column) => !isOwnColumn(column));
  const values = contractColumns(node, returned, { probe }).map(
    ({ name, type }) => sql`${ident(name)}::${raw(type)} as ${ident(name)}`,
  );
  return relations.define(sql`select ${join(values)} from ${qualified(rows.relation)}`.text, { isTable: true });
}
