/**
 * Turns a CSV file into a seed's typed columns. It infers dbt's types, and refuses a value that they would change.
 */
import { AnnalsError, formatLocation } from '../../errors.js';
import type { Csv } from '../csv/csv.js';
import { type DecimalMark, fitsType, isFiniteNumber, numberType, readNumber } from './numbers.js';
import { readDate, readIsoTimestamp, readSpacedTimestamp } from './times.js';

export interface SeedOptions {
  readonly file: string;
  /** dbt's `column_types`. Names match exactly, and one that the file lacks is passed over. */
  readonly columnTypes: Readonly<Record<string, string>>;
  /** For a reload: the table's types as `format_type` names them, by the header's names. They are kept. */
  readonly tableTypes?: Readonly<Record<string, string>>;
  /** The zone into which a time with an offset is converted. Default: UTC. */
  readonly timezone?: string;
}

export interface SeedTable {
  readonly columns: { name: string; type: string }[];
  /** Text that PostgreSQL casts to the column's type. */
  readonly rows: Cell[][];
  /** Those of the CSV file too. */
  readonly warnings: string[];
}

type Cell = string | null;

interface Typed {
  readonly type: string;
  readonly cells: readonly Cell[];
}

interface Column {
  readonly name: string;
  readonly cells: readonly Cell[];
  readonly declared: string | undefined;
  readonly existing: string | undefined;
  /** The cells as numbers, under each decimal mark that reads them all. */
  readonly numbers: Readonly<Partial<Record<DecimalMark, readonly Cell[]>>>;
}

interface Seed {
  readonly csv: Csv;
  readonly file: string;
  readonly timezone: string;
  /** The decimal marks that some column of the file leaves no doubt about. */
  readonly marks: ReadonlySet<DecimalMark>;
  readonly warnings: string[];
}

const NUMBER_TYPE =
  /^\s*(?:(?:small|big)?int(?:eger|[248])?|numeric|decimal|real|float[48]?|double precision)\s*(?:\(.*\))?\s*$/i;
