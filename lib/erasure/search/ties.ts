/**
 * Which rows of another place are the person's. The first of these that applies counts: `namedTies`, `agreeingTies`,
 * `tiesByValue`. A column called `id` may be the id of anything.
 */

import { z } from 'zod';
import { join, type Sql, sql } from '../../database/sql.js';
import { isDataColumn } from '../../history/columns.js';
import type { Session } from '../../history/session.js';
import { BAG_KEY } from '../../history/tracked.js';
import type { Edge } from '../../ledger/built-nodes.js';
import { declaredReference, type ForeignKey } from './foreign-keys.js';
import type { Place, PlaceColumn } from './places.js';
import { type FoundRow, joinKey, keyOf, readInZone, textOf } from './rows.js';
import { isAddress, isNamedAfter, isOnlyWords, isTextual, snakeCase, type Value, type ValueFinder } from './values.js';

/** The erased snapshot's key. */
export interface PersonKey {
  readonly snapshot: Place;
  readonly columns: readonly PlaceColumn[];
  /** The texts of those columns, for each key that is erased. */
  readonly values: readonly (readonly string[])[];
  /** For each of the columns, whether a name in another table refers to it. */
  readonly references: readonly ((name: string, place: Place) => boolean)[];
  /** Whether a foreign key says so. */
  readonly isDeclared: (name: string, place: Place) => boolean;
  /** Of a key of one column, the usual such names. */
  readonly referringNames: readonly string[];
}

/** Columns of a place, and what they hold in the person's rows. */
export interface Tie {
  readonly columns: readonly PlaceColumn[];
  readonly keys: readonly (readonly string[])[];
}

const GENERIC_NAME = /^(id|key|pk|uid|uuid|guid|code|number|no|name|(surrogate|unique|row)_?(key|id))$/;
const OTHER_PERSON = /^(parent|referr[a-z]+|invit[a-z]+|manager|sponsor|created|updated|approved)_/;
const OTHER_PARTY =
  /(?<=^|_)(parent|referr[a-z]+|invit[a-z]+|manager|sponsor|spouse|partner|guardian|emergency|agent|rep|advis[eo]r|by$|org|organi[sz]ation|company|employer|tenant|team|store|branch|product|plan)(?=_|$)/g;
const AFFIXES = /^(stg|dim|int|raw|src|base|snap|snapshot)_+|_+(snapshot|snap|history|hist|scd2?)$/g;

/** Of the rows that have both columns, this share must have the snapshot's value for their key. */
const LEAST_AGREEMENT = 0.8;

/** In a table that has nothing to do with the snapshot, fewer keys may agree by chance. */
const LEAST_UNRELATED_KEYS = 3;

/** One row may have been sent to someone else's address. */
const LEAST_DISAGREEING = 2;

/** `account_manager` and `org_id` name someone else than the row's own person, unless the table lists managers or orgs. */
export function namesOtherParty(table: Place, column: PlaceColumn): boolean {
  const parties = snakeCase(column.name).match(OTHER_PARTY) ?? [];
  return parties.some((party) => party === 'by' || !snakeCase(table.name).includes(party.replace(/y$/, '')));
}

/** `customer_id` refers to the `id` of `customers`, and so does a column with a foreign key to it. */
export function referencesTo(
  snapshot: Place,
  inputs: readonly Edge[],
  key: readonly PlaceColumn[],
  foreignKeys: readonly ForeignKey[],
): Pick<PersonKey, 'references' | 'isDeclared' | 'referringNames'> {
  const sources = new Set(inputs.flatMap(({ kind, relation }) => (kind === 'source' ? relation.name : [])));
  const tables = [snapshot.name, ...(sources.size === 1 ? sources : [])];
  // Such a column, as `spouse_customer_id` in a copy of the snapshot, names another person than the row's own.
  const isOfOther = (name: string): boolean =>
    OTHER_PERSON.test(snakeCase(name)) || snapshot.columns.some((one) => one.name === name && !key.includes(one));
  const entities = tables.flatMap((name) => {
    const plural = snakeCase(name).replace(AFFIXES, '').split(/__|\./).at(-1) ?? '';
    return [plural, plural.replace(/s$/, ''), plural.replace(/es$/, ''), plural.replace(/ies$/, 'y')];
  });
  const namesOf = (column: PlaceColumn): string[] => {
    const own = snakeCase(column.name);
    return [...entities.map((entity) => `${entity}_${own}`), ...(GENERIC_NAME.test(own) ? [] : [own])];
  };
  const references = key.map((column) => (name: string, place: Place): boolean => {
    const declared = declaredReference(foreignKeys, { snapshot, column }, place, name);
    const isNamed = namesOf(column).some((one) => `_${snakeCase(name)}`.endsWith(`_${one}`));
    const refers =
      declared === 'key' ? isNamed || !GENERIC_NAME.test(snakeCase(name)) : isNamed && declared !== 'other';
    return refers && !isOfOther(name);
  });
  const names = key.length === 1 ? key.flatMap(namesOf) : [];
  const isDeclared = (name: string, place: Place): boolean =>
    key.some((column) => declaredReference(foreignKeys, { snapshot, column }, place, name) === 'key');
  return { references, isDeclared, referringNames: [...new Set(names)].filter((name) => !isOfOther(name)) };
}

