/**
 * What a token looks like. It has the form of its value, so that it fits each type that a column with the value has or
 * once had. Numbers are negative and dates lie centuries back, where real ones are rare.
 */
import { family, isNumber } from '../../history/column-types.js';
import { hasZone, isMoment } from '../../history/conversions.js';
import { isTextual } from '../search/values.js';

export interface Fit {
  /** Those of the columns that hold the value, its own column's first. */
  readonly types: readonly string[];
  /** The most characters that all of its places have room for. */
  readonly room: number;
  /** A domain may refuse a negative number. */
  readonly hasDomain: boolean;
}

const PREFIX = 'erased-';
const ADDRESS = '@erased.invalid';
const LETTERS = 16;

/** The room that any text's token needs. */
export const LONGEST_TEXT_TOKEN = PREFIX.length + LETTERS + ADDRESS.length;

const MOST_DIGITS = 9;
const DIGITS_OF_TYPE: Readonly<Record<string, number>> = { smallint: 4, real: 6 };
const FIRST_DAY = Date.UTC(1600, 0, 1);
const DAYS = 90_000;
const DAY_MS = 86_400_000;

/** As `annals.own_token` makes and knows them. */
export function isTextToken(text: string): boolean {
  return /^erased-[a-z]{16}(@erased\.invalid)?$/i.test(text);
}

export function lengthLimit(type: string): number {
  return Number(/^character(?: varying)?\((\d+)\)/.exec(type)?.[1] ?? Number.POSITIVE_INFINITY);
}

/** `hex` is 64 random digits. Nothing for a type with too few values to hide one, such as a boolean or an enum. */
export function tokenInFormOf(text: string, fit: Fit, hex: string): string | undefined {
  const [type = ''] = fit.types;
  const had = (pattern: RegExp): boolean => fit.types.some((one) => pattern.test(one));
  const below = (limit: number): number => Number.parseInt(hex.slice(0, 12), 16) % limit;

  if (had(/^boolean$/) && /^(true|false)$/.test(text)) return undefined;
  if (isNumber(type) || (isTextual(type) && /^-?\d+(\.\d+)?$/.test(text))) return numberToken(fit, below);
  const [date, time, zone] = /^\d{4}-\d\d-\d\d( \d\d:\d\d:\d\d(?:\.\d+)?(\+00)?)?$/.exec(text) ?? [];
  if (isMoment(type) || date) {
    const day = new Date(FIRST_DAY + below(DAYS) * DAY_MS).toISOString().slice(0, 10);
    return hasZone(type) || zone ? `${day} 12:00:00+00` : time ? `${day} 12:00:00` : day;
  }
  if (type === 'uuid' || /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i.test(text)) {
    return hex.replace(/^(.{8})(.{4})(.{3})(.{3})(.{12}).*/, '$1-$2-4$3-8$4-$5');
  }
  if (had(/^(inet|cidr)$/) && /^[\da-f.:/]*$/.test(text)) {
    return hex.replace(/^(.{3})(.{3})(.{3})(.{3})(.{3})(.{3})(.{3}).*/, 'fd00:1$1:1$2:1$3:1$4:1$5:1$6:1$7/128');
  }
  if (had(/^bytea$/) && /^(\\x|$)/.test(text)) return `\\x${hex.slice(0, 32)}`;
  if (had(/^time(\(\d\))? without/) && /^[\d:.]*$/.test(text))
    return new Date(below(86_400) * 1000).toISOString().slice(11, 19);
  if (had(/^interval/) && !isTextual(type)) return `-${below(1_000_000) + 2} days`;
  return isTextual(type) ? textToken(text, fit.room, hex) : undefined;
}

function textToken(text: string, room: number, hex: string): string {
  const letters = hex.slice(0, LETTERS).replace(/\d/g, (digit) => 'ghjkmnpqrs'.charAt(Number(digit)));
  const forms = [...(text.includes('@') ? [PREFIX + letters + ADDRESS] : []), PREFIX + letters];
  return forms.find((form) => form.length <= room) ?? letters.slice(0, room);
}

function numberToken({ types, room, hasDomain }: Fit, below: (limit: number) => number): string {
  const sign = hasDomain || room < 3 ? '' : '-';
  const wholeDigits = types.map((type) => {
    const [, precision, scale = 0] = /^numeric\((\d+),?(-?\d+)?\)/.exec(type) ?? [];
    return precision ? Number(precision) - Number(scale) : (DIGITS_OF_TYPE[family(type)] ?? MOST_DIGITS);
  });
  const digits = Math.min(MOST_DIGITS, room - sign.length, ...wholeDigits);
  if (digits < 1) return `${sign}0.${below(9) + 1}`;
  const least = 10 ** (digits - 1);
  return `${sign}${least + below(9 * least)}`;
}

/** As `annals.in_case_of`. */
export function inCaseOf(value: string, token: string): string {
  if (!/[A-Z]/.test(value) || /^[[{"]/.test(token)) return token;
  return /[a-z]/.test(value) ? token.charAt(0).toUpperCase() + token.slice(1) : token.toUpperCase();
}

/** A JSON value or an array of text with a token for each text in it, so that logic still finds its parts. */
export function withTokensInside(text: string, isJson: boolean, tokenOf: (part: string) => string): string {
  if (isJson) {
    return text.replace(
      /("(?:[^"\\]|\\.)*")(\s*:)?|-?\d[\d.eE+-]*|true|false/g,
      (found, string?: string, colon?: string) => {
        if (colon) return found;
        return string ? JSON.stringify(tokenOf(String(JSON.parse(string)))) : 'null';
      },
    );
  }
  return text.replace(/"((?:[^"\\]|\\.)*)"|[^{},]+/g, (found, quoted?: string) =>
    found === 'NULL' ? found : tokenOf(quoted?.replace(/\\(.)/g, '$1') ?? found) || '""',
  );
}
