import { type Context, createContext, runInContext } from 'node:vm';
import { messageOf } from '../../errors.js';
import { type Call, Dict, HostObject, str, TemplateFault, Tuple, type Value } from '../../jinja/index.js';
import { own } from '../data.js';
import { type Argument, asInteger, asText, define, type Members, Module } from './objects.js';

const FLAGS = { i: 2, m: 8, s: 16, u: 32, x: 64, a: 256 };
const CONTROLS: Readonly<Record<string, string>> = { n: '\n', t: '\t', r: '\r', '\\': '\\' };
const WORD = '\\p{L}\\p{N}_';
const MAX_SEARCH_SECONDS = 2;

let timeLimitContext: Context | undefined;

class Match extends HostObject {
  readonly typeName = 'Match';

  constructor(private readonly match: RegExpMatchArray) {
    super();
  }

  override item(group: Value): Value | undefined {
    const { match } = this;
    const exists = typeof group === 'string' ? group in (match.groups ?? {}) : Number(group) < match.length;
    if (!exists) throw new TemplateFault(`The pattern has no group ${str(group)}.`);
    return (typeof group === 'string' ? match.groups?.[group] : match[Number(group)]) ?? null;
  }

  override attribute(name: string): Value | undefined {
    const { match } = this;
    const span = ([group = 0n]: readonly Value[]): bigint[] => {
      const found = typeof group === 'string' ? match.indices?.groups?.[group] : match.indices?.[Number(group)];
      return found?.map((offset) => BigInt([...(match.input ?? '').slice(0, offset)].length)) ?? [-1n, -1n];
    };
    const members: Members = {
      string: match.input ?? '',
      group: (groups) =>
        groups.length > 1
          ? new Tuple(groups.map((group) => this.item(group) ?? null))
          : (this.item(groups[0] ?? 0n) ?? null),
      groups: ([fallback = null]) => new Tuple(match.slice(1).map((text) => text ?? fallback)),
      groupdict: () => new Dict(Object.entries(match.groups ?? {}).map(([key, text]) => [key, text ?? null])),
      span: (args) => new Tuple(span(args)),
      start: (args) => span(args)[0] ?? null,
      end: (args) => span(args)[1] ?? null,
    };
    return own(members, name);
  }
}

/**
 * Python's syntax in JavaScript's, where `\w` and `\b` would otherwise know only ASCII. JavaScript has no conditional or
 * atomic groups, possessive quantifiers or flags after the start, so those are errors.
 */
