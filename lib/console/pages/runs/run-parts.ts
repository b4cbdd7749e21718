import { counted } from '../../../files/text/counted.js';
import { runPath } from '../../../history/console-paths.js';
import type { RunSummary } from '../../../ledger/run-summaries.js';
import type { Run } from '../../../ledger/runs.js';
import { duration, grouped, time } from '../../frame/format.js';
import { type Content, type Html, html } from '../../frame/html.js';
import type { PageRequest } from '../../frame/page.js';
import { badge } from '../../frame/parts.js';
import type { TableColumn, TableSpec } from '../../frame/table.js';

export const RUN_BADGES: Readonly<Record<Run['status'], Html>> = {
  success: badge('good', 'Succeeded'),
  error: badge('bad', 'Failed'),
  running: badge('warn', 'Not finished'),
};

export function runName({ command, job }: Run): string {
  return job === null ? command : `${job} (${command})`;
}

export function runDuration({ startedAt, finishedAt }: Run): string | undefined {
  return finishedAt === null ? undefined : duration(Date.parse(finishedAt) - Date.parse(startedAt));
}

export function runsTable({ link, timezone }: PageRequest, name: string): TableSpec<RunSummary> {
  const columns: TableColumn<RunSummary>[] = [
    {
      heading: 'Started',
      sort: 'started',
      cell: (run) => [
        html`<a href="${link(runPath(run.id), {}, { isNeeded: run.status !== 'success' })}">${time(run.startedAt, timezone)}</a>`,
        run.pinned && html`<small>dated ${time(run.clock, timezone)}</small>`,
      ],
    },
    { heading: 'Run', sort: 'run', cell: (run) => html`${runName(run)}<small>${run.caller}</small>` },
    { heading: 'Outcome', sort: 'outcome', cell: outcomeOf },
    { heading: 'Steps', isFigure: true, cell: ({ nodeCount }) => grouped(nodeCount) },
    { heading: 'Took', isFigure: true, sort: 'took', cell: (run) => html`<data>${runDuration(run)}</data>` },
  ];
  return { name, columns, below: firstProblemOf, stacks: true };
}

function outcomeOf({ status, passedLater }: RunSummary): Content {
  return html`${RUN_BADGES[status]} ${passedLater && badge('plain', 'A later run passed')}`;
}

function firstProblemOf({ problem, problemCount }: RunSummary): Content {
  const others = problemCount > 1 && `\n${counted(problemCount - 1, 'more step')} failed.`;
  return problem !== null && html`<div class="output plain"><b>${problem.name}:</b> ${problem.message}${others}</div>`;
}
