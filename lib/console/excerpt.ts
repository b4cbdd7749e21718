/** The first few of a list, and how many it had. */
export interface Excerpt<T> {
  readonly shown: readonly T[];
  readonly total: number;
}

export function excerpt<T>(items: readonly T[], most: number): Excerpt<T> {
  return { shown: items.slice(0, most), total: items.length };
}