function translate(pattern: string, givenFlags: number): RegExp {
  const [inline = ''] = /^(?:\(\?[aimsux]+\))+/.exec(pattern) ?? [];
  const has = (flag: keyof typeof FLAGS): boolean => inline.includes(flag) || (givenFlags & FLAGS[flag]) !== 0;
  const word = has('a') ? '\\w' : WORD;
  const literal = (token: string): string =>
    /^\\[^a-z0-9]$/iu.test(token) ? `\\u{${token.codePointAt(1)?.toString(16)}}` : token;
  const replacements: Record<string, string> = {
    '\\A': '(?<![^])',
    '\\Z': '(?![^])',
    '\\w': `[${word}]`,
    '\\W': `[^${word}]`,
    '\\b': `(?:(?<=[${word}])(?![${word}])|(?<![${word}])(?=[${word}]))`,
    '(?P<': '(?<',
    $: has('m') ? '$' : '(?=\\n?$)',
    '{': '\\{',
    '}': '\\}',
    ']': '\\]',
  };
  const tokens = /\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\(\?P<|\(\?P=\w+\)|\{\d*,\d*\}|\{\d+\}|./gsu;
  let source = '';
  const ignored = has('x') ? /\(\?#[^)]*\)|#[^\n]*|\s/ : /\(\?#[^)]*\)/;
  const scanner = new RegExp(`(${ignored.source})|${tokens.source}`, tokens.flags);
  for (const [token, comment] of pattern.slice(inline.length).matchAll(scanner)) {
    if (comment !== undefined) continue;
    if (token.startsWith('[') && token.length > 1) {
      source += token
        .replace(/\\./gsu, (part) => (part === '\\w' ? word : literal(part)))
        .replace(/^(\[\^?)\]/, '$1\\]');
    } else if (token.startsWith('(?P=')) source += `\\k<${token.slice(4, -1)}>`;
    else source += own(replacements, token) ?? literal(token).replace('{,', '{0,');
  }
  try {
    return new RegExp(source, `dgu${(['i', 'm', 's'] as const).filter(has).join('')}`);
  } catch (error) {
    throw new TemplateFault(`'${pattern}' is not a regular expression:${messageOf(error).split(':').at(-1)}.`);
  }
}

/** A pattern such as `(a+)+` can take for ever, and only a script with a time-out can be stopped. */
function withTimeLimit<Result>({ source }: RegExp, search: () => Result): Result {
  const repetitions = source.match(/[*+]|,\d*\}/g) ?? [];
  if (repetitions.length < 3 && !/\)[*+{]/.test(source)) return search();
  timeLimitContext ??= createContext();
  try {
    return runInContext('search()', Object.assign(timeLimitContext, { search }), {
      timeout: MAX_SEARCH_SECONDS * 1000,
    });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error;
    throw new TemplateFault(
      `The regular expression took over ${MAX_SEARCH_SECONDS} seconds. Take out a repetition within a repetition.`,
      'template_limit',
    );
  }
}

function matches(regex: RegExp, text: Argument, limit?: Argument): RegExpExecArray[] {
  const all = withTimeLimit(regex, () => [...asText(text, 'the string').matchAll(regex)]);
  return all.slice(0, asInteger(limit, 'the count', 0) || all.length);
}

function firstMatch(regex: RegExp, text: Argument, anchor: 'none' | 'start' | 'both'): Value {
  const source = anchor === 'both' ? `(?:${regex.source})(?![^])` : regex.source;
  const anchored = new RegExp(source, anchor === 'none' ? regex.flags : `${regex.flags}y`);
  const match = withTimeLimit(regex, () => anchored.exec(asText(text, 'the string')));
  return match && new Match(match);
}

async function substitute(
  regex: RegExp,
  [by, text, count]: readonly Argument[],
  call: Call,
): Promise<[string, bigint]> {
  const input = asText(text, 'the string');
  const found = matches(regex, input, count);
  let output = '';
  let end = 0;
  for (const match of found) {
    const groups = new Match(match);
    const replacement =
      typeof by === 'string'
        ? by.replace(/\\(?:g<(\w+)>|(\d\d?)|(.))/gs, (whole, name?: string, digits?: string, other?: string) => {
            const group = name ?? digits;
            if (group === undefined) return own(CONTROLS, other ?? '') ?? whole;
            return str(groups.item(/^\d+$/.test(group) ? BigInt(group) : group) ?? '');
          })
        : str(await call.invoke(by ?? null, [groups]));
    output += input.slice(end, match.index) + replacement;
    end = match.index + match[0].length;
  }
  return [output + input.slice(end), BigInt(found.length)];
}

function split(regex: RegExp, [text, limit]: readonly Argument[]): Value {
  const input = asText(text, 'the string');
  let end = 0;
  const parts = matches(regex, input, limit).flatMap((match) => {
    const before = input.slice(end, match.index);
    end = match.index + match[0].length;
    return [before, ...match.slice(1).map((group) => group ?? null)];
  });
  return [...parts, input.slice(end)];
}

type Operation = (regex: RegExp, args: readonly Argument[], call: Call) => Value | Promise<Value>;

const OPERATIONS: readonly (readonly [string, string[], Operation])[] = [
  ['search', ['string'], (regex, [text]) => firstMatch(regex, text, 'none')],
  ['match', ['string'], (regex, [text]) => firstMatch(regex, text, 'start')],
  ['fullmatch', ['string'], (regex, [text]) => firstMatch(regex, text, 'both')],
  ['finditer', ['string'], (regex, [text]) => matches(regex, text).map((match) => new Match(match))],
  [
    'findall',
    ['string'],
    (regex, [text]) =>
      matches(regex, text).map((match) =>
        match.length > 2 ? new Tuple(match.slice(1).map((group) => group ?? '')) : (match.at(-1) ?? ''),
      ),
  ],
  ['split', ['string', 'maxsplit?'], split],
  ['sub', ['repl', 'string', 'count?'], async (...args) => (await substitute(...args))[0]],
  ['subn', ['repl', 'string', 'count?'], async (...args) => new Tuple(await substitute(...args))],
];

class Pattern extends Module {
  constructor(readonly regex: RegExp) {
    const methods = OPERATIONS.map(([name, parameters, operation]) => [
      name,
      define(name, parameters, (args, call) => operation(regex, args, call)),
    ]);
    super('Pattern', Object.fromEntries(methods));
  }
}

function compile(pattern: Argument, flags: Argument): RegExp {
  return pattern instanceof Pattern
    ? pattern.regex
    : translate(asText(pattern, 'the pattern'), asInteger(flags, 'the flags', 0));
}

const FLAG_NAMES = { IGNORECASE: 'i', MULTILINE: 'm', DOTALL: 's', UNICODE: 'u', VERBOSE: 'x', ASCII: 'a' } as const;

export const re = new Module('re', {
  ...Object.fromEntries(
    Object.entries(FLAG_NAMES).flatMap(([name, letter]) => [
      [name, BigInt(FLAGS[letter])],
      [letter.toUpperCase(), BigInt(FLAGS[letter])],
    ]),
  ),
  ...Object.fromEntries(
    OPERATIONS.map(([name, parameters, operation]) => [
      name,
      define(name, ['pattern', ...parameters, 'flags?'], ([pattern, ...args], call) =>
        operation(compile(pattern, args[parameters.length]), args, call),
      ),
    ]),
  ),
  compile: define('compile', ['pattern', 'flags?'], ([pattern, flags]) => new Pattern(compile(pattern, flags))),
  escape: ([text]) => asText(text, 'the pattern').replace(/[()[\]{}?*+\-|^$\\.&~#\s]/g, '\\$&'),
});
