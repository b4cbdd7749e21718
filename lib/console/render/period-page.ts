import { counted } from '../../files/text/counted.js';
import { LEDGER_LOCATION } from '../../ledger/approvals.js';
import { ACTION_WORDS } from '../../reports/approvals/wording.js';
import { causeOf } from '../../reports/read/versions.js';
import { declaredReports } from '../../reports/report-table.js';
import { type Content, html } from '../frame/html.js';
import type { VersionComparison } from '../gather/comparisons.js';
import type { PeriodDetail } from '../gather/reports.js';
import type { SiteData } from '../gather/site-data.js';
import { LIMITS } from '../limits.js';
import { commandLine, periodWords } from './commands.js';
import { renderComparison } from './comparison.js';
import { renderFigures } from './figures.js';
import { tableFile } from './file-names.js';
import { clipped, grouped, time } from './format.js';
import type { Page, Section } from './layout.js';
import { badge, callout, collapsible, leftOut, note, omittedNote, seeCommand, table } from './parts.js';
import { periodTitle } from './report-page.js';

/** One period of a report: its figures, why they moved, and who approved which version. */
export function periodPage(site: SiteData, detail: PeriodDetail): Page {
  const { report } = detail;
  const { timezone } = site.manifest;
  const listing = seeCommand(commandLine('versions', report.name, ...periodWords(detail.period.values)));
  return {
    title: periodTitle(detail),
    category: html`Report <b>${report.name}</b> · ${counted(detail.versionCount, 'version')}`,
    parent: { name: report.name, file: tableFile(report) },
    summary: statusCallout(detail, timezone),
    sections: [
      { id: 'figures', title: 'Figures across versions', body: renderFigures(detail) },
      ...comparisonSections(detail, site.comparisons.get(detail) ?? []),
      {
        id: 'versions',
        title: 'Versions',
        body: [versionsOf(detail, timezone), omittedNote(detail.versions, 'versions, the oldest', listing)],
      },
      {
        id: 'approvals',
        title: 'Approvals',
        body: [
          trailOf(detail, timezone),
          omittedNote(detail.trail, 'events, the oldest', listing),
          howToApprove(site, detail),
        ],
      },
    ],
  };
}

function statusCallout({ approval, status, latest, recordedAt }: PeriodDetail, timezone: string): Content {
  const newest = html`Version ${latest} was recorded on ${time(recordedAt, timezone)}`;
  if (!approval) return callout('plain', html`<b>Awaiting approval.</b> ${newest}.`);
  const approved = html`Version ${approval.version} was approved by <bdi>${clipped(approval.by)}</bdi> on ${time(approval.at, timezone)}.`;
  return status === 'restated'
    ? callout('warn', html`<b>Restated.</b> ${approved} The latest, version ${latest}, differs from it.`)
    : callout(
        'good',
        html`<b>Approved.</b> ${approved} ${latest !== approval.version && `Version ${latest} holds the same rows.`}`,
      );
}

function comparisonSections(detail: PeriodDetail, [main, ...steps]: readonly VersionComparison[]): Section[] {
  if (!main) return [];
  const between = ({ from, to }: VersionComparison): string => `version ${from.version} to ${to.version}`;
  const sections = [{ id: 'why', title: `What moved from ${between(main)}`, body: renderComparison(detail, main) }];
  if (steps.length === 0) return sections;
  const each = steps.map((step) =>
    collapsible(html`From ${between(step)} <small>${causeOf(step.to)}</small>`, renderComparison(detail, step)),
  );
  const isCut = steps.length === LIMITS.steps && steps.at(-1)?.from !== detail.charted[0];
  const earlier = isCut && leftOut(html`the steps before these. ${seeCommand('annals explain --help')}`);
  return [...sections, { id: 'steps', title: 'Step by step', body: [html`<div class="list">${each}</div>`, earlier] }];
}

function versionsOf({ versions }: PeriodDetail, timezone: string): Content {
  const rows = versions.shown.map((version) => [
    html`${version.version} ${version.approved && badge('good', '✓ approved')}`,
    time(version.recordedAt, timezone),
    causeOf(version),
    grouped(version.rows),
    html`<code>${version.label}</code>`,
    html`<code title="${version.digest}">${version.digest.slice(0, 12)}</code>`,
  ]);
  return table('Versions', ['Version', 'Recorded', 'Cause', { figures: 'Rows' }, 'Label', 'Digest'], rows);
}

function trailOf({ trail }: PeriodDetail, timezone: string): Content {
  if (trail.total === 0) return note('Nobody has approved a version yet.');
  const events = trail.shown.map(({ action, version, by, verified, at, recordedAt, comment }) => {
    const what = action === 'revoke' ? 'revoked the approval of' : ACTION_WORDS[action];
    const entered = at !== recordedAt && html` · entered on ${time(recordedAt, timezone)}`;
    return html`
      <li class="${{ approve: 'good', revoke: 'bad', reject: 'bad', sign: '', withdraw: '', erase: '' }[action]}">
        <p><b><bdi>${by}</bdi></b> ${what} version ${version}</p>
        <small>${time(at, timezone)}${entered} · ${verified ? 'name verified by AWS' : 'name not verified'}</small>
        ${comment !== null && comment !== '' && html`<p><q><bdi>${comment}</bdi></q></p>`}
      </li>`;
  });
  return html`<ol class="timeline" reversed>${events}</ol>`;
}

function howToApprove({ scope, manifest }: SiteData, { report, period, status, latest }: PeriodDetail): Content {
  const line = commandLine('approve', report.name, ...periodWords(period.values), String(latest));
  const declared = declaredReports(manifest).find(({ id }) => id === report.node);
  const where =
    scope.approvals === LEDGER_LOCATION && !declared?.verifiedApprovalsOnly
      ? html`with the options that chose this database. <code>--by</code> and <code>--comment</code> go`
      : html`and add <code>--stack</code> with the name of the stack. Your AWS identity and <code>--comment</code> go`;
  return html`
    <h3>To approve version ${latest}${status === 'approved' && ' again'}</h3>
    <pre id="approve" class="command">${line}</pre>
    ${note(html`Run it in the project’s folder, ${where} into the trail.`)}`;
}
