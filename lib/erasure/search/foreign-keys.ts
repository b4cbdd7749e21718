/** What the sources' foreign keys say of whose data a column holds. They count for more than its name. */
import { z } from 'zod';
import { isSameRelation, type Relation, sql } from '../../database/sql.js';
import type { Session } from '../../history/session.js';
import type { Place, PlaceColumn } from './places.js';
import { readInZone } from './rows.js';

const endSchema = z.object({ schema: z.string(), name: z.string(), column: z.string() });
const foreignKeySchema = z.object({ from: endSchema, to: endSchema });

/** One column of a foreign key. */
export type ForeignKey = z.infer<typeof foreignKeySchema>;

export function readForeignKeys(session: Session): Promise<ForeignKey[]> {
  const foreignKeys = sql`
    with columns as not materialized (
      select attrelid, attnum, jsonb_build_object('schema', nspname, 'name', relname, 'column', attname) as named
      from pg_attribute join pg_class on pg_class.oid = attrelid join pg_namespace on pg_namespace.oid = relnamespace
    )
    select jsonb_build_object('from', referring.named, 'to', referred.named)
    from pg_constraint
    cross join unnest(confkey, conkey) as pair (referred_number, referring_number)
    join columns as referred on (referred.attrelid, referred.attnum) = (confrelid, referred_number)
    join columns as referring on (referring.attrelid, referring.attnum) = (conrelid, referring_number)
    where contype = 'f' and conparentid = 0`;
  return readInZone(session, foreignKeys, foreignKeySchema);
}

/** Whether a place's column has a foreign key to the snapshot's key, or only to a table of other things. */
export function declaredReference(
  foreignKeys: readonly ForeignKey[],
  { snapshot, column }: { readonly snapshot: Place; readonly column: PlaceColumn },
  place: Place,
  name: string,
): 'key' | 'other' | undefined {
  const targets = targetsOf(foreignKeys, place, name).filter(({ from, to }) => !isSameRelation(from, to));
  if (targets.some(({ to }) => to.column === column.name && isMadeFrom(snapshot, to))) return 'key';
  // A snapshot of profiles has the key of `customers` without being made from it, and one of a view shows no table at all.
  const alike = targetsOf(foreignKeys, snapshot, column.name);
  const isOther = ({ to }: ForeignKey): boolean =>
    !isMadeFrom(snapshot, to) && !alike.some((own) => isSameRelation(own.to, to));
  return targets.length > 0 && snapshot.isOfTables && targets.every(isOther) ? 'other' : undefined;
}

/** Whether a column of the snapshot has the key of someone or something else, such as the person's employer. */
export function refersToOther(foreignKeys: readonly ForeignKey[], snapshot: Place, { name }: PlaceColumn): boolean {
  return targetsOf(foreignKeys, snapshot, name).length > 0;
}

/** In a table that is not made from the one with the foreign key, a column of that name may refer to anything. */
function targetsOf(foreignKeys: readonly ForeignKey[], place: Place, name: string): ForeignKey[] {
  return foreignKeys.filter(({ from }) => from.column === name && isMadeFrom(place, from));
}

function isMadeFrom({ madeFrom }: Place, relation: Relation): boolean {
  return madeFrom.some((one) => isSameRelation(one, relation));
}
