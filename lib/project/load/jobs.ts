import { UsageError } from '../../errors.js';
import type { Job, Manifest } from '../manifest.js';
import { type SelectionRequest, selectNodes } from '../selection.js';
import type { AnnalsFile } from './annals-file.js';
import type { Named } from './graph.js';

export function jobsOf({ settings }: AnnalsFile): Record<string, Job> {
  return Object.fromEntries(
    Object.entries(settings.jobs).map(([name, { timeout, ...job }]) => [name, { ...job, timeoutSeconds: timeout }]),
  );
}

/** A misspelt name would leave a snapshot untaken night after night. One that is merely disabled here is no error. */
export function checkJobs(manifest: Manifest, { yaml }: AnnalsFile, disabled: readonly Named[]): void {
  const dormant = new Set(disabled.flatMap(({ fqn, tags }) => [...fqn, ...tags.map((tag) => `tag:${tag}`)]));
  for (const [name, job] of Object.entries(manifest.jobs)) {
    const criteria = job.select.flatMap((words) => words.split(/[\s,]+/));
    const select = criteria.filter(
      (criterion) => criterion && !dormant.has(criterion.replace(/^(?:@|\d*\+)|\+\d*$/g, '')),
    );
    for (const key of ['select', 'exclude'] as const) {
      const problem =
        key === 'select'
          ? problemWith(manifest, { select, exclude: [] }, job.enabled)
          : problemWith(manifest, job, false);
      if (problem) {
        throw new UsageError('invalid_job', `The job ${name}: ${problem}`, {
          location: yaml.get('jobs').get(name).get(key).location,
        });
      }
    }
  }
}

function problemWith(manifest: Manifest, request: SelectionRequest, mustMatch: boolean): string | undefined {
  try {
    const { warnings } = selectNodes(manifest, request);
    return mustMatch ? warnings[0] : undefined;
  } catch (error) {
    if (error instanceof UsageError) return error.message;
    throw error;
  }
}
