/**
 * Tells the webhooks of `notify` about runs and approvals. `events` says what leaves the ledger, `message` puts that
 * into words, and `formats` into each service's JSON. An event is marked as sent after the service has taken it, so a
 * timeout or a crash may repeat a message.
 */

import { AnnalsError } from '../../errors.js';
import type { Session } from '../../history/session.js';
import { entriesOf } from '../../ledger/entries.js';
import type { Run } from '../../ledger/runs.js';
import {
  addApprovals,
  addRun,
  claimRows,
  databaseTime,
  pendingApprovals,
  pendingRuns,
  type Queued,
  releaseRows,
  type WebhookQueue,
} from '../../ledger/webhook-queue.js';
import type { Webhook } from '../../project/webhook.js';
import { type DecisionEvent, eventOfDecision, eventsOf, type RunEvent } from './events.js';
import { webhookBody } from './formats.js';
import { linkedMessageAboutRun, type Message, messageAboutDecisions, senderOf } from './message.js';
import { addressOf, post } from './post.js';

/** After this no further message is begun, and the rest wait for the next command. */
const SENDING_MS = 3_000;

/** A service that takes messages and never says so must not get one for days, nor keep the later ones waiting. */
const MOST_ATTEMPTS = 5;

const KEPT = 'A later run or approval will send the message.';
const GIVEN_UP = `That was the last of ${MOST_ATTEMPTS} attempts, so the message is not sent again.`;

type NotifySession = Pick<Session, 'database' | 'scope' | 'suspectedCopy'> & {
  readonly project: Pick<Session['project'], 'manifest' | 'secrets'>;
};

/** A row of the queue, with all the events that it has. */
interface Pending<Event> extends Queued {
  readonly events: readonly Event[];
  readonly mayGetMore: boolean;
}

/** Before the work, so that a later command can tell what a killed one did. */
export async function queueRun(session: NotifySession, run: Run): Promise<void> {
  for (const webhook of webhooksOf(session)) await addRun(queueOf(session, webhook), run);
}

/** Does `work`, and announces the decisions that it recorded. */
export async function announcingApprovals<Result extends { readonly warnings: readonly string[] }>(
  session: NotifySession,
  work: () => Promise<Result>,
  onFailure?: (warning: string) => void,
): Promise<Result> {
  if (webhooksOf(session).length === 0) return work();
  const since = await databaseTime(session.database);
  const result = await work();
  const failures = await notifyWebhooks(session, since);
  for (const failure of failures) onFailure?.(failure);
  return { ...result, warnings: [...result.warnings, ...failures] };
}

/** Sends all that is pending, the decisions from `since` on included. It gives a warning for each failure, and never throws. */
export async function notifyWebhooks(session: NotifySession, since: string, own?: Run): Promise<string[]> {
  const notify = (webhook: Webhook): Promise<string | undefined> =>
    sendPending(session, webhook, since, own).catch(describeError);
  const webhooks = webhooksOf(session);
  const failures = await Promise.all(webhooks.map(notify));
  return webhooks.flatMap(({ urlEnv }, index) =>
    failures[index] ? `The webhook of ${urlEnv} was not notified. ${failures[index]}` : [],
  );
}

/** The warning is logged, and only a code is sure to hold no value. */
function describeError(error: unknown): string {
  if (error instanceof AnnalsError && error.code === 'missing_env_var') return `${error.message} ${KEPT}`;
  return `The ledger could not be used (${error instanceof AnnalsError ? error.code : 'unexpected'}).`;
}

/** Stops at the first failure, and says what it was. */
async function sendPending(
  session: NotifySession,
  webhook: Webhook,
  since: string,
  own: Run | undefined,
): Promise<string | undefined> {
  const queue = queueOf(session, webhook);
  const sender = senderOf(session.project.manifest);
  const deadline = Date.now() + SENDING_MS;
  // What a copy finds in its queue is the original's to send.
  const runs = (await pendingRuns(queue)).filter(({ run }) => !session.suspectedCopy || run.id === own?.id);
  if (!session.suspectedCopy) await addApprovals(queue, since);

  for (const [index, { run, ...queued }] of runs.entries()) {
    if (index > 0 && Date.now() > deadline) return `Earlier messages took up the time. ${KEPT}`;
    const events = eventsOf(run, await entriesOf(session.database, run.id));
    const pending = { ...queued, events, mayGetMore: run.status === 'running' };
    const failure = await send(session, webhook, [pending], (unsent) =>
      linkedMessageAboutRun(session.database, sender, run, unsent),
    );
    if (failure) return failure;
  }
  const decisions = session.suspectedCopy ? [] : await pendingApprovals(queue);
  const pending = decisions.map((decision) => ({
    ...decision,
    events: [eventOfDecision(decision)],
    mayGetMore: false,
  }));
  return send(session, webhook, pending, async (unsent) => messageAboutDecisions(sender, unsent));
}

/** One message about the events of `pending` that this webhook wants, and that nobody has sent. */
async function send<Event extends RunEvent | DecisionEvent>(
  session: NotifySession,
  webhook: Webhook,
  pending: readonly Pending<Event>[],
  messageAbout: (events: readonly Event[]) => Promise<Message>,
): Promise<string | undefined> {
  if (pending.length === 0) return undefined;
  const unsentOf = ({ events, sent }: Pending<Event>): Event[] =>
    events.filter(({ id, type }) => !sent.includes(id) && (webhook.events?.includes(type) ?? true));
  const idsOf = ({ events, sent }: Pending<Event>): string[] => [...new Set([...sent, ...events.map(({ id }) => id)])];
  const address = pending.flatMap(unsentOf).length > 0 ? addressOf(session.project, webhook) : undefined;

  const queue = queueOf(session, webhook);
  const subjects = await claimRows(queue, pending);
  const claimed = pending.filter(({ subject }) => subjects.includes(subject));
  const events = claimed.flatMap(unsentOf);
  const failure =
    address && events.length > 0
      ? await post(address, webhookBody(webhook.type, await messageAbout(events), session.project.manifest))
      : undefined;

  const released = claimed.map((one) => {
    const { subject, sent } = one;
    const attempts = one.attempts + (failure?.isUnavailable ? 0 : 1);
    return failure && (failure.isUnavailable || attempts < MOST_ATTEMPTS)
      ? { subject, sent, attempts, pending: true }
      : { subject, sent: idsOf(one), attempts: 0, pending: one.mayGetMore };
  });
  await releaseRows(queue, released);
  if (!failure) return undefined;
  const isGivenUp = !failure.isUnavailable && released.some(({ attempts }) => attempts === 0);
  return `${failure.reason} ${isGivenUp ? GIVEN_UP : KEPT}`;
}

/** Nobody should act on what happens in a disposable target or a declared copy. */
function webhooksOf({ project: { manifest }, scope }: NotifySession): readonly Webhook[] {
  return manifest.target.isDisposable || scope.originalStores ? [] : (manifest.webhooks ?? []);
}

function queueOf({ database, scope }: NotifySession, { urlEnv }: Webhook): WebhookQueue {
  return { database, scopeId: scope.id, webhook: urlEnv };
}
