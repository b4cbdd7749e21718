/**
 * A splice adds an observation in the middle of a snapshot's history, or takes one out. `surroundings` says what is
 * known of the others. `dated-versions` finds the observations that began and ended each version, `events` lists what
 * each key went through, `replay` applies a run's rules to that in time order, and `rewrite` stores what differs.
 * `steps` puts these together.
 */
import { type Sql, sql } from '../../../database/sql.js';
import { hasZone } from '../../../history/conversions.js';
import { isTracked } from '../../../history/tracked.js';
import type { History, HistoryColumn } from '../../../ledger/batches.js';
import type { DescribedColumn } from '../../../ledger/describe.js';
import { countOfReadings } from '../../../ledger/observations.js';
import { expect, named, refuseIf, type Step } from '../../../ledger/steps.js';
import { clockAs } from '../../meta-columns.js';
import { columnTerm, earlierTerm, type Term } from '../../terms.js';
import type { Timeline } from '../observations.js';
import type { Comparison } from './comparison.js';
import { refuse, type Subject, type Surroundings, surroundingsOf } from './surroundings.js';

export interface Splice extends Subject, Surroundings {
  readonly action: 'add' | 'take out';
  readonly key: readonly Term[];
  readonly updatedAt: Term | undefined;
  /** The checked values that every observation has. */
  readonly compared: readonly Term[];
  /** The columns that only some observations have. */
  readonly varying: readonly Term[];
}

export function spliceOf(subject: Subject, described: readonly DescribedColumn[]): Splice {
  const { table, comparison } = subject;
  const action = subject.takenOut ? 'take out' : 'add';
  const { columns } = table.shape;
  const surroundings = surroundingsOf(subject);
  const { next, before, columnChanges } = surroundings;
  const termOf = (text: string): Term =>
    earlierTerm(text, columns, columns, described) ?? refuse(subject, `the table no longer has what ${text} needs.`);
  const rules = action === 'add' ? comparison : (next?.comparison ?? before ?? comparison);
  const everyone = [comparison, ...columnChanges.map((change) => change.comparison)];
  const isConstant = ({ id }: HistoryColumn): boolean => everyone.every(({ reads }) => reads.includes(id));
  const termsOf = (some: readonly HistoryColumn[]): Term[] => some.map((column) => columnTerm(column, described));
  return {
    ...subject,
    ...surroundings,
    action,
    key: comparison.key.map(termOf),
    updatedAt: comparison.updatedAt === null ? undefined : termOf(comparison.updatedAt),
    compared: [
      ...termsOf(table.dataColumns.filter((column) => isConstant(column) && rules.checks.includes(column.id))),
      ...rules.expressions.map(termOf).filter((term) => !isTracked(table.shape) || term.columns.every(isConstant)),
    ],
    varying: termsOf(table.dataColumns.filter((column) => !isConstant(column))),
  };
}

/** An observation's time as the versions are ordered by it. Versions that are dated by the clock hold its local time. */
export function timeOf({ table, updatedAt }: Splice, clock: string): Sql {
  return updatedAt ? sql`${clock}::timestamptz` : sql`${clockAs(table.timeType, clock)}::timestamptz`;
}

/** True if the observation checks a column that the one before it lacked, which every current row then takes. */
export function bringsColumns({ checks }: Comparison, before: Comparison | undefined): boolean {
  return before !== undefined && checks.some((id) => !before.reads.includes(id) || !before.checks.includes(id));
}

export function checkSplice(splice: Splice): Step[] {
  const { history, timeline, table, updatedAt, clock, next, refusal } = splice;
  const isRepeated = (time: string): Sql => {
    const local = (shift: string): Sql => sql`(${time}::timestamptz + ${shift}::interval)::timestamp`;
    return sql`(${local('-1 hour')} >= ${local('0')} or ${local('1 hour')} <= ${local('0')})`;
  };
  const repeatedHour = refuseIf(
    'would_guess',
    sql`
      select ${refusal('it or the next run falls in the hour that a change of clocks repeats, and versions hold only the local time.')}
      where ${isRepeated(clock)} or ${isRepeated(next?.clock ?? clock)}`,
  );
  return [
    ...expectSameReadings(history, timeline),
    ...named('check that local times have one order', updatedAt || hasZone(table.timeType) ? [] : repeatedHour),
  ];
}

/** A run that changes nothing leaves no batch, and yet what it saw counts. */
export function expectSameReadings(history: History, { all }: Timeline): Step[] {
  return named('check that no run came in between', expect(sql`${countOfReadings(history)} = ${all.length}`));
}
