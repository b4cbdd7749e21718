import { TemplateFault } from '../fault.js';
import { charge, joinBounded, repeatBounded } from '../limits.js';
import { formatPercent } from '../operations/formatting.js';
import { defineMethods } from '../values/arguments.js';
import { toJson, unicodeEscape } from '../values/plain.js';
import { repr, str, textOf } from '../values/printing.js';
import { asIndex, asText, codePoints, isIterable, keyValuePairs, truthy } from '../values/protocols.js';
import {
  capitalize,
  justify,
  matches,
  replace,
  replaceEach,
  SPACE,
  sliceText,
  splitLines,
  strip,
} from '../values/text.js';
import { Dict, Tuple, type Value } from '../values/values.js';

const ENTITIES = new Map(Object.entries({ '&': '&amp;', '<': '&lt;', '>': '&gt;', '"': '&#34;', "'": '&#39;' }));
const TITLE_WORD = new RegExp(`[^-${SPACE}({[<]+`, 'g');
const WRAP_CHUNK = /[\t-\r ]+|[^\t-\r ]+/g;
const HYPHEN_BREAK = /(?<=[\p{L}_]{2}-|[\p{L}_]-[\p{L}_]-)(?=[\p{L}_]-?[\p{L}_])/u;

function indent(value: Value, width: Value = 4n, first: Value = false, blank: Value = false): string {
  const margin = typeof width === 'string' ? width : repeatBounded(' ', asIndex(width));
  return joinBounded(splitLines(`${asText(value)}\n`).entries(), '\n', ([index, line]) => {
    const indented = index === 0 ? truthy(first) : line !== '' || truthy(blank);
    return indented ? margin + line : line;
  });
}

function truncate(
  value: Value,
  length: Value = 255n,
  killWords: Value = false,
  end: Value = '...',
  leeway: Value = null,
): string {
  const text = asText(value);
  const room = asIndex(length) - codePoints(asText(end)).length;
  if (room < 0) throw new TemplateFault('the length is shorter than the ending');
  if (codePoints(text).length <= asIndex(length) + asIndex(leeway ?? 5n)) return text;
  const kept = sliceText(text, 0, room);
  return (truthy(killWords) || !kept.includes(' ') ? kept : kept.slice(0, kept.lastIndexOf(' '))) + asText(end);
}

function wrapLine(text: string, width: number, breakLong: boolean, breakHyphens: boolean): string[] {
  const chunks = matches(text, WRAP_CHUNK)
    .flatMap(([chunk]) => (breakHyphens ? chunk.split(HYPHEN_BREAK) : chunk))
    .reverse();
  const size = (chunk: string): number => codePoints(chunk).length;
  const lines: string[] = [];
  while (chunks.length > 0) {
    charge(1);
    if (lines.length > 0 && chunks.at(-1)?.trim() === '') chunks.pop();
    const line: string[] = [];
    let room = width;
    let next = chunks.pop();
    for (; next !== undefined && size(next) <= room; next = chunks.pop()) {
      line.push(next);
      room -= size(next);
    }
    if (next !== undefined && size(next) > width && breakLong) {
      const fits = sliceText(next, 0, room);
      const head = (breakHyphens && /^-*[^-].*-/.exec(fits)?.[0]) || fits;
      line.push(head);
      chunks.push(next.slice(head.length));
    } else if (next !== undefined && line.length === 0) line.push(next);
    else if (next !== undefined) chunks.push(next);
    if (line.at(-1)?.trim() === '') line.pop();
    if (line.length > 0) lines.push(line.join(''));
  }
  return lines;
}

function wordwrap(
  value: Value,
  width: Value = 79n,
  breakLong: Value = true,
  separator: Value = null,
  breakHyphens: Value = true,
): string {
  if (asIndex(width) < 1) throw new TemplateFault('the width must be at least 1');
  const newline = asText(separator ?? '\n');
  return joinBounded(splitLines(asText(value)), newline, (line) =>
    joinBounded(wrapLine(line, asIndex(width), truthy(breakLong), truthy(breakHyphens)), newline, String),
  );
}

function percentEncode(value: Value): string {
  const encode = (one: string): string => Buffer.from(one).toString('hex').toUpperCase().replace(/../g, '%$&');
  return replaceEach(textOf(value), /[^\w.~-]/gu, encode);
}

function urlencode(value: Value): string {
  if (typeof value === 'string' || !isIterable(value)) return percentEncode(value).replaceAll('%2F', '/');
  return joinBounded(keyValuePairs(value), '&', (pair) => pair.map(percentEncode).join('=').replaceAll('%20', '+'));
}

export const TEXT_FILTERS = defineMethods<Value>(
  {
    'string|safe()': str,
    'pprint()': repr,
    'lower()': (value) => textOf(value).toLowerCase(),
    'upper()': (value) => textOf(value).toUpperCase(),
    'capitalize()': (value) => capitalize(textOf(value)),
    'title()': (value) =>
      replaceEach(
        textOf(value),
        TITLE_WORD,
        (word) => sliceText(word, 0, 1).toUpperCase() + sliceText(word, 1).toLowerCase(),
      ),
    'trim(chars?)': (value, chars = null) => strip(textOf(value), chars, 'both'),
    'center(width?)': (value, width = 80n) => justify(textOf(value), asIndex(width), ' ', 'center'),
    'replace(old, new, count?)': (value, old, next, count = null) =>
      replace(textOf(value), str(old), str(next), asIndex(count ?? -1n)),
    'indent(width?, first?, blank?)': indent,
    'truncate(length?, killwords?, end?, leeway?)': truncate,
    'wordwrap(width?, break_long_words?, wrapstring?, break_on_hyphens?)': wordwrap,
    'wordcount()': (value) => BigInt(matches(textOf(value), /[\p{L}\p{N}_]+/gu).length),
    'escape|e|forceescape()': (value) => replaceEach(textOf(value), /[&<>"']/g, (one) => ENTITIES.get(one) ?? one),
    'urlencode()': urlencode,
    'tojson(indent?)': (value, unit = null) => {
      const indent = unit === null ? undefined : typeof unit === 'string' ? unit : asIndex(unit);
      return asText(toJson(value, { sortKeys: true, indent })).replace(/[<>&']/g, unicodeEscape);
    },
  },
  {
    format: (value, args, kwargs) => {
      if (args.length > 0 && kwargs.size > 0)
        throw new TemplateFault('format takes positional or named values, not both');
      return formatPercent(str(value), kwargs.size > 0 ? new Dict(kwargs) : new Tuple(args));
    },
  },
);
