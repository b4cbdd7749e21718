import Big from 'big.js';

/** The character before a number's fraction. The other of the two groups its thousands. */
export type DecimalMark = '.' | ',';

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
const LONGEST_NUMBER = 1000;

/** The number in plain digits without needless zeros, or undefined if `cell` is none. `$5` and `5%` are 5, as in dbt. */
export function readNumber(cell: string, mark: DecimalMark): string | undefined {
  if (cell.length > LONGEST_NUMBER) return undefined;
  if (CANONICAL.test(cell) && (mark === '.' || !cell.includes('.'))) return cell;
  const text = cell.trim().replace(/[０-９]/g, (digit) => digit.normalize('NFKC'));
  const special = NOT_FINITE.exec(text);
  if (special) return special[2] ? 'NaN' : `${special[1] === '-' ? '-' : ''}Infinity`;
  const [, outerSign, innerSign, body, exponent] = DECORATED.exec(text) ?? [];
  const [, grouped, fraction = ''] = BODY[mark].exec(body ?? 'none') ?? [];
  if (grouped === undefined || (outerSign && innerSign) || grouped + fraction === '') return undefined;
  const sign = outerSign === '-' || innerSign === '-' ? '-' : '';
  return new Big(`${sign}0${grouped.replace(/\D/g, '')}.${fraction}e${exponent ?? 0}`).toFixed();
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

function isWhole(number: string): boolean {
  return !number.includes('.') && isFiniteNumber(number);
}

function fitsBits(number: string, bits: number): boolean {
  return (
    isWhole(number) &&
    (number.length < (bits - 1) * Math.log10(2) || BigInt.asIntN(bits, BigInt(number)) === BigInt(number))
  );
}
