import { canonical } from '../read/document.js';

/** One difference between two contracts, judged for the consumer. */
export interface Change {
  readonly breaking: boolean;
  /** Such as `orders.total`. */
  readonly where: string;
  readonly what: string;
  /** For one that does not break, what someone should still know. */
  readonly notice?: string;
}

export type Note = (change: Omit<Change, 'where'>) => void;

export const breaking = (what: string): Omit<Change, 'where'> => ({ breaking: true, what });
export const harmless = (what: string, notice?: string): Omit<Change, 'where'> => ({ breaking: false, what, notice });
export const tightened = (what: string): Omit<Change, 'where'> =>
  harmless(what, "The producer's loads may now be blocked.");

export function fromTo(name: string, before: unknown, after: unknown): string {
  if (before === undefined) return `${name} ${after} was added`;
  return after === undefined ? `${name} ${before} was removed` : `${name} changed from ${before} to ${after}`;
}

/**
 * Notes each key that differs and that the caller has not compared, as a break. Every comparison ends with this, so a key
 * that is added to the model is seen without a word about it here.
 */
export function noteOtherKeys<T extends object>(note: Note, before: T, after: T, compared: readonly (keyof T)[]): void {
  const keys = Object.keys({ ...before, ...after }) as (string & keyof T)[];
  for (const key of keys.filter((one) => !compared.includes(one))) {
    if (canonical(before[key]) !== canonical(after[key])) note(breaking(`${key} changed`));
  }
}

/** Pairs what has the same first key, then of the rest what has the same second key, and so on. */
export function match<T>(
  before: readonly T[],
  after: readonly T[],
  keys: readonly ((item: T) => string | undefined)[],
): { readonly pairs: [T, T][]; readonly removed: T[]; readonly added: T[] } {
  const partners = new Map<T, T>();
  const added = new Set(after);
  for (const keyOf of keys) {
    for (const old of before) {
      const key = partners.has(old) ? undefined : keyOf(old);
      const partner = key === undefined ? undefined : [...added].find((item) => keyOf(item) === key);
      if (partner === undefined) continue;
      partners.set(old, partner);
      added.delete(partner);
    }
  }
  const pairs = before.flatMap((old): [T, T][] => (partners.has(old) ? [[old, partners.get(old) as T]] : []));
  return { pairs, removed: before.filter((old) => !partners.has(old)), added: [...added] };
}
