import type { UsageError } from '../../errors.js';
import { MAX_NESTING } from '../limits.js';
import type { Token } from './lexer.js';
import { syntaxError } from './syntax.js';

/** The parser's place in the tokens of the tag that it is reading. */
export class Cursor {
  /** For each macro being parsed, the names read so far. */
  readonly reads: Set<string>[] = [];
  #tokens: readonly Token[] = [];
  #at = 0;
  #depth = 0;

  constructor(readonly file: string) {}

  enter(tokens: readonly Token[]): void {
    this.#tokens = tokens;
    this.#at = 0;
  }

  get token(): Token {
    return this.peek(0);
  }

  get line(): number {
    return this.token.line;
  }

  get atEnd(): boolean {
    return this.token.kind === 'end';
  }

  peek(ahead: number): Token {
    return this.#tokens[Math.min(this.#at + ahead, this.#tokens.length - 1)] as Token;
  }

  next(): Token {
    const { token } = this;
    this.#at++;
    return token;
  }

  /** Whether the token is this symbol or word. */
  is(text: string, ahead = 0): boolean {
    const token = this.peek(ahead);
    return token.text === text && token.kind !== 'string';
  }

  take(text: string): boolean {
    const found = this.is(text);
    if (found) this.#at++;
    return found;
  }

  expect(text: string): void {
    if (!this.take(text)) throw this.expected(`'${text}'`);
  }

  expectEnd(): void {
    const closer = this.#tokens.at(-1)?.text;
    if (!this.atEnd) throw this.expected(closer ? `'${closer}'` : 'the end of the expression');
  }

  name(what = 'a name'): string {
    if (this.token.kind !== 'name') throw this.expected(what);
    return this.next().text;
  }

  /** Reads items up to `closer`, with commas between them and perhaps one after. */
  list<T>(closer: string, item: () => T): T[] {
    const items: T[] = [];
    while (!this.take(closer)) {
      items.push(item());
      if (!this.is(closer) && !this.take(',')) throw this.expected(`',' or '${closer}'`);
    }
    return items;
  }

  nested<T>(read: () => T): T {
    if (++this.#depth > MAX_NESTING) {
      const location = { file: this.file, line: this.line };
      throw syntaxError(
        `the template nests deeper than the limit of ${MAX_NESTING} levels`,
        location,
        'template_limit',
      );
    }
    const result = read();
    this.#depth--;
    return result;
  }

  expected(what: string): UsageError {
    const { kind, text } = this.token;
    const found = kind === 'string' ? 'a string' : text ? `'${text}'` : 'the end of the expression';
    const nestedBraces = this.is('}') && this.is('}', 1) && what === "':'";
    const hint = nestedBraces ? '. Inside a tag, write an expression without {{ }} around it' : '';
    return this.error(`expected ${what}, found ${found}${hint}`);
  }

  error(message: string, line = this.line): UsageError {
    return syntaxError(message, { file: this.file, line });
  }
}
