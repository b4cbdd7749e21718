import { EventBridgeClient, PutEventsCommand } from '@aws-sdk/client-eventbridge';
import { PublishCommand, SNSClient } from '@aws-sdk/client-sns';
import type { Database } from '../database/database.js';
import { retry } from '../database/retry.js';
import { AnnalsError } from '../errors.js';
import { type Entry, entriesOf } from '../ledger/entries.js';
import { claimEvents, markSent, type OutboxClaim, releaseClaim } from '../ledger/outbox.js';
import type { Run } from '../ledger/runs.js';
import { zoneOfRun } from '../ledger/zones.js';
import { eventsOf, type RunEvent } from '../run/notify/events.js';
import { asEmail } from '../run/notify/formats.js';
import { linkedMessageAboutRun } from '../run/notify/message.js';
import type { RunEnvironment } from './environment.js';
import { factsOf, logger, SDK_TIMEOUTS } from './handler.js';
import { countRun } from './run-metrics.js';

/** EventBridge takes no more in a call. */
const BATCH = 10;

const bus = new EventBridgeClient(SDK_TIMEOUTS);
const sns = new SNSClient(SDK_TIMEOUTS);

export interface Publisher {
  readonly database: Database;
  readonly environment: RunEnvironment;
  readonly project: string;
  readonly consoleUrl: string | undefined;
}

/**
 * Sends the unsent events of `run` and of earlier runs. An event is marked after it has gone out, so a crash in between
 * sends it again, with the same id. False if some are still unsent, which a later invocation will send.
 */
export async function publishEvents(publisher: Publisher, run: Run, holder: string): Promise<boolean> {
  const { database } = publisher;
  const known = new Map<string, Entry[]>();
  let complete = true;
  for (const claim of await claimEvents(database, run, holder)) {
    const entries = known.get(claim.run.id) ?? (await entriesOf(database, claim.run.id));
    known.set(claim.run.id, entries);
    const allSent = await send(publisher, claim, entries).then(
      () => true,
      (error) => {
        logger.error('events not sent', { run: claim.run.id, channel: claim.channel, ...factsOf(error) });
        return false;
      },
    );
    await releaseClaim(database, claim, allSent);
    complete &&= allSent;
  }
  return complete;
}

async function send(publisher: Publisher, claim: OutboxClaim, entries: readonly Entry[]): Promise<void> {
  if (claim.channel === 'metrics') return countRun(publisher.environment.ANNALS_DEPLOYMENT, claim.run, entries);
  const sent = new Set(claim.sent);
  const unsent = eventsOf(claim.run, entries).filter(({ id }) => !sent.has(id));
  return (claim.channel === 'sns' ? sendToSns : sendToEventBridge)(publisher, claim, unsent);
}

async function sendToSns(
  { database, environment, consoleUrl }: Publisher,
  claim: OutboxClaim,
  events: readonly RunEvent[],
): Promise<void> {
  if (events.length === 0) return;
  const sender = { name: environment.ANNALS_DEPLOYMENT, consoleUrl, timezone: zoneOfRun(claim.run) };
  const { subject, text } = asEmail(await linkedMessageAboutRun(database, sender, claim.run, events), claim.run.id);
  const types = JSON.stringify([...new Set(events.map(({ type }) => type))]);
  await sns.send(
    new PublishCommand({
      TopicArn: environment.ANNALS_TOPIC_ARN,
      Subject: subject,
      Message: text,
      MessageAttributes: { types: { DataType: 'String.Array', StringValue: types } },
    }),
  );
  await markSent(
    database,
    claim,
    events.map(({ id }) => id),
  );
}

async function sendToEventBridge(
  { database, environment, project }: Publisher,
  claim: OutboxClaim,
  events: readonly RunEvent[],
): Promise<void> {
  const { run } = claim;
  const about = { deployment: environment.ANNALS_DEPLOYMENT, project, run: run.id, job: run.job };
  for (let start = 0; start < events.length; start += BATCH) {
    let left = events.slice(start, start + BATCH);
    const put = async (): Promise<void> => {
      const Entries = left.map(({ type, id, ...detail }) => ({
        Source: 'annals',
        DetailType: type,
        Detail: JSON.stringify({ format: 1, id: `${run.id}/${id}`, ...about, ...detail }),
      }));
      const { Entries: answers = [] } = await bus.send(new PutEventsCommand({ Entries }));
      // The call succeeds even when some of its entries do not.
      const taken = left.filter((_, index) => answers[index]?.EventId);
      left = left.filter((event) => !taken.includes(event));
      await markSent(
        database,
        claim,
        taken.map(({ id }) => id),
      );
      if (left.length > 0) throw new AnnalsError('events_refused', `EventBridge refused ${left.length} events.`);
    };
    await retry(put, (error) => (factsOf(error).code === 'events_refused' ? 3 : 1));
  }
}
