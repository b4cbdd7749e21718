/** The person's values: which are distinctive, and how they are found in a text. */
import type { PlaceColumn } from './places.js';

/** How an id was made. `parts` are the texts that were joined and hashed. */
export interface HashedFrom {
  readonly parts: readonly { readonly text: string; readonly isErased: boolean }[];
  readonly hash: (parts: readonly string[]) => string;
}

export interface Value {
  readonly text: string;
  /** The snapshot's column that had it. */
  readonly column: PlaceColumn;
  /** It is sought in every row. Any other is sought only in the rows that are tied to the key. */
  readonly isDistinctive: boolean;
  /** Of an id that was hashed from other values. `unknown` if it is not known how. */
  readonly hashedFrom?: HashedFrom | 'unknown';
}

/** As in `annals.tokens_within`. */
const LETTER = String.raw`A-Za-z\u00C0-\u052F`;

const SHARED_BY_MANY =
  /(^|_)(city|(home)?town|village|suburb|borough|locality|municipality|birth_?place|place_of_birth|country|state|region|county|province|district|nationality|language|title|job|role|occupation|department|company|employer|status|tier|plan|segment|gender|(first|given|middle|last|sur|family|fore|nick)_?name)s?($|_)/i;

/** Such a column holds a town, unless its text has the number of a house. */
const PLACE =
  /(^|_)(location|place|area|territory|market|office|site|(wohn|geburts|stand)?ort|stadt|land|ville|commune|pays|ciudad|localidad|pais|citta|comune|cidade|(woon)?plaats|stad|miasto)($|_)/;

/** A shorter text would be found within others by chance. */
const SHORTEST_WITHIN = 3;

export function fold(text: string): string {
  return text.replace(/[A-Z]+/g, (letters) => letters.toLowerCase());
}

export function isTextual(type: string): boolean {
  return /^(text|character|name$|jsonb?$|xml$)|(^|\.)citext/.test(type);
}

export function isAddress(text: string): boolean {
  return /\S@\S+\.\S/.test(text);
}

/** Several words and no number: a full name, or a town. Only other evidence tells which. */
export function isOnlyWords(text: string): boolean {
  return !/[\d@]/.test(text);
}

export function snakeCase(name: string): string {
  return name.replace(/([a-z\d])([A-Z])/g, '$1_$2').toLowerCase();
}

export function isNamedAfter(column: PlaceColumn, original: PlaceColumn): boolean {
  return `_${column.name.toLowerCase()}_`.includes(`_${original.name.toLowerCase()}_`);
}

/** Whether a column's name says that many people have this text. */
export function isNamedAsShared(name: string, text: string): boolean {
  return SHARED_BY_MANY.test(snakeCase(name)) || (PLACE.test(snakeCase(name)) && isOnlyWords(text));
}

/** An address, a name of several words, or a long number such as a phone's or an account's. */
export function looksDistinctive(text: string, { name, types: [type = ''] }: PlaceColumn): boolean {
  if (type === 'uuid') return true;
  if (!isTextual(type)) return false;
  if (isAddress(text)) return true;
  if (isNamedAsShared(name, text)) return false;
  if (/^\d{1,4}[-./]\d\d?[-./]\d{1,4}($|[ T])/.test(text)) return false;
  if (/^\d+(\.\d+)?$/.test(text)) return /^\d{9,}$/.test(text);
  return text.replace(/\D/g, '').length >= 7 || (text.length >= 6 && /\p{L}.*\s.*\p{L}|\d\s+\p{L}/su.test(text));
}

/** The texts in a JSON value or in an array of text. */
export function textsInside(text: string, type: string): string[] {
  if (/^jsonb?$/.test(type)) {
    const strings = [...text.matchAll(/("(?:[^"\\]|\\.)*")(\s*:)?/g)];
    return strings.flatMap(([, string = '""', colon]) => (colon ? [] : String(JSON.parse(string))));
  }
  if (!type.endsWith('[]') || !isTextual(type)) return [];
  return [...text.matchAll(/"((?:[^"\\]|\\.)*)"|[^{},]+/g)].flatMap(([plain, quoted]) =>
    plain === 'NULL' ? [] : (quoted?.replace(/\\(.)/g, '$1') ?? plain),
  );
}

