import type { Cell } from '../../database/database.js';
import { isDecimal, isZero } from '../decimal.js';
import { type Html, html } from '../frame/html.js';
import { LIMITS } from '../limits.js';

/** Every digit stays. */
export function grouped(figure: string | number): string {
  const text = String(figure);
  return isDecimal(text) ? text.replace(/\d+/, (whole) => BigInt(whole).toLocaleString('en-US')) : text;
}

export function signed(figure: string): string {
  return isDecimal(figure) && !figure.startsWith('-') && !isZero(figure) ? `+${grouped(figure)}` : grouped(figure);
}

export function clipped(text: string, most: number = LIMITS.characters): string {
  const characters = [...text.slice(0, 2 * most + 2)];
  return characters.length > most ? `${characters.slice(0, most).join('')}…` : text;
}

export function keyName(parts: readonly Cell[]): string {
  return clipped(parts.map((part) => (part === '' ? '(empty)' : (part ?? '(null)'))).join(' · '));
}

/** A value of a row. NULL and the empty string look different from each other, and from any text. */
export function value(cell: Cell): Html {
  if (cell === null || cell === '') return html`<i class="absent">${cell === null ? 'null' : 'empty'}</i>`;
  const shown = clipped(cell);
  return html`<bdi>${shown}</bdi>${shown !== cell && html` <i class="absent">cut short</i>`}`;
}

export function figure(cell: Cell, spell: (figure: string) => string = grouped): Html {
  return isDecimal(cell) ? html`<data value="${cell}">${spell(cell)}</data>` : value(cell);
}

const timeFormats = new Map<string, Intl.DateTimeFormat>();

/** One of the ledger's own times, to the minute. */
export function timeText(iso: string, timeZone: string): string {
  const format =
    timeFormats.get(timeZone) ??
    new Intl.DateTimeFormat('en-GB', { dateStyle: 'medium', timeStyle: 'short', timeZone });
  timeFormats.set(timeZone, format);
  return format.format(new Date(iso));
}

export function time(iso: string, timeZone: string): Html {
  return html`<time title="${iso}">${timeText(iso, timeZone)}</time>`;
}
