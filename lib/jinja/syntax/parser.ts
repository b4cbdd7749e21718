/**
 * Turns a template's text into the tree of `syntax.ts`. The lexer splits it into text and tags, this file parses
 * statements, and `expression-parser.ts` parses expressions.
 */

import { Cursor } from './cursor.js';
import { isConstant, readExpression, readFilter, readOr, readTuple } from './expression-parser.js';
import { Lexer, normalizeNewlines, type Piece, type SourceOptions, tagRole } from './lexer.js';
import type { Expression, FilterCall, MacroDefinition, Statement, Target, Template } from './syntax.js';

interface Opener {
  readonly tag: string;
  readonly line: number;
}

const LOADS_TEMPLATES = new Set(['include', 'import', 'from', 'extends', 'block']);

/** As in Jinja, every line end becomes `\n`, and one at the very end is dropped. */
export function parse(source: string, options: SourceOptions): Template {
  const text = normalizeNewlines(source);
  const pieces = new Lexer(text.endsWith('\n') ? text.slice(0, -1) : text, options).pieces();
  const body = new Parser(pieces, options).statements(undefined, []);
  const macros = new Map<string, MacroDefinition>();
  for (const statement of body)
    if (statement.kind === 'macro') macros.set(statement.definition.name, statement.definition);
  return { file: options.file, line: options.line ?? 1, body, macros };
}

class Parser {
  readonly #pieces: readonly Piece[];
  readonly #options: SourceOptions;
  readonly #cursor: Cursor;
  #at = 0;
  #inLoop = false;

  constructor(pieces: readonly Piece[], options: SourceOptions) {
    this.#pieces = pieces;
    this.#options = options;
    this.#cursor = new Cursor(options.file);
  }

  /** Reads up to the opener's end tag or one of `dividers`, and leaves the cursor on that word. */
  statements(opener: Opener | undefined, dividers: readonly string[]): Statement[] {
    const cursor = this.#cursor;
    const body: Statement[] = [];
    for (let piece = this.#pieces[this.#at++]; piece; piece = this.#pieces[this.#at++]) {
      if (piece.kind === 'text') {
        body.push(piece);
        continue;
      }
      cursor.enter(piece.tokens);
      if (piece.kind === 'print') body.push({ kind: 'print', line: cursor.line, value: readTuple(cursor) });
      else if (opener && (cursor.is(`end${opener.tag}`) || dividers.some((word) => cursor.is(word)))) return body;
      else body.push(this.#statement({ tag: cursor.name('the name of a tag'), line: piece.line }, opener));
      cursor.expectEnd();
    }
    if (!opener) return body;
    throw cursor.error(`this '${opener.tag}' block is never closed: expected {% end${opener.tag} %}`, opener.line);
  }

  #section(opener: Opener, dividers: readonly string[] = []): Statement[] {
    this.#cursor.take(':');
    this.#cursor.expectEnd();
    return this.#cursor.nested(() => this.statements(opener, dividers));
  }

