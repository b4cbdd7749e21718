import { STRING_FORMATS } from './formats.js';

/** One of the formats that Soda's `valid format`, `invalid format` and `missing format` name. */
interface SodaFormat {
  /** In PostgreSQL's dialect. */
  readonly pattern: string;
  /** Of a format of numbers: the characters that may stand before the decimals. */
  readonly decimalMarks?: string;
}

const DECIMAL_MARKS = { '': '.,', ' point': '.', ' comma': ',' };
const CURRENCY = '([A-Z]{3}|[a-z]{3})';
const DAY = '(0?[1-9]|[12][0-9]|3[01])';
const MONTH = '(0?[1-9]|1[0-2])';
const YEAR = '([0-9]{2}|[0-9]{4})';
const SIXTY = '[0-5]?[0-9]';
const SECONDS = `:${SIXTY}([.,][0-9]+)?`;
const CLOCKS = { '24h': [`([01]?[0-9]|2[0-3]):${SIXTY}`, ''], '12h': [`(0?[0-9]|1[0-2]):${SIXTY}`, '( ?[AaPp][Mm])?'] };
const ISO_DAY = '[0-9]{4}-?((0[1-9]|1[0-2])-?(0[1-9]|[12][0-9]|3[01])|W[0-5][0-9](-?[1-7])?|[0-3][0-9]{2})';
const ISO_TIME = '([01][0-9]|2[0-3])(:?[0-5][0-9](:?[0-5][0-9]([.,][0-9]+)?)?)?(Z|[-+][0-9]{2}(:?[0-5][0-9])?)?';

/** Spaces around the value are allowed. */
const whole = (pattern: string, decimalMarks?: string): SodaFormat => ({ pattern: `^ *(${pattern}) *$`, decimalMarks });
const standard = (name: string): SodaFormat => ({ pattern: STRING_FORMATS.get(name) ?? '' });

/** With any sign, positive and negative. Zero is both. */
function signedFormats(name: string, marks: string, suffix = ''): [string, SodaFormat][] {
  const number = (digit: string): string => (marks ? `(${digit}*[${marks}])?${digit}+` : `${digit}+`);
  return [
    [name, whole(`[-+]? *${number('[0-9]')}${suffix}`, marks)],
    [`positive ${name}`, whole(`[+]? *${number('[0-9]')}${suffix}`, marks)],
    [`negative ${name}`, whole(`(- *${number('[0-9]')}|${number('0')})${suffix}`, marks)],
  ];
}

export const SODA_FORMATS: ReadonlyMap<string, SodaFormat> = new Map([
  ...signedFormats('integer', ''),
  ...Object.entries(DECIMAL_MARKS).flatMap(([name, marks]) => [
    ...signedFormats(`decimal${name}`, marks),
    ...signedFormats(`percentage${name}`, marks, ' *%'),
  ]),
  ...Object.entries(CLOCKS).flatMap(([hours, [time, suffix]]): [string, SodaFormat][] => [
    [`time ${hours}`, whole(`${time}(${SECONDS})?${suffix}`)],
    [`time ${hours} nosec`, whole(`${time}${suffix}`)],
    [`timestamp ${hours}`, whole(`${time}${SECONDS}${suffix}`)],
  ]),
  ...Object.entries({
    money: whole(`[-+]? *([0-9]*[.,])?[0-9]+ *${CURRENCY}`, '.,'),
    'money point': whole(`[-+]? *[0-9]{1,3}(,[0-9]{3})*([.][0-9]+)? *${CURRENCY}`, '.'),
    'money comma': whole(`[-+]? *[0-9]{1,3}([.][0-9]{3})*(,[0-9]+)? *${CURRENCY}`, ','),
    'date eu': whole([DAY, MONTH, YEAR].join('[-./]')),
    'date us': whole([MONTH, DAY, YEAR].join('[-./]')),
    'date inverse': whole([YEAR, MONTH, DAY].join('[-./]')),
    'date iso 8601': whole(`${ISO_DAY}([ T]${ISO_TIME})?`),
    uuid: standard('uuid'),
    'ip address': standard('ipv4'),
    'ipv4 address': standard('ipv4'),
    'ipv6 address': standard('ipv6'),
    email: { pattern: '^[^][@\\s,;:<>()"]+@([^][@\\s,;:<>()".]+[.])+[A-Za-z]{2,}$' },
    'phone number': whole('(([+][0-9]{1,3} )?([0-9]{3}|[(][0-9]{3}[)])[-. ])?[0-9]{3}[-. ][0-9]{4}'),
    'credit card number': whole('[0-9]{14,19}|[0-9]{4}([- ][0-9]{4}){3}'),
  }),
]);
