import { z } from 'zod';
import type { Cell, Column } from '../../database/database.js';
import { join, raw, type Sql, sql } from '../../database/sql.js';
import { HistoryTable } from '../../history/history-table.js';
import { readJson } from '../../ledger/json-queries.js';
import type { Version } from '../../ledger/report-versions.js';
import { cell, valueText } from '../../reports/digest.js';
import type { ReportPeriod } from '../../reports/read/periods.js';
import { decimalOf, isFigure } from '../../reports/replay/figures.js';
import { configOf } from '../../reports/report-table.js';
import { type Excerpt, excerpt } from '../excerpt.js';
import { LIMITS } from '../limits.js';

/** By version number, a value for each figure. A version that lacks the row is absent. */
export type FiguresByVersion = ReadonlyMap<number, readonly Cell[]>;

export interface Series {
  /** The names of the numeric columns. */
  readonly figures: Excerpt<string>;
  readonly keyNames: readonly string[];
  readonly sums: FiguresByVersion;
  /** Those that moved most. Absent where there is only one row, or there are too many to rank. */
  readonly rows?: Excerpt<{ readonly key: readonly Cell[]; readonly byVersion: FiguresByVersion }>;
}

const cells = z.array(z.string().nullable());
const versionFiguresSchema = z.tuple([z.number(), cells]);
const rowSchema = z.object({ key: cells, byVersion: z.array(versionFiguresSchema), total: z.number() });

/** The figures of some versions of a period. Sums are taken in the database, as exact decimals. */
export async function readSeries(reportPeriod: ReportPeriod, versions: readonly Version[]): Promise<Series> {
  const { period, rowKey, ignore } = configOf(reportPeriod.report.last);
  const table = HistoryTable.of(reportPeriod.report);
  const columns = table.dataColumns;
  const values = columns.filter(({ name }) => ![...period, ...rowKey, ...ignore].includes(name));
  const keys =
    rowKey.length > 0
      ? columns.filter(({ name }) => rowKey.includes(name))
      : values.filter(({ type }) => !isFigure(type));
  const figures = excerpt(
    values.filter(({ type }) => isFigure(type)),
    LIMITS.chartedFigures,
  );
  const largest = Math.max(...versions.map(({ rows }) => rows));
  const hasRows = figures.total > 0 && keys.length > 0 && largest > 1 && largest <= LIMITS.comparedRows;

  const stored = sql`
    ${table.name} as stored
    where annals_period = ${reportPeriod.period.id} and annals_version in (${join(versions.map(({ version }) => sql`${version}`))})`;
  const sums = figures.shown.map(({ name, type }) => sql`sum(${decimalOf(cell('stored', name), type)})`);
  const summed = sql`
    select jsonb_build_array(annals_version, array[${join(sums)}]::text[]) from ${stored} group by annals_version`;
  return {
    figures: { ...figures, shown: figures.shown.map(({ name }) => name) },
    keyNames: keys.map(({ name }) => name),
    sums: new Map(await readJson(reportPeriod.session.database, summed, versionFiguresSchema)),
    ...(hasRows ? { rows: await readRows(reportPeriod, stored, keys, sums, versions.length) } : {}),
  };
}

async function readRows(
  { session }: ReportPeriod,
  stored: Sql,
  keys: readonly Column[],
  sums: readonly Sql[],
  versionCount: number,
): Promise<NonNullable<Series['rows']>> {
  const key = join(keys.map(({ name, type }) => valueText(cell('stored', name), type)));
  const spans = sums.map((_, index) => {
    const figure = raw(`coalesce(figures[${index + 1}], 0)`);
    return sql`
      case when count(*) < ${versionCount} then max(abs(${figure})) else max(${figure}) - min(${figure}) end desc`;
  });
  const query = sql`
    with sums as materialized (
      select array[${key}] collate "C" as key, annals_version as version, array[${join(sums)}] as figures
      from ${stored}
      group by 1, 2
    ),
    moved as (select key, count(*) over () as total from sums group by key order by ${join(spans)}, key limit ${LIMITS.chartedRows})
    select jsonb_build_object('key', key, 'total', total, 'byVersion', jsonb_agg(jsonb_build_array(version, figures::text[])))
    from moved
    join sums using (key)
    group by key, total`;
  const rows = await readJson(session.database, query, rowSchema);
  const inReadingOrder = new Intl.Collator('en', { numeric: true });
  return {
    shown: rows
      .map((row) => ({ key: row.key, byVersion: new Map(row.byVersion) }))
      .sort((one, other) => inReadingOrder.compare(one.key.join(), other.key.join())),
    total: rows[0]?.total ?? 0,
  };
}