  #lastSection(opener: Opener): Statement[] {
    const body = this.#section(opener);
    this.#cursor.next();
    return body;
  }

  #statement(opener: Opener, parent: Opener | undefined): Statement {
    const cursor = this.#cursor;
    const { tag, line } = opener;
    switch (tag) {
      case 'if':
        return this.#if(opener);
      case 'for':
        return this.#for(opener);
      case 'set':
        return this.#set(opener);
      case 'with':
        return this.#with(opener);
      case 'call':
        return this.#call(opener);
      case 'do':
      case 'print':
        return { kind: tag, value: readTuple(cursor), line };
      case 'filter': {
        const filters = [readFilter(cursor), ...this.#filters()];
        return { kind: 'capture', target: undefined, filters, body: this.#lastSection(opener), line };
      }
      case 'break':
      case 'continue':
        if (!this.#inLoop) throw cursor.error(`'${tag}' is only allowed inside a 'for' loop`);
        return { kind: tag, line };
    }
    const role = tag === 'macro' ? 'macro' : tagRole(this.#options.tags, tag);
    if (!role) throw this.#unknownTag(opener, parent);
    if (role === 'macro') {
      const name = cursor.name(`a name after '${tag}'`);
      return { kind: 'macro', definition: this.#macro(opener, name, this.#parameters()), line };
    }
    if (role === 'body') cursor.name(`a name after '${tag}'`);
    else while (!cursor.atEnd) cursor.next();
    return { kind: 'with', bindings: [], body: this.#lastSection(opener), line };
  }

  #unknownTag({ tag, line }: Opener, parent: Opener | undefined): Error {
    const fail = (message: string): Error => this.#cursor.error(message, line);
    if (LOADS_TEMPLATES.has(tag)) return fail(`'${tag}' is not supported. Put shared text in a macro and call that`);
    if (tag === 'autoescape') return fail("'autoescape' is not supported. Use the 'escape' filter");
    if (tag === 'elseif' || tag === 'elsif') return fail(`unknown tag '${tag}'. Write 'elif'`);
    if (!/^(end|else$|elif$)/.test(tag)) return fail(`unknown tag '${tag}'`);
    if (!parent) return fail(`found '${tag}', but no block is open`);
    return fail(`expected 'end${parent.tag}' to close the '${parent.tag}' on line ${parent.line}, found '${tag}'`);
  }

  #if(opener: Opener): Statement {
    const branches: [Expression, Statement[]][] = [];
    do branches.push([readTuple(this.#cursor, readOr), this.#section(opener, ['elif', 'else'])]);
    while (this.#cursor.take('elif'));
    return { kind: 'if', branches, otherwise: this.#otherwise(opener), line: opener.line };
  }

  #otherwise(opener: Opener): Statement[] {
    if (this.#cursor.next().text !== 'else') return [];
    if (this.#cursor.is('if')) throw this.#cursor.error("expected '%}' after 'else'. Write 'elif' for 'else if'");
    return this.#lastSection(opener);
  }

  #for(opener: Opener): Statement {
    const cursor = this.#cursor;
    const target = this.#target(false);
    cursor.expect('in');
    const source = readTuple(cursor, readOr);
    const condition = cursor.take('if') ? readExpression(cursor) : undefined;
    const recursive = cursor.take('recursive');
    const outer = this.#inLoop;
    this.#inLoop = true;
    const body = this.#section(opener, ['else']);
    this.#inLoop = outer && !recursive;
    const otherwise = this.#otherwise(opener);
    this.#inLoop = outer;
    return { kind: 'for', target, source, condition, recursive, body, otherwise, line: opener.line };
  }

  #set(opener: Opener): Statement {
    const cursor = this.#cursor;
    const { line } = opener;
    const target = this.#target(true);
    if (cursor.take('=')) return { kind: 'set', target, value: readTuple(cursor), line };
    if (cursor.is('[')) throw cursor.error("'set' cannot assign to an item. Use {% do x.update({key: value}) %}");
    if (!cursor.atEnd && !cursor.is('|') && !cursor.is(':')) throw cursor.expected("'=' or '%}'");
    return { kind: 'capture', target, filters: this.#filters(), body: this.#lastSection(opener), line };
  }

  #filters(): FilterCall[] {
    const filters: FilterCall[] = [];
    while (this.#cursor.take('|')) filters.push(readFilter(this.#cursor));
    return filters;
  }

  #with(opener: Opener): Statement {
    const cursor = this.#cursor;
    const bindings: [Target, Expression][] = [];
    while (!cursor.atEnd) {
      if (bindings.length > 0) cursor.expect(',');
      const target = this.#target(false);
      cursor.expect('=');
      bindings.push([target, readExpression(cursor)]);
    }
    return { kind: 'with', bindings, body: this.#lastSection(opener), line: opener.line };
  }

  #call(opener: Opener): Statement {
    const parameters = this.#cursor.is('(') ? this.#parameters() : [];
    const call = readExpression(this.#cursor);
    if (call.kind !== 'call') throw this.#cursor.error("expected a call such as name(…) after 'call'");
    const caller = this.#macro(opener, 'caller', parameters);
    return { kind: 'call', target: call.target, args: call.args, caller, line: opener.line };
  }

  #macro(opener: Opener, name: string, parameters: MacroDefinition['parameters']): MacroDefinition {
    const reads = new Set<string>();
    const outer = this.#inLoop;
    this.#inLoop = false;
    this.#cursor.reads.push(reads);
    const body = this.#lastSection(opener);
    this.#cursor.reads.pop();
    this.#inLoop = outer;
    for (const parameter of parameters) reads.delete(parameter.name);
    return { name, file: this.#options.file, line: opener.line, parameters, body, reads };
  }

  #parameters(): MacroDefinition['parameters'] {
    const cursor = this.#cursor;
    const names = new Set<string>();
    let hasDefaults = false;
    cursor.expect('(');
    return cursor.list(')', () => {
      const name = this.#variable();
      if (names.has(name)) throw cursor.error(`the parameter '${name}' is declared twice`);
      names.add(name);
      const fallback = cursor.take('=') ? readExpression(cursor) : undefined;
      if (hasDefaults && !fallback) throw cursor.error(`'${name}' needs a default, as it follows a parameter with one`);
      hasDefaults = fallback !== undefined;
      return { name, fallback };
    });
  }

  #variable(): string {
    if (isConstant(this.#cursor.token.text)) throw this.#cursor.expected('a name that is not a constant');
    return this.#cursor.name();
  }

  #target(allowAttribute: boolean): Target {
    const cursor = this.#cursor;
    const one = (): Target => {
      if (cursor.take('(')) {
        const inner = cursor.nested(() => this.#target(false));
        cursor.expect(')');
        return inner;
      }
      const name = this.#variable();
      return allowAttribute && cursor.take('.')
        ? { kind: 'attribute', name, attribute: cursor.name() }
        : { kind: 'name', name };
    };
    const first = one();
    if (!cursor.is(',')) return first;
    const items = [first];
    while (cursor.take(',') && !cursor.is(')') && !cursor.is('in')) items.push(one());
    return { kind: 'tuple', items };
  }
}
