/** Python's values, as templates see them. The other files of this folder compare, print, iterate and convert them. */

import type { Location } from '../../errors.js';
import { TemplateFault } from '../fault.js';
import { charge, chargeText, checkItemCount, joinBounded } from '../limits.js';

/**
 * A Python value. `null` is None, **a bigint is an int and a number is a float** (`3n` prints `3`, `3` prints `3.0`),
 * and an array is a list. `fromPlain` makes one from JSON-like data.
 */
export type Value =
  null | boolean | bigint | number | string | Value[] | Tuple | Dict | ValueSet | Undefined | HostObject | HostFunction;

export type Kwargs = ReadonlyMap<string, Value>;

/** What a host function knows of the call that reached it. */
export interface Call {
  readonly location: Location;
  /** Calls a macro or function (such as `kwargs.get('caller')`) within this render's limits and call stack. */
  invoke(callee: Value, args?: readonly Value[], kwargs?: Kwargs): Promise<Value>;
}

/**
 * Throw a `TemplateFault` to fail at the call's place, with the stack of macro calls. A plain AnnalsError or UsageError
 * that has no location is given one too, and keeps its code. Every other error passes through untouched.
 */
export type HostFunction = (args: readonly Value[], kwargs: Kwargs, call: Call) => Value | Promise<Value>;

export type ArithmeticOperator = '+' | '-' | '*' | '/' | '//' | '%' | '**';

/** An object of the host's. A template sees only what these hooks give it; `undefined` means "has no such thing". */
export abstract class HostObject {
  /** The Python class name, for messages. */
  abstract readonly typeName: string;
  /** `x.name`, and `x['name']` when `item` has nothing. A method is an attribute that is a HostFunction. */
  attribute?(name: string): Value | undefined;
  /** `x[key]`, and `x.key` when `attribute` has nothing. */
  item?(key: Value): Value | undefined;
  /** Default: `repr`. */
  str?(): string;
  /** Default: `<typeName>`. */
  repr?(): string;
  /** Default: true unless `length` is 0. */
  truthy?(): boolean;
  /** Also serves `in` and slices. */
  iterate?(): readonly Value[];
  length?(): number;
  contains?(member: Value): boolean;
  /** Default: `compare` giving 0, or else identity. */
  equals?(other: Value): boolean;
  /** Negative, zero or positive; `undefined` when the two have no order. */
  compare?(other: Value): number | undefined;
  /** As a dict key or set member, the object stands for this value. Default: its identity. */
  hashAs?(): Value;
  /** `this op other`, or `other op this` when `reflected`. Unary minus arrives as `0 - this`. */
  arithmetic?(operator: ArithmeticOperator, other: Value, reflected: boolean): Value | undefined;
  /** Makes it a number: for `is number`, `int`, `float`, `round`, `%d` and `{:.2f}`. */
  toNumber?(): bigint | number;
  /** `'{:spec}'.format(x)` with a spec that is not empty. */
  format?(spec: string): string;
  /** Makes it a mapping: for `is mapping`, `**x`, `dict(x)`, `tojson` and `toPlain`. */
  toDict?(): Dict;
  /** Makes it callable. */
  call?(args: readonly Value[], kwargs: Kwargs, call: Call): Value | Promise<Value>;
}

export class Tuple {
  constructor(readonly items: readonly Value[]) {}
}

/** Prints as nothing, is false and empty; any other use fails with `hint`. */
export class Undefined {
  constructor(
    /** A whole sentence, such as `'x' is undefined`. */
    readonly hint: string,
    /** Its attributes, items and calls give itself rather than fail. */
    readonly chainable = false,
    /** The variable that was looked up, if it stands for one. */
    readonly variable?: string,
  ) {}
}

export const NO_KWARGS: Kwargs = new Map();

/** Its `cause` is the value. */
export function undefinedFault(value: Undefined): TemplateFault {
  return new TemplateFault(value.hint, 'template_undefined', { cause: value });
}

type Hash = string | bigint | number | null | object;

/** Starts every hash that stands for something other than a string. */
const NON_STRING_PREFIX = '\0';
const identities = new WeakMap<object, number>();
let identityCount = 0;

/** What a JavaScript Map needs to treat keys as Python does: `1`, `1.0` and `True` are one key, as are equal tuples. */
function hash(key: Value): Hash {
  if (typeof key === 'string') {
    chargeText(key.length);
    return key.startsWith(NON_STRING_PREFIX) ? NON_STRING_PREFIX + key : key;
  }
  if (typeof key === 'boolean' || (typeof key === 'number' && Number.isInteger(key))) return BigInt(key);
  if (key instanceof Tuple)
    return `${NON_STRING_PREFIX}(${joinBounded(key.items, ',', (item) => hashAsText(hash(item)))})`;
  if (key instanceof Undefined) return `${NON_STRING_PREFIX}undefined`;
  if (key instanceof HostObject && key.hashAs) return hash(key.hashAs());
  if (Array.isArray(key) || key instanceof Dict || key instanceof ValueSet) {
    throw new TemplateFault('a list, dict or set cannot be a dict key or a set member');
  }
  return key;
}

function hashAsText(part: Hash): string {
  if (typeof part === 'string') return `${part.length}:${part}`;
  if (part === null || typeof part === 'bigint' || typeof part === 'number') return String(part);
  if (!identities.has(part)) identities.set(part, identityCount++);
  return `#${identities.get(part)}`;
}

/** Python's dict: ordered by insertion. */
export class Dict {
  readonly #entries = new Map<Hash, readonly [Value, Value]>();

  constructor(entries: Iterable<readonly [Value, Value]> = []) {
    for (const [key, value] of entries) this.set(key, value);
  }

  /** For a subclass: what `x.name` gives besides the keys and a dict's methods. */
  attribute?(name: string): Value | undefined;

  get size(): number {
    return this.#entries.size;
  }

  has(key: Value): boolean {
    return this.#entries.has(hash(key));
  }

  get(key: Value): Value | undefined {
    return this.#entries.get(hash(key))?.[1];
  }

  set(key: Value, value: Value): this {
    charge(2);
    const hashed = hash(key);
    const old = this.#entries.get(hashed);
    this.#entries.set(hashed, [old ? old[0] : key, value]);
    checkItemCount(this.size);
    return this;
  }

  delete(key: Value): boolean {
    return this.#entries.delete(hash(key));
  }

  clear(): void {
    this.#entries.clear();
  }

  entries(): (readonly [Value, Value])[] {
    charge(this.size / 2);
    return [...this.#entries.values()];
  }

  keys(): Value[] {
    return this.entries().map(([key]) => key);
  }

  values(): Value[] {
    return this.entries().map(([, value]) => value);
  }

  [Symbol.iterator](): Iterator<readonly [Value, Value]> {
    return this.#entries.values();
  }
}

/** Python's set, but ordered by insertion, so that the SQL made from it is the same on every run. */
export class ValueSet {
  readonly #members = new Dict();

  constructor(members: Iterable<Value> = []) {
    for (const member of members) this.add(member);
  }

  get size(): number {
    return this.#members.size;
  }

  has(member: Value): boolean {
    return this.#members.has(member);
  }

  add(member: Value): this {
    this.#members.set(member, null);
    return this;
  }

  delete(member: Value): boolean {
    return this.#members.delete(member);
  }

  clear(): void {
    this.#members.clear();
  }

  values(): Value[] {
    return this.#members.keys();
  }

  [Symbol.iterator](): Iterator<Value> {
    return this.values().values();
  }
}
