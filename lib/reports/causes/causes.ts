/**
 * Finds the input rows that moved a period. The changed rows are applied to the old data in a fixed order, and the old
 * logic is run between them, so the effects add up to the data's part. `changed-inputs` and `changed-rows` set that up,
 * `search` chooses the states, `states` runs and compares them, and `idle-columns` trims each cause.
 */
import type { Cell } from '../../database/database.js';
import { ident, join, sql } from '../../database/sql.js';
import type { ReportPeriod } from '../read/periods.js';
import type { Comparison } from '../replay/figures.js';
import type { Rerun } from '../replay/rerun.js';
import { configOf } from '../report-table.js';
import { Budget, type SearchControls } from './budget.js';
import { type ChangedInput, findChangedInputs } from './changed-inputs.js';
import { type ChangedRow, readChangedRows, stageChangedRows } from './changed-rows.js';
import { withoutIdleColumns } from './idle-columns.js';
import { type Range, rowsIn, type Steps, searchSteps } from './search.js';
import { type CauseRange, type Effect, STORED, States } from './states.js';

type Key = Readonly<Record<string, Cell>>;

export interface Cause {
  /** A snapshot, or a tracked input. */
  readonly input: string;
  /** Null unless the cause is one row, and empty for a row of an input that has no key. */
  readonly key: Key | null;
  /**
   * `joined`: rows between which the logic fails. `group`: the rows of an input that the budget left no reruns for.
   * `retyped`: columns got other types. `replaced`: the two versions read the input in different histories, as before
   * and after annals took a snapshot over from dbt, so its rows are not compared.
   */
  readonly change: 'added' | 'changed' | 'removed' | 'joined' | 'group' | 'retyped' | 'replaced';
  readonly rows: number;
  /** Its place in the order in which the changes were applied. Where rows interact, their shares depend on it. */
  readonly order: number;
  /** Those that had a part in the effects. Of `retyped`, `from` and `to` are types. */
  readonly columns: readonly { readonly column: string; readonly from: Cell; readonly to: Cell }[];
  /** Of `joined`: the row with which the logic starts to fail, and the one with which it runs again. */
  readonly ends?: readonly { readonly input: string; readonly key: Key }[];
  readonly effects: readonly Effect[];
}

export interface Search {
  /** Of all inputs and periods. */
  readonly changedRows: number;
  readonly reruns: number;
  /** False if rows whose effects cancel each other may be missing. */
  readonly rowByRow: boolean;
  /** The budget ended. There may be groups, and causes that lack their columns. */
  readonly pastBudget: boolean;
}

export interface Causes {
  /** The one with the largest effect first. */
  readonly causes: readonly Cause[];
  /** Null if there was none, since the logic cannot be replayed or no input has other data. */
  readonly search: Search | null;
}

export const NO_CAUSES: Causes = { causes: [], search: null };

