/** Which columns of another place hold the snapshot's key. A column called `id` may be the id of anything. */

import { z } from 'zod';
import { join, json, type Sql, sql } from '../../database/sql.js';
import { isDataColumn } from '../../history/columns.js';
import type { Session } from '../../history/session.js';
import { BAG_KEY } from '../../history/tracked.js';
import type { Edge } from '../../ledger/built-nodes.js';
import type { Place, PlaceColumn } from './places.js';
import { type FoundRow, joinKey, keyOf, readInZone, textOf } from './rows.js';
import type { ValueFinder } from './values.js';

/** The erased snapshot's key. */
export interface PersonKey {
  readonly snapshot: Place;
  readonly columns: readonly PlaceColumn[];
  /** The texts of those columns, for each key that is erased. */
  readonly values: readonly (readonly string[])[];
  /** For each of the columns, whether a name in another table refers to it. */
  readonly references: readonly ((name: string, place: Place) => boolean)[];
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

/** `account_manager` and `org_id` name someone else than the row's own person, unless the table lists managers or orgs. */
export function namesOtherParty(table: Place, column: PlaceColumn): boolean {
  const parties = snakeCase(column.name).match(OTHER_PARTY) ?? [];
  return parties.some((party) => party === 'by' || !snakeCase(table.name).includes(party.replace(/y$/, '')));
}

/** `customer_id` refers to the `id` of `customers`, and so does a column with a foreign key to it. */
export async function referencesTo(
  session: Session,
  snapshot: Place,
  inputs: readonly Edge[],
  key: readonly PlaceColumn[],
): Promise<PersonKey['references']> {
  const relations = inputs.map(({ relation }) => relation);
  const foreignKeys = sql`
    select distinct jsonb_build_array(referred.attname, referring.attname, nspname, relname)
    from jsonb_to_recordset(${json(relations)}) as source (schema text, name text)
    join pg_constraint on contype = 'f' and confrelid = annals.relation_oid(source.schema, source.name)
    cross join unnest(confkey, conkey) as pair (referred_number, referring_number)
    join pg_attribute as referred on (referred.attrelid, referred.attnum) = (confrelid, referred_number)
    join pg_attribute as referring on (referring.attrelid, referring.attnum) = (conrelid, referring_number)
    join pg_class on pg_class.oid = conrelid
    join pg_namespace on pg_namespace.oid = relnamespace
    where conrelid <> confrelid`;
  const declared = await readInZone(session, foreignKeys, z.tuple([z.string(), z.string(), z.string(), z.string()]));
  const sources = new Set(inputs.flatMap(({ kind, relation }) => (kind === 'source' ? relation.name : [])));
  const tables = [snapshot.name, ...(sources.size === 1 ? sources : [])];
  // Such a column, as `spouse_customer_id` in a copy of the snapshot, names another person than the row's own.
  const isOfOther = (name: string): boolean =>
    OTHER_PERSON.test(snakeCase(name)) || snapshot.columns.some((one) => one.name === name && !key.includes(one));
  const entities = tables.flatMap((name) => {
    const plural = snakeCase(name).replace(AFFIXES, '').split(/__|\./).at(-1) ?? '';
    return [plural, plural.replace(/s$/, ''), plural.replace(/es$/, ''), plural.replace(/ies$/, 'y')];
  });
  return key.map((column) => {
    const own = snakeCase(column.name);
    const names = [...entities.map((entity) => `${entity}_${own}`), ...(GENERIC_NAME.test(own) ? [] : [own])];
    // In a table that is not made from the one with the foreign key, a column of that name may refer to anything.
    const isDeclared = (name: string, { madeFrom }: Place): boolean =>
      declared.some(
        ([to, from, schema, table]) =>
          to === column.name && from === name && madeFrom.some((one) => one.schema === schema && one.name === table),
      );
    const refers = (name: string, place: Place): boolean =>
      names.some((one) => `_${snakeCase(name)}`.endsWith(`_${one}`)) ||
      (!GENERIC_NAME.test(snakeCase(name)) && isDeclared(name, place));
    return (name, place) => refers(name, place) && !isOfOther(name);
  });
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
  const surelyOwn = tiesByValue(place, rows, finder).flatMap((tie) => rows.filter(isOfTie(tie)));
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
 * `email`, an address in another column is not that of the row's own person.
 */
export function tiesByValue(place: Place, rows: readonly FoundRow[], finder: ValueFinder): Tie[] {
  const own = place.columns.filter((column) => isDataColumn(column) && column.name !== BAG_KEY);
  return own.flatMap((column) => {
    const texts = new Set(rows.flatMap(({ cells }) => cells.get(column.id) ?? []));
    const keys = [...texts].flatMap((text) => {
      const value = finder.whole(text);
      const namesake = own.find(({ name }) => name === value?.column.name) ?? column;
      return value?.isDistinctive && (value.hashedFrom || namesake === column) ? [[text]] : [];
    });
    return keys.length > 0 && !OTHER_PERSON.test(snakeCase(column.name)) ? { columns: [column], keys } : [];
  });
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
  const pairsOf = (of: Place, keyColumns: readonly PlaceColumn[], value: PlaceColumn): Sql => sql`
    select distinct concat_ws(chr(31), ${join(keyColumns.map(textOf))}) as key, lower(${textOf(value)}) as value
    from (${of.rows}) as place
    where ${textOf(value)} is not null`;
  const share =
    leastKeys === 1
      ? sql`count(distinct original_key)::numeric / nullif(count(distinct key), 0)`
      : sql`count(original_key)::numeric / nullif(count(*), 0)`;
  const query = sql`
    with original as (${pairsOf(snapshot, key, original)})
    select jsonb_build_array(least(count(distinct original_key), count(distinct original_value)), coalesce(${share}, 0))
    from (${pairsOf(place, tie, column)}) as copied
    left join original as same (original_key, original_value) on (key, value) = (original_key, original_value)
    where key in (select key from original)`;
  const [[agreeing, agreement] = [0, 0]] = await readInZone(session, query, z.tuple([z.number(), z.number()]));
  return agreeing >= leastKeys && agreement >= LEAST_AGREEMENT;
}

function snakeCase(name: string): string {
  return name.replace(/([a-z\d])([A-Z])/g, '$1_$2').toLowerCase();
}
