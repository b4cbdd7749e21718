/**
 * The search for a person, which changes nothing. It takes their values from the snapshot, and looks through all
 * `places`: for the distinctive `values` in every row, and for the others in the rows that `ties` tie to the key.
 * `hashed-ids` finds the ids that were made from them, and those are then sought too.
 */
import { z } from 'zod';
import { isDataException } from '../../database/database.js';
import { allOf, anyOf, ident, join, type Relation, type Sql, sql } from '../../database/sql.js';
import { findColumn } from '../../engine/expressions.js';
import { UsageError } from '../../errors.js';
import { didYouMean } from '../../files/text/suggest.js';
import { isDataColumn } from '../../history/columns.js';
import type { Session } from '../../history/session.js';
import { BAG_KEY } from '../../history/tracked.js';
import type { History, TableRecord } from '../../ledger/batches.js';
import { keyName } from '../../snapshots/keys.js';
import { earlierTerm } from '../../snapshots/terms.js';
import { type Finding, isNamedAfter, isOfTie, judgePlace, type OwnColumn, type SearchedPlace } from './findings.js';
import { findHashedIds, hashesOf } from './hashed-ids.js';
import { listPlaces, type Place, type PlaceColumn } from './places.js';
import { type FoundRow, hasKey, joinKey, keyOf, readInZone, readRows, textList, textOf } from './rows.js';
import { agreeingTies, agrees, namedTies, type PersonKey, referencesTo, type Tie } from './ties.js';
import { fold, isTextual, likePatterns, looksDistinctive, textsInside, type Value, ValueFinder } from './values.js';

export interface SearchOptions {
  /** By default all that the snapshot's query has returned, but for the key's. */
  readonly columns?: readonly string[] | undefined;
  /** The keys are values of this column. */
  readonly match?: string | undefined;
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
  const { snapshot, others, inputs, lost } = await listPlaces(session, table);
  const { columns, values: keyValues, unknownKeys } = await findKeys(session, table, snapshot, keys, options);
  const references = await referencesTo(
    session,
    snapshot,
    inputs.map(({ relation }) => relation),
    columns,
  );
  const key: PersonKey = { snapshot, columns, values: keyValues, references };
  const erased = options.columns?.map((name) => requireColumn(snapshot, name)) ?? allColumns(key);
  const tie: Tie = { columns, keys: keyValues };

  const values = new Map<string, Value>();
  const add = (value: Value): void => {
    const known = values.get(fold(value.text));
    const isNew = !known || (value.isDistinctive && !known.isDistinctive);
    if (isNew && value.text.trim() !== '' && !options.isToken?.(value.text)) values.set(fold(value.text), value);
  };
  const addOwn = async (rows: readonly FoundRow[], own: readonly OwnColumn[]): Promise<void> => {
    for (const value of await valuesIn(session, key, rows, own, (text) => values.has(fold(text)))) {
      add(value);
      if (value.isDistinctive && !options.isToken?.(value.text)) for (const hash of hashesOf(value)) add(hash);
    }
  };
  const own = [...new Set(erased)].map((column) => ({ tie, column, original: column }));
  await addOwn(await readRows(session, snapshot, hasKey(columns, keyValues)), own);

  let findings: Finding[] = [];
  for (let round = 1, sought = -1; round <= MOST_ROUNDS && sought < values.size; round++) {
    sought = values.size;
    findings = [];
    for (const place of keyValues.length > 0 ? [snapshot, ...others] : [snapshot]) {
      const known = place === snapshot ? { ties: [tie], own } : undefined;
      const searched = await searchPlace(session, place, key, erased, [...values.values()], known);
      await addOwn(searched.rows, searched.own);
      const finding = judgePlace(searched, [...values.values()]);
      for (const id of findHashedIds(place, finding.erasedRows)) add(id);
      if (place === snapshot || finding.tiedRows > 0 || finding.columns.length > 0) findings.push(finding);
    }
  }
  const found = new Set(findings.flatMap((one) => one.columns.flatMap(({ whole }) => [...whole])));
  const real = [...values.values()].filter((value) => !value.hashedFrom || found.has(value));
  const searched = [snapshot, ...others].flatMap(({ history }) => history ?? []);
  const sources = inputs.flatMap(({ kind, relation }) => (kind === 'source' ? relation : []));
  return { unknownKeys, key, values: real, findings, searched, sources, lost };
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
  return snapshot.columns.filter((column) => isDataColumn(column) && column.name !== BAG_KEY && !isPlainKey(column));
}

