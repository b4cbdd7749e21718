import { TemplateFault } from '../fault.js';
import { joinBounded, repeatBounded } from '../limits.js';
import { defineMethods } from '../values/arguments.js';
import { asIndex, asText, codePoints, iterate, truthy } from '../values/protocols.js';
import {
  capitalize,
  justify,
  replace,
  replaceEach,
  reverseText,
  SPACE,
  sliceText,
  split,
  splitLines,
  strip,
} from '../values/text.js';
import { Tuple, type Value } from '../values/values.js';

const NOT_SPACE = new RegExp(`[^${SPACE}]`);

/** The part that optional `start` and `end` arguments select; none when they cross. */
function region(text: string, start: Value, end: Value): { part: string; from: number } | undefined {
  const { length } = codePoints(text);
  const position = (index: number): number => (index < 0 ? Math.max(0, index + length) : index);
  const from = start === null ? 0 : position(asIndex(start));
  const to = end === null ? length : Math.min(length, position(asIndex(end)));
  return from > to ? undefined : { part: sliceText(text, from, to), from };
}

function finder(direction: 'indexOf' | 'lastIndexOf', required: boolean) {
  return (text: string, sub: Value, start: Value = null, end: Value = null): bigint => {
    const within = region(text, start, end);
    const at = within?.part[direction](asText(sub)) ?? -1;
    if (within && at >= 0) return BigInt(within.from + codePoints(within.part.slice(0, at)).length);
    if (required) throw new TemplateFault('the substring was not found');
    return -1n;
  };
}

function edgeTest(edge: 'startsWith' | 'endsWith') {
  return (text: string, affix: Value, start: Value = null, end: Value = null): boolean => {
    const part = region(text, start, end)?.part;
    return (affix instanceof Tuple ? affix.items : [affix]).map(asText).some((option) => part?.[edge](option));
  };
}

function consistsOf(otherCharacter: RegExp): (text: string) => boolean {
  return (text) => text !== '' && !otherCharacter.test(text);
}

function title(text: string): string {
  return replaceEach(text, /\p{Cased}+/gu, capitalize);
}

function splitFromRight(text: string, separator: Value, limit: number): string[] {
  const mark = separator === null ? null : reverseText(asText(separator));
  return split(reverseText(text), mark, limit).map(reverseText).reverse();
}

function expandTabs(text: string, size: number): string {
  let column = 0;
  return joinBounded(text, '', (character) => {
    const piece = character === '\t' ? repeatBounded(' ', size > 0 ? size - (column % size) : 0) : character;
    column = character === '\n' || character === '\r' ? 0 : column + (character === '\t' ? piece.length : 1);
    return piece;
  });
}

/** `format` and `format_map` reach into values, so they are in access.ts. */
export const STRING_METHODS = defineMethods<string>({
  'lower()': (text) => text.toLowerCase(),
  'upper()': (text) => text.toUpperCase(),
  'casefold()': (text) => text.toUpperCase().toLowerCase().replaceAll('ς', 'σ'),
  'capitalize()': capitalize,
  'title()': title,
  'swapcase()': (text) =>
    replaceEach(text, /\p{Cased}/gu, (one) => (one === one.toLowerCase() ? one.toUpperCase() : one.toLowerCase())),
  'strip(chars?)': (text, chars = null) => strip(text, chars, 'both'),
  'lstrip(chars?)': (text, chars = null) => strip(text, chars, 'left'),
  'rstrip(chars?)': (text, chars = null) => strip(text, chars, 'right'),
  'removeprefix(prefix)': (text, prefix) =>
    text.startsWith(asText(prefix)) ? text.slice(asText(prefix).length) : text,
  'removesuffix(suffix)': (text, suffix) =>
    text.endsWith(asText(suffix)) ? text.slice(0, text.length - asText(suffix).length) : text,
  'split(sep?, maxsplit?)': (text, sep = null, limit = -1n) => split(text, sep, asIndex(limit)),
  'rsplit(sep?, maxsplit?)': (text, sep = null, limit = -1n) => splitFromRight(text, sep, asIndex(limit)),
  'splitlines(keepends?)': (text, keepEnds = false) => splitLines(text, truthy(keepEnds)),
  'partition(sep)': (text, sep) => {
    const [before = '', after] = split(text, asText(sep), 1);
    return new Tuple(after === undefined ? [text, '', ''] : [before, sep, after]);
  },
  'rpartition(sep)': (text, sep) => {
    const [before = '', after] = splitFromRight(text, asText(sep), 1);
    return new Tuple(after === undefined ? ['', '', text] : [before, sep, after]);
  },
  'join(iterable)': (text, items) => joinBounded(iterate(items), text, asText),
  'replace(old, new, count?)': (text, old, next, count = -1n) =>
    replace(text, asText(old), asText(next), asIndex(count)),
  'startswith(prefix, start?, end?)': edgeTest('startsWith'),
  'endswith(suffix, start?, end?)': edgeTest('endsWith'),
  'find(sub, start?, end?)': finder('indexOf', false),
  'rfind(sub, start?, end?)': finder('lastIndexOf', false),
  'index(sub, start?, end?)': finder('indexOf', true),
  'rindex(sub, start?, end?)': finder('lastIndexOf', true),
  'count(sub, start?, end?)': (text, sub, start = null, end = null) => {
    const part = region(text, start, end)?.part;
    if (part === undefined) return 0n;
    return BigInt(sub === '' ? codePoints(part).length + 1 : split(part, asText(sub), -1).length - 1);
  },
  'ljust(width, fillchar?)': (text, width, fill = ' ') => justify(text, asIndex(width), fill, 'left'),
  'rjust(width, fillchar?)': (text, width, fill = ' ') => justify(text, asIndex(width), fill, 'right'),
  'center(width, fillchar?)': (text, width, fill = ' ') => justify(text, asIndex(width), fill, 'center'),
  'zfill(width)': (text, width) =>
    text.replace(/^[-+]?/, (sign) => sign + repeatBounded('0', asIndex(width) - codePoints(text).length)),
  'expandtabs(tabsize?)': (text, size = 8n) => expandTabs(text, asIndex(size)),
  'isalpha()': consistsOf(/\P{L}/u),
  'isalnum()': consistsOf(/[^\p{L}\p{N}]/u),
  'isdecimal()': consistsOf(/\P{Nd}/u),
  'isdigit()': consistsOf(/[^\p{Nd}²³¹⁰⁴-⁹₀-₉①-⑨]/u),
  'isnumeric()': consistsOf(/\P{N}/u),
  'isspace()': consistsOf(NOT_SPACE),
  'isascii()': (text) => !/\P{ASCII}/u.test(text),
  'isprintable()': (text) => !/(?! )[\p{C}\p{Z}]/u.test(text),
  'isidentifier()': (text) => /^[\p{XID_Start}_]/u.test(text) && !/\P{XID_Continue}/u.test(text),
  'islower()': isLower,
  'isupper()': isUpper,
  'istitle()': (text) => /\p{Cased}/u.test(text) && title(text) === text,
});

export function isLower(text: string): boolean {
  return /\p{Lowercase}/u.test(text) && !/[\p{Uppercase}\p{Lt}]/u.test(text);
}

export function isUpper(text: string): boolean {
  return /\p{Uppercase}/u.test(text) && !/[\p{Lowercase}\p{Lt}]/u.test(text);
}
