import { counted } from '../../files/text/counted.js';
import type { RunSummary } from '../../ledger/run-summaries.js';
import { NO_ARCHIVE } from '../../stores/objects/no-archive.js';
import { type Content, html } from '../frame/html.js';
import type { SiteData } from '../gather/site-data.js';
import { clipped, grouped, time } from './format.js';
import { badge, callout, collapsible, note, omittedNote, seeCommand, table } from './parts.js';

export const RUN_STATUS: Readonly<Record<RunSummary['status'], readonly ['good' | 'bad' | 'warn', string]>> = {
  success: ['good', 'succeeded'],
  error: ['bad', 'failed'],
  running: ['warn', 'not finished'],
};

export function jobsSection({ manifest, operations }: SiteData): Content {
  const rows = Object.entries(manifest.jobs).map(([name, { schedule, command, select, enabled, timezone }]) => {
    const last = operations.lastOfJobs.find(({ job }) => job === name);
    // A schedule is made at synth, where the scope's zone is not known.
    const ownZone = timezone ?? (manifest.inheritsTimezone && manifest.timezone !== 'UTC' ? 'UTC' : undefined);
    const zone = ownZone !== undefined && html` <small>${ownZone}</small>`;
    return [
      html`${name} ${!enabled && badge('plain', 'disabled')}`,
      schedule === undefined ? 'on request' : html`<code>${schedule}</code>${zone}`,
      clipped([command, ...select].join(' ')),
      last ? html`${badge(...RUN_STATUS[last.status])} ${time(last.clock, manifest.timezone)}` : 'not yet',
    ];
  });
  return rows.length > 0
    ? table('Jobs', ['Job', 'Schedule', 'Does', 'Last run'], rows)
    : note('annals.yml has no jobs.');
}

export function runsSection({ manifest: { timezone }, operations: { runs, runCount } }: SiteData): Content {
  const rows = runs.map((run) => {
    const problems = run.problems.map(
      ({ name, message }) => html`<small class="message"><b>${name}:</b> ${clipped(message, 400)}</small>`,
    );
    const more = run.problemCount - problems.length;
    return [
      [time(run.clock, timezone), run.pinned && html`<small>pinned; ran ${time(run.startedAt, timezone)}</small>`],
      [run.job === null ? run.command : `${run.command} (${run.job})`, html`<small>${clipped(run.caller, 80)}</small>`],
      [badge(...RUN_STATUS[run.status]), problems, more > 0 && html`<small>and ${counted(more, 'more node')}</small>`],
      ...[run.nodeCount, run.opened, run.closed].map(grouped),
      html`<code>${run.id.slice(0, 8)}</code>`,
    ];
  });
  const counts = ['Nodes', 'Opened', 'Closed'].map((figures) => ({ figures }));
  return [
    table('Last runs', ['When', 'What', 'Outcome', ...counts, 'Run'], rows),
    note('Opened and closed count the versions in snapshots.'),
    omittedNote({ shown: runs, total: runCount }, 'runs, the oldest', seeCommand(`annals runs --limit ${runCount}`)),
  ];
}

/** What the archive lacks, in words. Undefined when it has everything. */
export function archiveBacklog({ scope, operations: { archive } }: SiteData): string | undefined {
  if (scope.archive === NO_ARCHIVE) return undefined;
  const batches = archive.tables.reduce((sum, { batches: written, archived }) => sum + written - archived, 0);
  if (batches > 0) return counted(batches, 'write');
  return archive.recordsOwed > 0 ? counted(archive.recordsOwed, 'record') : undefined;
}

export function archiveSection(site: SiteData): Content {
  if (site.scope.archive === NO_ARCHIVE)
    return note(html`This history is not archived: the database has the only copy.`);
  const { tables, verified } = site.operations.archive;
  const backlog = archiveBacklog(site);
  const rows = tables.map(({ name, batches, archived }) => [
    name,
    ...[batches, archived, batches - archived].map(grouped),
  ]);
  const counts = ['Writes', 'Archived', 'Owed'].map((figures) => ({ figures }));
  const outcome = verified?.status === 'success' ? 'passed' : 'failed';
  return [
    backlog
      ? callout('warn', html`<b>The archive is owed ${backlog}.</b> The next run that reaches it catches up.`)
      : callout('good', html`<b>Up to date.</b> Every write has been copied.`),
    verified?.status === 'error' &&
      callout('bad', html`<b>The last verify job failed.</b> ${seeCommand('annals verify')}`),
    note(html`
      It is kept at <code>${site.scope.archive}</code>. This is the ledger’s word: <code>annals verify</code> checks the files.
      ${verified !== null && html`As a job it last ${outcome} on ${time(verified.at, site.manifest.timezone)}.`}`),
    rows.length > 0 &&
      collapsible('By table', table('The archive by table', ['Table', ...counts], rows), backlog !== undefined),
  ];
}
