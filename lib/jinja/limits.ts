import { TemplateFault } from './fault.js';

export const MAX_TEXT = 16_000_000;
export const MAX_NESTING = 100;
export const MAX_CALL_DEPTH = 250;
export const MAX_DIGITS = 4300;
const MAX_ITEMS = 1_000_000;
const MAX_STEPS = 10_000_000;
const CHARACTERS_PER_STEP = 32;
const ITEMS_PER_STEP = 16;
const INT_BOUND = 10n ** BigInt(MAX_DIGITS);
const NEGATIVE_INT_BOUND = -INT_BOUND;

/** The work that one render has done, in all the macros that it called. */
export interface Budget {
  steps: number;
}

// Set only while a render runs synchronously, so renders that interleave never charge each other.
let active: Budget | undefined;

export function withBudget<T>(budget: Budget, work: () => T): T {
  const outer = active;
  active = budget;
  try {
    return work();
  } finally {
    active = outer;
  }
}

export function currentBudget(): Budget {
  return active ?? { steps: 0 };
}

export function limitFault(message: string): TemplateFault {
  return new TemplateFault(message, 'template_limit');
}

export function charge(steps: number): void {
  if (!active) return;
  active.steps += steps;
  if (active.steps > MAX_STEPS) {
    throw limitFault(
      `the template took more than ${grouped(MAX_STEPS)} steps. Shorten its loops, or do the work in SQL`,
    );
  }
}

export function checkTextSize(length: number): void {
  if (length > MAX_TEXT) throw limitFault(`the text would be longer than the limit of ${grouped(MAX_TEXT)} characters`);
}

export function checkItemCount(count: number): void {
  if (count > MAX_ITEMS) throw limitFault(`the collection would pass the limit of ${grouped(MAX_ITEMS)} items`);
}

/** Accounts for reading or making text of this length. */
export function chargeText(length: number): void {
  checkTextSize(length);
  charge(length / CHARACTERS_PER_STEP);
}

/** Accounts for copying this many items. */
export function chargeItems(count: number): void {
  checkItemCount(count);
  charge(count / ITEMS_PER_STEP);
}

export function intTooLarge(): TemplateFault {
  return limitFault(`the integer would pass the limit of ${grouped(MAX_DIGITS)} digits`);
}

export function boundedInt(value: bigint): bigint {
  if (value > Number.MAX_SAFE_INTEGER || value < Number.MIN_SAFE_INTEGER) {
    if (value >= INT_BOUND || value <= NEGATIVE_INT_BOUND) throw intTooLarge();
    charge(value.toString(16).length / CHARACTERS_PER_STEP);
  }
  return value;
}

/** Joins as it goes, to refuse before the parts fill the memory. */
export function joinBounded<T>(items: Iterable<T>, separator: string, print: (item: T) => string): string {
  let text: string | undefined;
  for (const item of items) {
    charge(1);
    text = text === undefined ? print(item) : text + separator + print(item);
    checkTextSize(text.length);
  }
  return text ?? '';
}

export function repeatBounded(text: string, times: number): string {
  if (times <= 0 || text === '') return '';
  chargeText(text.length * times);
  return text.repeat(times);
}

function grouped(count: number): string {
  return count.toLocaleString('en-US');
}