/** The value as SQL, JSON and `upper` or `lower` may have written it, folded. */
export function spellingsOf({ text }: Pick<Value, 'text'>): string[] {
  const cases = [text, text.trim(), text.toLowerCase(), text.toUpperCase()];
  const quoted = cases.flatMap((one) => [one, one.replaceAll("'", "''")]);
  return [...new Set(quoted.flatMap((one) => [one, JSON.stringify(one).slice(1, -1)]).map(fold))].filter(Boolean);
}

/** For `like`, on a text in lower case. */
export function likePatterns(values: readonly Value[]): string[] {
  return values.flatMap(spellingsOf).map((text) => `%${text.replace(/[\\%_]/g, '\\$&')}%`);
}

/** The first word of a text, and how many characters precede it. Nothing if it is not sought within others. */
export function firstWord(text: string): { word: string; lead: number } | undefined {
  const [, lead = '', word] = new RegExp(`^([^0-9${LETTER}]*)([0-9${LETTER}]+)`, 'u').exec(text) ?? [];
  return word === undefined || text.length < SHORTEST_WITHIN ? undefined : { word, lead: [...lead].length };
}

/** Finds values in texts. `ada@example.com` is not in `nada@example.com`, nor `Ada Example` in `Ada Example-Smith`. */
export class ValueFinder {
  readonly values: readonly Value[];
  readonly #bySpelling = new Map<string, Value>();
  readonly #pattern: RegExp | undefined;

  constructor(values: readonly Value[]) {
    this.values = values;
    for (const value of values) {
      for (const spelling of spellingsOf(value)) {
        if (!this.#bySpelling.get(spelling)?.isDistinctive) this.#bySpelling.set(spelling, value);
      }
    }
    const sought = [...this.#bySpelling]
      .filter(([spelling, value]) => isSoughtWithin(value) && firstWord(spelling))
      .map(([spelling]) => spelling)
      .sort((one, other) => other.length - one.length);
    this.#pattern = sought.length > 0 ? new RegExp(sought.map(bounded).join('|'), 'gu') : undefined;
  }

  whole(text: string): Value | undefined {
    return this.#bySpelling.get(fold(text));
  }

  within(text: string): Value[] {
    if (!this.#pattern) return [];
    return [...fold(text).matchAll(this.#pattern)].flatMap(([found]) => this.#bySpelling.get(found) ?? []);
  }

  /** `replacement` is also given the value as the text spells it. */
  replace(text: string, replacement: (value: Value, found: string) => string): string {
    const whole = this.whole(text);
    if (whole) return replacement(whole, text);
    if (!this.#pattern) return text;
    let replaced = '';
    let copiedUntil = 0;
    for (const { 0: spelling, index } of fold(text).matchAll(this.#pattern)) {
      const value = this.#bySpelling.get(spelling);
      if (!value) continue;
      replaced += text.slice(copiedUntil, index) + replacement(value, text.slice(index, index + spelling.length));
      copiedUntil = index + spelling.length;
    }
    return replaced + text.slice(copiedUntil);
  }
}

/** A short number or a date within a text is more often something else. */
export function isSoughtWithin({ text, column, isDistinctive, hashedFrom }: Value): boolean {
  if (hashedFrom || /^[[{"]/.test(text)) return false;
  return isDistinctive || (isTextual(column.types[0] ?? '') && /\p{L}/u.test(text));
}

function bounded(spelling: string): string {
  const hasAt = spelling.includes('@');
  const joined = hasAt ? `[0-9${LETTER}][._+]|[${LETTER}]-` : `[${LETTER}]-`;
  const startsWord = firstWord(spelling)?.lead === 0 ? String.raw`(?:(?<![0-9${LETTER}])|(?<=\\[nrt]))` : '';
  const escaped = spelling.replace(/[\\^$.*+?()[\]{}|/]/g, '\\$&');
  return `${startsWord}(?<!${joined})${escaped}(?![0-9${LETTER}]|[${hasAt ? '.' : '@-'}][${LETTER}])`;
}
