/** `sources.json`, in version 3 of dbt's schema. */
import { entriesOf } from '../ledger/entries.js';
import { findRun } from '../ledger/runs.js';
import { type DataMap, own } from '../project/data.js';
import { findingSchema } from '../project/freshness.js';
import { secretsOf } from '../project/secrets/secrets.js';
import { databaseOfTarget } from '../run/disposable-stores.js';
import type { Invocation } from './invocation.js';
import { metadataOf } from './target-files.js';

const SCHEMA_URL = 'https://schemas.getdbt.com/dbt/sources/v3.json';

/** From the ledger, so that it is the same for a run on a stack. As in dbt, a source that could not be read is left out. */
export async function sourcesDocument(invocation: Invocation, runId: string): Promise<DataMap> {
  const project = await invocation.project();
  const { manifest } = project;
  const database = await databaseOfTarget(project, await invocation.database());
  const run = await findRun(database, runId);
  if (!run) throw new Error(`The ledger has no run ${runId}.`);
  const results = (await entriesOf(database, runId)).flatMap(({ node, status, ms, details }): DataMap[] => {
    const source = own(manifest.nodes, node);
    const finding = findingSchema.safeParse(details.freshness).data;
    if (source?.kind !== 'source' || !source.freshness || !finding) return [];
    const { criteria } = source.freshness;
    const { loadedAt, checkedAt, ageSeconds } = finding;
    const completedAt = new Date(Date.parse(checkedAt) + ms).toISOString().replace('Z', '000Z');
    return [
      {
        unique_id: node,
        max_loaded_at: withOffset(loadedAt),
        snapshotted_at: withOffset(checkedAt),
        max_loaded_at_time_ago_in_s: ageSeconds,
        status,
        criteria: { ...criteria, filter: criteria.filter && secretsOf(project).hide(criteria.filter) },
        adapter_response: { _message: 'SELECT 1', code: 'SELECT', rows_affected: 1 },
        timing: [
          { name: 'compile', started_at: checkedAt, completed_at: checkedAt },
          { name: 'execute', started_at: checkedAt, completed_at: completedAt },
        ],
        thread_id: 'Thread-1 (worker)',
        execution_time: ms / 1000,
      },
    ];
  });
  const seconds = (Date.parse(run.finishedAt ?? run.startedAt) - Date.parse(run.startedAt)) / 1000;
  return { metadata: metadataOf(SCHEMA_URL, manifest, run), results, elapsed_time: seconds };
}

/** As Python prints a time in UTC. */
function withOffset(time: string): string {
  return time.replace(/(?:\.000000)?Z$/, '+00:00');
}
