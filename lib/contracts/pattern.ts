type Span = readonly [first: number, last: number];

const LAST_CHARACTER = 0x10ffff;
/** PostgreSQL refuses a larger count, so one is made of several. */
const MOST_IN_COUNT = 255;
const MOST_REPEATS = 2000;

const DIGITS: Span[] = [[0x30, 0x39]];
const WORD: Span[] = [...DIGITS, [0x41, 0x5a], [0x5f, 0x5f], [0x61, 0x7a]];
const SPACES: Span[] = [
  [9, 13],
  ...[0x20, 0xa0, 0x1680].map(one),
  [0x2000, 0x200a],
  ...[0x2028, 0x2029, 0x202f, 0x205f, 0x3000, 0xfeff].map(one),
];
const CLASSES = new Map(
  Object.entries({ d: DIGITS, w: WORD, s: SPACES }).flatMap(([letter, spans]): [string, Span[]][] => [
    [letter, spans],
    [letter.toUpperCase(), complement(spans)],
  ]),
);
const CONTROLS = new Map(Object.entries({ t: 9, n: 10, v: 11, f: 12, r: 13, b: 8, '0': 0 }));

const LETTER = bracket(WORD);
const ASSERTIONS = new Map([
  ['^', '^'],
  ['$', '$'],
  ['\\b', `(?:(?<=${LETTER})(?!${LETTER})|(?<!${LETTER})(?=${LETTER}))`],
  ['\\B', `(?:(?<=${LETTER})(?=${LETTER})|(?<!${LETTER})(?!${LETTER}))`],
]);

const CHARACTER = String.raw`\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|\\u\{[\da-fA-F]+\}|\\u[\da-fA-F]{4}|\\x[\da-fA-F]{2}|\\c[A-Za-z]|\\\d+|\\[^]|[^]`;
const TOKEN = new RegExp(
  String.raw`\[(?:\\[^]|[^\]\\])*\]|\((?:\?(?:<?[=!]|:|<[^>]+>))?|(?:[*+?]|\{\d+(?:,\d*)?\})\??|${CHARACTER}`,
  'gu',
);
const MEMBER = new RegExp(CHARACTER, 'gu');

class Untranslatable extends Error {}

/** An ECMA-262 pattern as the PostgreSQL one that finds the same texts, or why there is none. */
export function translatePattern(
  pattern: string,
): { readonly regex: string } | { readonly problem: string; readonly isBroken?: true } {
  try {
    // Ranges between astral characters parse only in Unicode mode, and needless escapes only outside it.
    if (!parses(pattern, 'u')) new RegExp(pattern);
    return { regex: translate(pattern) };
  } catch (error) {
    if (error instanceof Untranslatable) return { problem: `PostgreSQL cannot match ${error.message}.` };
    if (!(error instanceof SyntaxError)) throw error;
    return { problem: `It is no ECMA-262 regular expression: ${error.message.replace(/^.*: /s, '')}.`, isBroken: true };
  }
}

function parses(pattern: string, flags: string): boolean {
  try {
    return Boolean(new RegExp(pattern, flags));
  } catch {
    return false;
  }
}

