import { type ArithmeticOperator, HostObject, TemplateFault, type Value } from '../../jinja/index.js';
import { roundDivide } from './objects.js';

const SIGNIFICANT_DIGITS = 28;

/** A database number with all its digits: `units` over ten to the `scale`. */
export class Decimal extends HostObject {
  readonly typeName = 'Decimal';

  constructor(
    private readonly units: bigint,
    private readonly scale: number,
  ) {
    super();
  }

  /** Undefined for NaN and the infinities. */
  static parse(text: string): Decimal | undefined {
    const [, whole, fraction = '', exponent = '0'] = /^(-?\d+)(?:\.(\d+))?(?:e([+-]?\d+))?$/i.exec(text) ?? [];
    if (whole === undefined) return undefined;
    const scale = fraction.length - Number(exponent);
    return new Decimal(BigInt(whole + fraction) * tenTo(Math.max(0, -scale)), Math.max(0, scale));
  }

  override str(): string {
    const digits = `${this.units < 0n ? -this.units : this.units}`.padStart(this.scale + 1, '0');
    const point = digits.length - this.scale;
    return `${this.units < 0n ? '-' : ''}${digits.slice(0, point)}${this.scale ? '.' : ''}${digits.slice(point)}`;
  }

  override repr(): string {
    return `Decimal('${this.str()}')`;
  }

  override truthy(): boolean {
    return this.units !== 0n;
  }

  override toNumber(): bigint | number {
    const one = tenTo(this.scale);
    return this.units % one === 0n ? this.units / one : Number(this.str());
  }

  override hashAs(): Value {
    const number = this.toNumber();
    const shortest = this.str().replace(/0+$/, '');
    return typeof number === 'bigint' || `${number}` === shortest ? number : `Decimal ${shortest}`;
  }

  override compare(other: Value): number | undefined {
    const right = toDecimal(other);
    if (!right) return undefined;
    const scale = Math.max(this.scale, right.scale);
    return Math.sign(Number(this.at(scale) - right.at(scale)));
  }

  override arithmetic(operator: ArithmeticOperator, other: Value, reflected: boolean): Value | undefined {
    const operand = toDecimal(other);
    if (!operand) return undefined;
    const [left, right] = reflected ? [operand, this] : [this, operand];
    const scale = Math.max(left.scale, right.scale);
    const [a, b] = [left.at(scale), right.at(scale)];
    if (operator === '+') return new Decimal(a + b, scale);
    if (operator === '-') return new Decimal(a - b, scale);
    if (operator === '*') return new Decimal(left.units * right.units, left.scale + right.scale);
    if (operator === '**') {
      if (right.scale > 0 || right.units < 0n || right.units > 1000n) return Number(left.str()) ** Number(right.str());
      return new Decimal(left.units ** right.units, left.scale * Number(right.units));
    }
    if (b === 0n) throw new TemplateFault('Division by zero.');
    if (operator === '//') return new Decimal(a / b, 0);
    return operator === '%' ? new Decimal(a % b, scale) : quotient(a, b, Math.max(0, left.scale - right.scale));
  }

  private at(scale: number): bigint {
    return this.units * tenTo(scale - this.scale);
  }
}

/** Exact where it can be, and otherwise as long as Python makes it. */
function quotient(dividend: bigint, divisor: bigint, leastScale: number): Decimal {
  for (let scale = leastScale; ; scale++) {
    const scaled = dividend * tenTo(scale);
    if (scaled % divisor === 0n || `${scaled / divisor}`.replace('-', '').length >= SIGNIFICANT_DIGITS) {
      return new Decimal(roundDivide(scaled, divisor), scale);
    }
  }
}

function toDecimal(value: Value): Decimal | undefined {
  if (value instanceof Decimal) return value;
  return typeof value === 'bigint' || typeof value === 'number' ? Decimal.parse(`${value}`) : undefined;
}

function tenTo(power: number): bigint {
  return 10n ** BigInt(power);
}
