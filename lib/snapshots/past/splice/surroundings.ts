/** What the ledger knows of the observations around a splice, and where that is not enough to be exact. */
import { AnnalsError } from '../../../errors.js';
import type { HistoryTable } from '../../../history/history-table.js';
import type { History, Shape } from '../../../ledger/batches.js';
import type { SnapshotNode } from '../../../project/manifest.js';
import { isLateExtract, type Observation, type Timeline } from '../observations.js';
import { type Comparison, comparisonOf, otherMatching, uncheckedColumns } from './comparison.js';

/** An observation that is held against the changed history again, with what the table says that it saw. */
export interface Revisit {
  readonly runId: string;
  readonly clock: string;
  readonly comparison: Comparison;
  /** Why it may have seen something else where it left a version as it was. */
  readonly doubtOfRow: string | undefined;
  /** Why it may have seen a key that the table lacked at the time. */
  readonly doubtOfAbsence: string | undefined;
}

export interface Surroundings {
  readonly previous: Observation | undefined;
  readonly next: Revisit | undefined;
  /** The first observation, and each that read or checked other columns than the one before. */
  readonly columnChanges: readonly Revisit[];
  readonly before: Comparison | undefined;
  /** Why the table does not tell what each later observation saw, for any key. */
  readonly unknown: string | undefined;
}

export interface Subject {
  readonly node: SnapshotNode;
  readonly history: History;
  readonly timeline: Timeline;
  /** In the shape that the splice gives it. */
  readonly table: HistoryTable;
  /** The time of the observation that is added or taken out, and how it compares. */
  readonly clock: string;
  readonly comparison: Comparison;
  /** Nothing when one is added. */
  readonly takenOut?: Observation;
  /** The refusal for a reason. */
  readonly refusal: (reason: string) => string;
}

export function surroundingsOf(subject: Subject): Surroundings {
  const { table, clock, comparison, timeline, takenOut } = subject;
  const others = timeline.standing.filter((one) => one !== takenOut);
  const known = new Map<Shape['config'], Comparison>();
  const compared = ({ shape }: Observation): Comparison => {
    const found = known.get(shape.config) ?? comparisonOf(shape, table.shape);
    known.set(shape.config, found);
    return found;
  };
  const previous = others.findLast((one) => one.clock <= clock);
  const later = others.filter((one) => one.clock > clock);
  const unknown = unknownObservations(subject) ?? unknownTransactions(subject, later[0]);

  for (const one of unknown ? others : [...(previous ? [previous] : []), ...later]) {
    const setting = otherMatching(comparison, compared(one));
    if (setting) refuse(subject, `${nameOf(one)} had another ${setting}.`);
  }

  const revisit = (one: Observation): Revisit => revisitOf(subject, one, compared(one));
  const columnsOf = (one: Observation | undefined): string =>
    one ? `${compared(one).reads} ${compared(one).checks}` : '';
  return {
    previous,
    next: later[0] && revisit(later[0]),
    columnChanges: others.filter((one, index) => columnsOf(one) !== columnsOf(others[index - 1])).map(revisit),
    before: previous && compared(previous),
    unknown,
  };
}

export function refuse({ refusal }: Pick<Subject, 'refusal'>, reason: string): never {
  throw new AnnalsError('would_guess', refusal(reason));
}

export function nameOf({ isExtract, clock }: Pick<Observation, 'isExtract' | 'clock'>): string {
  return `the ${isExtract ? 'extract' : 'run'} of ${shortTime(clock)}`;
}

export function shortTime(clock: string): string {
  return clock.replace(/\.\d+Z$/, 'Z');
}

function unknownObservations({ node, timeline, clock }: Subject): string | undefined {
  const recorded = new Set(timeline.all.map(({ runId }) => runId));
  const later = timeline.batches.filter(
    (batch) => batch.clock > clock && batch.changedRows && !timeline.takenBack.includes(batch.number),
  );
  if (later.some(({ kind }) => kind === 'adopted')) return 'dbt wrote later history, and left no record of its runs';
  if (later.some(({ kind }) => kind === 'repair')) return 'a repair has moved later versions';
  if (later.some(({ kind, runId }) => kind === 'run' && !recorded.has(runId))) {
    return 'the ledger has lost the record of a later run';
  }
  if (node.snapshot.onDuplicateKey !== 'history') return undefined;
  return 'under on_duplicate_key: history, the table does not tell which rows of the log a later run saw';
}

/** Where versions are dated by `updated_at`, the table does not hold the times of the captured transactions. */
function unknownTransactions({ comparison, takenOut }: Subject, next: Observation | undefined): string | undefined {
  if (takenOut || !next?.isCaptured || comparison.updatedAt === null) return undefined;
  return `it falls among the transactions that ${nameOf(next)} captured`;
}

function revisitOf({ node, table, timeline }: Subject, observation: Observation, comparison: Comparison): Revisit {
  const { runId, clock, warnings, isPartial, isExtract } = observation;
  const name = nameOf(observation);
  const unchecked = uncheckedColumns(comparison, table.dataColumns);
  // A run names an ignored change only once, and a late extract also warns for the runs after it.
  const hidesRows = timeline.all.some(
    (one) =>
      one.clock <= clock &&
      (one.warnings.includes('changes_ignored') ||
        (one.warnings.includes('updated_at_backwards') && (one === observation || isLateExtract(one)))),
  );

  const firstOf = (...doubts: (string | false)[]): string | undefined => doubts.find((doubt) => doubt !== false);
  const doubtOfAbsence = firstOf(
    (isPartial ?? (node.snapshot.watermark !== undefined && !isExtract)) &&
      `${name} read only the rows past its watermark`,
    warnings.includes('duplicate_key') && `${name} skipped duplicate keys`,
  );
  const doubtOfRow = firstOf(
    doubtOfAbsence ?? false,
    comparison.hardDeletes === 'ignore' && `with hard_deletes: ignore, it is not known whether ${name} saw them`,
    unchecked.length > 0 &&
      comparison.strategy === 'check' &&
      `${name} did not keep what it saw in the unchecked columns (${unchecked.join(', ')})`,
    unchecked.length > 0 && hidesRows && `${name} may have passed over rows whose updated_at had not moved forward`,
  );
  return { runId, clock, comparison, doubtOfRow, doubtOfAbsence };
}
