import { z } from 'zod';
import type { Cell, Column } from '../../database/database.js';
import { CANONICAL_SETTINGS } from '../../database/settings.js';
import { ident, join, raw, type Sql, sql } from '../../database/sql.js';
import { FLOATS, isNumber } from '../../history/column-types.js';
import { widened } from '../../history/conversions.js';
import { HistoryTable } from '../../history/history-table.js';
import { readJson } from '../../ledger/json-queries.js';
import { cell, valueText } from '../digest.js';
import { type FloatFigures, floatFigures, noiseShare, roughText } from '../float-noise.js';
import type { ReportPeriod } from '../read/periods.js';
import type { Provenance, StoredVersion } from '../read/provenance.js';
import { rowsOf } from '../read/versions.js';
import { configOf } from '../report-table.js';
import { rerunRows, widenedForRerun } from './replay.js';
import type { Rerun } from './rerun.js';

type Cells = Readonly<Record<string, Cell>>;

/** Null where the old logic could not be replayed. */
type Cause = 'data' | 'logic' | 'both' | null;

export interface FigureChange {
  readonly key: Cells;
  readonly column: string;
  readonly from: Cell;
  readonly to: Cell;
  /** Of a number: `to` less `from`, and its two parts. A NULL or an absent row counts as 0. */
  readonly change: Cell;
  readonly data: Cell;
  readonly logic: Cell;
  readonly cause: Cause;
}

export interface RowChange {
  readonly key: Cells;
  readonly row: Cells;
  readonly cause: Cause;
}

export interface Figures {
  readonly changes: readonly FigureChange[];
  readonly added: readonly RowChange[];
  readonly removed: readonly RowChange[];
}

const text = z.string().nullable();
const causeSchema = z.enum(['data', 'logic', 'both']).nullable();

export const differenceSchema = z.object({
  before: z.array(text).nullable(),
  after: z.array(text).nullable(),
  cause: causeSchema,
  changes: z.array(z.object({ at: z.number(), change: text, data: text, logic: text, cause: causeSchema })),
});

/** Two versions of a period in one set of columns, whose types hold the values of both and of a rerun. */
export interface Comparison {
  readonly columns: readonly Column[];
  readonly floats: FloatFigures;
  readonly isKey: (column: Column) => boolean;
  /** Queries of the two versions' rows. */
  readonly before: Sql;
  readonly after: Sql;
}

export function comparisonOf(
  { report, period }: ReportPeriod,
  from: StoredVersion,
  to: StoredVersion,
  oldLogicOnNewData: Rerun | undefined,
): Comparison {
  const { rowKey, period: periodNames, timezone } = configOf(to.batch);
  const notCompared = [...periodNames, ...configOf(to.batch).ignore];
  const stored = HistoryTable.of(report).dataColumns.filter(
    ({ name }) => !notCompared.includes(name) || rowKey.includes(name),
  );
  const columns = widenedForRerun(stored, oldLogicOnNewData ?? { columns: [] });
  const floats = floatFigures(columns, new HistoryTable(report, to.batch).queryColumns, configOf(to.batch));
  const rowCount = Math.max(from.version.rows, to.version.rows);
  // Without a declared key, a row is known by all that is not a figure; a period's only row needs no name.
  const isKey = ({ name, type }: Column): boolean =>
    rowKey.length > 0 ? rowKey.includes(name) : rowCount > 1 && !isFigure(type);

  const versionRows = ({ version }: StoredVersion): Sql => {
    const converted = stored.map(({ name, type }, index) => {
      const value = widened(cell('stored', name), { from: type, to: columns[index]?.type ?? type, timezone });
      return sql`${value} as ${ident(name)}`;
    });
    return sql`select ${join(converted)} from (${rowsOf(report, period, version)}) as stored`;
  };
  return { columns, floats, isKey, before: versionRows(from), after: versionRows(to) };
}

/** How two versions differ. A change up to `oldLogicOnNewData` is due to data, and the rest to logic. */
export async function compareFigures(
  reportPeriod: ReportPeriod,
  from: Provenance,
  to: Provenance,
  oldLogicOnNewData: Rerun | undefined,
): Promise<Figures> {
  const { columns, floats, isKey, ...rows } = comparisonOf(reportPeriod, from, to, oldLogicOnNewData);
  const sides = [
    comparableRows('before', rows.before, columns, isKey, floats),
    comparableRows('after', rows.after, columns, isKey, floats),
    ...(oldLogicOnNewData
      ? [comparableRows('between', rerunRows(reportPeriod, oldLogicOnNewData, columns), columns, isKey, floats)]
      : []),
  ];
  const options = oldLogicOnNewData ?? { settings: CANONICAL_SETTINGS };
  const differences = await readJson(
    reportPeriod.session.database,
    differencesQuery(sides, Boolean(oldLogicOnNewData), isSameCell(columns, floats)),
    differenceSchema,
    options,
  );
  return figuresOf(differences, columns, isKey);
}

