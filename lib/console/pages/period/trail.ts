/** A period's signatures, rejections and revocations, on a page and in a file. */
import { ACTION_WORDS } from '../../../reports/approvals/wording.js';
import type { Approval } from '../../../stores/approvals/approval-event.js';
import { type FileRows, rowsInMemory } from '../../frame/downloads.js';
import { time } from '../../frame/format.js';
import { type Html, html } from '../../frame/html.js';
import type { Tone } from '../../frame/parts.js';

const TONES: Readonly<Record<Approval['action'], Tone>> = {
  sign: 'info',
  approve: 'good',
  reject: 'bad',
  revoke: 'bad',
  withdraw: 'plain',
  erase: 'plain',
};

const FILE_COLUMNS = [
  'sequence',
  'at',
  'recordedAt',
  'action',
  'version',
  'by',
  'verified',
  'comment',
  'digest',
  'hash',
] as const;

/** An item of a list with the class `timeline`. */
export function eventItem(
  { action, version, by, verified, at, recordedAt, comment }: Approval,
  timezone: string,
): Html {
  const entered = at !== recordedAt && html` · entered on ${time(recordedAt, timezone)}`;
  const name = verified ? 'name verified' : html`<b class="unverified">name not verified</b>`;
  return html`
    <li class="${TONES[action]}">
      <p><b><bdi>${by}</bdi></b> ${ACTION_WORDS[action]} version ${version}</p>
      <small>${time(at, timezone)}${entered} · ${name}</small>
      ${comment !== null && comment !== '' && html`<p><q><bdi>${comment}</bdi></q></p>`}
    </li>`;
}

export function trailFile(events: readonly Approval[]): FileRows {
  return rowsInMemory(
    FILE_COLUMNS.map((name) => ({ name, type: name === 'sequence' || name === 'version' ? 'integer' : 'text' })),
    events.map((event) => FILE_COLUMNS.map((name) => event[name]?.toString() ?? null)),
  );
}
