import { type ArithmeticOperator, HostObject, TemplateFault, type Value } from '../../jinja/index.js';
import { DAY, pad, SECOND, toFields } from './calendar.js';
import { define, expected, floorDivide, roundDivide } from './objects.js';

export class Timedelta extends HostObject {
  readonly typeName = 'timedelta';

  constructor(readonly micros: bigint) {
    super();
  }

  override attribute(name: string): Value | undefined {
    const days = floorDivide(this.micros, DAY);
    const rest = this.micros - days * DAY;
    if (name === 'days') return days;
    if (name === 'seconds') return rest / SECOND;
    if (name === 'microseconds') return rest % SECOND;
    return name === 'total_seconds' ? () => Number(this.micros) / 1e6 : undefined;
  }

  override str(): string {
    const days = floorDivide(this.micros, DAY);
    const { hour, minute, second, microsecond } = toFields(this.micros - days * DAY);
    const time = `${hour}:${pad(minute)}:${pad(second)}${microsecond ? `.${pad(microsecond, 6)}` : ''}`;
    return days === 0n ? time : `${days} day${days * days === 1n ? '' : 's'}, ${time}`;
  }

  override truthy(): boolean {
    return this.micros !== 0n;
  }

  override compare(other: Value): number | undefined {
    return other instanceof Timedelta ? Number(this.micros - other.micros) : undefined;
  }

  override arithmetic(operator: ArithmeticOperator, other: Value, reflected: boolean): Value | undefined {
    if (other instanceof Timedelta) {
      const [left, right] = reflected ? [other.micros, this.micros] : [this.micros, other.micros];
      if (operator === '+') return new Timedelta(left + right);
      if (operator === '-') return new Timedelta(left - right);
      if (operator === '//') return floorDivide(left, right);
      if (operator === '%') return new Timedelta(left - floorDivide(left, right) * right);
      return operator === '/' ? Number(left) / Number(right) : undefined;
    }
    if (typeof other !== 'bigint' && typeof other !== 'number') return undefined;
    if (operator === '*') return new Timedelta(multiplyMicros(this.micros, other));
    if (reflected) return operator === '-' && other === 0n ? new Timedelta(-this.micros) : undefined;
    if (operator === '/') return new Timedelta(roundDivide(this.micros * SECOND, multiplyMicros(SECOND, other)));
    return operator === '//' && typeof other === 'bigint' ? new Timedelta(floorDivide(this.micros, other)) : undefined;
  }
}

export function multiplyMicros(micros: bigint, factor: Value | undefined): bigint {
  const number = factor instanceof HostObject ? factor.toNumber?.() : factor;
  if (typeof number === 'bigint') return micros * number;
  if (typeof number !== 'number') throw expected('a number', factor);
  const product = Math.round(Number(micros) * number);
  if (Number.isFinite(product)) return BigInt(product);
  throw new TemplateFault('The time is out of range.');
}

const UNITS = {
  days: DAY,
  seconds: SECOND,
  microseconds: 1n,
  milliseconds: 1000n,
  minutes: 60n * SECOND,
  hours: 3600n * SECOND,
  weeks: 7n * DAY,
};

export const timedelta = define(
  'timedelta',
  Object.keys(UNITS).map((unit) => `${unit}?`),
  (args) =>
    new Timedelta(Object.values(UNITS).reduce((sum, unit, index) => sum + multiplyMicros(unit, args[index] ?? 0n), 0n)),
);
