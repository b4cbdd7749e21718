const OCTET = '(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])';
const IPV4 = `${OCTET}([.]${OCTET}){3}`;
const LABEL = '[A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?';
const ATOM = "[A-Za-z0-9!#$%&'*+/=?^_`{|}~-]+";
const HEX = '[0-9A-Fa-f]';
const GROUP = `${HEX}{1,4}`;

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
  ['uri', `^[A-Za-z][A-Za-z0-9+.-]*:([][A-Za-z0-9._~:/?#@!$&'()*+,;=-]|%${HEX}{2})*$`],
  ['hostname', `^(?=.{1,253}[.]?$)${LABEL}([.]${LABEL})*[.]?$`],
  ['ipv4', `^${IPV4}$`],
  ['ipv6', `^(${IPV6})$`],
]);

/** The ends of `i8` to `u128`. */
export function integerRange(format: string): readonly [min: string, max: string] | undefined {
  const [, sign, bits] = /^([iu])(8|16|32|64|128)$/.exec(format) ?? [];
  if (bits === undefined) return undefined;
  const size = 2n ** BigInt(bits);
  return sign === 'u' ? ['0', String(size - 1n)] : [String(-size / 2n), String(size / 2n - 1n)];
}
