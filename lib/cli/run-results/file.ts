/**
 * `run_results.json`, in version 6 of dbt's schema. `write` makes it after a run, and `annals retry` reads it.
 *
 * `metadata.invocation_id` is the run's id. A report, a transfer or a contract's check has a result only if it failed or
 * was skipped after a failure. Messages are annals' own and may quote rows, but hold no secret.
 */

import type { Invocation } from '../invocation.js';
import { targetFile } from '../target-files.js';

export const SCHEMA_URL = 'https://schemas.getdbt.com/dbt/run-results/v6.json';

/** What stands for the value of a secret in `args`. */
export const HIDDEN = '*****';

export function resultsPath(invocation: Invocation): Promise<string> {
  return targetFile(invocation, 'run_results.json');
}
