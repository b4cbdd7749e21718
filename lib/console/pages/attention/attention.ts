import { z } from 'zod';
import { counted } from '../../../files/text/counted.js';
import type { ArchiveProgress } from '../../../ledger/archive-progress.js';
import { countRuns, type RunCounts, type RunSummary, summarizeRecentFailures } from '../../../ledger/run-summaries.js';
import { grouped } from '../../frame/format.js';
import { type Content, html } from '../../frame/html.js';
import { definePage, type Page, type PageRequest } from '../../frame/page.js';
import { emptyState, note, section, type Tile, type Tone, tiles } from '../../frame/parts.js';
import { table } from '../../frame/table.js';
import { archiveBacklog, archiveFaults, readArchive } from '../project/archive.js';
import { type ContractedTable, contractsTable, isBroken, readContractedTables } from '../project/contracts.js';
import { PROJECT_PATHS } from '../project/project-view.js';
import { problemNotices, problemsOf } from '../reports/standing-parts.js';
import { type ReportStandings, readAllStandings } from '../reports/standings.js';
import { runsTable } from '../runs/run-parts.js';
import { type ListedStatus, PERIOD_LISTS, periodListPath, periodsTable, periodsWith } from './period-lists.js';

const PERIODS_SHOWN = 8;
const FAULTS_SHOWN = 5;
const RECENT_DAYS = 30;

interface Attention {
  readonly reports: readonly ReportStandings[];
  readonly runCounts: RunCounts;
  readonly failedRuns: readonly RunSummary[];
  readonly contracts: readonly ContractedTable[];
  readonly archive: ArchiveProgress | undefined;
}

export const attentionPage: Page = definePage({
  route: '/',
  query: z.object({}),
  load: async ({ session, session: { database, scope } }): Promise<Attention> => ({
    reports: await readAllStandings(session),
    runCounts: await countRuns(database, scope.id, RECENT_DAYS),
    failedRuns: await summarizeRecentFailures(database, scope.id, RECENT_DAYS, FAULTS_SHOWN),
    contracts: await readContractedTables(session),
    archive: await readArchive(session),
  }),
  render(attention, request) {
    const { reports, archive } = attention;
    const problems = problemsOf(reports);
    const parts = [
      archive && archiveFaults(archive),
      periodsSection(reports, 'restated', request),
      periodsSection(reports, 'waiting', request),
      failedRunsSection(attention, request),
      contractsSection(attention, request),
    ].filter(Boolean);
    const isEmpty = parts.length === 0 && problems.length === 0;
    return {
      title: 'What needs attention',
      problems,
      body: [
        tiles(tilesOf(attention, request)),
        problemNotices(reports),
        isEmpty
          ? emptyState('Nothing needs attention', 'No period waits for a decision, and nothing has failed lately.')
          : parts,
        onlyRecorded(attention, request),
      ],
    };
  },
});

function tilesOf({ reports, runCounts, contracts, archive }: Attention, { link }: PageRequest): Tile[] {
  const countTile = (label: string, count: number, tone: Tone, detail: string, href: string): Tile => ({
    label,
    value: grouped(count),
    tone: count > 0 ? tone : undefined,
    detail,
    href,
  });
  const periodsTile = (status: ListedStatus, tone: Tone, detail: string): Tile =>
    countTile(
      PERIOD_LISTS[status].title,
      periodsWith(reports, status).length,
      tone,
      detail,
      link(periodListPath(status)),
    );
  const broken = contracts.filter(isBroken).length;
  const checked = `of ${counted(contracts.length, 'table')}`;
  return [
    periodsTile('restated', 'warn', 'changed since approval'),
    periodsTile('waiting', 'info', 'not yet signed off'),
    countTile('Failed runs', runCounts.recentlyFailed, 'bad', `in the last ${RECENT_DAYS} days`, failedRunsLink(link)),
    ...(contracts.length > 0
      ? [countTile('Failed data checks', broken, 'bad', checked, link(PROJECT_PATHS.Contracts))]
      : []),
    { label: 'Archive', href: link(PROJECT_PATHS.Archive), ...archiveState(archive) },
  ];
}

function archiveState(archive: ArchiveProgress | undefined): Omit<Tile, 'label'> {
  if (!archive) return { value: 'None', detail: 'there is no second copy' };
  if (archive.verified?.status === 'error') return { value: 'Check failed', tone: 'bad' };
  const backlog = archiveBacklog(archive);
  return backlog
    ? { value: 'Behind', detail: `by ${backlog}`, tone: 'warn' }
    : { value: 'Up to date', detail: 'the data has a second copy' };
}

function periodsSection(reports: readonly ReportStandings[], status: ListedStatus, request: PageRequest): Content {
  const periods = periodsWith(reports, status);
  const { title, meaning } = PERIOD_LISTS[status];
  const body = [note(meaning), table(periods.slice(0, PERIODS_SHOWN), periodsTable(request, status))];
  const rest = periods.length > PERIODS_SHOWN && seeAll(request.link(periodListPath(status)), periods.length, 'period');
  return periods.length > 0 && section(title, body, rest);
}

function failedRunsSection({ failedRuns, runCounts }: Attention, request: PageRequest): Content {
  const body = [
    note(
      'A run reads the data and updates the reports. Until one passes, figures may be out of date. The messages are for the data team.',
    ),
    table(failedRuns, runsTable(request, 'Failed runs')),
  ];
  const rest =
    runCounts.failed > failedRuns.length && seeAll(failedRunsLink(request.link), runCounts.failed, 'failed run');
  return failedRuns.length > 0 && section('Failed runs', body, rest);
}

function contractsSection({ contracts }: Attention, request: PageRequest): Content {
  const broken = contracts.filter(isBroken);
  const body = [
    note(
      'A data contract lists the rules that a table must meet. These tables do not, so figures from them may be wrong or out of date.',
    ),
    table(broken.slice(0, FAULTS_SHOWN), contractsTable(request)),
  ];
  const rest = broken.length > FAULTS_SHOWN && seeAll(request.link(PROJECT_PATHS.Contracts), contracts.length, 'table');
  return broken.length > 0 && section('Failed data checks', body, rest);
}

function onlyRecorded({ reports, runCounts }: Attention, { link }: PageRequest): Content {
  const rejected = periodsWith(reports, 'rejected').length;
  const immaterial = periodsWith(reports, 'immaterial').length;
  const older = runCounts.failed - runCounts.recentlyFailed;
  const lines = [
    rejected > 0 &&
      html`<a href="${link(periodListPath('rejected'))}">${counted(rejected, 'rejected change')}</a> left the approved figures in place.`,
    immaterial > 0 &&
      html`<a href="${link(periodListPath('immaterial'))}">${counted(immaterial, 'approved period')}</a> changed by an immaterial amount.`,
    older > 0 && html`<a href="${failedRunsLink(link)}">${counted(older, 'earlier run')}</a> failed.`,
  ].filter(Boolean);
  return lines.length > 0 && section('For the record', lines.map(note));
}

function failedRunsLink(link: PageRequest['link']): string {
  return link('/runs', { show: 'failed' });
}

function seeAll(href: string, count: number, noun: string): Content {
  return html`<a href="${href}">See all ${counted(count, noun)}</a>`;
}
