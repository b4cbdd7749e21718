import { counted } from '../../files/text/counted.js';
import { declaredReports } from '../../reports/report-table.js';
import { type Content, html } from '../frame/html.js';
import type { PeriodSummary } from '../gather/reports.js';
import type { SiteData } from '../gather/site-data.js';
import { contractsSection } from './contracts.js';
import { tableFile } from './file-names.js';
import { grouped, time } from './format.js';
import { graphSection } from './graph.js';
import type { Page } from './layout.js';
import { archiveBacklog, archiveSection, jobsSection, RUN_STATUS, runsSection } from './operations.js';
import { badge, note, table, tiles } from './parts.js';
import { periodsTable, unreadable } from './report-page.js';

const PERIODS_SHOWN = 6;

export function overviewPage(site: SiteData): Page {
  return {
    title: site.manifest.project,
    category: 'Overview',
    summary: summaryTiles(site),
    sections: [
      { id: 'reports', title: 'Reports', body: reportsSection(site) },
      { id: 'snapshots', title: 'Snapshots', body: snapshotsSection(site) },
      { id: 'jobs', title: 'Jobs', body: jobsSection(site) },
      { id: 'runs', title: 'Last runs', body: runsSection(site) },
      { id: 'contracts', title: 'Contracts', body: contractsSection(site) },
      { id: 'archive', title: 'Archive', body: archiveSection(site) },
      { id: 'graph', title: 'Graph', body: graphSection(site) },
    ],
  };
}

function summaryTiles(site: SiteData): Content {
  const periods = site.reports.flatMap(({ content }) => ('periods' in content ? content.periods : []));
  const count = (wanted: PeriodSummary['status']): string =>
    counted(periods.filter(({ status }) => status === wanted).length, 'period');
  const [last] = site.operations.runs;
  const backlog = archiveBacklog(site);
  return tiles([
    ['Restated', count('restated'), 'changed since approval'],
    ['Awaiting approval', count('awaiting'), `of ${grouped(periods.length)} in all`],
    ['Last run', last ? RUN_STATUS[last.status][1] : 'none', last && time(last.clock, site.manifest.timezone)],
    ['Archive', backlog ? 'behind' : 'up to date', backlog ? `owed ${backlog}` : 'nothing is owed'],
  ]);
}

function reportsSection({ reports, manifest }: SiteData): Content {
  const unbuilt = declaredReports(manifest).filter(({ id }) => !reports.some((stored) => stored.table.node === id));
  if (reports.length + unbuilt.length === 0) return note('annals.yml declares no reports.');
  const built = reports.map(({ table: report, content }) => {
    const heading = html`<h3><a href="${tableFile(report)}">${report.name}</a></h3>`;
    if ('problem' in content) return [heading, unreadable(content)];
    const { periods } = content;
    const first = new Set([...periods.filter(({ status }) => status === 'restated'), ...periods]);
    const shown = new Set([...first].slice(0, PERIODS_SHOWN));
    return [
      heading,
      periodsTable(
        report,
        periods.filter((period) => shown.has(period)),
        manifest.timezone,
      ),
      periods.length > shown.size &&
        note(html`<a href="${tableFile(report)}">All ${grouped(periods.length)} periods of ${report.name}</a>`),
    ];
  });
  return [built, unbuilt.map(({ name }) => [html`<h3>${name}</h3>`, note('It has no versions yet.')])];
}

function snapshotsSection({ snapshots, manifest }: SiteData): Content {
  if (snapshots.length === 0) return note('No snapshot has been taken yet.');
  const rows = snapshots.map(({ table: snapshot, content }) => [
    html`<a href="${tableFile(snapshot)}">${snapshot.name}</a>`,
    ...('problem' in content
      ? [badge('bad', 'unreadable'), '']
      : [content.currentKeys, content.versionCount].map(grouped)),
    time(snapshot.last.clock, manifest.timezone),
  ]);
  return table('Snapshots', ['Snapshot', { figures: 'Current keys' }, { figures: 'Versions' }, 'Last write'], rows);
}
