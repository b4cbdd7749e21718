/**
 * The reports of `annals.yml` over the models of dbt's manifest, as a project that runs like any other. Its models are
 * only recorded, and dbt's seeds and snapshots are sources in it.
 */
import { describeRelation, isSameRelation, type Relation } from '../../database/sql.js';
import type { ErrorCode } from '../../error-codes.js';
import { type AnnalsError, UsageError } from '../../errors.js';
import { likeliestKey } from '../likeliest-key.js';
import type { Manifest, ModelNode, NodeBase, Project, ProjectNode, ReportNode, SeedNode } from '../manifest.js';
import { relationsOfReport } from '../report-relations.js';
import { UNBUILT_MODEL, UNMANAGED } from '../unmanaged.js';
import type { DbtBuild } from './artifacts.js';
import { modelOf, refuseOtherTarget, refuseUnusable, upstreamOf } from './belonging.js';
import type { DbtModel, DbtReport, Outcome } from './built.js';
import { authoredHash, editedFileOf, inputsOf, isIncremental, logicOf, otherWriterOf } from './logic.js';
import type { DbtNode } from './node.js';

/** What the database has. A custom materialization may make either kind of relation. */
export interface Catalogue {
  readonly databaseName: string;
  readonly kindOf: (relation: Relation) => 'view' | 'table' | undefined;
}

const FAILED = ['error', 'fail', 'runtime error', 'partial success'];

/** Only the reports of a project, each with its approvals. */
export function onlyReports({ manifest, ...project }: Project): Project {
  const reports = reportsOf(manifest).map((report): ProjectNode => ({ ...report, dependsOn: [] }));
  // The approvals file is a seed to dbt, which has its own table of that name.
  const approvals = Object.values(manifest.nodes).flatMap((node): ProjectNode[] => {
    if (node.kind !== 'approvals') return [];
    const schema = manifest.nodes[node.report]?.relation.schema ?? node.relation.schema;
    return [{ ...node, relation: { schema, name: node.relation.name } }];
  });
  const { selectors, defaultSelector, contracts, flags, warnings, ...kept } = manifest;
  const nodes = byId([...reports, ...approvals]);
  return { ...project, manifest: { ...kept, isOutline: true, nodes, onRunStart: [], onRunEnd: [] } };
}

export function reportsOf({ nodes }: Manifest): ReportNode[] {
  return Object.values(nodes).filter((node) => node.kind === 'report');
}

/** `project` has only reports and approvals. A manifest that is not this history's is refused. */
export function withDbtModels(project: Project, build: DbtBuild, catalogue: Catalogue): Project {
  const { manifest } = project;
  refuseUnusable(build, manifest);
  refuseDbtsRelations(build, manifest);
  const { file, digest, invocation, generatedAt } = build;
  const upstream = new Set<DbtNode>();
  const reports = reportsOf(manifest).map((report): ReportNode => {
    const dbt: DbtReport = { file, digest, invocation, generatedAt, hasResults: build.statuses !== undefined };
    const model = modelOf(build, report);
    if ('why' in model) return { ...report, dbt: { ...dbt, outcome: failure('invalid_report', model.why) } };
    refuseOtherTarget(build, model, manifest, catalogue.databaseName);
    const read = upstreamOf(build, model);
    for (const node of read) upstream.add(node);
    const seeds = Object.fromEntries(
      read.flatMap(({ id, kind, checksum }) => (kind === 'seed' && checksum ? [[id, checksum]] : [])),
    );
    const outcome = outcomeOf(build, model) ?? outcomeOfTests(build, model);
    return { ...report, model: model.id, dependsOn: [model.id], dbt: { ...dbt, outcome, seeds } };
  });
  const inputs = [...upstream]
    .filter(({ materialized }) => materialized !== 'ephemeral')
    .map((node) => (node.kind === 'model' ? asModel(build, node, project, catalogue) : asSource(build, node)));
  // A report that was never recorded has no versions to approve.
  const unbuilt = reports.flatMap(({ id, dbt }) => (dbt?.outcome && !dbt.outcome.error ? id : []));
  const approvals = Object.values(manifest.nodes).filter(
    (node) => node.kind === 'approvals' && !unbuilt.includes(node.report),
  );
  return { ...project, manifest: { ...manifest, nodes: byId([...inputs, ...reports, ...approvals]) } };
}

/** The same project where the manifest could not be used: each report fails for that reason. */
export function withUnusableManifest(project: Project, file: string, { code, message }: AnnalsError): Project {
  const { manifest } = project;
  const dbt = { file, hasResults: false, outcome: failure(code, message) };
  const reports = reportsOf(manifest).map((report): ReportNode => ({ ...report, dbt }));
  return { ...project, manifest: { ...manifest, nodes: { ...manifest.nodes, ...byId(reports) } } };
}

