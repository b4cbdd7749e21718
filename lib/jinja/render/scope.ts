import { GLOBALS, Namespace } from '../operations/globals.js';
import type { Target } from '../syntax/syntax.js';
import { unpack, wrongType } from '../values/protocols.js';
import { type HostFunction, Undefined, type Value } from '../values/values.js';
import type { Frame } from './frames.js';
import type { Interceptor } from './interception.js';

/** What the host gives a template or macro to run under. */
export interface Environment {
  /** Asked on every read of a name that the template has not set, before `range`, `dict` and the other built-ins. */
  lookup(name: string): Value | undefined;
  /** Extra filters. Each gets the filtered value as its first argument. */
  readonly filters?: ReadonlyMap<string, HostFunction> | undefined;
  /** Attributes, items and calls of an undefined value give it back rather than fail. */
  readonly chainable?: boolean | undefined;
  /** Asked before each filter, test, call, subscript and operator. */
  readonly intercept?: Interceptor | undefined;
}

export class Scope {
  readonly #variables = new Map<string, Value>();

  constructor(
    readonly environment: Environment,
    readonly frame: Frame,
    readonly parent?: Scope,
  ) {}

  child(): Scope {
    return new Scope(this.environment, this.frame, this);
  }

  get(name: string): Value {
    for (let scope: Scope | undefined = this; scope; scope = scope.parent) {
      const value = scope.#variables.get(name);
      if (value !== undefined) return value;
    }
    const value = this.environment.lookup(name);
    if (value !== undefined) return value;
    return GLOBALS.get(name) ?? new Undefined(`'${name}' is undefined`, this.environment.chainable, name);
  }

  set(name: string, value: Value): void {
    this.#variables.set(name, value);
  }

  assign(target: Target, value: Value): void {
    if (target.kind === 'name') this.set(target.name, value);
    else if (target.kind === 'tuple') {
      const values = unpack(value, target.items.length);
      for (const [index, item] of target.items.entries()) this.assign(item, values[index] ?? null);
    } else {
      const owner = this.get(target.name);
      if (!(owner instanceof Namespace)) throw wrongType('a namespace() to set an attribute on', owner);
      owner.attributes.set(target.attribute, value);
    }
  }
}
