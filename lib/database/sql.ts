import { AnnalsError } from '../errors.js';

/** A table or view in the connected database. */
export interface Relation {
  readonly schema: string;
  readonly name: string;
}

type Part = string | { readonly value: string | null };
type Interpolation = Sql | string | number | boolean | null;

/** SQL text whose values are still apart from it. Build it with {@link sql}. */
export class Sql {
  readonly #parts: readonly Part[];

  constructor(parts: readonly Part[]) {
    this.#parts = parts;
  }

  static concat(pieces: readonly Sql[]): Sql {
    return new Sql(pieces.flatMap((piece) => piece.#parts));
  }

  /** The statement with its values as literals, for steps that the database executes dynamically. */
  get text(): string {
    return this.#parts.map((part) => (typeof part === 'string' ? part : quoteLiteral(part.value))).join('');
  }

  /** The statement with a placeholder for each value. Positions count from 1. */
  bind(placeholder: (position: number) => string): { text: string; values: (string | null)[] } {
    const values: (string | null)[] = [];
    const text = this.#parts.map((part) => (typeof part === 'string' ? part : placeholder(values.push(part.value))));
    return { text: text.join(''), values };
  }
}

/**
 * Strings and null become values, which reach PostgreSQL as `text`: cast them (`${id}::uuid`).
 * Integers and booleans are written in place. Names go through {@link ident}, trusted text through {@link raw}.
 */
export function sql(strings: TemplateStringsArray, ...values: Interpolation[]): Sql {
  return Sql.concat(
    strings.flatMap((text, index) => (index < values.length ? [raw(text), toSql(values[index] ?? null)] : [raw(text)])),
  );
}

export function raw(text: string): Sql {
  return new Sql([text]);
}

export function ident(name: string): Sql {
  return raw(quoteIdent(name));
}

export function qualified({ schema, name }: Relation): Sql {
  return raw(`${quoteIdent(schema)}.${quoteIdent(name)}`);
}

export function json(value: unknown): Sql {
  return sql`${JSON.stringify(value)}::jsonb`;
}

export function join(pieces: readonly Sql[], separator = ', '): Sql {
  return Sql.concat(pieces.flatMap((piece, index) => (index === 0 ? [piece] : [raw(separator), piece])));
}

/** True when one of the conditions is. Those that are not given are left out. */
export function anyOf(conditions: readonly (Sql | false | undefined)[]): Sql {
  const given = conditions.filter((condition) => condition !== false && condition !== undefined);
  return given.length > 0 ? sql`(${join(given, ' or ')})` : sql`false`;
}

export const nothing: Sql = raw('');

export function quoteIdent(name: string): string {
  return `"${refuseNul(name).replaceAll('"', '""')}"`;
}

/** Backslashes are escaped outright, so that the literal means the same under any `standard_conforming_strings`. */
export function quoteLiteral(value: string | null): string {
  if (value === null) return 'null';
  const quoted = `'${refuseNul(value).replaceAll("'", "''")}'`;
  return value.includes('\\') ? `E${quoted.replaceAll('\\', '\\\\')}` : quoted;
}

/** A relation as people write it, for messages. */
export function describeRelation({ schema, name }: Relation): string {
  return `${schema}.${name}`;
}

function toSql(value: Interpolation): Sql {
  if (value instanceof Sql) return value;
  if (typeof value === 'boolean') return raw(String(value));
  if (typeof value !== 'number') return new Sql([{ value }]);
  if (!Number.isSafeInteger(value)) throw new RangeError(`${value} is not an exact integer; pass it as text`);
  return raw(value < 0 ? `(${value})` : String(value));
}

export function refuseNul(text: string): string {
  if (text.includes('\0')) {
    throw new AnnalsError('nul_character', 'PostgreSQL cannot store the NUL character (U+0000). Remove it.');
  }
  return text;
}