function translate(pattern: string): string {
  const atoms: string[] = [];
  const groupStarts: number[] = [];
  for (const token of pattern.match(TOKEN) ?? []) {
    const assertion = ASSERTIONS.get(token);
    if (assertion) atoms.push(assertion);
    else if (token === '|') atoms.push(token);
    else if (token.startsWith('(')) groupStarts.push(atoms.push(/^\(\?<?[=!]/.test(token) ? token : '(?:') - 1);
    else if (token === ')') atoms.push(`${atoms.splice(groupStarts.pop() ?? 0).join('')})`);
    else if (/^([*+?]|\{\d)/.test(token)) atoms.push(repeated(atoms.pop() ?? '', token));
    else if (token === '.') atoms.push(bracket(complement([10, 13, 0x2028, 0x2029].map(one))));
    else if (token.length > 1 && token.startsWith('[')) atoms.push(bracket(membersOf(token)));
    else atoms.push(CLASSES.has(token.slice(1)) ? bracket(spansOf(token)) : literal(codeOf(token)));
  }
  return atoms.join('');
}

/** Laziness changes where a match ends, not whether there is one. */
function repeated(atom: string, quantifier: string): string {
  const operand = /^\(\?<?[=!]/.test(atom) ? `(?:${atom})` : atom;
  const [, least, comma, most] = /^\{(\d+)(,)?(\d+)?/.exec(quantifier) ?? [];
  if (least === undefined) return operand + quantifier.charAt(0);
  const [min, max] = [Number(least), Number(most ?? least)];
  if (max > MOST_REPEATS) throw new Untranslatable(`a count above ${MOST_REPEATS}. Use minLength and maxLength`);
  const parts: string[] = [];
  for (let done = 0; done < max; done += MOST_IN_COUNT) {
    const share = (count: number): number => Math.min(MOST_IN_COUNT, Math.max(0, count - done));
    parts.push(`${operand}{${share(min)},${share(max)}}`);
  }
  return `(?:${parts.join('')}${comma && most === undefined ? `${operand}*` : ''})`;
}

function membersOf(set: string): Span[] {
  const isNegated = set.startsWith('[^');
  const members = set.slice(isNegated ? 2 : 1, -1).match(MEMBER) ?? [];
  const spans: Span[] = [];
  for (let at = 0; at < members.length; at++) {
    const [first = '', dash, last] = members.slice(at, at + 3);
    if (dash !== '-' || last === undefined) spans.push(...spansOf(first));
    else {
      const hasClass = [first, last].some((end) => CLASSES.has(end.slice(1)));
      spans.push(...(hasClass ? [first, dash, last].flatMap(spansOf) : [[codeOf(first), codeOf(last)] as const]));
      at += 2;
    }
  }
  return isNegated ? complement(spans) : spans;
}

function spansOf(token: string): Span[] {
  return CLASSES.get(token.slice(1)) ?? [one(codeOf(token))];
}

function codeOf(token: string): number {
  if (!token.startsWith('\\')) return token.codePointAt(0) ?? 0;
  const escaped = token.slice(1);
  const control = CONTROLS.get(escaped);
  if (control !== undefined) return control;
  if (/^[pP]/.test(escaped)) throw new Untranslatable('\\p{…}. List the characters instead');
  if (/^[\dk]/.test(escaped)) throw new Untranslatable('a back reference as ECMA-262 does. Use a SQL rule');
  if (/^c./.test(escaped)) return escaped.charCodeAt(1) % 32;
  if (escaped.includes('\\u')) return String(JSON.parse(`"${token}"`)).codePointAt(0) ?? 0;
  if (/^[ux]./.test(escaped)) return Number.parseInt(escaped.replace(/[ux{}]/g, ''), 16);
  if (/^[A-Za-z]/.test(escaped)) throw new Untranslatable(`${token}, which has no meaning in ECMA-262. Remove it`);
  return escaped.codePointAt(0) ?? 0;
}

function one(code: number): Span {
  return [code, code];
}

function complement(spans: readonly Span[]): Span[] {
  const gaps: Span[] = [];
  let next = 0;
  for (const [first, last] of spans.toSorted(([a], [b]) => a - b)) {
    if (first > next) gaps.push([next, first - 1]);
    next = Math.max(next, last + 1);
  }
  return next > LAST_CHARACTER ? gaps : [...gaps, [next, LAST_CHARACTER]];
}

function bracket(spans: readonly Span[]): string {
  const list = (some: readonly Span[]): string =>
    some.map(([first, last]) => (first === last ? literal(first) : `${literal(first)}-${literal(last)}`)).join('');
  if (spans.length === 0) return `[^${list([[0, LAST_CHARACTER]])}]`;
  const others = complement(spans);
  const isMost = others.length > 0 && spans.some(([, last]) => last === LAST_CHARACTER);
  return isMost ? `[^${list(others)}]` : `[${list(spans)}]`;
}

function literal(code: number): string {
  const character = String.fromCodePoint(Math.min(code, LAST_CHARACTER));
  if (/[A-Za-z\d]/.test(character)) return character;
  return code > 0xffff ? `\\U${code.toString(16).padStart(8, '0')}` : `\\u${code.toString(16).padStart(4, '0')}`;
}
