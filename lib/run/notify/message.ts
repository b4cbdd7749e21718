/** Events in words, each with the page that shows it. */

import type { Cell, Database } from '../../database/database.js';
import { periodPath, reportPath, runPath } from '../../history/console-paths.js';
import type { Run } from '../../ledger/runs.js';
import { periodsOfEvents } from '../../ledger/webhook-queue.js';
import type { Manifest } from '../../project/manifest.js';
import { periodName } from '../../reports/read/periods.js';
import { withLocalTimes } from '../../reports/read/written-times.js';
import type { DecisionEvent, RunEvent } from './events.js';

const LONGEST_LINE = 500;

export interface Sender {
  /** The deployment, or the project and its schema. */
  readonly name: string;
  readonly consoleUrl: string | undefined;
  /** In which people read a period. */
  readonly timezone: string;
}

export interface Line {
  readonly text: string;
  readonly url?: string | undefined;
}

export interface Message {
  readonly title: string;
  readonly intro: Line;
  readonly lines: readonly Line[];
  /** The same for a program. */
  readonly facts: { readonly run: string | null; readonly job: string | null; readonly events: readonly object[] };
}

export function senderOf({ project, target, consoleUrl, timezone }: Manifest): Sender {
  return { name: `${project} (${target.schema})`, consoleUrl, timezone };
}

/** An event has only its period's name, and a link needs the values. */
export async function linkedMessageAboutRun(
  database: Database,
  sender: Sender,
  run: Run,
  events: readonly RunEvent[],
): Promise<Message> {
  const ofReports = events.filter((event) => 'report' in event);
  const periods = sender.consoleUrl && ofReports.length > 0 ? await periodsOfEvents(database, run, ofReports) : {};
  return messageAboutRun(sender, run, events, periods);
}

export function messageAboutRun(
  sender: Sender,
  run: Run,
  events: readonly RunEvent[],
  periods: Readonly<Record<string, Cell[] | null>> = {},
): Message {
  const runUrl = urlOf(sender, runPath(run.id));
  const urlOfEvent = (event: RunEvent): string | undefined => {
    if (!('report' in event)) return runUrl;
    const period = periods[event.id];
    return urlOf(sender, period ? periodPath(event.report, period) : reportPath(event.report));
  };
  const who = run.job ? `The job ${run.job}` : `A manual ${run.command}`;
  return {
    title: titleOf(sender, events),
    intro: line(`${who} of ${sender.name}, started ${run.startedAt.slice(0, 19).replace('T', ' ')} UTC:`, runUrl),
    lines: events.flatMap((event) =>
      sentencesAbout(event, sender).map((text) => line(text, 'report' in event ? urlOfEvent(event) : undefined)),
    ),
    facts: {
      run: run.id,
      job: run.job,
      events: events.map((event) => ({ ...event, id: `${run.id}/${event.id}`, url: urlOfEvent(event) ?? null })),
    },
  };
}

export function messageAboutDecisions(sender: Sender, events: readonly DecisionEvent[]): Message {
  const linked = events.map((event) => ({
    ...event,
    period: periodName(event.period, 'UTC'),
    url: urlOf(sender, periodPath(event.report, event.period)),
  }));
  return {
    title: titleOf(sender, events),
    intro: line(`In the approvals of ${sender.name}:`),
    lines: linked.map((event) => line(sentenceAboutDecision(event, sender), event.url)),
    facts: { run: null, job: null, events: linked.map((event) => ({ ...event, url: event.url ?? null })) },
  };
}

function titleOf({ name }: Sender, events: readonly { readonly type: string }[]): string {
  return line(`${name}: ${[...new Set(events.map(({ type }) => type.replace('_', ' ')))].join(', ')}`).text;
}

function urlOf({ consoleUrl }: Sender, path: string): string | undefined {
  return consoleUrl && consoleUrl.replace(/\/+$/, '') + path;
}

/** A name must not begin a line of its own, or turn the direction of the text around it. */
function line(text: string, url?: string): Line {
  const characters = [...text.replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, ' ')];
  return { text: characters.slice(0, LONGEST_LINE).join('') + (characters.length > LONGEST_LINE ? '…' : ''), url };
}

function sentencesAbout(event: RunEvent, sender: Sender): string[] {
  if (event.type === 'schema_changed') return [`The columns of ${event.node} changed: ${event.changes.join('; ')}.`];
  if (event.type === 'contract_changed') {
    return [`The contract ${event.contract} changed. Its version was ${event.previous} and is ${event.version}.`];
  }
  if (event.type === 'contract_broken') {
    return [`${event.node} breaks the contract ${event.contract} ${event.version}: ${event.rules.join(', ')}.`];
  }
  if (event.type === 'failed') {
    return [
      `The run failed. Nodes that failed: ${event.failed}. Skipped: ${event.skipped}.`,
      ...event.nodes.map(
        ({ kind, name, code, sqlState }) => `  ${kind} ${name}: ${code}${sqlState ? ` (SQLSTATE ${sqlState})` : ''}`,
      ),
    ];
  }
  return event.type === 'restated'
    ? [`Version ${versionOf(event, sender)} differs from the approved one, which stays correct. Cause: ${event.cause}.`]
    : [`Version ${versionOf(event, sender)} awaits approval.`];
}

function sentenceAboutDecision(
  event: Omit<DecisionEvent, 'period'> & { readonly period: string },
  sender: Sender,
): string {
  const version = `version ${versionOf(event, sender)}`;
  const phrases = {
    signed: `signed ${version}, which needs more signatures`,
    approved: `approved ${version}, which is now the correct one`,
    rejected: `rejected ${version}`,
    revoked: `revoked the approval of ${version}`,
    withdrawn: `withdrew a signature from ${version}`,
  };
  return `${event.by}${event.verified ? '' : ' (unverified)'} ${phrases[event.type]}.`;
}

function versionOf(
  { version, report, period }: { version: number; report: string; period: string | null },
  { timezone }: Sender,
): string {
  return `${version} of ${report}${period ? ` for ${withLocalTimes(period, timezone)}` : ''}`;
}
