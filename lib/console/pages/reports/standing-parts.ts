import { periodPath } from '../../../history/console-paths.js';
import { whoMustSign } from '../../../reports/approvals/wording.js';
import { periodTitle, time } from '../../frame/format.js';
import { type Content, type Html, html } from '../../frame/html.js';
import type { PageRequest } from '../../frame/page.js';
import { badge, notice, type Tone } from '../../frame/parts.js';
import type { ReportStandings, Standing, Status } from './standings.js';
import { decidersOf, type Signer, unverifiedLabel } from './unverified.js';

export const STATUS_NAMES: Readonly<Record<Status, string>> = {
  restated: 'Restated',
  waiting: 'Awaiting approval',
  rejected: 'Change rejected',
  immaterial: 'Immaterial change',
  approved: 'Approved',
};

const TONES: Readonly<Record<Status, Tone>> = {
  restated: 'warn',
  waiting: 'info',
  rejected: 'plain',
  immaterial: 'plain',
  approved: 'good',
};

export function statusBadge(status: Status): Html {
  return badge(TONES[status], STATUS_NAMES[status]);
}

export function periodLink({ link, timezone }: PageRequest, { report, values }: Standing): Html {
  return html`<a href="${link(periodPath(report.name, values))}">${periodTitle(values, timezone)}</a>`;
}

/** What people have done about the latest version, and which version is approved. */
export function signOffOf({ approval, latest, latestState, status }: Standing, timezone: string): Content {
  const { signers, quorum, rejection } = latestState;
  const approved = approval && html`<small>Version ${approval.version} is approved</small>`;
  const unverified = unverifiedMark(decidersOf(latestState));
  if (rejection) return html`${badge('bad', 'Rejected')} by ${rejection.by}${unverified}${approved}`;
  if (latestState.status === 'signed') {
    const awaited = latestState.missing.length > 0 && html`<small>Awaits ${whoMustSign(latestState)}</small>`;
    return html`${badge('info', `${signers.length} of ${quorum} signed`)} ${signers.join(', ')}${unverified}${awaited}${approved}`;
  }
  if (!approval || status === 'restated')
    return html`<span class="absent">Version ${latest} is not signed</span>${approved}`;
  const approvers = approval.signers ?? [{ name: approval.by, verified: approval.verified }];
  const when = html`<small>Version ${approval.version}, on ${time(approval.at, timezone)}</small>`;
  return [approvers.map(({ name }) => name).join(', '), unverifiedMark(approvers), when];
}

function unverifiedMark(people: readonly Signer[]): Content {
  const label = unverifiedLabel(people);
  return label && html`<small class="unverified">${label}</small>`;
}

export function problemsOf(reports: readonly ReportStandings[]): string[] {
  return reports.flatMap(({ problem }) => problem ?? []);
}

export function problemNotices(reports: readonly ReportStandings[]): Content {
  return problemsOf(reports).map((problem) => notice('bad', html`<span class="message">${problem}</span>`));
}