const NEAR_NUMBER = /^\s*(?:\([\d.,]+\)|[\d.,]+-|[−–][\d.,]+|#[A-Z/0]+[!?]?|n\/a|total)\s*$/i;
const BOOLEANS = new Map(['true', 'false'].map((word) => [word, word]));
const NULL_CELL = /^\s*(?:null\s*)?$/i;

/** Gives each column the first of dbt's types that fits all its cells. */
export function typeSeed(csv: Csv, options: SeedOptions): SeedTable {
  const { file, columnTypes, tableTypes = {}, timezone = 'UTC' } = options;
  const columns = csv.header.map((name, index): Column => {
    const cells = csv.rows.map((row) => orNull(row[index] ?? ''));
    const declared = Object.hasOwn(columnTypes, name) ? columnTypes[name] : undefined;
    const existing = Object.hasOwn(tableTypes, name) ? tableTypes[name] : undefined;
    const numbers = NUMBER_TYPE.test(declared ?? existing ?? 'numeric') ? readNumbers(cells) : {};
    return { name, cells, declared, existing, numbers };
  });
  const marks = new Set(columns.flatMap(certainMark));
  const seed: Seed = { csv, file, timezone, marks, warnings: [...csv.warnings, ...miscasedTypes(csv, options)] };
  const typed = columns.map((column) => typeColumn(column, seed));
  return {
    columns: columns.map(({ name }, index) => ({ name, type: typed[index]?.type ?? 'text' })),
    rows: csv.rows.map((_, row) => typed.map(({ cells }) => cells[row] ?? null)),
    warnings: seed.warnings,
  };
}

function orNull(cell: string): Cell {
  // Most cells are ruled out by their first character, which is much quicker than the pattern.
  const first = cell.charAt(0);
  const mayBeNull = first <= ' ' || first > '~' || first === 'n' || first === 'N';
  return mayBeNull && NULL_CELL.test(cell) ? null : cell;
}

function typeColumn(column: Column, seed: Seed): Typed {
  const { cells, declared, existing, numbers } = column;
  if (declared !== undefined) {
    // PostgreSQL gets the cell's text, as in dbt, unless that has a comma, which no number type reads.
    const hasComma = (numbers['.'] ?? numbers[',']) && cells.some((cell) => cell?.includes(','));
    return { type: existing ?? declared, cells: (hasComma && chooseNumbers(column, seed)) || cells };
  }
  return existing === undefined ? infer(column, seed) : { type: existing, cells: fitTo(existing, column, seed) };
}

function infer(column: Column, seed: Seed): Typed {
  const numbers = chooseNumbers(column, seed);
  const values = numbers?.filter((number) => number !== null) ?? [];
  if (numbers && (values.length === 0 || values.some(isFiniteNumber)))
    return { type: numberType(values), cells: numbers };
  const readers: [string, (cell: string) => string | undefined][] = [
    ['date', readDate],
    ['timestamp without time zone', readSpacedTimestamp],
    ['timestamp without time zone', (cell) => readIsoTimestamp(cell, seed.timezone)],
    ['boolean', readBoolean],
  ];
  for (const [type, read] of readers) {
    const cells = readAll(column.cells, read);
    if (cells) return { type, cells };
  }
  warnOfNearNumbers(column, seed);
  return { type: 'text', cells: column.cells };
}

function readBoolean(cell: string): string | undefined {
  return BOOLEANS.get(cell) ?? BOOLEANS.get(cell.trim().toLowerCase());
}

/** One `(3.75)` or `#DIV/0!` makes a column text, as in dbt. Nothing is lost, but it is seldom meant. */
function warnOfNearNumbers(column: Column, seed: Seed): void {
  const read = (cell: string): string | undefined => readNumber(cell, '.') ?? readNumber(cell, ',');
  if (!readAll(column.cells, (cell) => read(cell) ?? NEAR_NUMBER.exec(cell)?.[0])) return;
  const row = column.cells.findIndex((cell) => cell !== null && read(cell) === undefined);
  if (row < 0 || !column.cells.some((cell) => cell !== null && read(cell) !== undefined)) return;
  const place = formatLocation(locationOfRow(seed, row).location);
  seed.warnings.push(`${place}: ${describe(column, row)} is not a plain number, so the column is text.`);
}

/** A value that the table's type would round, cut or guess at is refused. Other types get the cell's text. */
function fitTo(type: string, column: Column, seed: Seed): readonly Cell[] {
  const each = (read: (cell: string, row: number) => string | undefined): Cell[] =>
    column.cells.map((cell, row) => {
      const value = cell === null ? null : read(cell, row);
      if (value !== undefined) return value;
      const fix = `does not fit the table's type, ${type}. Correct it, or run with --full-refresh to choose the types again.`;
      throw new AnnalsError('seed_type_mismatch', `${describe(column, row)} ${fix}`, locationOfRow(seed, row));
    });
  if (NUMBER_TYPE.test(type)) {
    const numbers = chooseNumbers(column, seed);
    return each((cell, row) => {
      const number = numbers?.[row] ?? readNumber(cell, '.');
      return number !== undefined && fitsType(type, number) ? number : undefined;
    });
  }
  if (type === 'date') return each((cell) => readDate(cell.replace(/[ T]00:00(?::00)?$/, '')));
  if (type === 'timestamp without time zone') {
    return each(
      (cell) =>
        readDate(cell) ?? readSpacedTimestamp(cell) ?? readIsoTimestamp(cell.trim().replace(' ', 'T'), seed.timezone),
    );
  }
  if (type === 'boolean')
    return each((cell) => /^(?:true|false|[tfyn01]|yes|no|on|off)$/.exec(cell.trim().toLowerCase())?.[0]);
  return column.cells;
}

function readNumbers(cells: readonly Cell[]): Column['numbers'] {
  const point = readAll(cells, (cell) => readNumber(cell, '.'));
  if (point && !cells.some((cell) => cell?.includes('.') || cell?.includes(','))) return { '.': point, ',': point };
  return { '.': point, ',': readAll(cells, (cell) => readNumber(cell, ',')) };
}

function certainMark({ numbers }: Column): DecimalMark[] {
  if (numbers['.']) return numbers[','] ? [] : ['.'];
  return numbers[','] ? [','] : [];
}

/** `1,5` is never fifteen, as it is in dbt, and `1,234` is read only where the file shows what it means. */
function chooseNumbers(column: Column, seed: Seed): readonly Cell[] | undefined {
  const { '.': point, ',': comma } = column.numbers;
  if (point === comma) return point ?? refuseMixedMarks(column, seed);
  const { delimiter, detected } = seed.csv;
  if (!comma) return point;
  if (!point) {
    const row = column.cells.findIndex((cell) => cell !== null && readNumber(cell, '.') === undefined);
    // Two points, as in 1.234.567, may as well be a version or a code.
    if (!column.cells.some((cell) => cell?.includes(',')) && delimiter !== ';') return undefined;
    if (delimiter === ';' || delimiter === '\t' || column.declared || column.existing) return comma;
    throw ambiguous(
      column,
      row,
      seed,
      'may be a number with a decimal comma, or a list',
      'Write it with a decimal point, or set its column_types to numeric or text.',
    );
  }
  const row = point.findIndex((number, index) => number !== comma[index]);
  if (row < 0) return point;
  const hasComma = column.cells[row]?.includes(',');
  const [pointSeen, commaSeen] = [seed.marks.has('.'), seed.marks.has(',')];
  if (!commaSeen && (pointSeen || delimiter !== ';')) return point;
  if (commaSeen && !pointSeen && delimiter !== ',') {
    const reading = `${describe(column, row)} was read as ${comma[row]}, since other columns have decimal commas.`;
    seed.warnings.push(`${formatLocation(locationOfRow(seed, row).location)}: ${reading}`);
    return comma;
  }
  if (!hasComma && (pointSeen || delimiter === ',')) return point;
  const ambiguity = `may be ${point[row]} or ${comma[row]}`;
  const fix = hasComma
    ? 'Write it as one of those.'
    : `Write ${comma[row]}, or set its column_types to numeric for ${point[row]}.`;
  const error = ambiguous(column, row, seed, ambiguity, fix);
  // With the delimiter in its config, this is a file that dbt reads too.
  if (hasComma || detected) throw error;
  seed.warnings.push(`${error.message} It was read as ${point[row]}.`);
  return point;
}

/** Numbers that need one decimal mark here and the other there would all be numbers to dbt, some of them wrong. */
function refuseMixedMarks(column: Column, seed: Seed): undefined {
  if (!readAll(column.cells, (cell) => readNumber(cell, '.') ?? readNumber(cell, ','))) return undefined;
  const row = column.cells.findIndex((cell) => cell?.includes(',') && readNumber(cell, '.') === undefined);
  if (row < 0) return undefined;
  throw ambiguous(
    column,
    row,
    seed,
    'has a decimal comma, and other rows have a decimal point',
    'Use one of the two, or set its column_types to text.',
  );
}

function readAll(cells: readonly Cell[], read: (cell: string) => string | undefined): Cell[] | undefined {
  const values: Cell[] = [];
  for (const cell of cells) {
    const value = cell === null ? null : read(cell);
    if (value === undefined) return undefined;
    values.push(value);
  }
  return values;
}

function miscasedTypes({ header }: Csv, { file, columnTypes }: SeedOptions): string[] {
  return Object.keys(columnTypes).flatMap((name) => {
    const meant = header.find(
      (column) => column.toLowerCase() === name.toLowerCase() && !Object.hasOwn(columnTypes, column),
    );
    return meant ? [`${file}: column_types names "${name}", which the file lacks. Did you mean ${meant}?`] : [];
  });
}

function ambiguous(column: Column, row: number, seed: Seed, ambiguity: string, fix: string): AnnalsError {
  return new AnnalsError('ambiguous_number', `${describe(column, row)} ${ambiguity}. ${fix}`, locationOfRow(seed, row));
}

function describe({ name, cells }: Column, row: number): string {
  return `${JSON.stringify(cells[row]?.slice(0, 80))} in column "${name}"`;
}

function locationOfRow({ csv, file }: Seed, row: number): { location: { file: string; line: number } } {
  return { location: { file, line: csv.lineOf(row) } };
}
