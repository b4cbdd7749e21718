/** The figures that stand for a period in a list. */
import { z } from 'zod';
import type { Cell, Database } from '../../../database/database.js';
import { join, json, qualified, sql } from '../../../database/sql.js';
import type { TableRecord } from '../../../ledger/batches.js';
import { readJson } from '../../../ledger/json-queries.js';
import { cell } from '../../../reports/digest.js';
import { headlineFigures } from '../../../reports/read/restated.js';
import { decimalOf, isFigure } from '../../../reports/replay/figures.js';
import { columnsNamed } from '../../../reports/report-table.js';
import { pageOptions } from '../../frame/page.js';
import type { Standing } from './standings.js';

export interface Headlines {
  readonly names: readonly string[];
  /** By period id, the total of each figure in the latest version. */
  readonly totals: ReadonlyMap<string, readonly Cell[]>;
}

const totalsSchema = z.tuple([z.string(), z.array(z.string().nullable())]);

/** `all` decides which figures there are, so that every page of a list has the same. It adds up at most `mostRows`. */
export async function readHeadlines(
  database: Database,
  report: TableRecord,
  { all, shown, mostRows }: { all: readonly Standing[]; shown: readonly Standing[]; mostRows: number },
): Promise<Headlines> {
  const largest = all.reduce((most, { rows }) => Math.max(most, rows), 0);
  const figures = columnsNamed(report.last, headlineFigures(report, largest)).filter(({ type }) => isFigure(type));
  if (figures.length === 0) return { names: [], totals: new Map() };

  let rowsSoFar = 0;
  const summed = shown.filter(({ rows }) => {
    rowsSoFar += rows;
    return rowsSoFar <= mostRows;
  });
  const sums = figures.map(
    ({ name, type }) => sql`case when count(*) = 0 then 0 else sum(${decimalOf(cell('stored', name), type)}) end::text`,
  );
  const totalsOf = (periods: readonly Standing[]): Promise<z.infer<typeof totalsSchema>[]> => {
    const query = sql`
      select jsonb_build_array(wanted.id, (
        select array[${join(sums)}] from ${qualified(report.relation)} as stored
        where (stored.annals_period, stored.annals_version) = (wanted.id, wanted.latest)
      ))
      from jsonb_to_recordset(${json(periods.map(({ id, latest }) => ({ id, latest })))}) as wanted(id text, latest integer)`;
    return readJson(database, query, totalsSchema, pageOptions('UTC'));
  };
  // PostgreSQL gives this query no parallel workers, so two connections share the periods.
  const halves = [0, 1].map((half) => summed.filter((_, index) => index % 2 === half));
  const totals = await Promise.all(halves.filter((half) => half.length > 0).map(totalsOf));
  return { names: figures.map(({ name }) => name), totals: new Map(totals.flat()) };
}
