import { z } from 'zod';
import type { Cell } from '../../../database/database.js';
import { join, sql } from '../../../database/sql.js';
import { readJson } from '../../../ledger/json-queries.js';
import type { Version } from '../../../ledger/report-versions.js';
import { cell } from '../../../reports/digest.js';
import { headlineFigures } from '../../../reports/read/restated.js';
import { rowsOf } from '../../../reports/read/versions.js';
import { decimalOf, isFigure } from '../../../reports/replay/figures.js';
import { columnsNamed } from '../../../reports/report-table.js';
import type { OpenPeriod } from './open-period.js';

/** A headline figure, with its exact total in each version that was asked for. */
export interface Total {
  readonly name: string;
  /** 0 for a version without rows, and null for one that has no value in the column. */
  of(version: Version): Cell;
}

const sumsSchema = z.tuple([z.number(), z.array(z.string().nullable())]);

export async function readTotals(
  { session, report, period, options }: OpenPeriod,
  versions: readonly Version[],
): Promise<Total[]> {
  const names = headlineFigures(report, Math.max(...versions.map(({ rows }) => rows)));
  const figures = columnsNamed(report.last, names).filter(({ type }) => isFigure(type));
  if (figures.length === 0 || versions.length === 0) return [];
  const sums = join(figures.map(({ name, type }) => sql`sum(${decimalOf(cell('stored', name), type)})::text`));
  const each = versions.map(
    (version) =>
      sql`select jsonb_build_array(${version.version}, array[${sums}]) from (${rowsOf(report, period, version)}) as stored`,
  );
  const byVersion = new Map(await readJson(session.database, join(each, ' union all '), sumsSchema, options));
  return figures.map(({ name }, index) => ({
    name,
    of: ({ version, rows }) => (rows === 0 ? '0' : (byVersion.get(version)?.[index] ?? null)),
  }));
}
