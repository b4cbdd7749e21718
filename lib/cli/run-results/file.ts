/** `run_results.json`, in version 6 of dbt's schema. `write` makes it after a run, and `annals retry` reads it. */
import { resolve } from 'node:path';
import type { Invocation } from '../invocation.js';

export const SCHEMA_URL = 'https://schemas.getdbt.com/dbt/run-results/v6.json';

/** What stands for the value of a secret in `args`. */
export const HIDDEN = '*****';

/** As in dbt, `--target-path` is relative to the project's folder. */
export async function resultsPath(invocation: Invocation): Promise<string> {
  const { root, options } = invocation;
  const ofProject = async (): Promise<string> =>
    invocation.stack() ? 'target' : (await invocation.projectFile()).targetPath;
  return resolve(root, options.targetPath ?? (await ofProject()), 'run_results.json');
}
