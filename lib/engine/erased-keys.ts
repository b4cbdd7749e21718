/**
 * Recognises the rows of an erased key. Only a hash of the key's text is kept, so the key is made again as it was at the
 * erasure: by its expressions, from its columns in their names and types, and in its time zone.
 */
import { allOf, anyOf, dollarQuoted, ident, join, raw, type Sql, sql } from '../database/sql.js';
import { type ColumnTypes, earlierType, earlierValues } from '../history/earlier-spellings.js';
import { renameChain } from '../history/evolution.js';
import { type ErasedKeys, type HashedColumn, isAmongErased, keyJson } from '../ledger/erased-keys.js';
import { named, run, type Step } from '../ledger/steps.js';
import { columnsIn, findColumn, isColumnName } from './expressions.js';

/** Every offset from UTC that a zone has, in hours. They stand in for a zone that was not recorded. */
const OFFSETS = [
  ...Array.from({ length: 27 }, (_, index) => index - 12),
  ...[-9.5, -4.5, -3.5, -2.5, 3.5, 4.5, 5.5, 5.75, 6.5, 8.5, 8.75, 9.5, 10.5, 11.5, 12.75, 13.75],
].map(String);

const ZONED_TYPE = /with time zone|^tstz/;
const ZONE = raw('annals_zone');

export interface RowColumn {
  /** In the history table. */
  readonly id?: number | undefined;
  readonly name: string;
  readonly type: string;
  readonly queryType?: string;
  /** By default its name. */
  readonly value?: Sql;
}

/** The rows that a condition is for. */
export interface RowForm {
  readonly columns: readonly RowColumn[];
  readonly timezone: string;
  /** Old name to new. */
  readonly renamed?: Readonly<Record<string, string>>;
}

interface KeyColumn {
  readonly earlier: HashedColumn;
  readonly now: ColumnTypes;
  readonly value: Sql;
}

/** True of a row that has an erased key, and never NULL. Erasures whose columns the row lacks are left out. */
export function hasErasedKey(erasures: readonly ErasedKeys[], row: RowForm): Sql {
  const conditions = erasures.map((erased) => {
    const columns = keyColumnsIn(erased, row);
    return columns && isErased(erased, columns, row.timezone);
  });
  return sql`(${anyOf(conditions)} is true)`;
}

/** For the rows that a history model or a report is about to take, in a table of their own. */
export function deleteErasedRows(table: Sql, erasures: readonly ErasedKeys[], row: RowForm): Step[] {
  if (erasures.length === 0) return [];
  return named(
    'leave out the rows that were erased',
    run(sql`delete from ${table} where ${hasErasedKey(erasures, row)}`),
  );
}

export function canRecognise(erased: ErasedKeys, row: RowForm): boolean {
  return keyColumnsIn(erased, row) !== undefined;
}

function keyColumnsIn(erased: ErasedKeys, { columns, renamed = {} }: RowForm): KeyColumn[] | undefined {
  const read = erased.key.flatMap((part) =>
    isColumnName(part) ? (findColumn(part, erased.columns) ?? []) : columnsIn(part, erased.columns),
  );
  const found = [...new Set(read)].map((earlier) => {
    const byName = renameChain(earlier.name, renamed).map((name) => columns.find((column) => column.name === name));
    const column = columns.find(({ id }) => !erased.isInherited && id === earlier.id) ?? byName.find(Boolean);
    if (!column) return undefined;
    const { name, type, queryType = type, value = ident(name) } = column;
    return { earlier, now: { type, queryType }, value };
  });
  return found.every((column) => column !== undefined) ? found : undefined;
}

function isErased(erased: ErasedKeys, columns: readonly KeyColumn[], timezone: string): Sql {
  const zones = otherZones(erased, columns, timezone);
  const otherZone = erased.timezone === timezone ? undefined : (erased.timezone ?? undefined);
  const candidates = columns.map(({ earlier, now, value }, index) => {
    const values = earlierValues(value, earlier, now, otherZone);
    const [name, wasNull] = [ident(earlier.name), raw(`annals_was_null_${index}`)];
    const rows = values.map((one) => sql`(${one}, ${value} is null)`);
    return {
      from: sql`(values ${join(rows)}) as ${raw(`annals_part_${index}`)} (${name}, ${wasNull})`,
      isPossible: sql`(${name} is null) = ${wasNull}`,
    };
  });
  const from = [
    ...candidates.map((candidate) => candidate.from),
    ...(zones ? [sql`unnest(array[${join(zones.map((zone) => sql`${zone}`))}]) as ${ZONE}`] : []),
  ];
  const text = zones ? keyInZone(erased, columns) : keyJson(erased.key.map((part) => partOf(part, erased)));
  return sql`(
    select bool_or(${isAmongErased(erased, text)})
    from ${join(from.length > 0 ? from : [sql`(select) as annals_row`])}
    where ${allOf(candidates.map(({ isPossible }) => isPossible))}
  )`;
}

/** The zones in which the key must be spelt. Nothing if the session's own will do. */
function otherZones({ key, timezone }: ErasedKeys, columns: readonly KeyColumn[], now: string): string[] | undefined {
  const isZoned = columns.some(({ earlier }) => ZONED_TYPE.test(earlier.type));
  if (timezone === null) return isZoned ? [now, ...OFFSETS] : undefined;
  return timezone !== now && (isZoned || !key.every(isColumnName)) ? [timezone] : undefined;
}

function keyInZone(erased: ErasedKeys, columns: readonly KeyColumn[]): Sql {
  const parts = erased.key.map((part) => partOf(part, erased));
  if (erased.key.every(isColumnName)) return keyJson(parts.map((part) => sql`annals.text_in_zone(${ZONE}, ${part})`));
  const typed = columns.map(
    ({ earlier, now }, index) => sql`$1[${index + 1}]::${raw(earlierType(earlier, now))} as ${ident(earlier.name)}`,
  );
  const query = sql`select ${keyJson(parts)} from (select ${join(typed)}) as annals_row`;
  const cells = columns.map(({ earlier }) => sql`${ident(earlier.name)}::text collate "default"`);
  return sql`annals.evaluated_in_zone(${ZONE}, ${dollarQuoted(query.text)}, array[${join(cells)}]::text[])`;
}

function partOf(part: string, { columns }: ErasedKeys): Sql {
  const column = isColumnName(part) ? findColumn(part, columns) : undefined;
  // The line break ends a comment that the expression may have.
  if (!column) return raw(`(${part}\n)`);
  return /^json(\[\])?$/.test(column.type)
    ? sql`${ident(column.name)}::${raw(column.type.replace('json', 'jsonb'))}`
    : ident(column.name);
}