/** The ties that the names of a place's columns show. */
export function namedTies(place: Place, { references, columns: key, values }: PersonKey): Tie[] {
  const [only] = references;
  if (only && key.length === 1) {
    const referring = place.columns.filter(({ name }) => only(name, place));
    // Beside `customer_id`, a `recipient_customer_id` does not say whose the row is.
    return referring
      .filter(({ name }) => !referring.some((other) => snakeCase(name).endsWith(`_${snakeCase(other.name)}`)))
      .map((column) => ({ columns: [column], keys: values }));
  }
  const columns = references.flatMap((refers) => place.columns.find(({ name }) => refers(name, place)) ?? []);
  return columns.length === key.length ? [{ columns, keys: values }] : [];
}

/** The tie that only the data shows: in nearly all rows, its columns go with the value that the snapshot has for that key. */
export async function agreeingTies(
  session: Session,
  place: Place,
  key: PersonKey,
  rows: readonly FoundRow[],
  finder: ValueFinder,
): Promise<Tie[]> {
  const own = place.columns.filter(isDataColumn);
  const sameNames = key.columns.flatMap(
    (part, index) => own.find(({ name }) => name === part.name || key.references[index]?.(name, place)) ?? [],
  );
  const others = key.columns.length === 1 ? own.filter((column) => !sameNames.includes(column)) : [];
  const candidates = [...(sameNames.length === key.columns.length ? [sameNames] : []), ...others.map((one) => [one])];
  const surelyOwn = tiesByValue(place, key, rows, finder).flatMap((tie) => rows.filter(isOfTie(tie)));
  for (const columns of candidates) {
    const tie = { columns, keys: key.values };
    if (surelyOwn.length > 0 && !surelyOwn.some(isOfTie(tie))) continue;
    const pairs = new Map<PlaceColumn, PlaceColumn>();
    for (const { cells } of rows.filter(isOfTie(tie))) {
      for (const column of own.filter((one) => !columns.includes(one))) {
        const value = finder.whole(cells.get(column.id) ?? '');
        if (value && !value.hashedFrom) pairs.set(column, value.column);
      }
    }
    const leastKeys = place.isRelated && columns === sameNames ? 1 : LEAST_UNRELATED_KEYS;
    for (const [column, original] of pairs) {
      if (await agrees(session, { place, tie: columns, column }, key, original, leastKeys)) return [tie];
    }
  }
  return [];
}

/**
 * Where no column has the key, a row is the person's if a cell is one of their distinctive values. Beside a column
 * `email`, an address in another column is not that of the row's own person. A name or an id is weaker evidence than an
 * address: its column must come from the snapshot's or be named after that, and the row must not have another address.
 */
export function tiesByValue(place: Place, key: PersonKey, rows: readonly FoundRow[], finder: ValueFinder): Tie[] {
  const own = place.columns.filter((column) => isDataColumn(column) && column.name !== BAG_KEY);
  const shared = own.filter(({ name }) => finder.values.some((one) => one.column.name === name && isAddress(one.text)));
  const hasOtherAddress = ({ cells }: FoundRow): boolean =>
    shared.some(({ id }) => isAddress(cells.get(id) ?? '') && !finder.whole(cells.get(id) ?? ''));
  const identifies = (value: Value, column: PlaceColumn, holders: () => FoundRow[]): boolean => {
    if (value.hashedFrom) return true;
    if ((own.find(({ name }) => name === value.column.name) ?? column) !== column) return false;
    if (isAddress(value.text) || key.columns.includes(value.column)) return true;
    return (place.isRelated || isNamedAfter(column, value.column)) && !holders().some(hasOtherAddress);
  };
  return own.flatMap((column) => {
    const texts = new Set(rows.flatMap(({ cells }) => cells.get(column.id) ?? []));
    const keys = [...texts].flatMap((text) => {
      const value = finder.whole(text);
      const holders = (): FoundRow[] => rows.filter(({ cells }) => cells.get(column.id) === text);
      return value?.isDistinctive && identifies(value, column, holders) ? [[text]] : [];
    });
    if (keys.length === 0 || OTHER_PERSON.test(snakeCase(column.name))) return [];
    const tie = { columns: [column], keys };
    const isName = keys.every(([text = '']) => isOnlyWords(text));
    if (!isName || shared.includes(column)) return tie;
    // A later namesake has another address.
    const columns = [column, ...shared];
    const found = rows.filter(isOfTie(tie)).map((row) => keyOf(row, columns));
    return { columns, keys: [...found, ...keys.map((name) => [...name, ...shared.map(() => '')])] };
  });
}

