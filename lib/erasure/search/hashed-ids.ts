/** Finds the ids that were hashed from an erased value: dbt's own, surrogate keys, and the keys of tracked rows. */
import { createHash } from 'node:crypto';
import { columnsIn } from '../../engine/expressions.js';
import { findRole, hasRole, isDataColumn } from '../../history/columns.js';
import { BAG_KEY } from '../../history/tracked.js';
import type { Place, PlaceColumn } from './places.js';
import type { FoundRow } from './rows.js';
import type { HashedFrom, Value } from './values.js';

/** A row with the ids of the columns in which it gets a token. */
export interface ErasedRow {
  readonly row: FoundRow;
  readonly erased: ReadonlySet<number>;
}

interface Formula {
  readonly columns: readonly PlaceColumn[];
  /** What stands for NULL. */
  readonly absent: string;
  readonly hash: HashedFrom['hash'];
}

/** By the number of hex digits. */
const ALGORITHMS = new Map([
  [32, 'md5'],
  [40, 'sha1'],
  [64, 'sha256'],
]);
const SEPARATORS = ['|', '-', '', '||', '_', ':'];
const CASES = [
  (text: string): string => text,
  (text: string) => text.toLowerCase(),
  (text: string) => text.toUpperCase(),
];
const NULL_OF_DBT_UTILS = '_dbt_utils_surrogate_key_null_';

/** In a wider table, ids of three columns are too many to try. */
const MOST_COLUMNS_FOR_THREE = 40;

const MOST_COLUMNS_OF_SURROGATES = 6;

/** The hashes of a value alone, which may stand in a table that does not have the value. */
export function hashesOf(value: Value): Value[] {
  return [...ALGORITHMS.values()].flatMap((algorithm) =>
    CASES.map((inCase) => {
      const hash = hashing(algorithm, '', inCase);
      const hashedFrom = { parts: [{ text: value.text, isErased: true }], hash };
      return { text: hash([value.text]), column: value.column, isDistinctive: true, hashedFrom };
    }),
  );
}

/** The same for the usual surrogate keys of a version: over its key and erased columns, or over an erased one and any other. */
export function surrogateKeysOf(
  { printed }: FoundRow,
  columns: Record<'all' | 'key' | 'erased', readonly PlaceColumn[]>,
  findValue: (text: string) => Value | undefined,
): Value[] {
  const { all, key, erased } = columns;
  const isFilled = (column: PlaceColumn): boolean => printed.has(column.id) && isDataColumn(column);
  const main = [...new Set([...key, ...erased])].filter(isFilled).slice(0, MOST_COLUMNS_OF_SURROGATES);
  const others = all.filter((column) => isFilled(column) && !main.includes(column));
  const pairs = main.flatMap((one) =>
    others.flatMap((other) => [
      [one, other],
      [other, one],
    ]),
  );
  return [...shortLists(main), ...pairs].flatMap((list) => {
    const texts = list.map(({ id }) => printed.get(id) ?? '');
    const values = list.map((column, index) => (erased.includes(column) ? findValue(texts[index] ?? '') : undefined));
    const column = values.find((value) => value !== undefined)?.column;
    // The hash of a town alone is everyone's who lives there.
    const isOwn = key.every((part) => list.includes(part)) || values.some((value) => value?.isDistinctive);
    if (!column || !isOwn) return [];
    const parts = texts.map((text, index) => ({ text, isErased: values[index] !== undefined }));
    return SEPARATORS.slice(0, 3).map((separator) => {
      const hash = hashing('md5', separator, (text) => text);
      return { text: hash(texts), column, isDistinctive: true, hashedFrom: { parts, hash } };
    });
  });
}