/** The rows of {@link differencesQuery}, by their columns' names. */
export function figuresOf(
  differences: readonly z.infer<typeof differenceSchema>[],
  columns: readonly Column[],
  isKey: (column: Column) => boolean,
): Figures {
  const cellsOf = (values: readonly Cell[], wanted: (column: Column) => boolean): Cells =>
    Object.fromEntries(
      columns.flatMap((column, index) => (wanted(column) ? [[column.name, values[index] ?? null]] : [])),
    );
  const rowChange = (values: readonly Cell[], cause: Cause): RowChange => ({
    key: cellsOf(values, isKey),
    row: cellsOf(values, () => true),
    cause,
  });
  return {
    changes: differences.flatMap(({ before, after, changes }) =>
      changes.map(({ at, ...parts }) => ({
        key: cellsOf(after ?? [], isKey),
        column: columns[at]?.name ?? '',
        from: before?.[at] ?? null,
        to: after?.[at] ?? null,
        ...parts,
      })),
    ),
    added: differences.flatMap(({ before, after, cause }) => (after && !before ? rowChange(after, cause) : [])),
    removed: differences.flatMap(({ before, after, cause }) => (before && !after ? rowChange(before, cause) : [])),
  };
}

export function isFigure(type: string): boolean {
  return isNumber(type) || type === 'money';
}

/** A figure as an exact decimal. A float goes through its text, since its cast would round it. */
export function decimalOf(value: Sql, type: string): Sql {
  return FLOATS.includes(type) ? sql`${value}::text::numeric` : sql`${value}::numeric`;
}

/** Rows of any columns as arrays: their text, their text to compare by, and their decimal value. */
export function comparableRows(
  name: string,
  rows: Sql,
  columns: readonly Column[],
  isKey: (column: Column) => boolean,
  floats: FloatFigures,
): Sql {
  const each = (wanted: readonly Column[], spell: (value: Sql, type: string) => Sql): Sql =>
    sql`array[${join(wanted.map((column) => spell(cell('side', column.name), column.type)))}]`;
  const decimal = (value: Sql, type: string): Sql =>
    isFigure(type) ? sql`coalesce(${decimalOf(value, type)}, 0)` : sql`null`;
  const keys = columns.filter(isKey);
  const rough = columns.map(({ name, type }) => {
    const float = floats.get(name);
    return float ? roughText(cell('side', name), float) : valueText(cell('side', name), type);
  });
  return sql`
    select ${name} as side,
      ${each(keys, valueText)}::text[] as key,
      ${each(keys, decimal)}::numeric[] as key_figures,
      ${each(columns, (value) => sql`${value}::text`)}::text[] as cells,
      ${each(columns, valueText)}::text[] as compared,
      array[${join(rough)}]::text[] as rough,
      ${each(columns, decimal)}::numeric[] as figures
    from (${rows}) as side`;
}

/** Whether two rows, each named by its alias, have the same value in the column `at`. */
type CellTest = (one: string, other: string) => Sql;

export function isSameCell(columns: readonly Column[], floats: FloatFigures): CellTest {
  return (one, other) => {
    const [left, right] = [raw(`${one}.compared[at]`), raw(`${other}.compared[at]`)];
    const isEqual = sql`${left} is not distinct from ${right}`;
    const ofFloats = columns.flatMap(({ name }, index) => {
      const type = floats.get(name);
      return type
        ? sql`when ${index + 1} then annals.is_float_noise(${left}::float8, ${right}::float8, ${noiseShare(type)})`
        : [];
    });
    return ofFloats.length > 0 ? sql`(case at ${join(ofFloats, ' ')} else ${isEqual} end)` : sql`(${isEqual})`;
  };
}

export function differencesQuery(sides: readonly Sql[], isSplit: boolean, isSame: CellTest): Sql {
  return sql`
    with sides as (${join(sides, ' union all ')}),
    -- Rows that share a key cannot be paired, so each is known by all its values.
    repeated_keys as (select distinct key from sides where side <> 'between' group by side, key having count(*) > 1),
    named as (
      select sides.*, case
        when repeated_keys.key is null then key::text
        else rough::text || row_number() over (partition by side, rough order by figures)
      end as name
      from sides left join repeated_keys using (key)
    ),
    between_rows as (
      select name, count(*) as copies, min(compared) as compared, min(figures) as figures
      from named where side = 'between' group by name
    ),
    paired as (
      select coalesce(after.key, before.key) as key, coalesce(after.key_figures, before.key_figures) as key_figures, name,
        before.cells as before, after.cells as after,
        case
          when not ${isSplit} then null
          when (middle.name is null) = (after.name is null) then 'data'
          else 'logic'
        end as cause,
        array(
          select jsonb_build_object(
            'at', at - 1,
            'change', (after.figures[at] - before.figures[at])::text,
            'data', (figure - before.figures[at])::text,
            'logic', (after.figures[at] - figure)::text,
            'cause', case
              when not is_known then null
              when middle.name is null then 'both'
              when ${isSame('middle', 'after')} then 'data'
              when ${isSame('middle', 'before')} then 'logic'
              else 'both'
            end
          )
          from generate_subscripts(after.compared, 1) as at,
            lateral (select ${isSplit} and coalesce(middle.copies, 1) = 1 as is_known) as known,
            lateral (
              select case
                when not is_known then null
                when middle.name is not null and ${isSame('middle', 'after')} then after.figures[at]
                when middle.name is not null and ${isSame('middle', 'before')} then before.figures[at]
                else coalesce(middle.figures[at], 0)
              end as figure
            ) as middle_figure
          where before.name is not null and not ${isSame('after', 'before')}
          order by at
        ) as changes
      from (select * from named where side = 'before') as before
      full join (select * from named where side = 'after') as after using (name)
      left join between_rows as middle using (name)
      where before.compared is distinct from after.compared
    )
    select jsonb_build_object('before', before, 'after', after, 'cause', cause, 'changes', changes)
    from paired
    order by key_figures, key, name`;
}
