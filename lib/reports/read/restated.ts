/** Which approved periods were restated, by how much, and whether that is material. `materiality` has the rule. */
import { z } from 'zod';
import type { Database } from '../../database/database.js';
import { type Sql, sql } from '../../database/sql.js';
import { HistoryTable } from '../../history/history-table.js';
import type { TableRecord } from '../../ledger/batches.js';
import { readJson } from '../../ledger/json-queries.js';
import { keepComparisons, pairsQuery } from '../../ledger/report-comparisons.js';
import { named, run, type Step, when } from '../../ledger/steps.js';
import { configOf } from '../report-table.js';
import { comparisonOfPair, comparisonSetup, measuredColumns } from './compare-versions.js';
import { withMateriality } from './materiality.js';

/** Exact decimals. `approved` and `latest` are totals, and `moved` is the larger of the rows' rises and falls. */
const amountsSchema = z.object({ approved: z.string(), latest: z.string(), change: z.string(), moved: z.string() });

const rowSchema = z.object({
  period: z.string(),
  approved_version: z.number(),
  version: z.number(),
  most_rows: z.number(),
  material: z.boolean(),
  reached: z.array(z.string()),
  comparison: z.object({
    added: z.number(),
    removed: z.number(),
    changed: z.number(),
    textChanged: z.number(),
    numbers: z.record(z.string(), amountsSchema),
  }),
});

/** How a period's latest version differs from its approved one. */
export interface Restatement {
  readonly approvedVersion: number;
  readonly version: number;
  /** It needs attention. Without `materiality`, every restatement does. */
  readonly material: boolean;
  /** The columns that moved by their threshold or more. One without a threshold is here if it moved at all. */
  readonly reached: readonly string[];
  /** `textChanged` counts those of the changed rows in which something other than a number changed. */
  readonly rows: Readonly<Record<'added' | 'removed' | 'changed' | 'textChanged', number>>;
  /** Of {@link headlineFigures}. */
  readonly figures: readonly (z.infer<typeof amountsSchema> & { readonly column: string })[];
}

/**
 * The columns whose totals may stand for versions of at most `mostRows` rows: the report's `figures`. Without those it
 * is every number of a single row, since nothing is then added up, and otherwise none.
 */
export function headlineFigures(report: TableRecord, mostRows: number): string[] {
  const { figures } = configOf(report.last);
  if (figures.length > 0 || mostRows > 1) return figures;
  return measuredColumns(HistoryTable.of(report)).numbers.map(({ name }) => name);
}

/** By the id of each period whose latest version has other figures than the approved one. It writes nothing. */
export async function readRestatements(
  database: Database,
  report: TableRecord,
  periodId?: string,
): Promise<Map<string, Restatement>> {
  const query = sql`select to_jsonb(restated) from (${restatementsQuery(HistoryTable.of(report), periodId)}) as restated`;
  const rows = await readJson(database, query, rowSchema);
  return new Map(
    rows.map(({ period, material, reached, comparison: { numbers, ...counts }, ...row }) => {
      const figures = headlineFigures(report, row.most_rows).flatMap((column) => {
        const amounts = numbers[column];
        return amounts ? { column, ...amounts } : [];
      });
      const versions = { approvedVersion: row.approved_version, version: row.version };
      return [period, { ...versions, material, reached, rows: counts, figures }];
    }),
  );
}

/** A query of each restated `period`, with `approved_version`, `version`, `most_rows`, `comparison`, `reached` and `material`. */
export function restatementsQuery(table: HistoryTable, periodId?: string): Sql {
  const pairs = sql`
    select period, approved_version, version, most_rows, ${keptOrElse(comparisonOfPair(table))} as comparison
    from (${pairsQuery(comparisonSetup(table))} offset 0) as pair
    where ${periodId === undefined ? sql`true` : sql`period = ${periodId}`}
    offset 0`;
  return judged(table, pairs);
}

/** The same of the comparisons that are kept, which are all of them after {@link keepComparisonsSteps}. */
export function keptRestatementsQuery(table: HistoryTable): Sql {
  return judged(
    table,
    sql`select period, approved_version, version, most_rows, kept as comparison from (${pairsQuery(comparisonSetup(table))}) as pair`,
  );
}

export function keepComparisonsSteps(table: HistoryTable): Step[] {
  const setup = comparisonSetup(table);
  const isLacking = sql`exists (select from (${pairsQuery(setup)}) as pair where kept is null)`;
  return named(
    'compare the approved versions with the latest',
    when(isLacking, [run(keepComparisons(setup, comparisonOfPair(table)))]),
  );
}

/**
 * As `coalesce(kept, comparison)`. The planner would count the comparison's cost although it is hardly ever run, and JIT
 * would then compile for seconds at each read of the view, which cannot turn it off. Of a limit, it counts only a share.
 */
function keptOrElse(comparison: Sql): Sql {
  return sql`(
    select pair.kept from (select generate_series(1, 1000000)) as repeats where pair.kept is not null
    union all
    (select ${comparison} offset 0)
    limit 1
  )`;
}

function judged(table: HistoryTable, pairs: Sql): Sql {
  const differing = sql`select * from (${pairs}) as pairs where comparison <> 'false'`;
  return withMateriality(differing, measuredColumns(table), configOf(table.shape));
}
