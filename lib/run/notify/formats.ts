/** A message as each service takes it. Users' text goes only into fields in which the service reads no markup. */

import type { Manifest } from '../../project/manifest.js';
import type { Webhook } from '../../project/webhook.js';
import type { Line, Message } from './message.js';

const MOST_EMAIL_LINES = 100;
const MOST_CHAT_LINES = 15;
/** With what surrounds the lines, this stays below Slack's 13,000 or so characters and Teams' 28 KB of UTF-16. */
const MOST_CHAT_BYTES = 7_000;

/** SNS takes a subject of up to 99 ASCII characters. */
export function asEmail({ title, intro, lines }: Message, runId: string): { subject: string; text: string } {
  const shown = withCountOfRest(lines.slice(0, MOST_EMAIL_LINES), lines);
  const text = [intro, { text: '' }, ...shown].map(plainLine);
  return {
    subject: title.slice(0, 99),
    text: [...text, '', `For the details: annals runs ${runId} --stack STACK`].join('\n'),
  };
}

export function webhookBody(type: Webhook['type'], message: Message, { project, target }: Manifest): unknown {
  const { title, intro, facts } = message;
  const lines = [intro, ...linesForChat(message.lines)];
  if (type === 'slack') return slackBody(title, lines);
  if (type === 'teams') return teamsBody(title, lines);
  return { format: 1, project, schema: target.schema, ...facts, text: [title, ...lines.map(plainLine)].join('\n') };
}

function slackBody(title: string, lines: readonly Line[]): unknown {
  const elements = lines.flatMap(({ text, url }) => [
    { type: 'text', text: `\n${text} ` },
    ...(url ? [{ type: 'link', url, text: 'Open' }] : []),
  ]);
  const heading = { type: 'text', text: title, style: { bold: true } };
  return {
    // Shown in notifications. Even without mrkdwn, Slack reads mentions between angle brackets here.
    text: title.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;'),
    mrkdwn: false,
    unfurl_links: false,
    blocks: [{ type: 'rich_text', elements: [{ type: 'rich_text_section', elements: [heading, ...elements] }] }],
  };
}

/** An Adaptive Card, for a workflow that starts "when a Teams webhook request is received". */
function teamsBody(title: string, lines: readonly Line[]): unknown {
  // A TextRun, unlike a TextBlock, is not Markdown. It does expand {{DATE(…)}}, which a zero-width space prevents.
  const run = (text: string): object => ({ type: 'TextRun', text: text.replace(/\{(?=\{)/g, '{\u200b') });
  const link = (url: string): object => ({ ...run('Open'), selectAction: { type: 'Action.OpenUrl', url } });
  const body = [
    [{ ...run(title), weight: 'Bolder', size: 'Medium' }],
    ...lines.map(({ text, url }) => [run(`${text} `), ...(url ? [link(url)] : [])]),
  ].map((inlines) => ({ type: 'RichTextBlock', spacing: 'Small', inlines }));
  const content = { type: 'AdaptiveCard', version: '1.4', msteams: { width: 'Full' }, body };
  return {
    type: 'message',
    attachments: [{ contentType: 'application/vnd.microsoft.card.adaptive', contentUrl: null, content }],
  };
}

function linesForChat(lines: readonly Line[]): Line[] {
  let bytes = 0;
  const fitting = lines.slice(0, MOST_CHAT_LINES).filter((line) => {
    bytes += Buffer.byteLength(JSON.stringify(line));
    return bytes <= MOST_CHAT_BYTES;
  });
  return withCountOfRest(fitting, lines);
}

function withCountOfRest(shown: readonly Line[], all: readonly Line[]): Line[] {
  return [...shown, ...(all.length > shown.length ? [{ text: `And ${all.length - shown.length} more.` }] : [])];
}

function plainLine({ text, url }: Line): string {
  return url ? `${text} ${url}` : text;
}
