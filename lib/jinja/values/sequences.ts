import { chargeItems } from '../limits.js';
import { equals } from './comparison.js';
import { repr } from './printing.js';
import { eachItem, isIterable } from './protocols.js';
import { type ArithmeticOperator, HostObject, Tuple, type Value, ValueSet } from './values.js';

/** Python's read-only collections. */
abstract class View extends HostObject {
  constructor(protected readonly items: readonly Value[]) {
    super();
  }

  override iterate(): readonly Value[] {
    return this.items;
  }

  override length(): number {
    return this.items.length;
  }

  override item(key: Value): Value | undefined {
    return typeof key === 'bigint' ? this.items.at(Number(key)) : undefined;
  }
}

export class Range extends View {
  readonly typeName = 'range';

  constructor(
    readonly bounds: readonly bigint[],
    items: readonly bigint[],
  ) {
    super(items);
  }

  override repr(): string {
    return `range(${this.bounds.join(', ')})`;
  }

  override equals(other: Value): boolean {
    return other instanceof Range && equals(new Tuple(this.items), new Tuple(other.items));
  }
}

export class DictView extends View {
  constructor(
    readonly typeName: 'dict_keys' | 'dict_values' | 'dict_items',
    items: readonly Value[],
  ) {
    super(items);
  }

  override item(): undefined {
    return undefined;
  }

  override repr(): string {
    return `${this.typeName}(${repr([...this.items])})`;
  }

  override equals(other: Value): boolean {
    if (this.typeName === 'dict_values' || !(other instanceof DictView || other instanceof ValueSet)) return false;
    return equals(new ValueSet(this.items), new ValueSet(eachItem(other)));
  }

  override arithmetic(operator: ArithmeticOperator, other: Value, reflected: boolean): Value | undefined {
    if (operator !== '-' || this.typeName === 'dict_values' || !isIterable(other)) return undefined;
    const result = new ValueSet(eachItem(reflected ? other : this));
    for (const member of eachItem(reflected ? this : other)) result.delete(member);
    return result;
  }
}

/** What filters such as `map` and `select` give. As in Python it is always true, has no length, and can be read only once. */
export class GeneratorValue extends HostObject {
  readonly typeName = 'generator';
  readonly #items: readonly Value[];
  #at = 0;

  constructor(items: readonly Value[]) {
    super();
    this.#items = items;
  }

  next(): Value | undefined {
    return this.#items[this.#at++];
  }

  override iterate(): readonly Value[] {
    const rest = this.#items.slice(this.#at);
    chargeItems(rest.length);
    this.#at = this.#items.length;
    return rest;
  }

  override contains(member: Value): boolean {
    for (let item = this.next(); item !== undefined; item = this.next()) if (equals(item, member)) return true;
    return false;
  }

  override repr(): string {
    return '<generator object>';
  }
}

/** One result of `groupby`. */
export class Group extends Tuple {}