/** The rerun's setup must have run, in a transaction that is rolled back afterwards. */
export async function findCauses(
  reportPeriod: ReportPeriod,
  rerun: Rerun,
  comparison: Comparison,
  controls: SearchControls,
): Promise<Causes> {
  const compared = [...configOf(reportPeriod.report.last).period, ...comparison.columns.map(({ name }) => name)];
  const selected = rerun.columns.filter(({ name }) => compared.includes(name)).map(({ name }) => ident(name));
  const figures = sql`select ${join(selected)} from (${rerun.result}) as rerun`;
  const inputs = await findChangedInputs(reportPeriod.session, rerun, figures);
  const segments = await stageChangedRows(reportPeriod, rerun, inputs);
  const last = segments.at(-1)?.to ?? 0;

  const budget = new Budget(controls, last);
  const states = new States(reportPeriod, rerun, comparison, budget.count);
  await states.begin(last);
  const retyped = inputs.filter((input) => input.retyped.length > 0);
  if (retyped.length + rerun.replacedInputs.length > 0 && last > 0) await states.split({ from: STORED, to: last }, 0);
  const { moving, isRowByRow } = await searchSteps(await states.rangeOf(0, last), segments, {
    split: (range, at) => states.split(range, at),
    canAfford: (count) => budget.allows(count, 'rows'),
    get made() {
      return budget.reruns;
    },
  });

  const rows = await readChangedRows(
    reportPeriod,
    inputs,
    moving.flatMap(({ from, to }) => [from + 1, to]),
  );
  const ranges = [{ cause: 0, from: STORED, to: 0 }, ...causeRanges(moving, rows)];
  const effects = await states.effectsOf(ranges, last);

  let pastBudget = moving.some(isGroup);
  const single = new Set(moving.filter((range) => rowsIn(range) === 1).map(({ to }) => to));
  const trimmed = await withoutIdleColumns(
    [...effects.keys()].flatMap((order) => (single.has(order) ? (rows.get(order) ?? []) : [])),
    async (edits, state) => {
      if (budget.allows(1, 'columns')) return states.isSameAfter(edits, state);
      pastBudget = true;
      return undefined;
    },
  );

  const describe = (order: number): Omit<Cause, 'order' | 'effects'> => {
    const row = trimmed.find(({ position }) => position === order);
    if (row) return ofRow(row);
    if (order === 0 && rerun.replacedInputs.length > 0) {
      const input = [...rerun.replacedInputs, ...retyped.map(({ name }) => name)].join(', ');
      return { input, key: null, change: 'replaced', rows: 0, columns: [] };
    }
    if (order === 0) return ofTypes(retyped.length > 0 ? retyped : inputs);
    const own = ranges.filter(({ cause }) => cause === order);
    const ends = [order, own[0]?.to].flatMap((position) => rows.get(position ?? 0) ?? []);
    return ofSeveral(ends, own, moving.find(({ from }) => from + 1 === order)?.isJoined === true);
  };
  return {
    causes: [...effects].map(([order, ofCause]) => ({ ...describe(order), order, effects: ofCause })),
    search: { changedRows: last, reruns: budget.reruns, rowByRow: isRowByRow, pastBudget },
  };
}

function isGroup(range: Steps['moving'][number]): boolean {
  return rowsIn(range) > 1 && !range.isJoined;
}

/** A cause is known by the position of its first row. All that is left of an input makes one group. */
function causeRanges(moving: Steps['moving'], rows: ReadonlyMap<number, ChangedRow>): CauseRange[] {
  const inputOf = ({ to }: Range): ChangedInput | undefined => rows.get(to)?.input;
  return moving.map((range) => {
    const first = isGroup(range) ? moving.find((one) => isGroup(one) && inputOf(one) === inputOf(range)) : range;
    return { cause: (first ?? range).from + 1, from: range.from, to: range.to };
  });
}

function ofRow({ input, key, change, columns }: ChangedRow): Omit<Cause, 'order' | 'effects'> {
  const values = columns.map(({ column, from, to }) => ({ column: column.laterName, from, to }));
  return { input: input.name, key, change, rows: 1, columns: values };
}

function ofTypes(inputs: readonly ChangedInput[]): Omit<Cause, 'order' | 'effects'> {
  const columns = inputs.flatMap(({ retyped }) => retyped);
  return { input: inputs.map(({ name }) => name).join(', '), key: null, change: 'retyped', rows: 0, columns };
}

function ofSeveral(
  ends: readonly ChangedRow[],
  ranges: readonly CauseRange[],
  isJoined: boolean,
): Omit<Cause, 'order' | 'effects'> {
  return {
    input: [...new Set(ends.map(({ input }) => input.name))].join(', '),
    key: null,
    change: isJoined ? 'joined' : 'group',
    rows: ranges.reduce((sum, range) => sum + rowsIn(range), 0),
    columns: [],
    ...(isJoined && { ends: ends.map(({ input, key }) => ({ input: input.name, key })) }),
  };
}
