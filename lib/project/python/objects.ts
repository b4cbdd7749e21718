import {
  bindArguments,
  type Call,
  Dict,
  type HostFunction,
  HostObject,
  TemplateFault,
  typeName,
  Undefined,
  undefinedFault,
  type Value,
} from '../../jinja/index.js';
import { own } from '../data.js';

export type Members = Readonly<Record<string, Value>>;
export type Argument = Value | undefined;

/** A function with Python's rules for arguments. An optional parameter ends in `?`. */
export function define(
  name: string,
  parameters: readonly string[],
  body: (args: readonly Argument[], call: Call) => Value | Promise<Value>,
): HostFunction {
  return (args, kwargs, call) => body(bindArguments(name, parameters, args, kwargs), call);
}

/** A module or class: fixed members, and callable if it has a constructor. */
export class Module extends HostObject {
  constructor(
    readonly typeName: string,
    private readonly members: Members,
    construct?: HostFunction,
  ) {
    super();
    if (construct) this.call = construct;
  }

  override attribute(name: string): Value | undefined {
    return own(this.members, name);
  }
}

/** A dict that also has attributes, for what dbt gives as an object in one place and as a dict in another. */
export class RecordValue extends Dict {
  constructor(
    fields: Iterable<readonly [Value, Value]>,
    private readonly members: Members = {},
  ) {
    super(fields);
  }

  override attribute(name: string): Value | undefined {
    return name === 'to_dict' ? () => new Dict(this) : own(this.members, name);
  }
}

/** A dict of dbt's of which annals has a part. A key of the rest is an error, where it would render as nothing. */
export class PartialRecord extends Dict {
  constructor(
    private readonly name: string,
    fields: Iterable<readonly [Value, Value]>,
    private readonly lacking: RegExp,
  ) {
    super(fields);
  }

  override get(key: Value): Value | undefined {
    const found = super.get(key);
    if (found !== undefined || typeof key !== 'string' || !this.lacking.test(key)) return found;
    throw new TemplateFault(`annals has no ${this.name}.${key}. Read it with .get() and a default.`, 'unsupported');
  }
}

export function isNone(value: Argument): value is undefined | null | Undefined {
  return value === undefined || value === null || value instanceof Undefined;
}

export function expected(what: string, value: Argument): TemplateFault {
  if (value instanceof Undefined) return undefinedFault(value);
  return new TemplateFault(`Expected ${what}, not ${typeName(value ?? null)}.`);
}

export function asText(value: Argument, what: string): string {
  if (typeof value === 'string') return value;
  throw expected(`text for ${what}`, value);
}

export function asInteger(value: Argument, what: string, fallback?: number): number {
  if (typeof value === 'bigint' || typeof value === 'boolean') return Number(value);
  if (isNone(value) && fallback !== undefined) return fallback;
  throw expected(`an integer for ${what}`, value);
}

export function floorDivide(dividend: bigint, divisor: bigint): bigint {
  if (divisor === 0n) throw new TemplateFault('Division by zero.');
  const quotient = dividend / divisor;
  return dividend % divisor !== 0n && dividend < 0n !== divisor < 0n ? quotient - 1n : quotient;
}

/** To the nearest integer, and a half to the even one. */
export function roundDivide(dividend: bigint, divisor: bigint): bigint {
  if (divisor < 0n) return roundDivide(-dividend, -divisor);
  const floor = floorDivide(dividend, divisor);
  const twice = (dividend - floor * divisor) * 2n;
  return twice > divisor || (twice === divisor && floor % 2n !== 0n) ? floor + 1n : floor;
}
