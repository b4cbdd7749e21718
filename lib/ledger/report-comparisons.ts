/** How each approved version differs from its period's latest. Runs keep the answers, so that readers compare no rows. */
import { type Sql, sql } from '../database/sql.js';
import { approvedVersionsQuery, latestVersionsQuery } from './report-versions.js';
import { run, type Step } from './steps.js';

/** The comparisons of one report. `setup` changes with all that decides how rows are compared. */
export interface ComparisonSetup {
  readonly tableId: string;
  readonly setup: string;
}

/**
 * A query of each `period` whose latest `version` is not the `approved_version`. `most_rows` is of the larger one, and
 * `kept` is their comparison, or NULL. `basis` covers the digests, which an erasure changes.
 */
export function pairsQuery({ tableId, setup }: ComparisonSetup): Sql {
  return sql`
    select pairs.*, comparison as kept
    from (
      select latest.period, earlier.version as approved_version, later.version,
        greatest(earlier.row_count, later.row_count) as most_rows,
        concat_ws(' ', ${setup}::text, earlier.digest, later.digest) as basis
      from (${approvedVersionsQuery(tableId)}) as approved
      join annals.report_versions as earlier using (table_id, period, version)
      join (${latestVersionsQuery(tableId)}) as latest on latest.period = approved.period
      join annals.report_versions as later
        on (later.table_id, later.period, later.version) = (${tableId}::uuid, latest.period, latest.version)
      where latest.version <> approved.version
    ) as pairs
    left join annals.report_comparisons as kept
      on (kept.table_id, kept.period, kept.basis) = (${tableId}::uuid, pairs.period, pairs.basis)`;
}

/** `comparison` is an expression over a row of {@link pairsQuery} that is called `pair`. */
export function keepComparisons(of: ComparisonSetup, comparison: Sql): Sql {
  return sql`
    insert into annals.report_comparisons (table_id, period, basis, comparison)
    select ${of.tableId}::uuid, period, basis, ${comparison}
    from (${pairsQuery(of)} offset 0) as pair
    where kept is null
    on conflict (table_id, period) do update set (basis, comparison) = (excluded.basis, excluded.comparison)`;
}

export function dropComparisons(tableId: string): Step {
  return run(sql`delete from annals.report_comparisons where table_id = ${tableId}::uuid`);
}