/** An id that is made only from values which others have too is as common as they are. */
export function findHashedIds(place: Place, rows: readonly ErasedRow[], isOwn: (text: string) => boolean): Value[] {
  return place.columns.flatMap((column) => {
    const formulas: Formula[] = [];
    const tried = new Set<string>();
    return rows.flatMap((one) => {
      const text = one.row.printed.get(column.id);
      if (text === undefined || one.erased.has(column.id)) return [];
      const gives = (formula: Formula): boolean =>
        formula.columns.some(({ id }) => one.erased.has(id)) &&
        formula.hash(partsOf(one, formula).map((part) => part.text)) === text;

      let formula = formulas.find(gives);
      // Rows that are erased in the same columns have the same formulas to try, so one failure stands for all of them.
      const kind = [...one.erased].join();
      if (!formula && !tried.has(kind)) {
        formula = firstOf(possibleFormulas(place, column, one, text), gives);
        if (formula) formulas.push(formula);
        else tried.add(kind);
      }
      if (!formula && !isMadeFromErased(place, column, one)) return [];
      const hashedFrom = formula ? { parts: partsOf(one, formula), hash: formula.hash } : ('unknown' as const);
      const isDistinctive =
        hashedFrom === 'unknown' || !isDataColumn(column) || hashedFrom.parts.some((part) => isOwn(part.text));
      return { text, column, isDistinctive, hashedFrom };
    });
  });
}

/** Of annals' own ids it is known what they are made from, even where the formula is not found. */
function isMadeFromErased(place: Place, column: PlaceColumn, { erased }: ErasedRow): boolean {
  if (column.name === BAG_KEY) return true;
  if (!hasRole(column, 'scd_id')) return false;
  return keysOf(place).some((key) => key.some(({ id }) => erased.has(id)));
}

/** The columns of each key that a snapshot has had. */
function keysOf({ history, columns }: Place): PlaceColumn[][] {
  return (history?.changes ?? []).map((batch) =>
    batch.key
      .flatMap((part) => columnsIn(part, batch.columns))
      .flatMap((then) => columns.filter(({ id }) => id === then.id)),
  );
}

function* possibleFormulas(
  place: Place,
  id: PlaceColumn,
  { row, erased }: ErasedRow,
  text: string,
): Generator<Formula> {
  const digits = text.replaceAll('-', '');
  const algorithm = /^[\da-f]+$/i.test(digits) && ALGORITHMS.get(digits.length);
  if (!algorithm) return;
  const time = findRole(place.columns, 'updated_at');
  const others = place.columns.filter((column) => column !== id && (row.printed.get(column.id)?.length ?? 0) < 1000);
  const lists =
    time && hasRole(id, 'scd_id') ? keysOf(place).map((key) => [...key, time]) : [...shortLists(others), others];
  for (const columns of lists.filter((list) => list.some((column) => erased.has(column.id)))) {
    const hasNull = columns.some((column) => !row.printed.has(column.id));
    for (const separator of SEPARATORS) {
      for (const inCase of CASES) {
        const plain = hashing(algorithm, separator, inCase);
        const hash = (parts: readonly string[]): string => inFormOf(text, plain(parts));
        yield { columns, absent: separator === '-' ? NULL_OF_DBT_UTILS : '', hash };
        if (hasNull && separator === '-') yield { columns, absent: '', hash };
      }
    }
  }
}

function shortLists(columns: readonly PlaceColumn[]): PlaceColumn[][] {
  const longer = (lists: readonly PlaceColumn[][]): PlaceColumn[][] =>
    lists.flatMap((list) => columns.filter((column) => !list.includes(column)).map((column) => [...list, column]));
  const ones = longer([[]]);
  const twos = longer(ones);
  return [...ones, ...twos, ...(columns.length <= MOST_COLUMNS_FOR_THREE ? longer(twos) : [])];
}

function partsOf({ row, erased }: ErasedRow, { columns, absent }: Formula): HashedFrom['parts'] {
  return columns.map(({ id }) => ({ text: row.printed.get(id) ?? absent, isErased: erased.has(id) }));
}

function hashing(algorithm: string, separator: string, inCase: (text: string) => string): HashedFrom['hash'] {
  return (parts) =>
    createHash(algorithm)
      .update(inCase(parts.join(separator)))
      .digest('hex');
}

/** An id may be written in capitals, or as a uuid. */
function inFormOf(id: string, hex: string): string {
  const grouped = id.includes('-') ? hex.replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-') : hex;
  return /[A-F]/.test(id) ? grouped.toUpperCase() : grouped;
}

function firstOf<T>(items: Iterable<T>, isWanted: (item: T) => boolean): T | undefined {
  for (const item of items) if (isWanted(item)) return item;
  return undefined;
}
