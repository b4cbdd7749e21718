/** Where a period and its versions stand, as badges and in words. */
import type { Version } from '../../../ledger/report-versions.js';
import type { VersionState } from '../../../reports/approvals/states.js';
import { listOfNames, whoMustSign } from '../../../reports/approvals/wording.js';
import { time } from '../../frame/format.js';
import { type Content, type Html, html } from '../../frame/html.js';
import type { PageRequest } from '../../frame/page.js';
import { badge, notice } from '../../frame/parts.js';
import { statusBadge } from '../reports/standing-parts.js';
import { statusOf } from '../reports/standings.js';
import { decidersOf, unverifiedSentence } from '../reports/unverified.js';
import type { OpenPeriod } from './open-period.js';

export function stateBadge({ status, signers, quorum }: VersionState): Html {
  if (status === 'approved') return statusBadge('approved');
  if (status === 'rejected') return badge('bad', 'Rejected');
  if (status === 'signed') return badge('info', `${signers.length} of ${quorum} signed`);
  return statusBadge('waiting');
}

/** Nothing for a version on which nobody has decided. */
export function versionBadge({ states }: OpenPeriod, version: Version): Content {
  const state = states.of(version);
  return state.status !== 'unsigned' && stateBadge(state);
}

export function standingBadge({ approved, restatement, states, latest }: OpenPeriod): Html {
  const state = states.of(latest);
  return approved ? statusBadge(statusOf(true, restatement, state)) : stateBadge(state);
}

/** Who must still sign. */
export function describeMissing(state: VersionState): string {
  const { missing, needed } = state;
  if (missing.length === 0) return needed > 1 ? `It needs ${needed} more signatures.` : '';
  return `It needs the signature${needed > 1 ? 's' : ''} of ${whoMustSign(state)}.`;
}

export function standingNotice({ timezone }: PageRequest, open: OpenPeriod): Content {
  const { approved, restatement, states, latest, period } = open;
  const state = states.of(latest);
  const { rejection } = state;
  const next = rejection
    ? html`<bdi>${rejection.by}</bdi> rejected version ${latest.version}${rejection.comment ? html`: <q><bdi>${rejection.comment}</bdi></q>` : '.'}`
    : html`${state.signers.length > 0 && `${listOfNames(state.signers)} signed version ${latest.version}. `}${describeMissing(state)}`;
  const emptied = latest.rows === 0 && `Version ${latest.version} has no rows: the period is no longer in the report. `;
  if (!approved) {
    return notice(
      rejection ? 'bad' : 'info',
      html`<b>No version is approved.</b> ${emptied}${next}${unverifiedLine(state)}`,
    );
  }

  const approval = states.approvalOf(period.values);
  const who =
    approval &&
    html`, approved by <bdi>${listOfNames(states.of(approved).signers)}</bdi> on ${time(approval.at, timezone)}`;
  const correct = html`Version ${approved.version} is the correct one${who}.`;
  const unverified = unverifiedLine(states.of(approved));
  if (!restatement) {
    const same = approved !== latest && `Version ${latest.version} has the same figures.`;
    return notice('good', html`${correct} ${same}${unverified}`);
  }
  const differs = html`Version ${latest.version} differs from the approved one`;
  if (rejection) return notice('plain', html`${differs}. ${emptied}${next}<br>${correct}${unverified}`);
  return restatement.material
    ? notice('warn', html`<b>${differs}.</b> ${emptied}${next}<br>${correct}${unverified}`)
    : notice(
        'good',
        html`${correct} ${differs} by less than is material. ${state.status !== 'unsigned' && next}${unverified}`,
      );
}

function unverifiedLine(state: VersionState): Content {
  const sentence = unverifiedSentence(decidersOf(state));
  return sentence && html`<p class="note unverified">${sentence}</p>`;
}
