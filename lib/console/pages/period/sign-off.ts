/** Who has signed a version, who is missing, and what the viewer can do about it. */
import { counted } from '../../../files/text/counted.js';
import type { Version } from '../../../ledger/report-versions.js';
import type { VersionState } from '../../../reports/approvals/states.js';
import { periodOfReport } from '../../../reports/approvals/wording.js';
import { time } from '../../frame/format.js';
import { type Content, type Html, html } from '../../frame/html.js';
import type { PageRequest } from '../../frame/page.js';
import { card, collapsible, note, notice, section } from '../../frame/parts.js';
import { decisionButton, decisionForm, hasSigned, subjectOf } from './decision-form.js';
import type { OpenPeriod } from './open-period.js';
import { describeMissing, stateBadge } from './standing.js';
import { eventItem } from './trail.js';

export function signOffSection(request: PageRequest, open: OpenPeriod, version: Version): Html {
  const { latest, approved } = open;
  const state = open.states.of(version);
  const isOld = version !== latest && state.status !== 'approved';
  const content = html`
    <p>
      ${stateBadge(state)} <b>${periodOfReport(open.report.name, open.period.values, request.timezone)}</b>: ${counted(version.rows, 'row')}, recorded on ${time(version.recordedAt, request.timezone)}.
    </p>
    ${note(html`A signature holds for exactly these rows. Their digest, a code that is calculated from them, is <code title="${version.digest}">${version.digest.slice(0, 12)}</code>.`)}
    ${isOld && notice('warn', html`<b>This is not the latest version.</b> <a href="${request.link(open.path)}">Review version ${latest.version}</a>`)}
    ${signatures(request, state)}
    ${forms(request, open, version, state)}`;
  const revoking =
    approved &&
    approved !== version &&
    request.viewer?.maySign(open.report.name) &&
    revokeForm(request, open, approved);
  return html`<div id="sign-off">${section(`Sign-off of version ${version.version}`, [card(content), revoking])}</div>`;
}

/** The rejection, or else the signatures that count and those who are missing. */
function signatures(request: PageRequest, state: VersionState): Content {
  if (state.rejection) {
    const again = note(`It can still be approved. ${describeMissing(state)}`);
    return html`<ul class="timeline">${eventItem(state.rejection, request.timezone)}</ul>${again}`;
  }
  const missing = state.missing.map(
    (name) => html`<li class="plain open"><p><bdi>${name}</bdi> has not signed</p></li>`,
  );
  const items = [...state.signatures.map((event) => eventItem(event, request.timezone)), ...missing];
  const isChoice = state.missing.length > state.needed;
  return [items.length > 0 && html`<ul class="timeline">${items}</ul>`, isChoice && note(describeMissing(state))];
}

function forms(request: PageRequest, open: OpenPeriod, version: Version, state: VersionState): Content {
  const { viewer } = request;
  if (!viewer) return undefined;
  if (!viewer.maySign(open.report.name))
    return state.status !== 'approved' && note('You can read this report, but not sign it.');
  if (state.status === 'approved') return revokeForm(request, open, version);

  const name = `version ${version.version}`;
  const signed = hasSigned(request, open.report.name, state);
  const buttons = [
    !signed && decisionButton('approve', `${state.needed > 1 ? 'Sign' : 'Approve'} ${name}`),
    signed && decisionButton('revoke', 'Withdraw my signature'),
    state.status !== 'rejected' && decisionButton('reject', `Reject ${name}`),
  ];
  return [
    open.approved && note(`Once it is approved, it replaces version ${open.approved.version} as the correct one.`),
    decisionForm(request, subjectOf(open.report.name, version), buttons),
  ];
}

function revokeForm(request: PageRequest, { report }: OpenPeriod, approved: Version): Html {
  const button = decisionButton('revoke', `Revoke version ${approved.version}`);
  return collapsible(`Revoke the approval of version ${approved.version}`, [
    note('The period then has no approved version.'),
    decisionForm(request, subjectOf(report.name, approved), button),
  ]);
}
