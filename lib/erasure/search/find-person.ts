/**
 * The search for a person, which changes nothing. It takes their values from the snapshot, and looks through all
 * `places`: for the distinctive `values` in every row, and for the others in the rows that `ties` tie to the key.
 * `hashed-ids` finds the ids that were made from them, and those are then sought too.
 */
import { isDataException } from '../../database/database.js';
import { allOf, ident, type Relation, sql } from '../../database/sql.js';
import { findColumn } from '../../engine/expressions.js';
import { UsageError } from '../../errors.js';
import { didYouMean } from '../../files/text/suggest.js';
import { isDataColumn } from '../../history/columns.js';
import type { Session } from '../../history/session.js';
import { BAG_KEY } from '../../history/tracked.js';
import type { History, TableRecord } from '../../ledger/batches.js';
import { keyName } from '../../snapshots/keys.js';
import { earlierTerm } from '../../snapshots/terms.js';
import { type Finding, judgePlace, type OwnColumn } from './findings.js';
import { readForeignKeys, refersToOther } from './foreign-keys.js';
import { findHashedIds, hashesOf, surrogateKeysOf } from './hashed-ids.js';
import { valuesIn, valuesOfOthers } from './own-values.js';
import { listPlaces, type Place, type PlaceColumn } from './places.js';
import { type FoundRow, hasKey, joinKey, keyOf, readRows } from './rows.js';
import { searchPlace } from './search-place.js';
import { namesOtherParty, type PersonKey, referencesTo, type Tie } from './ties.js';
import { fold, looksDistinctive, type Value } from './values.js';

export interface SearchOptions {
  /** By default all that the snapshot's query has returned, but for the key's and those that name someone else. */
  readonly columns?: readonly string[] | undefined;
  /** The keys are values of this column. */
  readonly match?: string | undefined;
  /** No other table is searched. */
  readonly onlyHere?: boolean | undefined;
  /** True of a value that is a token already. */
  readonly isToken?: (text: string) => boolean;
  /** What a part of a key has become, if it was erased itself. */
  readonly asErased?: (part: string) => string;
}

export interface Person {
  /** The given keys that the snapshot has no row of. */
  readonly unknownKeys: readonly (readonly string[])[];
  readonly key: PersonKey;
  readonly values: readonly Value[];
  /** The snapshot's own, and then those of the places that have a tied row or a value. */
  readonly findings: readonly Finding[];
  /** Every history that was searched, as it was then. */
  readonly searched: readonly History[];
  /** The sources that the snapshot is made from. */
  readonly sources: readonly Relation[];
  /** The places whose column with the key's name was taken for another system's. */
  readonly ofOtherSystems: readonly string[];
  /** Histories whose table is gone, so that they were not searched. */
  readonly lost: readonly TableRecord[];
}

/** A copy shows another value, an id is hashed from that, and a version's id from that id. */
const MOST_ROUNDS = 5;

/** `keys` are each a key's parts in order. */
export async function findPerson(
  session: Session,
  table: TableRecord,
  keys: readonly (readonly string[])[],
  options: SearchOptions = {},
): Promise<Person> {
  const { snapshot, others: allOthers, inputs, lost } = await listPlaces(session, table);
  const others = options.onlyHere ? [] : allOthers;
  const { columns, values: keyValues, unknownKeys } = await findKeys(session, table, snapshot, keys, options);
  const foreignKeys = await readForeignKeys(session);
  const key = { snapshot, columns, values: keyValues, ...referencesTo(snapshot, inputs, columns, foreignKeys) };
  const referring = snapshot.columns.filter(
    (one) => !columns.includes(one) && refersToOther(foreignKeys, snapshot, one),
  );
  const erased =
    options.columns?.map((name) => requireColumn(snapshot, name)) ??
    allColumns(key).filter((column) => !referring.includes(column));

  // A value that turns out to be someone else's too has tied rows in error, so the search starts again.
  const shared = new Set<string>();
  const isShared = ({ text, column }: Value): boolean => shared.has(fold(text)) || referring.includes(column);
  let found: Found;
  do {
    found = await searchAll(session, key, others, { erased, isShared, isToken: options.isToken });
    for (const { text } of found.ofOthers) shared.add(fold(text));
  } while (found.ofOthers.length > 0);

  const searched = [snapshot, ...others].flatMap(({ history }) => history ?? []);
  const sources = inputs.flatMap(({ kind, relation }) => (kind === 'source' ? relation : []));
  return {
    unknownKeys,
    key,
    values: found.values,
    findings: found.findings,
    ofOtherSystems: found.ofOtherSystems,
    searched,
    sources,
    lost,
  };
}

interface Sought {
  readonly erased: readonly PlaceColumn[];
  readonly isShared: (value: Value) => boolean;
  readonly isToken: SearchOptions['isToken'];
}

interface Found extends Pick<Person, 'values' | 'findings' | 'ofOtherSystems'> {
  /** The values that turned out to be someone else's too. If there are any, the other fields are empty. */
  readonly ofOthers: readonly Value[];
}

