/** Which of the person's values are theirs alone, by the snapshot's other keys and by the rows of other tables. */
import { z } from 'zod';
import { anyOf, join, sql, textList } from '../../database/sql.js';
import { isDataColumn } from '../../history/columns.js';
import type { Session } from '../../history/session.js';
import type { OwnColumn, SearchedPlace } from './findings.js';
import type { PlaceColumn } from './places.js';
import { type FoundRow, hasKey, joinKey, keyOf, readInZone, textOf } from './rows.js';
import { isOfTie, namesOtherParty, type PersonKey } from './ties.js';
import {
  fold,
  isAddress,
  isNamedAfter,
  isNamedAsShared,
  isOnlyWords,
  looksDistinctive,
  textsInside,
  type Value,
  ValueFinder,
} from './values.js';

/** Fewer other keys say nothing of a column. */
const LEAST_OTHER_KEYS = 3;

/**
 * What the person's own columns hold. A value is not distinctive if another key of the snapshot has it in that column,
 * or in one that the column is named after: a `billing_email` may be someone else's `email`.
 */
export async function valuesIn(
  session: Session,
  person: PersonKey,
  rows: readonly FoundRow[],
  own: readonly OwnColumn[],
  isKnown: (text: string) => boolean,
): Promise<Value[]> {
  const { snapshot, columns: key, values: keys } = person;
  const values: Value[] = [];
  for (const { tie, column, original } of own) {
    const cells = rows.filter(isOfTie(tie)).flatMap((row) => row.cells.get(column.id) ?? []);
    const all = cells.flatMap((text) => [text, ...textsInside(text, column.types[0] ?? '')]);
    const texts = [...new Set(all)].filter((text) => !isKnown(text));
    const alike = texts.filter((text) => looksDistinctive(text, original));
    const areWordsShared = alike.some(isOnlyWords) && (await holdsSharedWords(session, person, original));
    const candidates = alike.filter((text) => !(areWordsShared && isOnlyWords(text))).map(fold);
    const cell = sql`lower(${textOf(original)})`;
    const isInside = /^jsonb?$|\[\]$/.test(original.types[0] ?? '');
    const holders = snapshot.columns
      .filter((one) => one !== original && (isNamedAfter(original, one) || namesOtherParty(snapshot, original)))
      .map((one) => sql`lower(${textOf(one)}) = annals_text`);
    const isHeld = anyOf([isInside ? sql`strpos(${cell}, annals_text) > 0` : sql`${cell} = annals_text`, ...holders]);
    const ofOthers = sql`
      select distinct to_jsonb(annals_text) from (${snapshot.rows}) as place, unnest(${textList(candidates)}) as annals_text
      where (${isHeld}) and not ${hasKey(key, keys)}`;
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

/** A column of towns repeats its values, or most of them are one word. A column of full names does neither. */
async function holdsSharedWords(session: Session, person: PersonKey, column: PlaceColumn): Promise<boolean> {
  const { snapshot, columns, values } = person;
  if (isOwnName(person, column) || /^jsonb?$|\[\]$/.test(column.types[0] ?? '')) return false;
  const query = sql`
    select to_jsonb(count(distinct key) >= ${LEAST_OTHER_KEYS} and (
      2 * count(distinct value) <= count(distinct key) or 3 * count(*) filter (where value !~ ' ') >= 2 * count(*)
    ))
    from (
      select distinct array[${join(columns.map(textOf))}] as key, btrim(${textOf(column)}) as value
      from (${snapshot.rows}) as place
      where not ${hasKey(columns, values)}
    ) as others
    where value <> ''`;
  const [isShared = false] = await readInZone(session, query, z.boolean());
  return isShared;
}

function isOwnName({ snapshot }: PersonKey, column: PlaceColumn): boolean {
  return /name|^(nom|nombre|nome|naam)$/i.test(column.name) && !namesOtherParty(snapshot, column);
}

/** The values that looked distinctive, and that rows of a place show to be a town's or another person's. */
export function valuesOfOthers(searched: SearchedPlace, person: PersonKey, values: readonly Value[]): Value[] {
  const { place, rows, ties } = searched;
  const distinctive = values.filter(({ isDistinctive, hashedFrom }) => isDistinctive && !hashedFrom);
  const finder = new ValueFinder(distinctive);
  const columns = place.columns.filter(isDataColumn);
  // Where the snapshot says who the person is, these say who the row's own person is.
  const identifying = columns.filter(({ name }) => distinctive.some(({ column }) => column.name === name));
  const namesOther = ({ cells }: FoundRow, column: PlaceColumn): boolean =>
    cells.has(column.id) && finder.whole(cells.get(column.id) ?? '')?.column.name !== column.name;
  const tests = searched.hasKey ? ties.map(isOfTie) : [];
  const ofOthers = rows.filter((row) => !tests.some((isTied) => isTied(row)));

  return columns.flatMap((column) => {
    const holders = new Map<Value, FoundRow[]>();
    for (const row of ofOthers) {
      const value = finder.whole(row.cells.get(column.id) ?? '');
      if (!value || isOwnName(person, value.column) || person.columns.includes(value.column)) continue;
      const held = holders.get(value) ?? [];
      held.push(row);
      holders.set(value, held);
    }
    return [...holders].flatMap(([value, held]) => {
      const isInOthersPlace = !searched.hasKey && identifying.includes(column) && column.name !== value.column.name;
      // The person's second address may stand in a list of addresses, but not beside another name.
      if (isAddress(value.text)) {
        const isBesideOther = held.some((row) => identifying.some((one) => one !== column && namesOther(row, one)));
        return isInOthersPlace && isBesideOther ? value : [];
      }
      const keys = new Set(searched.hasKey ? held.map((row) => joinKey(keyOf(row, ties[0]?.columns ?? []))) : []);
      const isShared = isNamedAsShared(column.name, value.text) || keys.size > 1;
      return isOnlyWords(value.text) && (isShared || isInOthersPlace) ? value : [];
    });
  });
}
