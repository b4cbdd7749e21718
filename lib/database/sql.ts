import { AnnalsError } from '../errors.js';

/** A table or view in the connected database. */
export interface Relation {
  readonly schema: string;
  readonly name: string;
}

/** Text, a value, or a line break with the indent of the next line. */
type Part = string | { readonly value: string | null } | { readonly indent: number };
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

  indented(spaces: number): Sql {
    return new Sql(
      this.#parts.map((part) =>
        typeof part === 'object' && 'indent' in part ? { indent: part.indent + spaces } : part,
      ),
    );
  }

  /** Whether the statement's own text has these words. Its values do not count. */
  holds(words: string): boolean {
    return this.#parts.some((part) => typeof part === 'string' && part.includes(words));
  }

  rewritten(rewriteText: (text: string) => string, rewriteValue: (value: string) => string): Sql {
    return new Sql(
      this.#parts.map((part) => {
        if (typeof part === 'string') return rewriteText(part);
        return 'value' in part && part.value !== null ? { value: rewriteValue(part.value) } : part;
      }),
    );
  }

  /** The statement with its values as literals, for steps that the database executes dynamically. */
  get text(): string {
    return this.#write(quoteLiteral);
  }

  /** The statement with a placeholder for each value. Positions count from 1. */
  bind(placeholder: (position: number) => string): { text: string; values: (string | null)[] } {
    const values: (string | null)[] = [];
    return { text: this.#write((value) => placeholder(values.push(value))), values };
  }

  /** Of several line breaks in a row only the last is written, and none at the start. */
  #write(writeValue: (value: string | null) => string): string {
    let text = '';
    let lineBreak = '';
    for (const part of this.#parts) {
      if (typeof part === 'object' && 'indent' in part) {
        lineBreak = text && `\n${' '.repeat(part.indent)}`;
      } else if (part !== '') {
        text += lineBreak + (typeof part === 'string' ? part : writeValue(part.value));
        lineBreak = '';
      }
    }
    return text + lineBreak;
  }
}

/**
 * Strings and null become values, which reach PostgreSQL as `text`: cast them (`${id}::uuid`).
 * Integers and booleans are written in place. Names go through {@link ident}, trusted text through {@link raw}.
 *
 * The template's lines lose their common indent, and a fragment is indented to where it stands, so that the whole reads
 * as if written by hand. Values and raw text are never changed.
 */
export function sql(strings: TemplateStringsArray, ...values: Interpolation[]): Sql {
  const margin = Math.min(...[...strings.join('_').matchAll(/\n( +)/g)].map(([, spaces = '']) => spaces.length));
  const pieces: Sql[] = [];
  let indent = 0;
  for (const [index, text] of strings.entries()) {
    const [first = '', ...later] = text.split(/\n(?= )/);
    pieces.push(raw(first));
    for (const line of later) {
      indent = line.search(/[^ ]|$/) - margin;
      pieces.push(new Sql([{ indent }, line.slice(indent + margin)]));
    }
    const startsLine = later.at(-1)?.trim() === '';
    if (index < values.length) pieces.push(toSql(values[index] ?? null).indented(startsLine ? indent : indent + 2));
  }
  return Sql.concat(pieces);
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

export function textList(texts: readonly string[]): Sql {
  return sql`array(select jsonb_array_elements_text(${json(texts)}))`;
}

export function join(pieces: readonly Sql[], separator = ', '): Sql {
  return Sql.concat(pieces.flatMap((piece, index) => (index === 0 ? [piece] : [raw(separator), piece])));
}

/** Each piece on a line of its own. */
export function lines(pieces: readonly Sql[]): Sql {
  return Sql.concat(pieces.flatMap((piece, index) => (index === 0 ? [piece] : [LINE_BREAK, piece])));
}

/** A list with commas, on as many lines as it needs. */
export function wrapped(pieces: readonly Sql[]): Sql {
  let width = 0;
  return Sql.concat(
    pieces.flatMap((piece, index) => {
      const { length } = piece.text;
      const fits = width + length <= LINE_WIDTH;
      width = (fits ? width : 0) + length + 2;
      if (index === 0) return [piece];
      return fits ? [raw(', '), piece] : [raw(','), LINE_BREAK, piece];
    }),
  );
}

type Condition = Sql | false | undefined;

/** True when one of the conditions is. Those that are not given are left out. */
export function anyOf(conditions: readonly Condition[]): Sql {
  const [first, ...others] = conditions.filter((condition) => condition instanceof Sql);
  return first ? sql`(${lines([first, ...others.map((condition) => sql`or ${condition}`)])})` : raw('false');
}

/** True when all of the conditions are. Those that are not given are left out. One with `or` needs its own brackets. */
export function allOf(conditions: readonly Condition[]): Sql {
  const given = conditions.filter((condition) => condition instanceof Sql);
  return given.length > 1 ? sql`(${join(given, ' and ')})` : (given[0] ?? raw('true'));
}

export const nothing: Sql = raw('');

const LINE_BREAK = new Sql([{ indent: 0 }]);
const LINE_WIDTH = 100;

export function quoteIdent(name: string): string {
  return `"${refuseNul(name).replaceAll('"', '""')}"`;
}

/** Backslashes are escaped outright, so that the literal means the same under any `standard_conforming_strings`. */
export function quoteLiteral(value: string | null): string {
  if (value === null) return 'null';
  const quoted = `'${refuseNul(value).replaceAll("'", "''")}'`;
  return value.includes('\\') ? `E${quoted.replaceAll('\\', '\\\\')}` : quoted;
}

/** A string whose text stands as it is, so that a secret's marker in it can take its value as in a plain statement. */
export function dollarQuoted(text: string): Sql {
  let tag = '$annals$';
  for (let number = 1; `${text}$`.includes(tag); number++) tag = `$annals_${number}$`;
  return raw(tag + refuseNul(text) + tag);
}

export function isSameRelation(left: Relation, right: Relation): boolean {
  return left.schema === right.schema && left.name === right.name;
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
