import type { ScalarTag } from 'yaml';

/** Plain scalars as PyYAML resolves them, except that dates stay text. Integers are bigints and floats are numbers. */
export const scalarTags: ScalarTag[] = [
  tag('null', /^(?:~|null|Null|NULL)?$/, () => null),
  tag('bool', /^(?:yes|Yes|YES|true|True|TRUE|on|On|ON)$/, () => true),
  tag('bool', /^(?:no|No|NO|false|False|FALSE|off|Off|OFF)$/, () => false),
  tag('int', /^[-+]?(?:0|[1-9][\d_]*|0b_*[01][01_]*|0x_*[\da-fA-F][\da-fA-F_]*)$/, (text) => signed(text, BigInt)),
  tag('int', /^[-+]?0[0-7_]+$/, (text) => signed(text, (digits) => BigInt(`0o${digits}`))),
  tag('int', /^[-+]?[1-9][\d_]*(?::[0-5]?\d)+$/, (text) =>
    signed(text, (digits) => digits.split(':').reduce((sum, part) => sum * 60n + BigInt(part), 0n)),
  ),
  tag('float', /^(?:[-+]?\d[\d_]*\.[\d_]*|\.\d[\d_]*)(?:[eE][-+]\d+)?$/, (text) => Number(text.replaceAll('_', ''))),
  tag('float', /^[-+]?\.(?:inf|Inf|INF)$/, (text) => Number(text.replace(/\.inf/i, 'Infinity'))),
  tag('float', /^\.(?:nan|NaN|NAN)$/, () => Number.NaN),
];

export const TIME =
  /^(?:\d{4}-\d\d-\d\d|\d{4}-\d\d?-\d\d?(?:[Tt]|\s+)\d\d?:\d\d:\d\d(?:\.\d*)?(?:\s*(?:Z|[-+]\d\d?(?::\d\d)?))?)$/;

/** The same with dates and times as `{ $time: text }`, for values that templates calculate with. A key stays text. */
export const tagsWithTimes: ScalarTag[] = [
  ...scalarTags,
  tag('timestamp', TIME, (text) => Object.defineProperty({ $time: text }, 'toString', { value: () => text })),
];

export function tag(name: string, test: RegExp, resolve: (text: string) => unknown): ScalarTag {
  return { tag: `tag:yaml.org,2002:${name}`, default: true, test, resolve };
}

function signed(text: string, magnitude: (digits: string) => bigint): bigint {
  const value = magnitude(text.replace(/^[-+]|_/g, ''));
  return text.startsWith('-') ? -value : value;
}
