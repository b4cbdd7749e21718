/** A period's signatures, rejections and revocations, on a page and in a file. */
import type { Cell } from '../../../database/database.js';
import { ACTION_WORDS } from '../../../reports/approvals/wording.js';
import type { Approval } from '../../../stores/approvals/approval-event.js';
import { type FileRows, rowsInMemory } from '../../frame/downloads.js';
import { time, utcTime } from '../../frame/format.js';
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

const FILE_COLUMNS: readonly (readonly [name: string, type: string, cell: (event: Approval) => Cell])[] = [
  ['number', 'integer', ({ sequence }) => `${sequence}`],
  ['time (UTC)', 'timestamp without time zone', ({ at }) => utcTime(at)],
  ['entered (UTC)', 'timestamp without time zone', ({ recordedAt }) => utcTime(recordedAt)],
  ['by', 'text', ({ by }) => by],
  ['name verified', 'text', ({ verified }) => (verified ? 'yes' : 'no')],
  ['action', 'text', ({ action }) => ACTION_WORDS[action]],
  ['version', 'integer', ({ version }) => `${version}`],
  ['comment', 'text', ({ comment }) => comment],
  ['digest of the version', 'text', ({ digest }) => digest],
  ['hash of this entry', 'text', ({ hash }) => hash],
];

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
    FILE_COLUMNS.map(([name, type]) => ({ name, type })),
    events.map((event) => FILE_COLUMNS.map(([, , cell]) => cell(event))),
  );
}
