import { TemplateFault } from '../fault.js';
import { boundedInt, chargeItems, checkTextSize, intTooLarge, MAX_DIGITS, repeatBounded } from '../limits.js';
import { toFloat } from '../values/floats.js';
import { asNumber, primitiveNumber, typeName } from '../values/protocols.js';
import {
  type ArithmeticOperator,
  HostObject,
  Tuple,
  Undefined,
  undefinedFault,
  type Value,
  ValueSet,
} from '../values/values.js';
import { formatPercent } from './formatting.js';

export function arithmetic(operator: ArithmeticOperator, a: Value, b: Value): Value {
  const x = primitiveNumber(a);
  const y = primitiveNumber(b);
  if (x !== undefined && y !== undefined) {
    const divides = operator === '/' || operator === '//' || operator === '%';
    if ((divides && Number(y) === 0) || (operator === '**' && Number(x) === 0 && y < 0))
      throw new TemplateFault('division by zero');
    if (typeof x === 'bigint' && typeof y === 'bigint') return onInts(operator, x, y);
    return onFloats(operator, toFloat(x), toFloat(y));
  }
  if (operator === '%' && typeof a === 'string') return formatPercent(a, b);
  const result =
    onCollections(operator, a, b) ??
    (a instanceof HostObject ? a.arithmetic?.(operator, b, false) : undefined) ??
    (b instanceof HostObject ? b.arithmetic?.(operator, a, true) : undefined);
  if (result !== undefined) return result;
  for (const side of [a, b]) if (side instanceof Undefined) throw undefinedFault(side);
  const hint =
    operator === '+' && (typeof a === 'string' || typeof b === 'string') ? '. Use ~ to join them as text' : '';
  throw new TemplateFault(`cannot apply ${operator} to '${typeName(a)}' and '${typeName(b)}'${hint}`);
}

export function negate(value: Value): Value {
  return value instanceof HostObject ? arithmetic('-', 0n, value) : -asNumber(value);
}

function onInts(operator: ArithmeticOperator, a: bigint, b: bigint): Value {
  switch (operator) {
    case '+':
      return boundedInt(a + b);
    case '-':
      return boundedInt(a - b);
    case '*':
      return boundedInt(a * b);
    case '/':
      return divideInts(a, b);
    case '//':
      return (a - flooredRest(a, b)) / b;
    case '%':
      return flooredRest(a, b);
    case '**':
      if (b < 0n) return onFloats('**', toFloat(a), toFloat(b));
      // Of -1, 0 and 1 only the exponent's parity counts, however large it is.
      if (a >= -1n && a <= 1n) return b === 0n ? 1n : a ** (2n - (b % 2n));
      if ((bitLength(a) - 1) * Number(b) > MAX_DIGITS * 4) throw intTooLarge();
      return boundedInt(a ** b);
  }
}

function flooredRest(a: bigint, b: bigint): bigint {
  return ((boundedInt(a) % b) + b) % b;
}

export function bitLength(value: bigint): number {
  return value === 0n ? 0 : boundedInt(value < 0n ? -value : value).toString(2).length;
}

/** Rounds once, where converting each side to a float first would round three times. */
function divideInts(a: bigint, b: bigint): number {
  if (Number.isSafeInteger(Number(a)) && Number.isSafeInteger(Number(b))) return Number(a) / Number(b);
  const shift = Math.max(0, 64 + bitLength(b) - bitLength(a));
  const top = (a < 0n ? -a : a) << BigInt(shift);
  const bottom = b < 0n ? -b : b;
  // The lowest bit says that there was a remainder. The shift is undone in two halves, since 2^shift may be no float.
  const magnitude = toFloat((top / bottom) | (top % bottom === 0n ? 0n : 1n)) / Number(1n << BigInt(shift >> 1));
  return (a < 0n !== b < 0n ? -magnitude : magnitude) / Number(1n << BigInt(shift - (shift >> 1)));
}

function onFloats(operator: ArithmeticOperator, a: number, b: number): number {
  switch (operator) {
    case '+':
      return a + b;
    case '-':
      return a - b;
    case '*':
      return a * b;
    case '/':
      return a / b;
    case '//': {
      const rest = a % b;
      const quotient = Math.round((a - rest) / b) - (rest !== 0 && rest < 0 !== b < 0 ? 1 : 0);
      // A zero has the sign of the exact quotient.
      return quotient === 0 ? 0 * (a / b) : quotient;
    }
    case '%': {
      const rest = a % b;
      if (rest === 0) return b < 0 ? -0 : 0;
      return rest < 0 !== b < 0 ? rest + b : rest;
    }
    case '**': {
      // V8's power is an ulp off for some powers of ten, which templates use to scale amounts.
      const power = a === 10 && Number.isSafeInteger(b) ? Number(`1e${b}`) : a === 1 ? 1 : a ** b;
      if (Number.isFinite(power) || !Number.isFinite(a) || !Number.isFinite(b)) return power;
      throw new TemplateFault('the power is too large, or not a real number');
    }
  }
}

function onCollections(operator: ArithmeticOperator, a: Value, b: Value): Value | undefined {
  if (operator === '*') return repeat(a, b) ?? repeat(b, a);
  if (operator === '-' && a instanceof ValueSet && b instanceof ValueSet) {
    return new ValueSet(a.values().filter((member) => !b.has(member)));
  }
  if (operator !== '+') return undefined;
  if (typeof a === 'string' && typeof b === 'string') {
    checkTextSize(a.length + b.length);
    return a + b;
  }
  if (Array.isArray(a) && Array.isArray(b)) return joinLists(a, b);
  return a instanceof Tuple && b instanceof Tuple ? new Tuple(joinLists(a.items, b.items)) : undefined;
}

function joinLists(a: readonly Value[], b: readonly Value[]): Value[] {
  chargeItems(a.length + b.length);
  return a.concat(b);
}

function repeat(value: Value, count: Value): Value | undefined {
  if (typeof count !== 'bigint' && typeof count !== 'boolean') return undefined;
  const times = Math.max(0, Number(count));
  if (typeof value === 'string') return repeatBounded(value, times);
  const items = value instanceof Tuple ? value.items : value;
  if (!Array.isArray(items)) return undefined;
  const length = items.length === 0 ? 0 : items.length * times;
  chargeItems(length);
  const repeated = new Array<Value>(length);
  for (let index = 0; index < length; index++) repeated[index] = items[index % items.length];
  return value instanceof Tuple ? new Tuple(repeated) : repeated;
}
