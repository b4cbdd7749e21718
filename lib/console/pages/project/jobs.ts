import { z } from 'zod';
import { runPath } from '../../../history/console-paths.js';
import { summarizeLastRunOfJobs } from '../../../ledger/run-summaries.js';
import type { Manifest } from '../../../project/manifest.js';
import { time } from '../../frame/format.js';
import { type Content, html } from '../../frame/html.js';
import { definePage, type Page } from '../../frame/page.js';
import { badge, emptyState } from '../../frame/parts.js';
import { table } from '../../frame/table.js';
import { RUN_BADGES } from '../runs/run-parts.js';
import { PROJECT_PATHS, projectView } from './project-view.js';

export const jobsPage: Page = definePage({
  route: PROJECT_PATHS.Jobs,
  query: z.object({}),
  load: ({ session: { database, scope, project } }) =>
    summarizeLastRunOfJobs(database, scope.id, Object.keys(project.manifest.jobs)),
  render(lastRuns, request) {
    const { manifest } = request.session.project;
    const lastRunOf = (name: string): Content => {
      const run = lastRuns.find(({ job }) => job === name);
      if (!run) return 'Not yet';
      const when = html`<a href="${request.link(runPath(run.id))}">${time(run.startedAt, request.timezone)}</a>`;
      return html`${RUN_BADGES[run.status]} ${when}`;
    };
    const jobs = table(Object.entries(manifest.jobs), {
      name: 'Jobs',
      stacks: true,
      columns: [
        { heading: 'Job', cell: ([name, { enabled }]) => html`${name} ${!enabled && badge('plain', 'Disabled')}` },
        { heading: 'Schedule', cell: ([, job]) => scheduleOf(job, manifest) },
        { heading: 'Does', cell: ([, { command, select }]) => [command, ...select].join(' ') },
        { heading: 'Last run', cell: ([name]) => lastRunOf(name) },
      ],
      empty: emptyState('There are no jobs', 'A job in annals.yml runs the project on a schedule.'),
    });
    return projectView(request, 'Jobs', jobs);
  },
});

function scheduleOf({ schedule, timezone }: Manifest['jobs'][string], manifest: Manifest): Content {
  if (schedule === undefined) return 'On request';
  // A schedule is made at synth, where the scope's zone is not known.
  const ownZone = timezone ?? (manifest.inheritsTimezone && manifest.timezone !== 'UTC' ? 'UTC' : undefined);
  return html`<code>${schedule}</code>${ownZone !== undefined && html` <small>${ownZone}</small>`}`;
}
