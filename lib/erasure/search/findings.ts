/** Decides which cells of a place are the person's, and says so as rules that also hold for the rows to come. */
import { anyOf, quoteIdent, type Sql, sql, textList } from '../../database/sql.js';
import { isDataColumn } from '../../history/columns.js';
import { BAG_KEY } from '../../history/tracked.js';
import type { TokenRule } from '../../ledger/tokens.js';
import type { ErasedRow } from './hashed-ids.js';
import type { Place, PlaceColumn } from './places.js';
import { type FoundRow, hasKey, keyOf, textOf } from './rows.js';
import { isOfTie, type Tie } from './ties.js';
import { isNamedAfter, isTextual, type Value, ValueFinder } from './values.js';

/** A column that holds nothing but the person's values, in the rows of a tie. */
export interface OwnColumn {
  readonly tie: Tie;
  readonly column: PlaceColumn;
  /** The snapshot's column that it is, or is a copy of. */
  readonly original: PlaceColumn;
}

export interface FoundRule extends Pick<TokenRule, 'reach' | 'within'> {
  readonly column: PlaceColumn;
  readonly tie?: Tie | undefined;
  readonly original?: PlaceColumn;
}

export interface FoundColumn {
  readonly column: PlaceColumn;
  readonly name: string;
  readonly rows: number;
  /** The values that fill a cell, and those that stand within a longer text. */
  readonly whole: ReadonlySet<Value>;
  readonly within: ReadonlySet<Value>;
}

export interface Finding {
  readonly place: Place;
  /** The columns that hold a value. */
  readonly columns: readonly FoundColumn[];
  readonly rules: readonly FoundRule[];
  readonly erasedRows: readonly ErasedRow[];
  /** How many rows are tied to the key, whether or not they hold a value. */
  readonly tiedRows: number;
  readonly ties: readonly Tie[];
  /** Conditions on a row of the place. */
  readonly isTied: Sql;
  readonly holdsValue: Sql;
}

export interface SearchedPlace {
  readonly place: Place;
  /** All rows that have the key or a distinctive value, and perhaps others. */
  readonly rows: readonly FoundRow[];
  readonly ties: readonly Tie[];
  /** The ties are by the key, and not by a value. */
  readonly hasKey: boolean;
  /** A column is named like a reference to the key, and its data says otherwise. */
  readonly isOfOtherSystem: boolean;
  readonly own: readonly OwnColumn[];
  /** The ids of the columns of numbers and times that the data shows to be copies of an erased one. */
  readonly copies: ReadonlySet<number>;
  /** The ids of the columns in which a common value within a text is someone else's too, as in a product's name. */
  readonly sharedTexts: ReadonlySet<number>;
}

/** A cell that holds a value. */
interface Hit {
  readonly row: FoundRow;
  readonly rules: readonly Omit<FoundRule, 'column'>[];
  readonly whole?: Value | undefined;
  readonly within: readonly Value[];
}

export function judgePlace(searched: SearchedPlace, values: readonly Value[]): Finding {
  const { place, rows, ties } = searched;
  const tests = ties.map(isOfTie);
  const tiesOf = new Map(rows.map((row) => [row, ties.filter((_, index) => tests[index]?.(row))]));
  const finders = {
    all: new ValueFinder(values),
    distinctive: new ValueFinder(values.filter((one) => one.isDistinctive)),
  };
  const erased = new Map<FoundRow, Set<number>>();
  const columns: FoundColumn[] = [];
  const rules = new Map<string, FoundRule>();
  const addRule = (rule: FoundRule): void => {
    const name = [
      rule.column.id,
      rule.reach,
      rule.tie?.columns.map(({ id }) => id),
      rule.tie && ties.indexOf(rule.tie),
    ].join();
    rules.set(name, { ...rule, within: rule.within || rules.get(name)?.within === true });
  };
  const holds: Sql[] = [];

  // An own column that is empty today may be filled later.
  for (const own of searched.own) addRule({ ...own, reach: 'own', within: false });
  for (const column of place.columns.filter(({ role }) => role === undefined || role === 'scd_id')) {
    const hits = rows.flatMap((row) => hitIn(searched, finders, row, column, tiesOf.get(row) ?? []) ?? []);
    if (hits.length === 0) continue;
    const foundIn = tieOfRows(searched, column, hits, values);
    for (const hit of hits) {
      erased.set(hit.row, (erased.get(hit.row) ?? new Set<number>()).add(column.id));
      for (const rule of hit.rules) addRule({ ...rule, column, ...(isForFoundRows(hit, rule) && { tie: foundIn }) });
    }
    columns.push({
      column,
      name: column.name,
      rows: countOf(hits.map(({ row }) => row)),
      whole: new Set(hits.flatMap(({ whole }) => whole ?? [])),
      within: new Set(hits.flatMap(({ within }) => within)),
    });
    const distinctive = hits.filter((hit) => hit.rules.some(({ reach }) => reach === 'any'));
    const texts = new Set(distinctive.flatMap(({ row }) => row.cells.get(column.id) ?? []));
    if (texts.size > 0) holds.push(sql`${textOf(column)} = any(${textList([...texts])})`);
  }
  return {
    place,
    columns,
    rules: [...rules.values()],
    erasedRows: [...erased].map(([row, ids]) => ({ row, erased: ids })),
    tiedRows: countOf(rows.filter((row) => tiesOf.get(row)?.length)),
    ties,
    isTied: anyOf(ties.map((tie) => hasKey(tie.columns, tie.keys))),
    holdsValue: sql`(${anyOf(holds)} is true)`,
  };
}