function asModel(build: DbtBuild, node: DbtNode, project: Project, { kindOf }: Catalogue): ModelNode {
  const isCompiled = node.compiledCode !== undefined;
  const logic = isCompiled ? logicOf(build, node, project) : {};
  const outcome = outcomeOf(build, node);
  const otherWriter = otherWriterOf(build, node, project);
  const dbt: DbtModel = {
    // Only the report says that it was left out.
    outcome: outcome && { ...outcome, warnings: [] },
    templateHash: authoredHash(build, node, project),
    otherWriter,
    builtRows: node.materialized === 'table' && otherWriter === undefined ? build.rowCounts.get(node.id) : undefined,
    editedFile: outcome ? undefined : editedFileOf(build, node, project),
    ...logic,
  };
  const kind = kindOf(node.relation) ?? (node.materialized === 'view' ? 'view' : 'table');
  const base = baseOf(node);
  return {
    ...base,
    ...UNBUILT_MODEL,
    dbt,
    dependsOn: inputsOf(build, node).map(({ id }) => id),
    // No SQL gives such a model's rows again, so they are tracked themselves.
    materialized: isIncremental(node) || dbt.why !== undefined ? 'incremental' : kind,
    template: { text: '', file: base.path, line: 1 },
    incremental: { ...UNBUILT_MODEL.incremental, uniqueKey: keyOf(build, node) },
  };
}

/** For a plan, which reads the file of a seed that dbt has yet to load. */
export function asSeed(node: DbtNode): SeedNode {
  return { ...baseOf(node), ...UNMANAGED, ...node.seed, kind: 'seed' };
}

function asSource(build: DbtBuild, node: DbtNode): ProjectNode {
  const sourceName = node.kind === 'source' ? (node.id.split('.')[2] ?? '') : node.relation.schema;
  return { ...baseOf(node), kind: 'source', sourceName, uniqueKey: keyOf(build, node) };
}

function baseOf({ id, name, package: owner, path = name, relation, database }: DbtNode): NodeBase {
  return { id, name, package: owner, path, fqn: [owner, name], tags: [], dependsOn: [], relation, database };
}

/** Tracking uses it only while it does tell the rows apart. */
function keyOf({ nodes }: DbtBuild, node: DbtNode): readonly string[] {
  if (node.kind === 'snapshot') return [...node.uniqueKey, node.validFrom];
  if (node.uniqueKey.length > 0) return node.uniqueKey;
  const tested = [...nodes.values()].flatMap((test) => (test.dependsOn[0] === node.id && test.uniqueColumn) || []);
  return likeliestKey(tested);
}

/** Nothing if dbt built the model, or left no results to say otherwise. */
function outcomeOf({ statuses }: DbtBuild, { id, name, compiledCode }: DbtNode): Outcome | undefined {
  const status = statuses?.get(id);
  if (status !== undefined && FAILED.includes(status)) {
    return failure('dbt_failed', `dbt failed to build ${name}. Correct it, run dbt again, and record that run.`);
  }
  if (status === 'skipped') return heldBack(`Skipped, because dbt skipped ${name} after a failure.`);
  if (compiledCode !== undefined && (!statuses || status === 'success')) return undefined;
  return { status: 'skipped', warnings: [{ code: 'not_built', message: `This run of dbt did not build ${name}.` }] };
}

/** As in a build, a report waits for each test that reads nothing but its model and what that is built from. */
function outcomeOfTests(build: DbtBuild, model: DbtNode): Outcome | undefined {
  const upstream = new Set(upstreamOf(build, model).map(({ id }) => id));
  const failed = [...build.nodes.values()].find(
    ({ id, kind, dependsOn }) =>
      kind.endsWith('test') &&
      FAILED.includes(build.statuses?.get(id) ?? '') &&
      dependsOn.length > 0 &&
      dependsOn.every((parent) => upstream.has(parent)),
  );
  return failed && heldBack(`Skipped, because the test ${failed.name} failed in dbt.`);
}

function refuseDbtsRelations({ nodes, file }: DbtBuild, manifest: Manifest): void {
  const built = [...nodes.values()].filter(({ kind }) => ['model', 'seed', 'snapshot'].includes(kind));
  for (const { kind, name, relation } of Object.values(manifest.nodes)) {
    const needed = kind === 'report' ? relationsOfReport(relation) : [relation];
    const taken = built.find((node) => needed.some((one) => isSameRelation(node.relation, one)));
    if (!taken) continue;
    throw new UsageError(
      'duplicate_relation',
      `dbt builds ${describeRelation(taken.relation)}, which the ${kind} ${name} needs too. Rename one of them.`,
      { location: { file } },
    );
  }
}

function failure(code: ErrorCode, message: string): Outcome {
  return { status: 'error', error: { code, message } };
}

function heldBack(message: string): Outcome {
  return { status: 'skipped', error: { code: 'upstream_failed', message } };
}

function byId(nodes: readonly ProjectNode[]): Record<string, ProjectNode> {
  return Object.fromEntries(nodes.map((node) => [node.id, node]));
}
