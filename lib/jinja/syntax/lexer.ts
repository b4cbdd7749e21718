import type { UsageError } from '../../errors.js';
import { MAX_DIGITS, MAX_TEXT } from '../limits.js';
import { type BlockTags, syntaxError } from './syntax.js';

export interface Token {
  /** `end` closes a tag. A string's `text` has its escapes resolved. */
  readonly kind: 'name' | 'string' | 'int' | 'float' | 'symbol' | 'end';
  readonly text: string;
  readonly line: number;
}

export interface Tag {
  readonly kind: 'block' | 'print';
  readonly tokens: readonly Token[];
  readonly line: number;
  readonly start: number;
  readonly end: number;
}

export type Piece = Tag | { readonly kind: 'text'; readonly text: string; readonly line: number };

export interface SourceOptions {
  readonly file: string;
  /** The line of `file` on which the text starts. Default: 1. */
  readonly line?: number | undefined;
  readonly tags?: BlockTags | undefined;
}

const OPENER = /\{[{%#]/g;
const RAW = /\{%[-+]?\s*raw\s*(-?)%\}/y;
const END_RAW = /\{%([-+]?)\s*endraw\s*([-+]?)%\}/g;
const SPACE = /\s*/y;
const BLOCK_END = /[-+]?%\}/y;
const PRINT_END = /-?\}\}/y;
const WORDS = [
  ['name', /[\p{ID_Start}_]\p{ID_Continue}*/uy],
  ['symbol', /\/\/|\*\*|[=!<>]=|[-+/*%~[\](){}<>=.:|,;]/y],
  ['float', /(?<!\.)\d(?:_?\d)*(?:(?:\.\d(?:_?\d)*)?e[-+]?\d(?:_?\d)*|\.\d(?:_?\d)*)/iy],
  ['int', /0b(?:_?[01])+|0o(?:_?[0-7])+|0x(?:_?[\da-f])+|[1-9](?:_?\d)*|0(?:_?0)*/iy],
] as const;
const LONG_NUMBER = new RegExp(`\\d[\\da-fA-Fox_.]{${MAX_DIGITS}}`, 'y');
const CLOSERS = new Map(Object.entries({ '(': ')', '[': ']', '{': '}' }));
const ESCAPE = /\\(x[\da-fA-F]{2}|u[\da-fA-F]{4}|U[\da-fA-F]{8}|[0-7]{1,3}|.)/gs;
const ESCAPED = new Map(
  Object.entries({
    '\n': '',
    '\\': '\\',
    "'": "'",
    '"': '"',
    a: '\x07',
    b: '\b',
    f: '\f',
    n: '\n',
    r: '\r',
    t: '\t',
    v: '\v',
  }),
);

export function normalizeNewlines(text: string): string {
  return text.replace(/\r\n?/g, '\n');
}

export function countNewlines(text: string): number {
  let count = 0;
  for (let at = text.indexOf('\n'); at >= 0; at = text.indexOf('\n', at + 1)) count++;
  return count;
}

export function tagRole(tags: BlockTags | undefined, name: string): BlockTags[string] | undefined {
  return tags && Object.hasOwn(tags, name) ? tags[name] : undefined;
}

/** Cuts text with normalised newlines into text and tags. Comments and whitespace control end here. */
export class Lexer {
  readonly #text: string;
  readonly #options: SourceOptions;
  readonly #pieces: Piece[] = [];
  #at = 0;
  #line: number;

  constructor(text: string, options: SourceOptions) {
    this.#text = text;
    this.#options = options;
    this.#line = options.line ?? 1;
    if (text.length > MAX_TEXT) throw this.#error(`the template is longer than the limit of ${MAX_TEXT} characters`);
  }

  pieces(): Piece[] {
    for (let opener = this.#find(OPENER); opener; opener = this.#find(OPENER)) {
      this.#takeText(opener.index, this.#text[opener.index + 2] === '-');
      if (opener[0] === '{#') this.#skipComment();
      else if (opener[0] === '{{') this.#takeTag('print');
      else if (!this.#takeRaw()) this.#takeTag('block');
    }
    this.#takeText(this.#text.length, false);
    return this.#pieces;
  }

  #find(pattern: RegExp, from = this.#at): RegExpExecArray | null {
    pattern.lastIndex = from;
    return pattern.exec(this.#text);
  }

  #moveTo(end: number): void {
    for (; this.#at < end; this.#at++) if (this.#text.charCodeAt(this.#at) === 10) this.#line++;
  }

  #skipSpace(): void {
    this.#find(SPACE);
    this.#moveTo(SPACE.lastIndex);
  }

  #error(message: string, line = this.#line): UsageError {
    return syntaxError(message, { file: this.#options.file, line });
  }

  #takeText(end: number, trim: boolean): void {
    const whole = this.#text.slice(this.#at, end);
    const text = trim ? whole.trimEnd() : whole;
    if (text) this.#pieces.push({ kind: 'text', text, line: this.#line });
    this.#moveTo(end);
  }

  #skipComment(): void {
    const from = this.#at + (this.#text[this.#at + 2] === '-' ? 3 : 2);
    const end = this.#text.indexOf('#}', from);
    if (end < 0) throw this.#error("this comment is never closed: expected '#}'");
    this.#moveTo(end + 2);
    if (end > from && this.#text[end - 1] === '-') this.#skipSpace();
  }

  #takeRaw(): boolean {
    const open = this.#find(RAW);
    if (!open) return false;
    const close = this.#find(END_RAW, RAW.lastIndex);
    if (!close) throw this.#error("this 'raw' block is never closed: expected {% endraw %}");
    this.#moveTo(RAW.lastIndex);
    if (open[1]) this.#skipSpace();
    this.#takeText(close.index, close[1] === '-');
    this.#moveTo(END_RAW.lastIndex);
    if (close[2] === '-') this.#skipSpace();
    return true;
  }

  #takeTag(kind: Tag['kind']): void {
    const start = this.#at;
    const line = this.#line;
    this.#at += /[-+]/.test(this.#text.charAt(start + 2)) ? 3 : 2;
    const tokens = this.#tokens(kind);
    this.#pieces.push({ kind, tokens, line, start, end: this.#at });
    if (this.#text[this.#at - 3] === '-') this.#skipSpace();
    const name = tokens[0]?.text ?? '';
    if (kind === 'block' && tagRole(this.#options.tags, name) === 'raw') this.#skipUnreadBody(name, line);
  }

  #skipUnreadBody(tag: string, line: number): void {
    const marks = new RegExp(`\\{#|\\{%[-+]?\\s*(raw|end${tag})\\s*[-+]?%\\}`, 'g');
    const lastCommentEnd = this.#text.lastIndexOf('#}');
    for (let mark = this.#find(marks); mark; mark = marks.exec(this.#text)) {
      if (mark[1] === 'raw') {
        if (!this.#find(END_RAW, mark.index)) break;
        marks.lastIndex = END_RAW.lastIndex;
      } else if (mark[1]) {
        this.#moveTo(mark.index);
        return;
      } else if (mark.index + 2 <= lastCommentEnd) marks.lastIndex = this.#text.indexOf('#}', mark.index + 2);
    }
    throw this.#error(`this '${tag}' block is never closed: expected {% end${tag} %}`, line);
  }

  #tokens(kind: Tag['kind']): Token[] {
    const line = this.#line;
    const closer = kind === 'block' ? '%}' : '}}';
    const tokens: Token[] = [];
    const brackets: Token[] = [];
    for (;;) {
      this.#skipSpace();
      if (this.#at >= this.#text.length) throw this.#error(`this tag is never closed: expected '${closer}'`, line);
      const end = brackets.length === 0 && this.#find(kind === 'block' ? BLOCK_END : PRINT_END);
      if (end) {
        this.#at += end[0].length;
        tokens.push({ kind: 'end', text: closer, line: this.#line });
        return tokens;
      }
      const token = this.#token(line);
      if (token.kind === 'symbol') this.#balance(token, brackets, `'${closer}' to close the tag on line ${line}`);
      tokens.push(token);
    }
  }

  #balance(token: Token, brackets: Token[], tagEnd: string): void {
    if (CLOSERS.has(token.text)) brackets.push(token);
    if (!')]}'.includes(token.text)) return;
    const open = brackets.pop();
    const closer = open && CLOSERS.get(open.text);
    if (closer === token.text) return;
    const expected = open ? `'${closer}' to close the '${open.text}' on line ${open.line}` : tagEnd;
    throw this.#error(`expected ${expected}, found '${token.text}'`);
  }

  #token(tagLine: number): Token {
    const first = String.fromCodePoint(this.#text.codePointAt(this.#at) ?? 0);
    if (first === "'" || first === '"') return this.#string(first);
    if (this.#find(LONG_NUMBER)) throw this.#error(`this number passes the limit of ${MAX_DIGITS} digits`);
    for (const [kind, pattern] of WORDS) {
      const text = this.#find(pattern)?.[0];
      if (text === undefined) continue;
      this.#at += text.length;
      return { kind, text, line: this.#line };
    }
    if (/[‘’“”„‚]/.test(first)) throw this.#error(`unexpected curly quote ${first}. Use a straight quote: ' or "`);
    const code = first.codePointAt(0)?.toString(16).toUpperCase().padStart(4, '0');
    const hint = tagLine < this.#line ? `. Is the tag on line ${tagLine} closed, and each of its quotes?` : '';
    throw this.#error(`unexpected character '${first}' (U+${code}) in a tag${hint}`);
  }

  #string(quote: string): Token {
    const line = this.#line;
    let end = this.#at + 1;
    while (end < this.#text.length && this.#text[end] !== quote) end += this.#text[end] === '\\' ? 2 : 1;
    if (end >= this.#text.length) throw this.#error(`this string is never closed: expected ${quote}`);
    const text = this.#text.slice(this.#at + 1, end).replace(ESCAPE, (_, code: string) => this.#unescape(code));
    this.#moveTo(end + 1);
    return { kind: 'string', text, line };
  }

  #unescape(code: string): string {
    if (/^[0-7]/.test(code)) return String.fromCodePoint(Number.parseInt(code, 8));
    if (!/^[xuUN]/.test(code)) return ESCAPED.get(code) ?? `\\${code}`;
    const point = Number.parseInt(code.slice(1), 16);
    if (point <= 0x10ffff) return String.fromCodePoint(point);
    throw this.#error(`cannot read the escape \\${code} in this string. Write \\\\ for a backslash`);
  }
}
