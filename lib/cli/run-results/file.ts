/** `run_results.json`, in version 6 of dbt's schema. `write` makes it after a run, and `annals retry` reads it. */

import type { Invocation } from '../invocation.js';
import { targetFile } from '../target-files.js';

export const SCHEMA_URL = 'https://schemas.getdbt.com/dbt/run-results/v6.json';

/** What stands for the value of a secret in `args`. */
export const HIDDEN = '*****';

export function resultsPath(invocation: Invocation): Promise<string> {
  return targetFile(invocation, 'run_results.json');
}
