/** The form that signs, rejects or revokes. Each subject pins the version and the digest that the page shows. */
import type { DecisionRequest } from '../../../reports/approvals/decide.js';
import { isSamePerson, rulesOf } from '../../../reports/approvals/rules.js';
import type { PinnedVersion, VersionState } from '../../../reports/approvals/states.js';
import { urlOf } from '../../frame/address.js';
import { field, postForm } from '../../frame/forms.js';
import { type Content, type Html, html } from '../../frame/html.js';
import type { PageRequest } from '../../frame/page.js';
import { DECISIONS_PATH } from '../../server/paths.js';

export function subjectOf(report: string, { period, version, digest }: PinnedVersion): string {
  return JSON.stringify({ report, period, version, digest });
}

export function decisionButton(action: DecisionRequest['action'], label: string): Html {
  return html`<button name="action" value="${action}" class="${action === 'approve' ? 'primary' : 'danger'}">${label}</button>`;
}

/** `subjects` is one, or content that has a field named `subject` for each. */
export function decisionForm(request: PageRequest, subjects: string | Content[], buttons: Content): Content {
  const subject = typeof subjects === 'string' ? subjects : undefined;
  const unverified = !request.viewer?.verified && ' This console has no login, so the name is marked as not verified.';
  const hint = html`Your decision and comment are kept permanently, under the name <bdi>${request.viewer?.name}</bdi>.${unverified}`;
  const content = html`
    ${subject === undefined && subjects}
    ${field('Comment', html`<textarea name="comment" maxlength="4000"></textarea>`, hint)}
    <div class="row">${buttons}</div>`;
  const fields = { subject, back: urlOf(request.address), key: request.viewer?.newFormKey() };
  return postForm(request, DECISIONS_PATH, fields, content);
}

/** A version whose quorum was lowered is not approved until someone signs again, so there nobody counts as done. */
export function hasSigned(
  { viewer, session }: PageRequest,
  report: string,
  { signatures, signers, quorum }: VersionState,
): boolean {
  if (!viewer || signers.length >= quorum) return false;
  const person = { by: viewer.name, verified: viewer.verified };
  const rules = rulesOf(session.project.manifest, report);
  return signatures.some((signature) => isSamePerson(rules, signature, person));
}
