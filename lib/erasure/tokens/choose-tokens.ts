/** Chooses each value's token. It comes from a secret of the scope, so nothing in a token tells of its value. */
import { z } from 'zod';
import { sql, textList } from '../../database/sql.js';
import { sha256 } from '../../files/text/hash.js';
import type { Session } from '../../history/session.js';
import type { Person } from '../search/find-person.js';
import type { PlaceColumn } from '../search/places.js';
import { readInZone, textOf } from '../search/rows.js';
import { fold, isTextual, type Value, ValueFinder } from '../search/values.js';
import type { EarlierTokens } from './earlier-tokens.js';
import { type Fit, inCaseOf, isTextToken, lengthLimit, tokenInFormOf, withTokensInside } from './token-forms.js';

export interface Tokens {
  /** A value without one is emptied. */
  readonly byValue: ReadonlyMap<Value, string>;
  /** A cell's text once it has its tokens. */
  readonly replace: (text: string) => string;
  /** For the values that a column of the snapshot gets after the erasure. */
  readonly fallbackOf: (column: PlaceColumn) => string | null;
}

/** A column of two letters may have no token free. */
const MOST_ATTEMPTS = 30;

export async function chooseTokens(session: Session, person: Person, earlier: EarlierTokens): Promise<Tokens> {
  const random = (attempt: number, text: string): string => sha256(`${earlier.salt}token ${attempt} ${fold(text)}`);
  const byValue = new Map<Value, string>();
  const finder = new ValueFinder(person.values);
  const replace = (text: string): string =>
    finder.replace(text, (value, found) => inCaseOf(found, byValue.get(value) ?? ''));

  const plain = person.values.filter((value) => !value.hashedFrom && !hasParts(value));
  for (const value of plain) {
    const fit = fitOf(person, value);
    for (let attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
      const token = tokenInFormOf(value.text, fit, random(attempt, value.text));
      if (token === undefined) break;
      const before = earlier.tokenOf(value.text);
      const isKept = before !== undefined && before.length <= token.length;
      const isFree = isKept || isTextToken(token) || !(await isTaken(session, person, value, token, byValue));
      if (fold(token) !== fold(value.text)) byValue.set(value, isKept ? before : token);
      if (isFree) break;
    }
  }
  for (const value of person.values.filter(hasParts)) {
    const isJson = value.column.types.some((type) => /^jsonb?$/.test(type));
    byValue.set(value, withTokensInside(value.text, isJson, replace));
  }
  // An id is found after those that it is made from.
  for (const value of person.values) {
    const { hashedFrom, text } = value;
    if (hashedFrom === 'unknown') byValue.set(value, random(0, text).slice(0, 32) + (/-\d+$/.exec(text)?.[0] ?? ''));
    else if (hashedFrom) {
      byValue.set(
        value,
        hashedFrom.hash(hashedFrom.parts.map((part) => (part.isErased ? replace(part.text) : part.text))),
      );
    }
  }

  const fallbackOf = (column: PlaceColumn): string | null => {
    const copies = person.findings.flatMap(({ rules }) => rules.filter(({ original }) => original === column));
    const fit = fitIn([column, ...copies.map((copy) => copy.column)], Number.POSITIVE_INFINITY);
    if (/^jsonb?$|\[\]$/.test(column.types[0] ?? '')) return null;
    return tokenInFormOf('', fit, random(0, `\0${column.name}`)) ?? null;
  };
  return { byValue, replace, fallbackOf };
}

/** A whole JSON value or array, and not one of the texts in it. */
function hasParts({ text, column: { types }, hashedFrom }: Value): boolean {
  if (hashedFrom) return false;
  if (types.some((type) => /^jsonb?$/.test(type))) return /^\s*[[{"]|^(true|false|null)$/.test(text);
  return types.some((type) => type.endsWith('[]') && isTextual(type)) && text.startsWith('{');
}

function fitOf({ findings }: Person, value: Value): Fit {
  const found = findings.flatMap(({ columns }) => columns);
  const whole = found.filter((one) => one.whole.has(value)).map(({ column }) => column);
  // Within a longer text, a token must not make that too long for its column.
  const isCramped = found.some(
    ({ within, column }) => within.has(value) && column.types.some((type) => Number.isFinite(lengthLimit(type))),
  );
  return fitIn([value.column, ...whole], isCramped ? [...value.text].length : Number.POSITIVE_INFINITY);
}

function fitIn(columns: readonly PlaceColumn[], room: number): Fit {
  const types = columns.flatMap((column) => column.types);
  const hasDomain = columns.some((column) => column.type !== column.types[0]);
  return { types, room: Math.min(room, ...types.map(lengthLimit)), hasDomain };
}

/** A token that equals another value would join two groups. */
async function isTaken(
  session: Session,
  { findings, values }: Person,
  value: Value,
  token: string,
  chosen: ReadonlyMap<Value, string>,
): Promise<boolean> {
  if (values.some((other) => fold(other.text) === token || (other !== value && chosen.get(other) === token)))
    return true;
  for (const { place, columns } of findings) {
    for (const { column } of columns.filter(({ whole }) => whole.has(value))) {
      const query = sql`select 'true' from (${place.rows}) as place where lower(${textOf(column)}) = any(${textList([token])}) limit 1`;
      if ((await readInZone(session, query, z.boolean())).length > 0) return true;
    }
  }
  return false;
}
