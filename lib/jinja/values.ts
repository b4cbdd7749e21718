import type { ErrorCode } from '../error-codes.js';
import type { Location } from '../errors.js';
import type { Dict, ValueSet } from './collections.js';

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
  /** Calls a macro or function (such as `kwargs.get('caller')`) within this render's limits and trail of calls. */
  invoke(callee: Value, args?: readonly Value[], kwargs?: Kwargs): Promise<Value>;
}

/**
 * Throw a `TemplateFault` to fail at the call's place, with the trail of macro calls. A plain AnnalsError or UsageError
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
  ) {}
}

/** A failure that does not yet know its place. The interpreter turns it into a located UsageError. */
export class TemplateFault extends Error {
  constructor(
    message: string,
    readonly code: ErrorCode = 'template_error',
  ) {
    super(message);
  }
}

export const NO_KWARGS: Kwargs = new Map();

export function undefinedFault(value: Undefined): TemplateFault {
  return new TemplateFault(value.hint, 'template_undefined');
}
