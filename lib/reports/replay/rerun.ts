import { z } from 'zod';
import type { Column, Settings } from '../../database/database.js';
import { CANONICAL_SETTINGS, sessionSettings } from '../../database/settings.js';
import { ident, join, json, raw, type Sql, sql } from '../../database/sql.js';
import { sha256 } from '../../files/text/hash.js';
import { isInQuery } from '../../history/columns.js';
import { batchOf, knownAt } from '../../history/known-at.js';
import { asReadBy } from '../../history/tracked.js';
import { type History, lastBatchCommittedBy, type TableRecord } from '../../ledger/batches.js';
import { describe } from '../../ledger/describe.js';
import type { Lineage, LineageStep, SnapshotStep } from '../../ledger/report-lineages.js';
import { fillHoles } from '../../ledger/stored-sql.js';
import { uploadedRows } from '../../ledger/uploads.js';
import { secretNamesIn } from '../../project/secrets/markers.js';
import { secretsOf } from '../../project/secrets/secrets.js';
import { snapshotsReadBy } from '../lineage.js';
import type { Provenance } from '../read/provenance.js';
import { type ReportSession, withBaseTypes } from '../report-table.js';
import {
  incrementalModel,
  liveInput,
  missingHistory,
  missingSecret,
  type Obstacle,
  undeclaredRead,
  volatileFunction,
  withoutTrackingAdvice,
} from './obstacles.js';
import { findReplacements, type Replacement, replacementRows } from './replaced-histories.js';
import { defineModel, stepView, undeclaredReadsQuery } from './step-views.js';

/** The rows of all periods, once the setup of a {@link Rerun} has run. */
export const RERUN_ROWS: Sql = raw('pg_temp.annals_rerun');

/** One version's logic, set up over the data of another, in a transaction that is taken back. */
export interface Rerun {
  /** That of the logic's time. */
  readonly timezone: string;
  readonly settings: Settings;
  /** It ends under CANONICAL_SETTINGS. */
  readonly setup: readonly string[];
  /** The same without the values of secrets, for a plan. */
  readonly setupWithMarkers: readonly string[];
  readonly columns: readonly Column[];
  /** A query that runs the logic again, once the setup has run. */
  readonly result: Sql;
  readonly reads: readonly HistoryRead[];
  /** The inputs whose data is in another history than the logic read. They are not among `reads`. */
  readonly replacedInputs: readonly string[];
}

/** A snapshot or a tracked input, as a rerun reads it. */
export interface HistoryRead {
  /** Of its step in the lineage. */
  readonly index: number;
  /** It has the batch that the logic's own version read. */
  readonly step: SnapshotStep;
  readonly history: History;
  /** The batch that the rerun reads. */
  readonly batch: number;
  /** A statement after which the logic reads these versions. They have `ownColumns`, and the shape of `step.batch`. */
  define(versions: Sql): Sql;
}

export type RerunPlan = Rerun | { readonly obstacles: readonly Obstacle[] };

const EMPTY_UPLOAD = sha256('');

/**
 * The planner takes the rows that were current at a batch for 1 in 200, and would join them in loops that no index
 * serves. The cost that it gives to a loop which it cannot avoid would then start the compiler.
 */
const PLANNER_SETTINGS: Settings = { enable_nestloop: 'off', jit: 'off' };

const undeclaredReadsSchema = z.array(
  z.object({ step: z.number(), kind: z.enum(['relation', 'function']), name: z.string() }),
);

/** What a rerun needs to know of the version whose data it reads, which may be one that is about to be recorded. */
interface DataOf extends Pick<Provenance, 'lineage'> {
  readonly version: Pick<Provenance['version'], 'version'>;
  readonly batch: Pick<Provenance['batch'], 'number' | 'committedAt'>;
}

interface DataVersion extends DataOf {
  /** By table id, the last batch that each snapshot of the logic had when this version was recorded. */
  readonly knownThen: ReadonlyMap<string, number>;
  readonly replacements: ReadonlyMap<string, Replacement>;
}

