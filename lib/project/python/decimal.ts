import Big from 'big.js';
import { type ArithmeticOperator, HostObject, TemplateFault, type Value } from '../../jinja/index.js';

const SIGNIFICANT_DIGITS = 28;
const HIGHEST_EXACT_POWER = 1000;
/** Multiplying and dividing take quadratic time, so a template that keeps squaring a number must be stopped. */
const MOST_DIGITS = 50_000;

/** A constructor of its own, since each division sets its number of decimal places. */
const Rounded = Big();
Rounded.RM = Big.roundHalfEven;

/** A database number with all its digits. `scale` counts those after the point, trailing zeros included. */
export class Decimal extends HostObject {
  readonly typeName = 'Decimal';

  constructor(
    private readonly value: Big,
    private readonly scale: number,
  ) {
    super();
  }

  /** Undefined for NaN and the infinities. */
  static parse(text: string): Decimal | undefined {
    const [whole, fraction = '', exponent = '0'] = /^-?\d+(?:\.(\d+))?(?:e([+-]?\d+))?$/i.exec(text) ?? [];
    if (whole === undefined) return undefined;
    return new Decimal(new Big(text), Math.max(0, fraction.length - Number(exponent)));
  }

  override str(): string {
    return this.value.toFixed(this.scale);
  }

  override repr(): string {
    return `Decimal('${this.str()}')`;
  }

  override truthy(): boolean {
    return !this.value.eq(0);
  }

  override toNumber(): bigint | number {
    return decimalPlaces(this.value) === 0 ? BigInt(this.value.toFixed()) : Number(this.str());
  }

  override hashAs(): Value {
    const number = this.toNumber();
    const shortest = this.value.toFixed();
    return typeof number === 'bigint' || `${number}` === shortest ? number : `Decimal ${shortest}`;
  }

  override compare(other: Value): number | undefined {
    const right = toDecimal(other);
    return right && this.value.cmp(right.value);
  }

  override arithmetic(operator: ArithmeticOperator, other: Value, reflected: boolean): Value | undefined {
    const operand = toDecimal(other);
    if (!operand) return undefined;
    const [left, right] = reflected ? [operand, this] : [this, operand];
    const [a, b] = [left.value, right.value];
    const scale = Math.max(left.scale, right.scale);
    if (operator === '+') return new Decimal(a.plus(b), scale);
    if (operator === '-') return new Decimal(a.minus(b), scale);
    if (operator === '**') return left.toPower(right);
    refuseTooManyDigits(left.digitCount + right.digitCount);
    if (operator === '*') return new Decimal(a.times(b), left.scale + right.scale);
    if (b.eq(0)) throw new TemplateFault('Division by zero.');
    if (operator === '//') return new Decimal(a.minus(a.mod(b)).div(b), 0);
    return operator === '%' ? new Decimal(a.mod(b), scale) : quotient(a, b, Math.max(0, left.scale - right.scale));
  }

  private get digitCount(): number {
    return Math.max(0, this.value.e + 1) + this.scale;
  }

  private toPower(exponent: Decimal): Value {
    const power = Number(exponent.str());
    if (exponent.scale > 0 || power < 0 || power > HIGHEST_EXACT_POWER) return Number(this.str()) ** power;
    refuseTooManyDigits(this.digitCount * power);
    // Big's own pow takes a second where this takes a millisecond, as for a monthly rate over thirty years.
    const digits = BigInt(this.str().replace('.', '')) ** BigInt(power);
    return new Decimal(new Big(`${digits}e-${this.scale * power}`), this.scale * power);
  }
}

/** Exact where it can be, and otherwise as long as Python makes it. */
function quotient(dividend: Big, divisor: Big, leastScale: number): Decimal {
  const shift = dividend.e - divisor.e;
  const exponent = dividend.abs().lt(divisor.abs().times(`1e${shift}`)) ? shift - 1 : shift;
  Rounded.DP = Math.max(leastScale, SIGNIFICANT_DIGITS - 1 - exponent);
  const value = new Big(new Rounded(dividend).div(divisor));
  const isExact = value.times(divisor).eq(dividend);
  return new Decimal(value, isExact ? Math.max(leastScale, decimalPlaces(value)) : Rounded.DP);
}

/** Without trailing zeros. */
function decimalPlaces({ c: digits, e: exponent }: Big): number {
  return Math.max(0, digits.length - exponent - 1);
}

function refuseTooManyDigits(digits: number): void {
  if (digits <= MOST_DIGITS) return;
  const limit = MOST_DIGITS.toLocaleString('en-US');
  throw new TemplateFault(`the decimal would pass the limit of ${limit} digits`, 'template_limit');
}

function toDecimal(value: Value): Decimal | undefined {
  if (value instanceof Decimal) return value;
  return typeof value === 'bigint' || typeof value === 'number' ? Decimal.parse(`${value}`) : undefined;
}
