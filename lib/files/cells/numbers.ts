import Big from 'big.js';
import type { DecimalMark } from '../table/settings.js';

const CURRENCY = '[$€£¥¢ƒ₡₱₪₩₭₮₦฿₤₫؋៛﷼]';
const DECORATED = new RegExp(
  `^%?([-+]?)${CURRENCY}?\\s*([-+]?)([\\d.,](?:[\\d.,\\s]*[\\d.,])?)(?:[eE]([-+]?\\d{1,3}))?\\s*${CURRENCY}?%?$`,
);
const BODY: Readonly<Record<DecimalMark, RegExp>> = {
  '.': /^(\d*|[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.(\d*))?$/,
  ',': /^(\d*|[1-9]\d{0,2}(?:\.\d{3})+|[1-9]\d{0,2}(?:\s\d{3})+(?=,))(?:,(\d+))?$/,
};
const CANONICAL = /^(?:0|-?[1-9]\d*|-?(?:0|[1-9]\d*)\.\d*[1-9])$/;
const NOT_FINITE = /^([-+]?)(?:inf(?:inity)?|(nan))$/i;
const PLAIN_FRACTION = /^(-?(?:0|[1-9]\d*)\.\d*[1-9])0+$/;
const ACCOUNTING_NEGATIVE = /^([^\d(]?) ?\(([^()]+)\)$|^([^-]+\d) ?-$/;
const SPACED_GROUPS = /(?<![\d.,])[1-9]\d{0,2}(?:[\s'’]\d{3})+(?!\d)/;
const CURRENCY_SIGN = new RegExp(CURRENCY);
/** Leading zeros, a product's code such as 12E3, or a telephone number. */
const CODE = /^\s*(?:[-+]?0\d|\d+[eE]\d+\s*$|\+\d{7})/;
const LONGEST_NUMBER = 1000;

/** The number in plain digits without needless zeros, or undefined if `cell` is none. `$5` and `5%` are 5, as in dbt. */
export function readNumber(cell: string, mark: DecimalMark): string | undefined {
  if (cell.length > LONGEST_NUMBER) return undefined;
  if (CANONICAL.test(cell) && (mark === '.' || !cell.includes('.'))) return cell;
  const plain = mark === '.' && PLAIN_FRACTION.exec(cell)?.[1];
  if (plain) return plain;
  const text = cell.trim().replace(/[０-９]/g, (digit) => digit.normalize('NFKC'));
  const special = NOT_FINITE.exec(text);
  if (special) return special[2] ? 'NaN' : `${special[1] === '-' ? '-' : ''}Infinity`;
  const [, outerSign, innerSign, body, exponent] = DECORATED.exec(text) ?? [];
  const [, grouped, fraction = ''] = BODY[mark].exec(body ?? 'none') ?? [];
  if (grouped === undefined || (outerSign && innerSign) || grouped + fraction === '') return undefined;
  const sign = outerSign === '-' || innerSign === '-' ? '-' : '';
  return new Big(`${sign}0${grouped.replace(/\D/g, '')}.${fraction}e${exponent ?? 0}`).toFixed();
}

/** Also `(3.75)`, `3.75-`, `−3.75` and `1 000`, which are numbers only in a column that is known to hold numbers. */
export function readKnownNumber(cell: string, mark: DecimalMark): string | undefined {
  const number = readNumber(cell, mark);
  if (number !== undefined || cell.length > LONGEST_NUMBER) return number;
  const respelt = cell
    .trim()
    .replace(/[．，－]/g, (mark) => mark.normalize('NFKC'))
    .replace(/^[−–]/, '-')
    .replace(ACCOUNTING_NEGATIVE, '-$1$2$3')
    .replace(SPACED_GROUPS, (digits) => digits.replace(/\D/g, ''));
  return readNumber(respelt, mark);
}

/** `number` with as many decimals as `cell` has, since `numeric` tells 1.50 from 1.5. */
export function withWrittenScale(number: string, cell: string, mark: DecimalMark): string {
  const written = cell === number ? undefined : (mark === '.' ? /\.(\d*0)\D*$/ : /,(\d*0)\D*$/).exec(cell)?.[1];
  return written === undefined ? number : `${number.split('.')[0]}.${written}`;
}

/** The first row whose cell says more than its number: a percentage, a second currency or, with `codes`, a code. */
export function findLossyNumber(
  cells: readonly (string | null)[],
  numbers: readonly (string | null)[],
  { codes, among = () => true }: { readonly codes: boolean; readonly among?: (row: number) => boolean },
): number {
  let currency: string | undefined;
  return cells.findIndex((cell, row) => {
    if (cell === null || cell === numbers[row]) return false;
    const sign = CURRENCY_SIGN.exec(cell)?.[0];
    currency ??= sign;
    const isLossy = cell.includes('%') || (sign !== undefined && sign !== currency) || (codes && CODE.test(cell));
    return isLossy && among(row);
  });
}

export function isFiniteNumber(number: string): boolean {
  return number !== 'NaN' && !number.endsWith('Infinity');
}

/** dbt's `integer` or `double precision`, or the next type that holds every value with all its digits. */
export function numberType(numbers: readonly string[]): string {
  const types = ['integer', 'bigint', 'numeric'];
  if (numbers.some((number) => !isWhole(number))) types.splice(0, 2, 'double precision');
  return types.find((type) => numbers.every((number) => fitsType(type, number))) ?? 'numeric';
}

/** Whether a column of `type`, as `format_type` names it, gives `number` back unchanged. */
export function fitsType(type: string, number: string): boolean {
  switch (type) {
    case 'smallint':
      return fitsBits(number, 16);
    case 'integer':
      return fitsBits(number, 32);
    case 'bigint':
      return fitsBits(number, 64);
    case 'double precision':
      // The double is only asked whether it prints as the same digits. The cell's own digits are what is stored.
      return number.length <= 15 || readNumber(String(Number(number)), '.') === number;
    default:
      return true;
  }
}

/** Whether a float keeps all the digits that are written. Some programs print 0.1 as 0.10000000000000001. */
export function fitsFloat(type: 'real' | 'double precision', number: string): boolean {
  if (number.length <= (type === 'real' ? 6 : 15) || !isFiniteNumber(number)) return true;
  const exact = new Big(number);
  const float = type === 'real' ? Math.fround(Number(number)) : Number(number);
  return Number.isFinite(float) && exact.c.length <= 100 && exact.eq(float.toPrecision(exact.c.length));
}

/** Whether `numeric(precision, scale)` holds `number` without rounding. */
export function fitsNumeric(number: string, precision: number, scale: number): boolean {
  if (!isFiniteNumber(number)) return number === 'NaN';
  if (number === '0') return true;
  const point = number.indexOf('.');
  const [whole, decimals] = point < 0 ? [number.length, 0] : [point, number.length - point - 1];
  // Most numbers fit by their length alone.
  if (decimals <= scale && whole <= precision - scale) return true;
  const { c: digits, e: exponent } = new Big(number);
  return digits.length - 1 - exponent <= scale && exponent < precision - scale;
}

function isWhole(number: string): boolean {
  return !number.includes('.') && isFiniteNumber(number);
}

function fitsBits(number: string, bits: number): boolean {
  return (
    isWhole(number) &&
    (number.length < (bits - 1) * Math.log10(2) || BigInt.asIntN(bits, BigInt(number)) === BigInt(number))
  );
}
