/**
 * Points the names of the ledger's objects in SQL at another schema. Strings, quoted names and comments stay as they
 * are, since they may be users' text. The exceptions are the strings that PostgreSQL or the ledger takes as SQL.
 */
import { wholeTokensOf } from '../database/relation-uses.js';
import { quoteLiteral } from '../database/sql.js';
import { LEDGER_SCHEMA, ledgerObjects } from './migrate.js';

type Rewrite = (text: string) => string;

const LEDGER_NAME = /(?<![\w.])annals\.(\w+)/g;
const STRING = /^(?:[eE]?'|\$.*?\$)/;

/** A string after one of these is the code of a block, a function or a dynamic statement. */
const BEFORE_CODE = new Set(['do', 'plpgsql', 'as', 'execute']);

/** The ledger's functions whose strings are SQL, and those whose JSON has SQL under `SQL_KEYS`. */
const TAKES_SQL = ['at_read_committed', 'execute_all', 'put_view'];
const TAKES_JSON = ['apply', 'describe'];
const SQL_KEYS = /^((steps\.)+(sql|when|found)|statements|lookup)$/;

export interface Redirect {
  /** For any SQL. */
  readonly script: Rewrite;
  /** For annals' own text of a statement whose values are bound. */
  readonly ownText: Rewrite;
  /** For the strings that are passed to this function of the ledger. Nothing if they are data. */
  readonly argumentsOf: (name: string) => Rewrite | undefined;
}

export const FUNCTIONS_THAT_RUN_SQL: readonly string[] = [...TAKES_SQL, ...TAKES_JSON];

/** `schema` needs no quotes. */
export function redirectTo(schema: string): Redirect {
  const objects = ledgerObjects();
  const ownText: Rewrite = (text) =>
    text.replace(LEDGER_NAME, (written, name: string) => (objects.has(name) ? `${schema}.${name}` : written));
  const json: Rewrite = (text) => JSON.stringify(inJson(JSON.parse(text), '', script));

  function argumentsOf(name: string): Rewrite | undefined {
    if (TAKES_SQL.includes(name)) return script;
    return TAKES_JSON.includes(name) ? json : undefined;
  }

  function script(text: string): string {
    if (!text.includes(`${LEDGER_SCHEMA}.`)) return text;
    const tokens = wholeTokensOf(text);
    const word = (at: number): string => tokens[at]?.text.toLowerCase() ?? '';
    const isLedgerName = (at: number): boolean =>
      word(at) === LEDGER_SCHEMA && word(at - 1) !== '.' && word(at + 1) === '.' && objects.has(word(at + 2));
    const namesObject = (at: number): boolean =>
      (word(at - 1) === '(' && word(at - 2).startsWith('to_reg')) ||
      (word(at + 1) === ':' && /^reg(class|proc|procedure|type)$/.test(word(at + 3)));

    /** For each open bracket, what becomes of the strings in it. */
    const brackets: (Rewrite | undefined)[] = [];
    let result = '';
    let done = 0;
    for (const [at, { text: token, offset }] of tokens.entries()) {
      let replacement = token;
      if (token === '(') brackets.push(isLedgerName(at - 3) ? argumentsOf(word(at - 1)) : undefined);
      else if (token === ')') brackets.pop();
      else if (isLedgerName(at)) replacement = schema;
      else if (STRING.test(token) && token.includes(`${LEDGER_SCHEMA}.`)) {
        const rewrite = BEFORE_CODE.has(word(at - 1)) || namesObject(at) ? script : brackets.at(-1);
        if (rewrite) replacement = inString(token, rewrite);
      }
      if (replacement === token) continue;
      result += text.slice(done, offset) + replacement;
      done = offset + token.length;
    }
    return result + text.slice(done);
  }

  return { script, ownText, argumentsOf };
}

function inString(literal: string, rewrite: Rewrite): string {
  if (literal.startsWith('$')) {
    const tag = literal.slice(0, literal.indexOf('$', 1) + 1);
    return tag + rewrite(literal.slice(tag.length, -tag.length)) + tag;
  }
  const isPlain = literal.startsWith("'");
  const value = isPlain
    ? literal.slice(1, -1).replaceAll("''", "'")
    : literal.slice(2, -1).replace(/''|\\[\\']/g, (escaped) => escaped.charAt(1));
  // A string with escapes that annals does not write is a user's, and stays.
  return isPlain || quoteLiteral(value) === literal ? quoteLiteral(rewrite(value)) : literal;
}

function inJson(value: unknown, path: string, rewrite: Rewrite): unknown {
  if (typeof value === 'string') return SQL_KEYS.test(path) ? rewrite(value) : value;
  if (Array.isArray(value)) return value.map((item) => inJson(item, path, rewrite));
  if (typeof value !== 'object' || value === null) return value;
  const entries = Object.entries(value);
  return Object.fromEntries(entries.map(([key, item]) => [key, inJson(item, path ? `${path}.${key}` : key, rewrite)]));
}
