/** How each approved version differs from its period's latest. Runs keep the answers, so that readers compare no rows. */
import { type Sql, sql } from '../database/sql.js';
import { approvedVersionsQuery, latestVersionsQuery, versionsQuery } from './report-versions.js';
import { run, type Step } from './steps.js';

/** The comparisons of one report. `setup` changes with all that decides how rows are compared. */
export interface ComparisonSetup {
  readonly tableId: string;
  readonly setup: string;
}

/**
 * A query of each `period` whose latest `version` is not the `approved_version`. `most_rows` is of the larger one, and
 * `kept` is their comparison, or NULL.
 */
export function pairsQuery({ tableId, setup }: ComparisonSetup): Sql {
  return sql`
    select period, approved.version as approved_version, latest.version,
      greatest(latest.row_count, earlier.row_count) as most_rows,
      (
        select comparison from annals.report_comparisons as kept
        where (kept.table_id, kept.period, kept.approved_version, kept.version, kept.setup)
          = (${tableId}::uuid, latest.period, approved.version, latest.version, ${setup})
      ) as kept
    from (${approvedVersionsQuery(tableId)}) as approved
    join (${versionsQuery(tableId)}) as earlier using (period, version)
    join (${latestVersionsQuery(tableId)}) as latest using (period)
    where latest.version <> approved.version`;
}

/** `comparison` is an expression over a row of {@link pairsQuery} that is called `pair`. */
export function keepComparisons(of: ComparisonSetup, comparison: Sql): Sql {
  return sql`
    insert into annals.report_comparisons (table_id, period, approved_version, version, setup, comparison)
    select ${of.tableId}::uuid, period, approved_version, version, ${of.setup}, ${comparison}
    from (${pairsQuery(of)} offset 0) as pair
    where kept is null
    on conflict (table_id, period) do update
    set (approved_version, version, setup, comparison)
      = (excluded.approved_version, excluded.version, excluded.setup, excluded.comparison)`;
}

export function dropComparisons(tableId: string): Step {
  return run(sql`delete from annals.report_comparisons where table_id = ${tableId}::uuid`);
}