export async function planRerun(
  { database, scope, project }: ReportSession,
  report: TableRecord,
  logic: Provenance,
  ofData: DataOf,
): Promise<RerunPlan> {
  const knownThen = new Map<string, number>();
  for (const [id, history] of logic.snapshots)
    knownThen.set(id, await lastBatchCommittedBy(database, history, ofData.batch.committedAt));
  const { lineage } = logic;
  if (!lineage || !ofData.lineage) {
    const { version } = (lineage ? ofData : logic).version;
    return {
      obstacles: [missingHistory(report.name, `Version ${version} was imported, so what made it is not known.`)],
    };
  }
  const replacements = await findReplacements(database, scope.id, lineage, ofData.lineage);
  const data = { ...ofData, knownThen, replacements };
  const steps = neededSteps(lineage);
  const declared = project.manifest.nodes[report.node];
  const obstacles = steps
    .flatMap(([, step]) => obstaclesOf(step, logic, data))
    .map((obstacle) => (declared?.kind === 'report' && declared.track ? withoutTrackingAdvice(obstacle) : obstacle));
  if (obstacles.length > 0) return { obstacles: [...new Map(obstacles.map((one) => [one.message, one])).values()] };

  const secrets = secretsOf(project);
  const definitions: { name: string; text: string }[] = [];
  const withMarkers = steps.flatMap(([index, step]) => defineStep(index, step, lineage, logic, data));
  for (const { name, text } of withMarkers) {
    const unset = secretNamesIn(text).find((variable) => !secrets.isSet(variable));
    if (unset !== undefined) return { obstacles: [missingSecret(name, unset)] };
    definitions.push({ name, text: await secrets.revealStored(text) });
  }
  const settings = { ...sessionSettings(lineage.timezone), ...PLANNER_SETTINGS };
  const result = sql`select * from ${stepView(lineage.steps.length - 1)}`;
  const description = await describe(database, {
    scope: scope.id,
    node: report.node,
    relation: report.relation,
    settings,
    statements: [...definitions.map(({ text }) => text), sql`create temp view annals_query as ${result}`.text],
    lookup: undeclaredReadsQuery(steps.filter(([, { type }]) => type === 'model').map(([index]) => index)).text,
  });
  if ('error' in description) {
    const name = definitions[description.error.statement]?.name ?? report.name;
    return {
      obstacles: [
        missingHistory(
          name,
          `The stored logic of ${name} does not run on that data: ${secrets.hide(description.error.message)}.`,
        ),
      ],
    };
  }
  const undeclared = undeclaredReadsSchema.parse(JSON.parse(description.lookup ?? '[]'));
  if (undeclared.length > 0)
    return { obstacles: undeclared.map((read) => undeclaredRead(lineage.steps[read.step]?.name ?? '', read)) };

  const setupOf = (defined: typeof definitions): string[] => [
    ...defined.map(({ text }) => text),
    sql`create temp table annals_rerun as ${result}`.text,
    sql`select annals.use_settings(${json(CANONICAL_SETTINGS)})`.text,
  ];
  const reads = steps.flatMap(([index, step]) => historyRead(index, step, lineage, logic, data) ?? []);
  return {
    timezone: lineage.timezone,
    settings,
    setup: setupOf(definitions),
    setupWithMarkers: setupOf(withMarkers),
    columns: withBaseTypes(description.query),
    result,
    reads,
    replacedInputs: [...snapshotsReadBy(lineage).values()].flatMap(({ table, name }) =>
      replacements.has(table) ? name : [],
    ),
  };
}

function historyRead(
  index: number,
  step: LineageStep,
  { timezone }: Lineage,
  logic: Provenance,
  data: DataVersion,
): HistoryRead | undefined {
  const history = step.type === 'snapshot' && !data.replacements.has(step.table) && logic.snapshots.get(step.table);
  if (!history) return undefined;
  const batch = dataBatch(step, logic, data);
  const define = (versions: Sql): Sql => sql`
    create or replace temp view ${stepView(index)} as
    ${asReadBy(history, versions, { logic: step.batch, data: batch }, timezone)}`;
  return { index, step, history, batch, define };
}

/** The batch of a snapshot that is the data of a version, for the step of some logic that reads it. */
function dataBatch(step: SnapshotStep, logic: Provenance, data: DataVersion): number {
  if (logic.batch.number === data.batch.number) return step.batch;
  const read = data.lineage && snapshotsReadBy(data.lineage).get(step.table);
  // That version's own logic did not read this snapshot: take what was known when it was recorded.
  return read?.batch ?? data.knownThen.get(step.table) ?? 0;
}