/** What the person's own columns hold. A value that another key of the snapshot has in that column is not distinctive. */
async function valuesIn(
  session: Session,
  { snapshot, columns: key, values: keys }: PersonKey,
  rows: readonly FoundRow[],
  own: readonly OwnColumn[],
  isKnown: (text: string) => boolean,
): Promise<Value[]> {
  const values: Value[] = [];
  for (const { tie, column, original } of own) {
    const cells = rows.filter(isOfTie(tie)).flatMap((row) => row.cells.get(column.id) ?? []);
    const all = cells.flatMap((text) => [text, ...textsInside(text, column.types[0] ?? '')]);
    const texts = [...new Set(all)].filter((text) => !isKnown(text));
    const candidates = texts.filter((text) => looksDistinctive(text, original)).map(fold);
    const cell = sql`lower(${textOf(original)})`;
    const isInside = /^jsonb?$|\[\]$/.test(original.types[0] ?? '');
    const ofOthers = sql`
      select distinct to_jsonb(annals_text) from (${snapshot.rows}) as place, unnest(${textList(candidates)}) as annals_text
      where ${isInside ? sql`strpos(${cell}, annals_text) > 0` : sql`${cell} = annals_text`} and not ${hasKey(key, keys)}`;
    const shared = candidates.length > 0 ? await readInZone(session, ofOthers, z.string()) : [];
    for (const text of texts) {
      values.push({
        text,
        column: original,
        isDistinctive: candidates.includes(fold(text)) && !shared.includes(fold(text)),
      });
    }
  }
  return values;
}

async function searchPlace(
  session: Session,
  place: Place,
  key: PersonKey,
  erased: readonly PlaceColumn[],
  values: readonly Value[],
  known?: Pick<SearchedPlace, 'ties' | 'own'>,
): Promise<SearchedPlace> {
  const finder = new ValueFinder(values);
  const named = known?.ties ?? namedTies(place, key);
  const rows = await readRows(session, place, mayBeOfPerson(place, key, named, values));
  const byKey = named.length > 0 ? named : await agreeingTies(session, place, key, rows, finder);
  const ties = byKey.length > 0 ? byKey : tiesByValue(place, rows, finder);

  const own = [...(known?.own ?? [])];
  for (const tie of known ? [] : byKey) {
    const tied = rows.filter(isOfTie(tie));
    for (const column of tied.length > 0 ? place.columns.filter(isDataColumn) : []) {
      const holds = (original: PlaceColumn): boolean =>
        tied.some(({ cells }) => finder.whole(cells.get(column.id) ?? '')?.column === original);
      const original =
        erased.find(({ name }) => name === column.name) ?? erased.find((one) => isNamedAfter(column, one));
      // A column of the same name in a table of other things, such as the town of a delivery, may agree by chance.
      const mayBeCopy = original && place.isRelated && (holds(original) || original.name === column.name);
      if (mayBeCopy && (await agrees(session, { place, tie: tie.columns, column }, key, original))) {
        own.push({ tie, column, original });
      }
    }
  }
  return { place, rows, ties, own, sharedTexts: await columnsWithSharedTexts(session, place, rows, ties, finder) };
}

/** A quick test that no row of the person fails. */
function mayBeOfPerson(place: Place, key: PersonKey, ties: readonly Tie[], values: readonly Value[]): Sql {
  const cells = sql`array[${join(place.columns.map(textOf))}]`;
  const rowText = sql`lower(array_to_string(${cells}, ' '))`;
  const contains = (some: readonly Value[]): Sql => sql`${rowText} like any(${textList(likePatterns(some))})`;
  const ids = values.filter(({ hashedFrom }) => hashedFrom);
  const plain = values.filter(({ hashedFrom }) => !hashedFrom);
  const idTexts = ids.flatMap(({ text }) => [text, text.toUpperCase()]);
  const firstParts = key.values.map(([first = '']) => first);
  return anyOf([
    ...ties.map((tie) => hasKey(tie.columns, tie.keys)),
    contains(plain.filter(({ isDistinctive }) => isDistinctive)),
    sql`${cells} && ${textList(idTexts)}`,
    ties.length === 0 && sql`(${cells} && ${textList(firstParts)} and ${contains(plain)})`,
  ]);
}

/** Where no column has the key, a row is the person's if a cell is one of their distinctive values. */
function tiesByValue(place: Place, rows: readonly FoundRow[], finder: ValueFinder): Tie[] {
  return place.columns.flatMap((column) => {
    const texts = new Set(rows.flatMap(({ cells }) => cells.get(column.id) ?? []));
    const keys = [...texts].filter((text) => finder.whole(text)?.isDistinctive).map((text) => [text]);
    return keys.length > 0 && isDataColumn(column) && column.name !== BAG_KEY ? { columns: [column], keys } : [];
  });
}

async function columnsWithSharedTexts(
  session: Session,
  place: Place,
  rows: readonly FoundRow[],
  ties: readonly Tie[],
  finder: ValueFinder,
): Promise<Set<number>> {
  const tied = ties.flatMap((tie) => rows.filter(isOfTie(tie)));
  const isTied = anyOf(ties.map((tie) => hasKey(tie.columns, tie.keys)));
  const shared = new Set<number>();
  for (const column of place.columns.filter(({ types }) => isTextual(types[0] ?? ''))) {
    const texts = [...new Set(tied.flatMap(({ cells }) => cells.get(column.id) ?? []))].filter(
      (text) => !finder.whole(text) && finder.within(text).some(({ isDistinctive }) => !isDistinctive),
    );
    if (texts.length === 0) continue;
    const ofOthers = sql`
      select 'true' from (${place.rows}) as place where ${textOf(column)} = any(${textList(texts)}) and not ${isTied} limit 1`;
    if ((await readInZone(session, ofOthers, z.boolean())).length > 0) shared.add(column.id);
  }
  return shared;
}
