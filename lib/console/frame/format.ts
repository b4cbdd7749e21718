import Big from 'big.js';
import type { Cell } from '../../database/database.js';
import { localValues } from '../../reports/read/periods.js';
import { isDecimal, isZero } from '../decimal.js';
import { type Html, html } from './html.js';

/** Every digit stays. */
export function grouped(figure: string | number): string {
  const text = String(figure);
  return isDecimal(text) ? text.replace(/\d+/, (whole) => BigInt(whole).toLocaleString('en-US')) : text;
}

export function signed(figure: string): string {
  return isDecimal(figure) && !figure.startsWith('-') && !isZero(figure) ? `+${grouped(figure)}` : grouped(figure);
}

/** A change as a share of what it started from, such as `+2.5%`. Undefined from zero. */
export function percentChange(change: Cell, from: Cell): string | undefined {
  if (!isDecimal(change) || !isDecimal(from) || isZero(from)) return undefined;
  const percent = new Big(change).times(100).div(new Big(from).abs());
  return !isZero(change) && percent.abs().lt('0.05') ? 'under 0.1%' : `${signed(percent.toFixed(1))}%`;
}

export function keyName(parts: readonly Cell[]): string {
  return parts.map((part) => (part === '' ? '(empty)' : (part ?? '(no value)'))).join(' · ');
}

export function periodTitle(values: readonly Cell[], timezone: string): string {
  return values.length === 0 ? 'The whole report' : keyName(localValues(values, timezone));
}

/** A value of a row, whole. NULL and the empty string look different from each other, and from any text. */
export function value(cell: Cell): Html {
  if (cell === null || cell === '') return html`<i class="absent">${cell === null ? 'no value' : 'empty'}</i>`;
  return html`<bdi>${cell}</bdi>`;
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

/** One of the ledger's own times, to the second, as a spreadsheet reads it. */
export function utcTime(iso: string): string {
  return new Date(iso).toISOString().slice(0, 19).replace('T', ' ');
}

export function time(iso: string, timeZone: string): Html {
  return html`<time title="${iso}">${timeText(iso, timeZone)}</time>`;
}

export function duration(milliseconds: number): string {
  if (milliseconds < 1000) return `${Math.round(milliseconds)} ms`;
  if (milliseconds < 59_950) return `${(milliseconds / 1000).toFixed(1)} s`;
  const seconds = Math.round(milliseconds / 1000);
  return `${grouped(Math.floor(seconds / 60))} min ${seconds % 60} s`;
}
