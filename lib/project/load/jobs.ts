import { UsageError } from '../../errors.js';
import { didYouMean } from '../../files/text/suggest.js';
import type { Job, Manifest } from '../manifest.js';
import { type SelectionRequest, selectNodes } from '../selection/selection.js';
import { transfersCalled, transfersOf, withChosenTables } from '../transfer.js';
import type { AnnalsFile } from './annals-file.js';
import type { NamedNode } from './graph.js';

export function jobsOf({ settings }: AnnalsFile): Record<string, Job> {
  return Object.fromEntries(
    Object.entries(settings.jobs).map(([name, { timeout, id, checks, soda, from, to, ...job }]) => {
      const transfer = (id ?? checks ?? soda ?? from ?? to) ? { id, checks, soda, from, to } : undefined;
      return [name, { ...job, transfer, timeoutSeconds: timeout }];
    }),
  );
}

/** A misspelt name would make every run skip a snapshot. One that is merely disabled here is no error. */
export function checkJobs(manifest: Manifest, { yaml }: AnnalsFile, disabled: readonly NamedNode[]): void {
  const disabledCriteria = new Set(disabled.flatMap(({ fqn, tags }) => [...fqn, ...tags.map((tag) => `tag:${tag}`)]));
  for (const [name, job] of Object.entries(manifest.jobs)) {
    const fault = recordFault(job) ?? transferFault(manifest, job);
    if (fault) {
      throw new UsageError('invalid_job', `The job ${name}: ${fault}`, {
        location: yaml.get('jobs').get(name).location,
      });
    }
    const criteria = job.select.flatMap((words) => words.split(/[\s,]+/));
    const select = criteria.filter(
      (criterion) => criterion && !disabledCriteria.has(criterion.replace(/^(?:@|\d*\+)|\+\d*$/g, '')),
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

function recordFault({ command, manifest }: Job): string | undefined {
  if ((command === 'record') === (manifest !== undefined)) return undefined;
  return manifest
    ? 'manifest goes with "command: record".'
    : 'Say where dbt\'s manifest is, with "manifest: s3://bucket/key".';
}

function transferFault(manifest: Manifest, { command, transfer, select, exclude }: Job): string | undefined {
  if (!transfer) return undefined;
  if (command !== 'transfer') return 'id, checks, soda, from and to go with "command: transfer".';
  const { id } = transfer;
  if (id === undefined) return 'checks, soda, from and to need the id of a transfer.';
  if (select.length + exclude.length > 0) return 'It takes an id, or select and exclude, not both.';
  const called = transfersCalled(manifest, id);
  const names = transfersOf(manifest).map(({ name }) => name);
  if (called.length === 0) return `No transfer has the name or the contract ${id}.${didYouMean(id, names)}`;
  for (const node of called) withChosenTables(node, transfer);
  return undefined;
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
