import { z } from 'zod';
import { contractReportSchema } from '../../contracts/report.js';
import { sql } from '../../database/sql.js';
import { readJson } from '../../ledger/json-queries.js';
import type { ReportSession } from '../../reports/report-table.js';
import { MOST } from '../limits.js';

const checkSchema = z.object({
  at: z.string(),
  /** What the node warned of besides the rules, such as checks that a caller skipped. */
  warnings: z.array(z.string()),
  report: contractReportSchema,
});

export type ContractCheck = z.infer<typeof checkSchema>;

/** How each object of each contract fared when a run last checked it. */
export function readContractChecks({ database, scope }: ReportSession): Promise<ContractCheck[]> {
  const checks = sql`
    select distinct on (report->>'contract', report->>'object') jsonb_build_object(
      'at', annals.iso(clock), 'report', report,
      'warnings', jsonb_path_query_array(warnings, '$[*] ? (@.code == "checks_skipped").message')
    )
    from annals.entries, jsonb_path_query(details, '$.contracts[*]') as report
    where run_id in (
      select id from annals.runs where scope_id = ${scope.id}::uuid order by started_at desc limit ${MOST.searchedRuns}
    )
    order by report->>'contract', report->>'object', position desc, report ? 'code' desc`;
  return readJson(database, checks, checkSchema);
}
