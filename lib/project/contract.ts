/** A data contract after the parse, whatever format its file has. Numbers are decimal text, so that none is rounded. */
export interface Contract {
  readonly id: string;
  readonly version: string;
  readonly status: string;
  readonly name?: string;
  /** The team's name, or else its members. */
  readonly team?: string;
  /** Relative to the project folder. */
  readonly file: string;
  /** The file's text, and as a comment what `$ref` took from other files. The ledger keeps it. */
  readonly text: string;
  /** SHA-256 of the content. Comments, layout and the order of keys play no part. */
  readonly digest: string;
  readonly objects: readonly ContractObject[];
}

/** One table of a contract. */
export interface ContractObject {
  readonly id?: string;
  readonly name: string;
  /** `physicalName`, or else `name`. It may be `schema.table`. */
  readonly table: string;
  /** The id of the source, seed, model or snapshot that it names, and so gates. */
  readonly node?: string;
  /** Columns that are not declared fail, instead of warning. */
  readonly strict: boolean;
  readonly properties: readonly Property[];
  /** Column names, in the key's order. Empty when there is none. */
  readonly primaryKey: readonly string[];
  /** Its own quality rules and those of its properties, its relationships and its service levels. */
  readonly rules: readonly Rule[];
}

export type LogicalType =
  'string' | 'integer' | 'number' | 'boolean' | 'date' | 'timestamp' | 'time' | 'object' | 'array';

export interface Property {
  readonly id?: string;
  readonly name: string;
  /** `physicalName`, or else `name`. */
  readonly column: string;
  readonly logicalType?: LogicalType;
  readonly physicalType?: string;
  /** A `date` of ODCS 3.0, which also covers timestamps and times. */
  readonly anyTime?: boolean;
  readonly required: boolean;
  readonly unique: boolean;
  readonly classification?: string;
  readonly options: TypeOptions;
  readonly items?: Property;
  /** The keys and the values of an object that is a map. */
  readonly keys?: Property;
  readonly values?: Property;
  /** The fields of an object. */
  readonly properties: readonly Property[];
}

/** `logicalTypeOptions`. */
export interface TypeOptions {
  readonly minimum?: string;
  readonly maximum?: string;
  readonly exclusiveMinimum?: string;
  readonly exclusiveMaximum?: string;
  readonly multipleOf?: string;
  readonly minLength?: string;
  readonly maxLength?: string;
  readonly minItems?: string;
  readonly maxItems?: string;
  readonly minProperties?: string;
  readonly maxProperties?: string;
  /** As written, in ECMA-262. */
  readonly pattern?: string;
  readonly format?: string;
  readonly uniqueItems?: boolean;
  readonly required?: readonly string[];
  readonly timezone?: boolean;
  readonly defaultTimezone?: string;
}

export interface Rule {
  /** Its `id` or `name`, or else one made of its column and metric. */
  readonly name: string;
  /** The `id` that it was given. */
  readonly id?: string;
  readonly group: 'quality' | 'relationship' | 'service';
  /** Of the property that it is declared on. */
  readonly column?: string;
  /** Given when it is declared inside that property. */
  readonly inside?: NestedPlace;
  /** False: breaking it only warns. */
  readonly blocking: boolean;
  readonly check: Check;
}

/** A place inside a column of arrays or objects. */
export interface NestedPlace {
  /** Such as `legs[].state`. Its rules use that as the name of a column. */
  readonly name: string;
  readonly steps: readonly NestedStep[];
  readonly logicalType?: LogicalType;
}

export type NestedStep = 'items' | 'keys' | 'values' | { readonly field: string };

export type Check =
  | MetricCheck
  | ({ readonly kind: 'sql'; readonly query: string } & Thresholds)
  | ({ readonly kind: 'failedRows'; readonly condition?: string; readonly query?: string } & Scoped & Thresholds)
  | ReferenceCheck
  | SameRowCountCheck
  | SchemaCheck
  /** Reported as `info`. */
  | { readonly kind: 'text'; readonly text: string }
  /** Reported as `error`. */
  | { readonly kind: 'unrunnable'; readonly reason: string };

