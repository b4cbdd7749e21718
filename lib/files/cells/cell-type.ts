/** What the reader needs to know of a PostgreSQL type. Cells of the kind `other` are left to the database. */
export type CellType =
  | { readonly kind: 'integer'; readonly name: 'smallint' | 'integer' | 'bigint' }
  | { readonly kind: 'float'; readonly name: 'real' | 'double precision' }
  | { readonly kind: 'numeric'; readonly precision: number | undefined; readonly scale: number }
  | { readonly kind: 'timestamp'; readonly hasZone: boolean; readonly precision: number | undefined }
  | { readonly kind: 'text'; readonly length: number | undefined }
  | { readonly kind: 'date' | 'boolean' | 'other' };

export type NumberType = Extract<CellType, { kind: 'integer' | 'float' | 'numeric' }>;

const MODIFIERS = /\( ?(\d+) ?(?:, ?(-?\d+) ?)?\)/;

/** Of a type as `format_type` or a user spells it. */
export function cellTypeOf(type: string): CellType {
  const spelling = type.toLowerCase().replace(/\s+/g, ' ');
  const [, first, second = '0'] = MODIFIERS.exec(spelling) ?? [];
  const size = first === undefined ? undefined : Number(first);
  const name = spelling.replace(MODIFIERS, ' ').replace(/ +/g, ' ').trim();
  switch (name) {
    case 'smallint':
    case 'int2':
      return { kind: 'integer', name: 'smallint' };
    case 'integer':
    case 'int':
    case 'int4':
      return { kind: 'integer', name: 'integer' };
    case 'bigint':
    case 'int8':
      return { kind: 'integer', name: 'bigint' };
    case 'real':
    case 'float4':
      return { kind: 'float', name: 'real' };
    case 'double precision':
    case 'float8':
    case 'float':
      return { kind: 'float', name: size !== undefined && size <= 24 ? 'real' : 'double precision' };
    case 'numeric':
    case 'decimal':
    case 'dec':
      return { kind: 'numeric', precision: size, scale: Number(second) };
    case 'money':
      return { kind: 'numeric', precision: 18, scale: 2 };
    case 'date':
      return { kind: 'date' };
    case 'timestamp':
    case 'timestamp without time zone':
      return { kind: 'timestamp', hasZone: false, precision: size };
    case 'timestamptz':
    case 'timestamp with time zone':
      return { kind: 'timestamp', hasZone: true, precision: size };
    case 'boolean':
    case 'bool':
      return { kind: 'boolean' };
    case 'text':
    case 'varchar':
    case 'character varying':
    case 'bpchar':
      return { kind: 'text', length: size };
    case 'char':
    case 'character':
      return { kind: 'text', length: size ?? 1 };
    default:
      return { kind: 'other' };
  }
}

export function isNumberType(type: CellType): type is NumberType {
  return type.kind === 'integer' || type.kind === 'float' || type.kind === 'numeric';
}
