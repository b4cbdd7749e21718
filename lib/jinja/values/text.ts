import { TemplateFault } from '../fault.js';
import { charge, checkItemCount, checkTextSize, repeatBounded } from '../limits.js';
import { asText, codePoints } from './protocols.js';
import type { Value } from './values.js';

/** Python's whitespace, which differs from JavaScript's at the edges. */
export const SPACE = '\\t-\\r\\x1c-\\x20\\x85\\xa0\\u1680\\u2000-\\u200a\\u2028\\u2029\\u202f\\u205f\\u3000';
const LINE_BREAKS = '\\n-\\r\\x1c-\\x1e\\x85\\u2028\\u2029';
const IS_SPACE = new RegExp(`[${SPACE}]`);
const WORD = new RegExp(`[^${SPACE}]+`, 'g');
const LINE = new RegExp(`([^${LINE_BREAKS}]*)(\\r\\n|[${LINE_BREAKS}]|$)`, 'g');

export function sliceText(text: string, start: number, end?: number): string {
  const part = codePoints(text).slice(start, end);
  return typeof part === 'string' ? part : part.join('');
}

export function matches(text: string, pattern: RegExp): RegExpExecArray[] {
  const found: RegExpExecArray[] = [];
  for (const match of text.matchAll(pattern)) {
    charge(2);
    checkItemCount(found.push(match));
  }
  return found;
}

export function replaceEach(text: string, pattern: RegExp, replacement: (found: string) => string): string {
  return text.replace(pattern, (found) => {
    charge(1);
    return replacement(found);
  });
}

export function strip(text: string, characters: Value, sides: 'left' | 'right' | 'both'): string {
  const set = characters === null ? undefined : new Set(asText(characters));
  const points = codePoints(text);
  const isStripped = (at: number): boolean => (set ? set.has(points[at] ?? '') : IS_SPACE.test(points[at] ?? ''));
  let start = 0;
  let end = points.length;
  if (sides !== 'right') while (start < end && isStripped(start)) start++;
  if (sides !== 'left') while (end > start && isStripped(end - 1)) end--;
  charge((points.length - end + start) / 4);
  return sliceText(text, start, end);
}

function splitAll(text: string, separator: string): string[] {
  const parts = text.split(separator);
  checkItemCount(parts.length);
  charge(parts.length / 2);
  return parts;
}

export function split(text: string, separator: Value, limit: number): string[] {
  if (separator === null) {
    const words = matches(text, WORD);
    const rest = limit < 0 ? undefined : words[limit];
    const parts = words.map(([word]) => word);
    return rest ? [...parts.slice(0, limit), text.slice(rest.index)] : parts;
  }
  const mark = asText(separator);
  if (mark === '') throw new TemplateFault('the separator is empty');
  const parts = splitAll(text, mark);
  return limit < 0 || parts.length <= limit ? parts : [...parts.slice(0, limit), parts.slice(limit).join(mark)];
}

export function reverseText(text: string): string {
  charge(text.length / 2);
  return [...text].reverse().join('');
}

export function splitLines(text: string, keepEnds = false): string[] {
  return matches(text, LINE).flatMap(([whole, line = '']) => (whole === '' ? [] : [keepEnds ? whole : line]));
}

export function replace(text: string, old: string, replacement: string, limit: number): string {
  if (old === '') charge(text.length);
  const parts = old === '' ? ['', ...text, ''] : splitAll(text, old);
  const count = limit < 0 ? parts.length - 1 : Math.min(limit, parts.length - 1);
  checkTextSize(text.length + count * (replacement.length - old.length));
  const rest = parts.slice(count + 1);
  return asText([parts.slice(0, count + 1).join(replacement), ...rest].join(old));
}

export function capitalize(text: string): string {
  const [first = ''] = text;
  const [head = '', ...tail] = first.toUpperCase();
  return head + tail.join('').toLowerCase() + text.slice(first.length).toLowerCase();
}

export function justify(text: string, width: number, fill: Value, side: 'left' | 'right' | 'center'): string {
  const filler = asText(fill);
  if (codePoints(filler).length !== 1) throw new TemplateFault('the fill must be exactly one character');
  const room = Math.max(0, width - codePoints(text).length);
  // When centring, Python puts an odd filler on the left only if the width is odd too.
  const before = { left: 0, right: room, center: Math.floor(room / 2) + (room & width & 1) }[side];
  return repeatBounded(filler, before) + text + repeatBounded(filler, room - before);
}