/** The inputs of an incremental model are left out: the model is an obstacle whatever they are. */
export function neededSteps({ steps }: Lineage): [number, LineageStep][] {
  const needed = new Set([steps.length - 1]);
  for (const index of needed) {
    const step = steps[index];
    if (step?.type === 'model' && !step.incremental) for (const input of Object.values(step.inputs)) needed.add(input);
  }
  return [...steps.entries()].filter(([index]) => needed.has(index));
}

function obstaclesOf(step: LineageStep, logic: Provenance, data: DataVersion): Obstacle[] {
  const { name } = step;
  if (step.type === 'live') return [liveInput(step.node, step.kind, name, step.untracked)];
  if (step.type === 'seed') {
    const isKept = step.upload === EMPTY_UPLOAD || logic.uploads.includes(step.upload);
    return isKept
      ? []
      : [missingHistory(name, `The rows of the seed ${name} were replaced before a report came to read them.`)];
  }
  if (step.type === 'model') {
    if (step.incremental) return [incrementalModel(name, step.untracked)];
    const text = logic.texts.get(step.sql);
    if (text === undefined) return [missingHistory(name, `The ledger has lost the SQL of ${name}.`)];
    return volatileFunction(
      name,
      fillHoles(text, () => 'input'),
    );
  }

  const history = logic.snapshots.get(step.table);
  if (history && data.replacements.has(step.table)) return [];
  const batch = history ? dataBatch(step, logic, data) : 0;
  const atThatTime = `when version ${data.version.version} was recorded`;
  if (!history || batch === 0) return [missingHistory(name, `The snapshot ${name} had no history ${atThatTime}.`)];
  if (Math.max(batch, step.batch) > history.last.number) {
    return [missingHistory(name, `The snapshot ${name} has lost its batches after ${history.last.number}.`)];
  }
  // A column that was not being captured reads as NULL, though the source may have had a value.
  const captured = batchOf(history, batch).columns.filter(isInQuery);
  const code = [...logic.texts.values()].map((text) => fillHoles(text, () => 'input').toLowerCase()).join('\n');
  const isNamed = (column: string): boolean =>
    code
      .split(column.toLowerCase())
      .some((after, index, all) => index > 0 && !/^\w/.test(after) && !/\w$/.test(all[index - 1] ?? ''));
  return batchOf(history, step.batch)
    .columns.filter(
      (column) => isInQuery(column) && !captured.some(({ id }) => id === column.id) && isNamed(column.name),
    )
    .map((column) =>
      missingHistory(name, `The logic reads ${name}.${column.name}, which was not being captured ${atThatTime}.`),
    );
}

function defineStep(
  index: number,
  step: LineageStep,
  lineage: Lineage,
  logic: Provenance,
  data: DataVersion,
): { name: string; text: string }[] {
  const { steps } = lineage;
  const ofThisStep = (statements: readonly Sql[]): { name: string; text: string }[] =>
    statements.map(({ text }) => ({ name: step.name, text }));

  if (step.type === 'seed') {
    const cells = step.columns.map(({ name, type }, at) => sql`(cells->>${at})::${raw(type)} as ${ident(name)}`);
    return ofThisStep([
      sql`create temp table ${stepView(index)} as select ${join(cells)} from ${uploadedRows(step.upload)} as uploaded`,
    ]);
  }
  if (step.type === 'snapshot') {
    const [history, replacement] = [logic.snapshots.get(step.table), data.replacements.get(step.table)];
    if (history && replacement) {
      const rows = replacementRows(replacement, batchOf(history, step.batch), lineage.timezone);
      return ofThisStep([sql`create temp view ${stepView(index)} as ${rows}`]);
    }
    const read = historyRead(index, step, lineage, logic, data);
    if (!read) return [];
    return ofThisStep([read.define(knownAt(read.history, read.batch, { shapeOf: step.batch, ownColumns: true }))]);
  }
  return step.type === 'live' ? [] : ofThisStep(defineModel(index, step, steps, logic));
}
