import { charge, chargeText, checkItemCount, joinBounded } from './limits.js';
import { HostObject, TemplateFault, Tuple, Undefined, type Value } from './values.js';

type Hash = string | bigint | number | null | object;

/** Starts every hash that stands for something other than a string. */
const MARK = '\0';
const identities = new WeakMap<object, number>();
let identityCount = 0;

/** What a JavaScript Map needs to treat keys as Python does: `1`, `1.0` and `True` are one key, as are equal tuples. */
function hash(key: Value): Hash {
  if (typeof key === 'string') {
    chargeText(key.length);
    return key.startsWith(MARK) ? MARK + key : key;
  }
  if (typeof key === 'boolean' || (typeof key === 'number' && Number.isInteger(key))) return BigInt(key);
  if (key instanceof Tuple) return `${MARK}(${joinBounded(key.items, ',', (item) => spell(hash(item)))})`;
  if (key instanceof Undefined) return `${MARK}undefined`;
  if (key instanceof HostObject && key.hashAs) return hash(key.hashAs());
  if (Array.isArray(key) || key instanceof Dict || key instanceof ValueSet) {
    throw new TemplateFault('a list, dict or set cannot be a dict key or a set member');
  }
  return key;
}

function spell(part: Hash): string {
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
