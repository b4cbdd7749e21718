/** Reads the rows of one place that may be the person's, and asks the rest of its data what those rows alone cannot tell. */
import { z } from 'zod';
import { anyOf, join, json, type Sql, sql, textList } from '../../database/sql.js';
import { isDataColumn } from '../../history/columns.js';
import type { Session } from '../../history/session.js';
import { mayBeCopy, type OwnColumn, type SearchedPlace } from './findings.js';
import type { Place, PlaceColumn } from './places.js';
import { type FoundRow, hasKey, readInZone, readRows, textOf } from './rows.js';
import {
  agreeingTies,
  agrees,
  isOfOtherSystem,
  isOfTie,
  namedTies,
  type PersonKey,
  type Tie,
  tiesByValue,
} from './ties.js';
import { isNamedAfter, isTextual, likePatterns, type Value, ValueFinder } from './values.js';

/** `known` is for the snapshot itself. */
export async function searchPlace(
  session: Session,
  place: Place,
  key: PersonKey,
  erased: readonly PlaceColumn[],
  values: readonly Value[],
  known?: Pick<SearchedPlace, 'ties' | 'own'>,
): Promise<SearchedPlace> {
  const finder = new ValueFinder(values);
  const named = [...(known?.ties ?? [])];
  const byName = known ? [] : namedTies(place, key);
  for (const tie of byName) {
    if (!(await isOfOtherSystem(session, place, tie, key))) named.push(tie);
  }
  const rows = await readRows(session, place, mayBeOfPerson(place, key, named, values));
  const byKey = named.length > 0 ? named : await agreeingTies(session, place, key, rows, finder);
  const ties = byKey.length > 0 ? byKey : tiesByValue(place, key, rows, finder);

  const own: OwnColumn[] = [...(known?.own ?? [])];
  const copies = new Set<number>();
  for (const tie of known ? [] : byKey) {
    const tied = rows.filter(isOfTie(tie));
    for (const column of tied.length > 0 ? place.columns.filter(isDataColumn) : []) {
      const held = tied.flatMap(({ cells }) => finder.whole(cells.get(column.id) ?? '') ?? []);
      const copied = { place, tie: tie.columns, column };
      const original =
        erased.find(({ name }) => name === column.name) ??
        erased.find((one) => isNamedAfter(column, one) && held.some((value) => value.column === one));
      // In a table of other things, a column of that name may hold another person's value, as the address of a gift does.
      if (original && place.isRelated && (await agrees(session, copied, key, original))) {
        own.push({ tie, column, original });
        continue;
      }
      const doubtful = held.find((value) => !value.isDistinctive && !mayBeCopy(column, value));
      if (doubtful && (await agrees(session, copied, key, doubtful.column, 2))) copies.add(column.id);
    }
  }
  const sharedTexts = await columnsWithSharedTexts(session, place, rows, ties, finder);
  return {
    place,
    rows,
    ties,
    hasKey: byKey.length > 0,
    isOfOtherSystem: named.length < byName.length,
    own,
    copies,
    sharedTexts,
  };
}

/** A quick test that no row of the person fails. */
function mayBeOfPerson(place: Place, key: PersonKey, ties: readonly Tie[], values: readonly Value[]): Sql {
  const cells = sql`array[${join(place.columns.map(textOf))}]`;
  const rowText = sql`lower(array_to_string(${cells}, ' '))`;
  const contains = (some: readonly Value[]): Sql => sql`${rowText} like any(${textList(likePatterns(some))})`;
  const plain = values.filter(({ hashedFrom }) => !hashedFrom);
  const ids = json(values.flatMap(({ text, hashedFrom }) => (hashedFrom ? text.toLowerCase() : [])));
  const idCells = place.columns
    .filter(({ types: [type = ''] }) => isTextual(type) || type === 'uuid')
    .map((column) => sql`lower(${textOf(column)})`);
  const firstParts = key.values.map(([first = '']) => first);
  return anyOf([
    ...ties.map((tie) => hasKey(tie.columns, tie.keys)),
    contains(plain.filter(({ isDistinctive }) => isDistinctive)),
    idCells.length > 0 &&
      sql`(select coalesce(jsonb_object_agg(id, true), '{}') from jsonb_array_elements_text(${ids}) as ids (id)) ?| array[${join(idCells)}]`,
    ties.length === 0 && sql`(${cells} && ${textList(firstParts)} and ${contains(plain)})`,
  ]);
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
