import { z } from 'zod';
import { counted } from '../../../files/text/counted.js';
import { type ArchiveProgress, readArchiveProgress } from '../../../ledger/archive-progress.js';
import type { ReportSession } from '../../../reports/report-table.js';
import { NO_ARCHIVE } from '../../../stores/objects/no-archive.js';
import { grouped, time } from '../../frame/format.js';
import { type Content, html } from '../../frame/html.js';
import { listOf } from '../../frame/list.js';
import { definePage, type Page } from '../../frame/page.js';
import { command, emptyState, note, notice } from '../../frame/parts.js';
import { listTable } from '../../frame/table.js';
import { PROJECT_PATHS, projectView } from './project-view.js';

export const archivePage: Page = definePage({
  route: PROJECT_PATHS.Archive,
  query: z.object({}),
  load: ({ session }) => readArchive(session),
  render(archive, request) {
    if (!archive) {
      return projectView(request, 'Archive', emptyState('There is no archive', 'The database has the only copy.'));
    }
    const { verified, approvalsPending } = archive;
    const pending = ({ batches, archived }: ArchiveProgress['tables'][number]): number => batches - archived;
    const tables = listOf(
      request,
      archive.tables.toSorted((one, other) => pending(other) - pending(one)),
      { sorts: { table: ({ name }) => name, writes: ({ batches }) => batches }, searched: ({ name }) => name },
    );
    const outcome = verified?.status === 'success' ? 'passed' : 'failed';
    return projectView(request, 'Archive', [
      archiveFaults(archive) ?? notice('good', html`<b>Up to date.</b> Every write has been copied.`),
      note(html`
        ${approvalsPending > 0 && `The next run copies ${counted(approvalsPending, 'sign-off')}.`}
        The archive is kept at <code>${request.session.scope.archive}</code>.
        This page shows what the database has noted, and ${command('annals verify')} checks the files.
        ${verified !== null && html`As a job it last ${outcome} on ${time(verified.at, request.timezone)}.`}`),
      listTable(request, tables, {
        name: 'The archive by table',
        columns: [
          { heading: 'Table', sort: 'table', cell: ({ name }) => name },
          { heading: 'Writes', sort: 'writes', isFigure: true, cell: ({ batches }) => grouped(batches) },
          { heading: 'Archived', isFigure: true, cell: ({ archived }) => grouped(archived) },
          { heading: 'Behind by', isFigure: true, cell: (table) => grouped(pending(table)) },
        ],
      }),
    ]);
  },
});

/** Undefined for a history that has no archive. */
export async function readArchive({ database, scope }: ReportSession): Promise<ArchiveProgress | undefined> {
  return scope.archive === NO_ARCHIVE ? undefined : readArchiveProgress(database, scope.id);
}

/** What the archive lacks, in words. Approvals do not count: in a deployment they reach it shortly after they are recorded. */
export function archiveBacklog({ tables, recordsPending, approvalsPending }: ArchiveProgress): string | undefined {
  const batches = tables.reduce((sum, { batches: written, archived }) => sum + written - archived, 0);
  if (batches > 0) return counted(batches, 'write');
  return recordsPending > approvalsPending ? counted(recordsPending - approvalsPending, 'record') : undefined;
}

/** Undefined if all is well. */
export function archiveFaults(archive: ArchiveProgress): Content {
  const backlog = archiveBacklog(archive);
  const hasFailed = archive.verified?.status === 'error';
  if (!backlog && !hasFailed) return undefined;
  return [
    backlog && notice('warn', html`<b>The archive is ${backlog} behind.</b> The next run that reaches it catches up.`),
    hasFailed &&
      notice(
        'bad',
        html`<b>The last check of the archive failed.</b> The data team can find out why with ${command('annals verify')}.`,
      ),
  ];
}
