import { ident, join, raw, type Sql, sql } from '../../database/sql.js';
import { family, isNumber, isText } from '../../history/column-types.js';
import { isMoment, readAs } from '../../history/conversions.js';
import type { HistoryColumn } from '../../ledger/batches.js';
import type { QueryColumn } from '../definition.js';

/**
 * A column whose type in the query has changed, so that a value may be spelt anew though it means the same:
 * `007` as `7`, or a real with the digits that it gains as a double.
 */
export interface Respelling {
  readonly column: HistoryColumn;
  /** The types in which a stored value and the source's are equal when they mean the same. */
  readonly storedAs: string;
  readonly sourceAs: string;
}

/** One that holds only for the rows that have not been read since the query's column had `earlierType`. */
export interface MissedRespelling extends Respelling {
  readonly earlierType: string;
}

const OTHER_TYPES = ['uuid', 'interval', 'inet', 'time without time zone'];

/** Nothing where the column's own type already takes such values for equal. */
export function respellingOf(column: HistoryColumn, earlier: string, later: string): Respelling | undefined {
  if (earlier === later) return undefined;
  if (earlier === 'real' && later === 'double precision') return { column, storedAs: earlier, sourceAs: later };
  const meaning = earlier === 'boolean' ? earlier : (meaningOf(later) ?? meaningOf(earlier));
  return meaning && isText(column.type) ? { column, storedAs: meaning, sourceAs: meaning } : undefined;
}

/** A query that feeds a text column from another type spells each value one way, so any other spelling is an earlier one. */
export function lastingRespellingOf(column: QueryColumn): Respelling | undefined {
  return isText(column.type) ? respellingOf(column, column.type, column.queryType) : undefined;
}

export function isRespelt({ storedAs, sourceAs }: Respelling, stored: Sql, source: Sql): Sql {
  return sql`(${stored} <> ${source} and ${readAs(stored, storedAs)} = ${readAs(source, sourceAs)})`;
}

/** A query of the rows of `added` whose key is that of a row of `current` but for its spelling, as `item`. */
export function respeltKeys(
  columns: readonly HistoryColumn[],
  respellings: readonly Respelling[],
  added: Sql,
  current: Sql,
): Sql {
  const side = (rows: Sql, type: 'storedAs' | 'sourceAs'): Sql => {
    const meanings = columns.map(({ id, name }) => {
      const respelling = respellings.find(({ column }) => column.id === id);
      const text = sql`${ident(name)}::text collate "default"`;
      return respelling ? sql`${readAs(text, respelling[type])}::${raw(respelling.sourceAs)}` : text;
    });
    return sql`
      select ${join(meanings.map((meaning, index) => sql`array[${meaning}] as meaning_${index}`))},
        concat_ws(', ', ${join(columns.map(({ name }) => ident(name)))}) collate "default" as spelling
      from ${rows}`;
  };
  return sql`
    select format('%s (was %s)', added.spelling, stored.spelling) as item
    from (${side(added, 'sourceAs')}) as added
    join (${side(current, 'storedAs')}) as stored using (${join(columns.map((_, index) => sql`meaning_${index}`))})`;
}

/** A type that reads every spelling of this one's values, and rounds none. */
function meaningOf(type: string): string | undefined {
  if (isNumber(type)) return 'numeric';
  if (isMoment(type)) return 'timestamptz';
  if (type === 'json' || type === 'jsonb') return 'jsonb';
  return type === 'boolean' || OTHER_TYPES.includes(family(type)) ? family(type) : undefined;
}
