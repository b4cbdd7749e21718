import { type ContractReport, contractReportSchema } from '../../contracts/report.js';
import { type LastContractCheck, readLastContractChecks } from '../../ledger/run-summaries.js';
import type { ReportSession } from '../../reports/report-table.js';
import { LIMITS } from '../limits.js';

export type ContractCheck = LastContractCheck<ContractReport>;

/** The last check of each object of each contract, among the recent runs. */
export function readContractChecks({ database, scope }: ReportSession): Promise<ContractCheck[]> {
  return readLastContractChecks(database, scope.id, LIMITS.searchedRuns, contractReportSchema);
}
