import type { Context } from 'hono';
import { AnnalsError } from '../../errors.js';
import { sha256 } from '../../files/text/hash.js';
import { type DecisionResult, isRefusal } from '../../reports/approvals/decide.js';
import { html } from '../frame/html.js';
import { type Decision, type DecisionForm, keptComment, readDecisionForm, sendAgainForm } from './decision-form.js';
import { CROSS_SITE, failureNotice, isFault, waitNotice } from './failures.js';
import { isFormKey } from './form-keys.js';
import { type Notice, showNotice } from './notice.js';
import type { ConsoleOptions } from './options.js';
import { keepOutcome } from './outcome.js';
import { maySign, type Person } from './roles.js';

/** Records what a form asks for, and leads back to its page. Every other answer keeps the comment. */
export async function takeDecision(context: Context, options: ConsoleOptions): Promise<Response> {
  const form = readDecisionForm(await context.req.text());
  const { decision } = form;
  const person = await options.signIn.identify(context);
  const show = (notice: Notice): Response =>
    showNotice(context, { more: keptComment(form), link: { label: 'Back to the page', href: form.back }, ...notice });

  if (!decision) return show(refusal(400, 'The form is incomplete. Load its page again.'));
  if (!person) return show(signInAgain(form, decision));
  if (context.req.header('origin') === undefined && !isFormKey(decision.key, options.signIn.secret, person.name)) {
    return showNotice(context, CROSS_SITE);
  }
  if (decision.subjects.length === 0) return show(refusal(400, 'Choose at least one report.'));
  try {
    const { manifest } = await options.project();
    const barred = decision.subjects.find(({ report }) => !maySign(person, options.signIn.roles, manifest, report));
    if (barred) return show(refusal(403, `${person.name} may not sign the report ${barred.report}.`));
    const result = await record(options, person, decision, form.comment).catch(keepRefusal);
    if (result instanceof AnnalsError) {
      return show(result.code === 'version_changed' ? stale(result) : refusal(409, result.message));
    }
    await keepOutcome(context, options.signIn, result);
    return context.redirect(form.back, 303);
  } catch (error) {
    if (isFault(error)) options.onError(error);
    const { status, title, text } = waitNotice(error) ?? failureNotice(error);
    const advice = 'Your decision may not be on record. It is safe to send it again, since it counts only once.';
    return show({ status, title, text: `${text}\n\n${advice}`, more: sendAgainForm(form, decision) });
  }
}

function record(
  { decide }: ConsoleOptions,
  { name, verified, issuer, subject }: Person,
  { action, subjects, key }: Decision,
  comment: string,
): Promise<DecisionResult> {
  // A double click sends all of this twice. Nobody can use up another person's key.
  const idempotencyKey = `console:${sha256(JSON.stringify([name, verified, key, action, subjects, comment]))}`;
  return decide({ action, subjects, by: name, verified, issuer, subject, comment, idempotencyKey });
}

function keepRefusal(error: unknown): AnnalsError {
  if (isRefusal(error)) return error;
  throw error;
}

function stale({ message }: AnnalsError): Notice {
  return { status: 409, title: 'This version has changed', text: message };
}

function refusal(status: Notice['status'], text: string): Notice {
  return { status, title: 'Nothing was recorded', text };
}

function signInAgain(form: DecisionForm, decision: Decision): Notice {
  return {
    status: 401,
    title: 'You are no longer signed in',
    text: 'Nothing was recorded. Sign in again in another tab, and then send your decision from this one.',
    more: html`<p><a href="/" target="_blank">Sign in, in another tab</a></p>${sendAgainForm(form, decision)}`,
  };
}
