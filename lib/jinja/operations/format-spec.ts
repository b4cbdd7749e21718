import { TemplateFault } from '../fault.js';
import { chargeText, repeatBounded } from '../limits.js';
import { fixedDigits, floatRepr, isNegative, significantDigits, toFloat } from '../values/floats.js';
import { repr, str } from '../values/printing.js';
import { codePoints, numberOf, typeName } from '../values/protocols.js';
import { HostObject, type Value } from '../values/values.js';

/** Python's format specification, which `%` formatting is translated to as well. */
export interface FormatSpec {
  readonly fill: string;
  readonly align: string | undefined;
  readonly sign: string | undefined;
  readonly alternate: boolean;
  readonly width: number;
  readonly grouping: string | undefined;
  readonly precision: number | undefined;
  readonly type: string;
}

const SPEC = /^(?:(.)?([<>=^]))?([-+ ])?(#)?(0)?(\d*)([,_])?(?:\.(\d+))?([a-zA-Z%]?)$/su;
const RADIXES = new Map(Object.entries({ '': 10, d: 10, n: 10, b: 2, o: 8, x: 16, X: 16 }));

/** Python's `format(value, text)`. */
export function formatValue(value: Value, text: string): string {
  if (text === '') return str(value);
  if (value instanceof HostObject && value.format) return value.format(text);
  const match = SPEC.exec(text);
  const unfit = (): Error => new TemplateFault(`the format '${text}' does not suit '${typeName(value)}'`);
  if (!match) throw unfit();
  const [, fill, align, sign, alternate, zero, width, grouping, precision, type = ''] = match;
  const spec: FormatSpec = {
    fill: fill ?? (zero ? '0' : ' '),
    align: align ?? (zero && typeof value !== 'string' ? '=' : undefined),
    sign,
    alternate: alternate !== undefined,
    width: Number(width),
    grouping,
    precision: precision === undefined ? undefined : Number(precision),
    type,
  };
  if (typeof value === 'string') {
    if (!/^s?$/.test(type) || sign || alternate || grouping || align === '=') throw unfit();
    return formatText(value, spec);
  }
  const number = numberOf(value);
  if (typeof number === 'bigint' && precision === undefined) {
    if (type === 'c') return formatText(character(number), { ...spec, align: spec.align ?? '>' });
    if (RADIXES.has(type)) return formatInt(number, spec);
  }
  if (number === undefined || !/^[eEfFgG%]?$/.test(type) || (typeof number === 'bigint' && !type)) throw unfit();
  return formatFloat(toFloat(number), spec);
}

export function character(point: bigint): string {
  if (point < 0n || point > 0x10ffffn) throw new TemplateFault(`${point} is not the number of a character`);
  return String.fromCodePoint(Number(point));
}

export function formatText(text: string, spec: FormatSpec): string {
  const kept = codePoints(text).slice(0, spec.precision);
  return pad('', typeof kept === 'string' ? kept : kept.join(''), spec, '<');
}

export function formatInt(value: bigint, spec: FormatSpec): string {
  const radix = RADIXES.get(spec.type) ?? 10;
  const magnitude = value < 0n ? -value : value;
  const bare = radix === 10 ? repr(magnitude) : magnitude.toString(radix);
  const digits =
    repeatBounded('0', (spec.precision ?? 0) - bare.length) + (spec.type === 'X' ? bare.toUpperCase() : bare);
  const prefix = signOf(value, spec) + (spec.alternate && radix !== 10 ? `0${spec.type}` : '');
  return pad(prefix, group(digits, radix === 10 ? 3 : 4, prefix.length, spec), spec, '>');
}

export function formatFloat(value: number, spec: FormatSpec): string {
  const magnitude = Math.abs(spec.type === '%' ? value * 100 : value);
  let body = Number.isFinite(magnitude) ? floatDigits(magnitude, spec) : floatRepr(magnitude);
  if (spec.alternate && !body.includes('.')) body = body.replace(/^\d+/, '$&.');
  if (spec.type === '%') body += '%';
  if (/[EFG]/.test(spec.type)) body = body.toUpperCase();
  const sign = signOf(value, spec);
  const grouped = body.replace(/^\d+/, (whole) => group(whole, 3, sign.length + body.length - whole.length, spec));
  return pad(sign, grouped, spec, '>');
}

function floatDigits(magnitude: number, { type, precision, alternate }: FormatSpec): string {
  if (type === '' && precision === undefined) return floatRepr(magnitude);
  const places = precision ?? 6;
  if (/[fF%]/.test(type)) return fixedDigits(magnitude, places);
  const general = !/[eE]/.test(type);
  const count = general ? Math.max(places, 1) : places + 1;
  const { digits, exponent } = significantDigits(magnitude, count);
  const tidy = (text: string): string =>
    general && !alternate && text.includes('.') ? text.replace(/\.?0*$/, '') : text;
  if (general && exponent >= -4 && exponent < (type === '' ? count - 1 : count)) {
    const fixed = tidy(fixedDigits(magnitude, count - 1 - exponent));
    return type === '' && !fixed.includes('.') ? `${fixed}.0` : fixed;
  }
  const mantissa = tidy(count > 1 ? `${digits[0]}.${digits.slice(1)}` : digits);
  return `${mantissa}e${exponent < 0 ? '-' : '+'}${String(Math.abs(exponent)).padStart(2, '0')}`;
}

function signOf(value: number | bigint, { sign }: FormatSpec): string {
  return isNegative(value) ? '-' : sign === '+' || sign === ' ' ? sign : '';
}

/** Zeros that pad a grouped number are grouped too; `taken` is the width that the rest of the number uses. */
function group(digits: string, size: number, taken: number, spec: FormatSpec): string {
  if (!spec.grouping) return digits;
  const room = spec.fill === '0' && spec.align === '=' ? spec.width - taken : 0;
  const padded = repeatBounded('0', room - Math.floor((room - 1) / (size + 1)) - digits.length) + digits;
  const head = padded.length % size || size;
  chargeText(padded.length * 2);
  return padded.slice(0, head) + padded.slice(head).replace(new RegExp(`.{${size}}`, 'g'), `${spec.grouping}$&`);
}

function pad(prefix: string, body: string, spec: FormatSpec, usualAlign: string): string {
  const room = spec.width - prefix.length - codePoints(body).length;
  const align = spec.align ?? usualAlign;
  if (align === '=') return prefix + repeatBounded(spec.fill, room) + body;
  const before = align === '>' ? room : align === '^' ? Math.floor(room / 2) : 0;
  return repeatBounded(spec.fill, before) + prefix + body + repeatBounded(spec.fill, room - before);
}
