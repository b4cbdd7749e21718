/** The addresses of the console's pages. They are in this folder because notifications link to them too. */
import { z } from 'zod';
import type { Cell } from '../database/database.js';
import { jsonOrUndefined } from '../files/text/json.js';

const WHOLE_REPORT = 'all';
const ENCODED = '~';
/** Proxies and browsers change or split a segment that has a slash or a percent sign, or is only dots. */
const PLAIN_VALUE = /^[\p{L}\p{N}][\p{L}\p{N} :._-]*$/u;

export function reportPath(report: string): string {
  return `/reports/${encodeURIComponent(report)}`;
}

/** `period` has a value for each period column, as the ledger spells it. */
export function periodPath(report: string, period: readonly Cell[]): string {
  return `${reportPath(report)}/periods/${periodSegment(period)}`;
}

/** The same period in all reports. A month is given as `2026-01`. */
export function closePath(period: readonly Cell[]): string {
  return `/close/${periodSegment(period)}`;
}

export function snapshotPath(snapshot: string): string {
  return `/snapshots/${encodeURIComponent(snapshot)}`;
}

export function runPath(runId: string): string {
  return `/runs/${encodeURIComponent(runId)}`;
}

/** The values that `periodPath` was given, from its last segment once decoded. Undefined if it names none. */
export function periodOfSegment(segment: string): Cell[] | undefined {
  if (segment === WHOLE_REPORT) return [];
  if (!segment.startsWith(ENCODED)) return segment.split(',');
  const values = jsonOrUndefined(Buffer.from(segment.slice(1), 'base64url').toString());
  return z.array(z.string().nullable()).safeParse(values).data;
}

function periodSegment(period: readonly Cell[]): string {
  if (period.length === 0) return WHOLE_REPORT;
  const isPlain = (value: Cell): value is string => value !== null && value !== WHOLE_REPORT && PLAIN_VALUE.test(value);
  if (period.every(isPlain)) return period.map(encodeURIComponent).join(',');
  return ENCODED + Buffer.from(JSON.stringify(period)).toString('base64url');
}