async function searchAll(
  session: Session,
  key: PersonKey,
  others: readonly Place[],
  { erased, isShared, isToken }: Sought,
): Promise<Found> {
  const { snapshot, columns, values: keyValues } = key;
  const tie: Tie = { columns, keys: keyValues };
  const values = new Map<string, Value>();
  const isErased = (text: string): boolean => values.has(fold(text));
  const add = (value: Value): void => {
    const known = values.get(fold(value.text));
    const isNew = !known || (value.isDistinctive && !known.isDistinctive);
    if (isNew && value.text.trim() !== '' && !isToken?.(value.text)) values.set(fold(value.text), value);
  };
  const addOwn = async (rows: readonly FoundRow[], own: readonly OwnColumn[]): Promise<void> => {
    for (const one of await valuesIn(session, key, rows, own, isErased)) {
      const value = isShared(one) ? { ...one, isDistinctive: false } : one;
      add(value);
      if (value.isDistinctive && !isToken?.(value.text)) for (const hash of hashesOf(value)) add(hash);
    }
  };
  const own = [...new Set(erased)].map((column) => ({ tie, column, original: column }));
  const versions = await readRows(session, snapshot, hasKey(columns, keyValues));
  await addOwn(versions, own);
  for (const row of versions) {
    const hashed = { all: snapshot.columns, key: columns, erased };
    for (const id of surrogateKeysOf(row, hashed, (text) => values.get(fold(text)))) add(id);
  }

  const isOwn = (text: string): boolean =>
    values.get(fold(text))?.isDistinctive === true || keyValues.some((parts) => parts.includes(text));
  const ofOtherSystems = new Set<string>();
  let findings: Finding[] = [];
  for (let round = 1, sought = -1; round <= MOST_ROUNDS && sought < values.size; round++) {
    sought = values.size;
    findings = [];
    for (const place of keyValues.length > 0 ? [snapshot, ...others] : [snapshot]) {
      const known = place === snapshot ? { ties: [tie], own } : undefined;
      const searched = await searchPlace(session, place, key, erased, [...values.values()], known);
      const ofOthers = known ? [] : valuesOfOthers(searched, key, [...values.values()]);
      if (ofOthers.length > 0) return { values: [], findings: [], ofOtherSystems: [], ofOthers };
      if (searched.isOfOtherSystem) ofOtherSystems.add(place.name);
      await addOwn(searched.rows, searched.own);
      const finding = judgePlace(searched, [...values.values()]);
      for (const id of findHashedIds(place, finding.erasedRows, isOwn)) add(id);
      if (place === snapshot || finding.tiedRows > 0 || finding.columns.length > 0) findings.push(finding);
    }
  }
  const found = new Set(findings.flatMap((one) => one.columns.flatMap(({ whole }) => [...whole])));
  return {
    values: [...values.values()].filter((value) => !value.hashedFrom || found.has(value)),
    findings,
    ofOtherSystems: [...ofOtherSystems],
    ofOthers: [],
  };
}

async function findKeys(
  session: Session,
  { name, last }: TableRecord,
  snapshot: Place,
  keys: readonly (readonly string[])[],
  { match, asErased = (part) => part }: SearchOptions,
): Promise<Pick<PersonKey, 'columns' | 'values'> & Pick<Person, 'unknownKeys'>> {
  const texts = match === undefined ? last.key : [ident(requireColumn(snapshot, match).name).text];
  const terms = texts.flatMap((text) => earlierTerm(text, last.columns, last.columns, []) ?? []);
  const columns = snapshot.columns.filter(({ id }) => terms.some((term) => term.columns.some((one) => one.id === id)));
  if (columns.some((column) => column.name === BAG_KEY)) {
    throw new UsageError('bad_key', `${name} has no key. Name the column that has these values, with --match.`);
  }
  if (keys.some((given) => given.length !== terms.length)) {
    throw new UsageError(
      'bad_key',
      `The key of ${name} has ${terms.length} parts (${keyName(terms)}). Give all of them, in that order.`,
    );
  }
  const values = new Map<string, string[]>();
  const unknownKeys: (readonly string[])[] = [];
  const rowsOf = (given: readonly string[]): Promise<FoundRow[]> => {
    const matches = terms.map(({ value }, index) =>
      terms.length > 1 && given[index] === 'null' ? sql`${value} is null` : sql`${value} = ${given[index] ?? ''}`,
    );
    return readRows(session, snapshot, allOf(matches)).catch((error: unknown) => {
      if (!isDataException(error)) throw error;
      throw new UsageError('bad_key', `That is no value of the key ${keyName(terms)}: ${error.message}`);
    });
  };
  for (const given of keys) {
    const asGiven = await rowsOf(given);
    const rows = asGiven.length > 0 ? asGiven : await rowsOf(given.map(asErased));
    if (rows.length === 0) unknownKeys.push(given);
    for (const row of rows) values.set(joinKey(keyOf(row, columns)), keyOf(row, columns));
  }
  return { columns, values: [...values.values()], unknownKeys };
}

function requireColumn({ name: table, columns }: Place, name: string): PlaceColumn {
  const own = columns.filter((column) => isDataColumn(column) && column.name !== BAG_KEY);
  const column = own.find((one) => one.name === name) ?? findColumn(name, own);
  if (column) return column;
  const names = own.map((one) => one.name);
  const hint = didYouMean(name, names) || ` It has: ${names.join(', ')}.`;
  throw new UsageError('unknown_column', `${table} has no column ${name} that can be erased.${hint}`);
}

function allColumns({ snapshot, columns: key, values }: PersonKey): PlaceColumn[] {
  const isPlainKey = (column: PlaceColumn): boolean =>
    key.includes(column) && !values.some((parts) => looksDistinctive(parts[key.indexOf(column)] ?? '', column));
  return snapshot.columns
    .filter((column) => isDataColumn(column) && column.name !== BAG_KEY && !isPlainKey(column))
    .filter((column) => key.includes(column) || !namesOtherParty(snapshot, column));
}
