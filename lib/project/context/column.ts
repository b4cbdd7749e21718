import type { Column } from '../../database/database.js';
import { quoteIdent } from '../../database/sql.js';
import { HostObject, str, TemplateFault, type Value } from '../../jinja/index.js';
import { own } from '../data.js';
import { type Argument, asText, define, isNone, type Members, Module } from '../python/objects.js';

const STRINGS = ['text', 'character varying', 'character', 'varchar'];
const FLOATS = ['real', 'float4', 'float', 'double precision', 'float8', 'double'];
const INTEGERS = /^(?:smallint|integer|bigint|(?:small|big)?serial|(?:int|serial)[248])$/;
const NUMERICS = ['numeric', 'decimal'];
/** As information_schema gives it, in bits. */
const PRECISIONS = { smallint: 16n, integer: 32n, bigint: 64n, real: 24n, 'double precision': 53n };

class ColumnValue extends HostObject {
  readonly typeName = 'PostgresColumn';

  constructor(
    private readonly name: string,
    private readonly dtype: string,
    private readonly size: Value = null,
    private readonly precision: Value = null,
    private readonly scale: Value = null,
  ) {
    super();
  }

  override attribute(name: string): Value | undefined {
    const type = this.dtype.toLowerCase();
    const [isString, isNumeric, isFloat] = [STRINGS.includes(type), NUMERICS.includes(type), FLOATS.includes(type)];
    const members: Members = {
      name: this.name,
      column: this.name,
      quoted: quoteIdent(this.name),
      dtype: this.dtype,
      data_type: this.dataType(),
      expanded_data_type: this.dataType(),
      char_size: this.size,
      numeric_precision: this.precision,
      numeric_scale: this.scale,
      is_string: () => isString,
      is_numeric: () => isNumeric,
      is_float: () => isFloat,
      is_integer: () => INTEGERS.test(type),
      is_number: () => isNumeric || isFloat || INTEGERS.test(type),
      string_size: () => {
        if (!isString) throw new TemplateFault(`string_size() needs a string column, and ${this.name} is ${type}.`);
        return this.size ?? 256n;
      },
      literal: ([value = null]) => `${str(value)}::${this.dataType()}`,
    };
    return own(members, name);
  }

  override repr(): string {
    return `<Column ${this.name} (${this.dataType()})>`;
  }

  override equals(other: Value): boolean {
    return other instanceof ColumnValue && other.repr() === this.repr();
  }

  private dataType(): string {
    if (STRINGS.includes(this.dtype.toLowerCase()) && this.size !== null) return stringType(this.size);
    return NUMERICS.includes(this.dtype.toLowerCase())
      ? numericType(this.dtype, this.precision, this.scale)
      : this.dtype;
  }
}

function stringType(size: Value): string {
  return `character varying(${str(size)})`;
}

function numericType(dtype: string, precision: Argument, scale: Argument): string {
  return isNone(precision) || isNone(scale) ? dtype : `${dtype}(${str(precision)},${str(scale)})`;
}

export function columnValue({ name, type }: Column): Value {
  if (type.endsWith('[]')) return new ColumnValue(name, type);
  const [modifier = '', first, second] = /\((\d+)(?:, ?(-?\d+))?\)/.exec(type) ?? [];
  const dtype = type.replace(modifier, '');
  if (first !== undefined && STRINGS.includes(dtype)) return new ColumnValue(name, dtype, BigInt(first));
  if (first !== undefined && NUMERICS.includes(dtype)) {
    return new ColumnValue(name, dtype, null, BigInt(first), BigInt(second ?? 0));
  }
  return new ColumnValue(name, dtype, null, own<bigint>(PRECISIONS, dtype), INTEGERS.test(dtype) ? 0n : null);
}

function translateType(type: Argument): string {
  const name = asText(type, 'the type');
  return name.toUpperCase() === 'STRING' ? 'TEXT' : name;
}

export const columnClass = new Module(
  'Column',
  {
    create: define(
      'create',
      ['name', 'label_or_dtype'],
      ([name, type]) => new ColumnValue(asText(name, 'the name'), translateType(type)),
    ),
    from_description: ([name, type]) => columnValue({ name: asText(name, 'the name'), type: asText(type, 'the type') }),
    translate_type: ([type]) => translateType(type),
    string_type: ([size = null]) => stringType(size),
    numeric_type: ([dtype, precision, scale]) => numericType(asText(dtype, 'the type'), precision, scale),
  },
  define(
    'Column',
    ['column', 'dtype', 'char_size?', 'numeric_precision?', 'numeric_scale?'],
    ([name, dtype, ...sizes]) => new ColumnValue(asText(name, 'the name'), asText(dtype, 'the type'), ...sizes),
  ),
);
