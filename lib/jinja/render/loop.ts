import { TemplateFault } from '../fault.js';
import { equals } from '../values/comparison.js';
import {
  type Call,
  type HostFunction,
  HostObject,
  type Kwargs,
  Tuple,
  Undefined,
  type Value,
} from '../values/values.js';
import type { Task } from './frames.js';

/** The `loop` variable. A loop's `if` sees what earlier iterations did, so items are tested only when they are needed. */
export class Loop extends HostObject {
  readonly typeName = 'LoopContext';
  readonly #source: readonly Value[];
  readonly #accepts: ((item: Value) => Task<boolean>) | undefined;
  readonly #accepted: Value[] = [];
  readonly #depth: number;
  readonly #recurse: HostFunction | undefined;
  #tested = 0;
  #index = -1;
  #lastChanged: Tuple | undefined;

  constructor(
    source: readonly Value[],
    accepts: ((item: Value) => Task<boolean>) | undefined,
    depth: number,
    recurse: HostFunction | undefined,
  ) {
    super();
    this.#source = source;
    this.#accepts = accepts;
    this.#depth = depth;
    this.#recurse = recurse;
  }

  get #items(): readonly Value[] {
    return this.#accepts ? this.#accepted : this.#source;
  }

  *advance(): Task<Value | undefined> {
    this.#index++;
    if (this.#accepts) yield* this.#testUpTo(this.#index);
    return this.#items[this.#index];
  }

  /** Tests as many further items as this attribute depends on. */
  *prepare(name: Value): Task<void> {
    if (name === 'last' || name === 'nextitem') yield* this.#testUpTo(this.#index + 1);
    else if (name === 'length' || name === 'revindex' || name === 'revindex0')
      yield* this.#testUpTo(Number.POSITIVE_INFINITY);
  }

  *#testUpTo(index: number): Task<void> {
    while (this.#accepts && this.#accepted.length <= index && this.#tested < this.#source.length) {
      const item = this.#source[this.#tested++] ?? null;
      if (yield* this.#accepts(item)) this.#accepted.push(item);
    }
  }

  override attribute(name: string): Value | undefined {
    const index = this.#index;
    const items = this.#items;
    switch (name) {
      case 'index':
        return BigInt(index + 1);
      case 'index0':
        return BigInt(index);
      case 'revindex':
        return BigInt(items.length - index);
      case 'revindex0':
        return BigInt(items.length - index - 1);
      case 'first':
        return index === 0;
      case 'last':
        return index >= items.length - 1;
      case 'length':
        return BigInt(items.length);
      case 'depth':
        return BigInt(this.#depth + 1);
      case 'depth0':
        return BigInt(this.#depth);
      case 'previtem':
        return index > 0 ? items[index - 1] : new Undefined('there is no previous item');
      case 'nextitem':
        return index + 1 < items.length ? items[index + 1] : new Undefined('there is no next item');
      case 'cycle':
        return (args) => {
          if (args.length === 0) throw new TemplateFault('loop.cycle() needs at least one item');
          return args[this.#index % args.length] ?? null;
        };
      case 'changed':
        return (args) => {
          const before = this.#lastChanged;
          this.#lastChanged = new Tuple(args);
          return !before || !equals(before, this.#lastChanged);
        };
    }
    return undefined;
  }

  override call(args: readonly Value[], kwargs: Kwargs, call: Call): Value | Promise<Value> {
    if (!this.#recurse) throw new TemplateFault("to call loop(), end the 'for' tag with 'recursive'");
    return this.#recurse(args, kwargs, call);
  }
}
