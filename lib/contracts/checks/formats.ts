import { didYouMean } from '../../files/text/suggest.js';
import type { LogicalType } from '../../project/contract.js';

const OCTET = '(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])';
const IPV4 = `${OCTET}([.]${OCTET}){3}`;
const LABEL = '[A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?';
const ATOM = "[A-Za-z0-9!#$%&'*+/=?^_`{|}~-]+";
const HEX = '[0-9A-Fa-f]';
const GROUP = `${HEX}{1,4}`;
const MONTH = '(0[1-9]|1[0-2])';
const DAY = '(0[1-9]|[12][0-9]|3[01])';
const HOUR = '([01][0-9]|2[0-3])';
const DATE = `[0-9]{4}-${MONTH}-${DAY}`;
const TIME = `${HOUR}:[0-5][0-9](:([0-5][0-9]|60)([.][0-9]+)?)?`;
const ZONE = `([Zz]|[-+]${HOUR}(:?[0-5][0-9])?)`;
const URI = `^[A-Za-z][A-Za-z0-9+.-]*:([][A-Za-z0-9._~:/?#@!$&'()*+,;=-]|%${HEX}{2})*$`;

/** Eight groups, of which the last two may be an IPv4 address, and `::` stands for one or more. */
const IPV6 = [
  `(${GROUP}:){6}(${GROUP}:${GROUP}|${IPV4})`,
  ...Array.from({ length: 8 }, (_, before) => {
    const after = 7 - before;
    const tails = [
      ...(after >= 1 ? [`(${GROUP}:){0,${after - 1}}${GROUP}`] : []),
      ...(after >= 2 ? [`(${GROUP}:){0,${after - 2}}${IPV4}`] : []),
    ];
    return `${before === 0 ? ':' : `(${GROUP}:){${before}}`}:${tails.length > 0 ? `(${tails.join('|')})?` : ''}`;
  }),
].join('|');

/** The string formats that are checked, as PostgreSQL's patterns. */
export const STRING_FORMATS: ReadonlyMap<string, string> = new Map([
  ['uuid', `^${HEX}{8}(-${HEX}{4}){3}-${HEX}{12}$`],
  ['email', `^${ATOM}([.]${ATOM})*@${LABEL}([.]${LABEL})+$`],
  ['uri', URI],
  ['url', URI],
  ['hostname', `^(?=.{1,253}[.]?$)${LABEL}([.]${LABEL})*[.]?$`],
  ['ipv4', `^${IPV4}$`],
  ['ipv6', `^(${IPV6})$`],
  ['byte', '^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$'],
  ['date', isoPattern('date')],
  ['time', isoPattern('time')],
  ['date-time', isoPattern('timestamp')],
]);

/** The ends of `i8` to `u128`. */
export function integerRange(format: string): readonly [min: string, max: string] | undefined {
  const [, sign, bits] = /^([iu])(8|16|32|64|128)$/.exec(format) ?? [];
  if (bits === undefined) return undefined;
  const size = 2n ** BigInt(bits);
  return sign === 'u' ? ['0', String(size - 1n)] : [String(-size / 2n), String(size / 2n - 1n)];
}

/** The largest `f32` and `f64`. */
export const FLOAT_LIMITS: ReadonlyMap<string, string> = new Map([
  ['f32', '3.4028235e38'],
  ['f64', '1.7976931348623158e308'],
]);

/** They tell a program how to treat a text, and any text fits. */
export const OPEN_FORMATS = ['password', 'binary'];

export function isTemporal(logicalType: LogicalType | undefined): boolean {
  return logicalType === 'date' || logicalType === 'timestamp' || logicalType === 'time';
}

/** How a date or a time is written inside JSON when it has no format: ISO 8601, with or without a zone. */
export function isoPattern(logicalType: LogicalType, hasZone?: boolean): string {
  const time = `${TIME}${hasZone === false ? '' : `${ZONE}${hasZone ? '' : '?'}`}`;
  return `^${logicalType === 'date' ? DATE : logicalType === 'time' ? time : `${DATE}[Tt ]${time}`}$`;
}

const FORMAT_LETTERS: readonly (readonly [letters: RegExp, pattern: string])[] = [
  [/^(yyyy|uuuu|YYYY)$/, '[0-9]{4}'],
  [/^yy$/, '[0-9]{2}'],
  [/^MM$/, MONTH],
  [/^dd$/, DAY],
  [/^HH$/, HOUR],
  [/^(mm|ss)$/, '[0-5][0-9]'],
  [/^(X+|x+|Z+)$/, ZONE],
];

/** A format of Java's DateTimeFormatter, as ODCS has for dates, as a pattern. Nothing if it has other letters. */
export function datePattern(format: string): string | undefined {
  const parts = (format.match(/'[^']*'|([A-Za-z])\1*|./gsu) ?? []).map((token) => {
    if (/^S+$/.test(token)) return `[0-9]{${token.length}}`;
    if (token === 'T') return token;
    if (/^[A-Za-z[\]]/.test(token)) return FORMAT_LETTERS.find(([letters]) => letters.test(token))?.[1];
    return token.replaceAll("'", '').replace(/[^\p{L}\p{N}]/gu, '\\$&');
  });
  return parts.includes(undefined) ? undefined : `^${parts.join('')}$`;
}

/** Why a `format` cannot be checked, if it cannot. That of a date says how it is written, so it counts only in JSON. */
export function formatProblem(
  format: string,
  logicalType: LogicalType | undefined,
  isNested: boolean,
): string | undefined {
  const start = `The format ${format} cannot be checked.`;
  if (isTemporal(logicalType)) {
    if (!isNested || (datePattern(format) ?? STRING_FORMATS.get(format))) return undefined;
    return `${start} Use yyyy, yy, MM, dd, HH, mm, ss, S and X, or make it a string with a pattern.`;
  }
  if (logicalType !== 'string' || STRING_FORMATS.has(format) || OPEN_FORMATS.includes(format)) return undefined;
  return `${start}${didYouMean(format, STRING_FORMATS.keys()) || ' Write it as a pattern, or remove it.'}`;
}