/** An id that was hashed from the person's values is nobody else's, so its rule is for all rows. */
function isForFoundRows({ whole }: Hit, { reach }: Hit['rules'][number]): boolean {
  return reach === 'any' && !whole?.hashedFrom;
}

/**
 * Tells the rows of `hits` from those of a later namesake: by the person's key, by their other distinctive columns, or by
 * the table's own key. Runs judge the other rows as they come, by `annals.later_erasures`.
 */
function tieOfRows(
  { place, ties, hasKey: isByKey }: SearchedPlace,
  column: PlaceColumn,
  hits: readonly Hit[],
  values: readonly Value[],
): Tie | undefined {
  const others = place.columns.filter((one) => one !== column && isDataColumn(one) && one.name !== BAG_KEY);
  const named = (names: readonly string[]): PlaceColumn[] => others.filter(({ name }) => names.includes(name));
  const columns = [
    named(isByKey ? (ties[0]?.columns.map(({ name }) => name) ?? []) : []),
    named(values.flatMap((value) => (value.isDistinctive && !value.hashedFrom ? value.column.name : []))),
    others.filter(({ name }) => place.history?.last.key.includes(quoteIdent(name))),
  ].find((some) => some.length > 0);
  return columns && { columns, keys: hits.map(({ row }) => keyOf(row, columns)) };
}

function hitIn(
  { own, copies, sharedTexts, hasKey: isByKey }: SearchedPlace,
  finders: Record<'all' | 'distinctive', ValueFinder>,
  row: FoundRow,
  column: PlaceColumn,
  ties: readonly Tie[],
): Hit | undefined {
  const text = row.cells.get(column.id);
  if (!text) return undefined;
  const finder = ties.length > 0 ? finders.all : finders.distinctive;
  const found = finder.whole(text);
  const owned = own.find((one) => one.column === column && ties.includes(one.tie));
  if (owned) return found && { row, whole: found, within: [], rules: [] };

  const whole = found && (found.isDistinctive || mayBeCopy(column, found) || copies.has(column.id)) ? found : undefined;
  const inText = whole || !isTextual(column.types[0] ?? '') ? [] : finder.within(text);
  const within = inText.filter(({ isDistinctive }) => isDistinctive || !sharedTexts.has(column.id));
  const values = whole ? [whole] : within;
  if (values.length === 0) return undefined;
  // Where the key tells whose a row is, the rule keeps to it, since another key may get the value later.
  const keepsToKey = isByKey && ties.length > 0 && (whole !== undefined || !sharedTexts.has(column.id));
  const rules = values.flatMap(({ isDistinctive, hashedFrom }): Hit['rules'] =>
    isDistinctive && (hashedFrom || !keepsToKey)
      ? [{ reach: 'any', within: !whole }]
      : ties.map((tie) => ({ reach: 'tied', within: !whole, tie })),
  );
  return { row, whole, within, rules };
}

/** An amount may equal the person's age, and an invoice's date their birthday, so these go by the column's name. */
export function mayBeCopy(column: PlaceColumn, value: Value): boolean {
  const isWord =
    isTextual(column.types[0] ?? '') && /\p{L}/u.test(value.text) && isTextual(value.column.types[0] ?? '');
  return isWord || value.hashedFrom !== undefined || isNamedAfter(column, value.column);
}

function countOf(rows: readonly FoundRow[]): number {
  return rows.reduce((sum, { count }) => sum + count, 0);
}