/**
 * Whether a column with the right name has the keys of another system. The data shows that where the table has the
 * snapshot's column of addresses, and no key has the same address in both.
 */
export async function isOfOtherSystem(session: Session, place: Place, tie: Tie, key: PersonKey): Promise<boolean> {
  const { snapshot } = key;
  if (tie.columns.some(({ name }) => key.isDeclared(name, place))) return false;
  const counts: (readonly [number, number])[] = [];
  for (const column of place.columns.filter((one) => isDataColumn(one) && isTextual(one.types[0] ?? ''))) {
    const original = snapshot.columns.find(({ name }) => name === column.name);
    if (!original || tie.columns.includes(column)) continue;
    const addressesOf = (of: Place, columns: readonly PlaceColumn[], value: PlaceColumn): Sql =>
      sql`select * from (${pairsOf(of, columns, value)}) as pairs where value like '_%@_%'`;
    const query = sql`
      select jsonb_build_array(least(count(distinct key), count(distinct copied.value)), count(*) filter (where copied.value = original.value))
      from (${addressesOf(place, tie.columns, column)}) as copied
      join (${addressesOf(snapshot, key.columns, original)}) as original using (key)`;
    counts.push(...(await readInZone(session, query, z.tuple([z.number(), z.number()]))));
  }
  return counts.some(([compared]) => compared >= LEAST_DISAGREEING) && counts.every(([, same]) => same === 0);
}

export function isOfTie({ columns, keys }: Tie): (row: FoundRow) => boolean {
  const joined = new Set(keys.map(joinKey));
  return (row) => joined.has(joinKey(keyOf(row, columns)));
}

/**
 * Whether a column is a copy of the snapshot's column `original`, under a tie. With `leastKeys` 1 there is other reason to
 * think so, and it may have values that the snapshot never saw. With more, nearly all its values must agree, for as
 * many different ones.
 */
export async function agrees(
  session: Session,
  { place, tie, column }: { readonly place: Place; readonly tie: readonly PlaceColumn[]; readonly column: PlaceColumn },
  { snapshot, columns: key }: PersonKey,
  original: PlaceColumn,
  leastKeys = 1,
): Promise<boolean> {
  const each = leastKeys === 1 ? sql`distinct` : sql`all`;
  const shareOf = (rows: Sql): Sql =>
    sql`(count(${each} original_key) filter (where ${rows}))::numeric / nullif(count(${each} key) filter (where ${rows}), 0)`;
  // The commonest value agrees by chance, so the others must agree as often.
  const share = sql`least(${shareOf(sql`true`)}, ${shareOf(sql`value not in (select * from commonest)`)})`;
  const query = sql`
    with original as (${pairsOf(snapshot, key, original)}),
    commonest as (select value from original group by value having count(*) > 1 order by count(*) desc, value limit 1)
    select jsonb_build_array(least(count(distinct original_key), count(distinct original_value)), coalesce(${share}, 0))
    from (${pairsOf(place, tie, column)}) as copied
    left join original as same (original_key, original_value) on (key, value) = (original_key, original_value)
    where key in (select key from original)`;
  const [[agreeing, agreement] = [0, 0]] = await readInZone(session, query, z.tuple([z.number(), z.number()]));
  return agreeing >= leastKeys && agreement >= LEAST_AGREEMENT;
}

function pairsOf(of: Place, keyColumns: readonly PlaceColumn[], value: PlaceColumn): Sql {
  return sql`
    select distinct concat_ws(chr(31), ${join(keyColumns.map(textOf))}) as key, lower(${textOf(value)}) as value
    from (${of.rows}) as place
    where ${textOf(value)} is not null`;
}
