/** What is kept for each entry of a chain, in a few bytes, since a history may have millions. */

const PAGE = 1024;

/** A number for each whole number. It is 0 until it is set. */
export class NumberMap {
  private readonly pages = new Map<number, Float64Array>();

  get(key: number): number {
    return this.pages.get(Math.floor(key / PAGE))?.[key % PAGE] ?? 0;
  }

  set(key: number, value: number): void {
    const index = Math.floor(key / PAGE);
    const page = this.pages.get(index) ?? new Float64Array(PAGE);
    this.pages.set(index, page);
    page[key % PAGE] = value;
  }

  /** Those whose number is not 0, in ascending order. */
  *keys(): Generator<number> {
    for (const [index, page] of inOrder(this.pages)) {
      for (const [place, value] of page.entries()) if (value !== 0) yield index * PAGE + place;
    }
  }
}

/** Whole numbers, which it gives in ascending order. */
export class NumberSet {
  private readonly pages = new Map<number, Uint8Array>();

  has(number: number): boolean {
    return this.pages.get(Math.floor(number / PAGE))?.[number % PAGE] === 1;
  }

  add(number: number): void {
    const index = Math.floor(number / PAGE);
    this.pages.set(index, (this.pages.get(index) ?? new Uint8Array(PAGE)).fill(1, number % PAGE, (number % PAGE) + 1));
  }

  delete(number: number): void {
    this.pages.get(Math.floor(number / PAGE))?.fill(0, number % PAGE, (number % PAGE) + 1);
  }

  [Symbol.iterator](): Generator<number> {
    return this.between(0);
  }

  *between(first: number, last = Number.POSITIVE_INFINITY): Generator<number> {
    for (const [index, page] of inOrder(this.pages)) {
      for (const [place, isIn] of page.entries()) {
        const number = index * PAGE + place;
        if (number > last) return;
        if (isIn && number >= first) yield number;
      }
    }
  }

  countFrom(first: number): number {
    let count = 0;
    for (const _ of this.between(first)) count++;
    return count;
  }
}

function inOrder<Page>(pages: ReadonlyMap<number, Page>): [number, Page][] {
  return [...pages].sort(([one], [other]) => one - other);
}
