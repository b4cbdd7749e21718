import type { LogicalType } from '../project/contract.js';
import type { ResolvedType } from './checks/columns.js';

/** A PostgreSQL type under the name that `format_type` gives it. */
export interface TypeName {
  readonly name: string;
  /** Length, or precision and scale. Empty when none is declared. */
  readonly modifiers: readonly number[];
  readonly isArray: boolean;
}

export const INTEGERS = ['smallint', 'integer', 'bigint'];
export const FLOATS = ['real', 'double precision'];
const TIMESTAMPS = ['timestamp without time zone', 'timestamp with time zone'];
const TIMES = ['time without time zone', 'time with time zone'];
export const TEXTS = ['text', 'character varying', 'character', 'citext'];

const ACCEPTED: Readonly<Record<LogicalType, readonly string[]>> = {
  string: [...TEXTS, 'uuid', 'inet', 'cidr', 'macaddr', 'xml', 'interval', 'bytea'],
  integer: INTEGERS,
  number: ['numeric', ...FLOATS, ...INTEGERS],
  boolean: ['boolean'],
  date: ['date'],
  timestamp: TIMESTAMPS,
  time: TIMES,
  object: ['json', 'jsonb', 'hstore'],
  array: ['json', 'jsonb'],
};

const ALIASES = new Map(
  Object.entries({
    smallint: ['int2', 'smallserial', 'serial2'],
    integer: ['int', 'int4', 'serial', 'serial4'],
    bigint: ['int8', 'bigserial', 'serial8'],
    numeric: ['decimal', 'dec'],
    real: ['float4'],
    'double precision': ['float8', 'float'],
    boolean: ['bool'],
    character: ['char', 'bpchar'],
    'character varying': ['varchar', 'char varying'],
    'bit varying': ['varbit'],
    'timestamp without time zone': ['timestamp'],
    'timestamp with time zone': ['timestamptz'],
    'time without time zone': ['time'],
    'time with time zone': ['timetz'],
  }).flatMap(([name, aliases]) => aliases.map((alias): [string, string] => [alias, name])),
);

const OTHERS =
  /^(money|bit( varying)?|macaddr8|oid|name|ts(vector|query)|point|line|lseg|box|path|polygon|circle|(int[48]|num|ts|tstz|date)(multi)?range)$/;
const TAKES_MODIFIERS = /^(numeric|character|bit|time|interval)/;

/** Without `to_regtype`, which discards modifiers and can raise. A user's type loses its schema. */
export function parseType(text: string): TypeName {
  const lower = text.trim().toLowerCase();
  const bare = lower.replace(/(\s*\[\d*\])+$|\s+array$/, '');
  const [, list] = /\(\s*(\d+(?:\s*,\s*-?\d+)?)\s*\)/.exec(bare) ?? [];
  const modifiers = list?.split(',').map(Number) ?? [];
  const words = (list ? bare.replace(/\(.*?\)/, ' ') : bare)
    .replace(/^.*\.|"/g, '')
    .replace(/\s+/g, ' ')
    .trim();
  const isArray = bare !== lower;
  if (words === 'float' && modifiers.length === 1) {
    return { name: (modifiers[0] ?? 0) <= 24 ? 'real' : 'double precision', modifiers: [], isArray };
  }
  const name = ALIASES.get(words) ?? (words.startsWith('interval ') ? 'interval' : words);
  return { name, modifiers: name === 'numeric' && modifiers.length === 1 ? [...modifiers, 0] : modifiers, isArray };
}

export function isPostgresType({ name, modifiers }: TypeName): boolean {
  const isKnown = OTHERS.test(name) || Object.values(ACCEPTED).some((names) => names.includes(name));
  return isKnown && (modifiers.length === 0 || TAKES_MODIFIERS.test(name));
}

export function accepts(logicalType: LogicalType, { base, kind }: ResolvedType): boolean {
  if (kind !== 'plain') return logicalType === { enum: 'string', composite: 'object', array: 'array' }[kind];
  const { name, modifiers } = parseType(base);
  return (
    ACCEPTED[logicalType].includes(name) || (logicalType === 'integer' && name === 'numeric' && modifiers[1] === 0)
  );
}

/** The narrowest logical type that accepts it. */
export function logicalTypeOf(type: ResolvedType): LogicalType | undefined {
  return (Object.keys(ACCEPTED) as LogicalType[]).find((logicalType) => accepts(logicalType, type));
}

/** The name of a type that is no array, enum or composite. */
export function plainName({ base, kind }: ResolvedType): string {
  return kind === 'plain' ? parseType(base).name : '';
}

export function hasZone(name: string): boolean {
  return name.endsWith('with time zone');
}

/** Modifiers count only when they are declared. `zone`: the two differ only in having a time zone. */
export function compareTypes(declared: TypeName, actual: TypeName): 'same' | 'zone' | 'other' {
  const modifiers = actual.modifiers.length === 0 && actual.name.startsWith('time') ? [6] : actual.modifiers;
  const fits = declared.modifiers.length === 0 || declared.modifiers.join() === modifiers.join();
  if (!fits || declared.isArray !== actual.isArray) return 'other';
  if (declared.name === actual.name) return 'same';
  return [TIMESTAMPS, TIMES].some((pair) => pair.includes(declared.name) && pair.includes(actual.name))
    ? 'zone'
    : 'other';
}