interface Scoped {
  /** A SQL condition on the rows that count. */
  readonly filter?: string;
}

/** The values that are good. A value outside `must` fails, and one outside `should` warns. */
export interface Thresholds {
  readonly must?: Range;
  readonly should?: Range;
}

/** Inclusive, unless an end is open. */
export interface Range {
  readonly min?: string;
  readonly max?: string;
  readonly minOpen?: boolean;
  readonly maxOpen?: boolean;
  /** Everything but these values. */
  readonly negated?: boolean;
}

/** Functions of PostgreSQL that Soda has as metrics of the same names. */
export const AGGREGATES = [
  'min',
  'max',
  'avg',
  'sum',
  'stddev',
  'stddev_pop',
  'stddev_samp',
  'variance',
  'var_pop',
  'var_samp',
] as const;

export type Aggregate = (typeof AGGREGATES)[number];

export interface MetricCheck extends Scoped, Thresholds {
  readonly kind: 'metric';
  /** `freshness` is in seconds. */
  readonly metric:
    | 'rowCount'
    | 'nullValues'
    | 'missingValues'
    | 'invalidValues'
    | 'duplicateValues'
    | 'validCount'
    | 'freshness'
    | 'percentile'
    | `${'min' | 'max' | 'avg'}Length`
    | Aggregate;
  readonly columns: readonly string[];
  /** Of `percentile`, from 0 to 1. */
  readonly fraction?: string;
  readonly percent?: boolean;
  readonly values: ValueTests;
}

/** What makes a value missing, besides null, and what makes it invalid. The lists hold no nulls. */
export interface ValueTests {
  readonly missingValues?: readonly string[];
  readonly missingPattern?: string;
  readonly validValues?: readonly string[];
  readonly validPattern?: string;
  readonly invalidValues?: readonly string[];
  readonly invalidPattern?: string;
  readonly validMin?: string;
  readonly validMax?: string;
  readonly validMinLength?: string;
  readonly validMaxLength?: string;
  /** By Soda's names, such as `date iso 8601`. */
  readonly missingFormat?: string;
  readonly validFormat?: string;
  readonly invalidFormat?: string;
  /** Null counts as invalid too. */
  readonly includesNull?: boolean;
  /** As in Soda, the patterns are PostgreSQL's own, and not ECMA-262. */
  readonly nativePatterns?: boolean;
}

export interface OtherTable {
  readonly table: string;
  readonly columns: readonly string[];
  readonly node?: string;
}

/** Soda's `row_count same as`. */
export interface SameRowCountCheck extends Scoped {
  readonly kind: 'sameRowCount';
  readonly parent: OtherTable;
}

export interface ReferenceCheck extends Scoped {
  readonly kind: 'reference';
  readonly columns: readonly string[];
  readonly parent: OtherTable;
  /** The key must not be in the other table. */
  readonly isForbidden?: boolean;
  /** As in Soda, a key that is only partly null has no parent. */
  readonly partlyNullIsOrphan?: boolean;
}

/** Soda's `schema` check. */
export interface SchemaCheck {
  readonly kind: 'schema';
  readonly required: readonly string[];
  /** `*` and `%` stand for any text. */
  readonly forbidden: readonly string[];
  readonly types: readonly (readonly [column: string, type: string])[];
  /** From 0. */
  readonly positions: readonly (readonly [column: string, position: string])[];
}

/** A SodaCL file in `contracts/`, whose checks a caller may add to those of a contract. */
export interface SodaFile {
  readonly file: string;
  /** One for each `checks for TABLE`. */
  readonly tables: readonly { readonly table: string; readonly rules: readonly Rule[] }[];
}
