import { type ScalarTag, stringify } from 'yaml';
import { tag } from '../../files/yaml/scalars.js';
import { parseYaml, type YamlDocument, type YamlPath } from '../../files/yaml/yaml.js';

/** A number as it was written. */
export class Numeral {
  constructor(readonly text: string) {}

  toString(): string {
    return this.text;
  }
}

export type Mapping = Record<string, unknown>;

/**
 * Says what is wrong at a place in a document. Only an error keeps a contract from being used. A rule that is
 * `uncheckable` fails `contract lint` and blocks the loads of its own table, but lets the project parse.
 */
export type Report = (
  severity: 'error' | 'uncheckable' | 'warning' | 'notice',
  path: YamlPath,
  message: string,
) => void;

const NUMERALS: ScalarTag = {
  ...tag('float', /^[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?$/, (text) => new Numeral(text)),
  identify: (value) => value instanceof Numeral,
  stringify: ({ value }) => String(value),
};

/** Contracts are YAML 1.2, where `NO` and `09:00` are text. */
const TAGS = [
  tag('null', /^(?:~|null|Null|NULL)?$/, () => null),
  tag('bool', /^(?:true|True|TRUE|false|False|FALSE)$/, (text) => text.toLowerCase() === 'true'),
  tag('int', /^0(?:o[0-7]+|x[\da-fA-F]+)$/, (text) => new Numeral(String(BigInt(text)))),
  NUMERALS,
];

/** Its numbers are Numerals. */
export function parseDocument(text: string, file: string): YamlDocument {
  return parseYaml(text, file, TAGS);
}

/** Text that YAML 1.1 would take for something else is quoted too. */
export function writeDocument(document: unknown): string {
  return stringify(document, {
    customTags: [NUMERALS],
    compat: 'yaml-1.1',
    aliasDuplicateObjects: false,
    lineWidth: 0,
  });
}

export function isMapping(value: unknown): value is Mapping {
  return typeof value === 'object' && value !== null && !Array.isArray(value) && !(value instanceof Numeral);
}

export function mappingOf(value: unknown): Mapping {
  return isMapping(value) ? value : {};
}

export function listOf(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

/** As text, less nulls: one null in a list would make every comparison with it unknown. */
export function valueList(list: unknown): string[] | undefined {
  if (!Array.isArray(list) || list.some((item) => Array.isArray(item) || isMapping(item))) return undefined;
  return list.filter((item) => item !== null).map(String);
}

/** A copy whose Numerals are converted, and whose keys are sorted. */
export function mapNumerals(value: unknown, convert: (numeral: Numeral) => unknown): unknown {
  if (value instanceof Numeral) return convert(value);
  if (Array.isArray(value)) return value.map((item) => mapNumerals(item, convert));
  if (!isMapping(value)) return value;
  const keys = Object.keys(value).sort();
  return Object.fromEntries(keys.map((key) => [key, mapNumerals(value[key], convert)]));
}

/** A deep copy with its keys in their order. */
export function copyOf(mapping: Mapping): Mapping {
  const copy = (value: unknown): unknown =>
    Array.isArray(value) ? value.map(copy) : isMapping(value) ? copyOf(value) : value;
  return Object.fromEntries(Object.entries(mapping).map(([key, value]) => [key, copy(value)]));
}

/** The same text for the same content. */
export function canonical(value: unknown): string {
  return JSON.stringify(mapNumerals(value ?? null, ({ text }) => ({ number: text })));
}
