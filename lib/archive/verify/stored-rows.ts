import { CANONICAL_SETTINGS } from '../../database/settings.js';
import { anyOf, join, raw, type Sql, sql } from '../../database/sql.js';
import { findRole, hasRole } from '../../history/columns.js';
import { narrowed, widened } from '../../history/conversions.js';
import { HistoryTable, type RowsWanted } from '../../history/history-table.js';
import { batchOf } from '../../history/known-at.js';
import type { Batch, History, HistoryColumn } from '../../ledger/batches.js';
import { hashOfCells } from './checksums.js';
import { type RecordedRetype, retypesAfter } from './retyped-rows.js';

export const SCAN_SETTINGS = { ...CANONICAL_SETTINGS, jit: 'off' };
export const MOST_UNACCOUNTED = 100;

/** Consecutive batches that have the same columns and end marker, so that one pass over the table serves them all. */
export interface BatchRange {
  readonly first: number;
  readonly last: number;
}

/** Part `slice`, from 0, of a range's rows. */
export interface RangeSlice extends BatchRange {
  readonly slice: number;
  readonly slices: number;
}

export function sameShapeRanges({ changes, last }: History): BatchRange[] {
  const shapeOf = (batch: Batch | undefined): string =>
    JSON.stringify([batch?.marker, batch?.columns.map(({ id, type }) => [id, type])]);
  const firsts = changes
    .filter((batch, index) => shapeOf(batch) !== shapeOf(changes[index - 1]))
    .map(({ number }) => number);
  return firsts.map((first, index) => ({ first, last: (firsts[index + 1] ?? last.number + 1) - 1 }));
}

/**
 * A query of the batch, the change and the hash of every row that the slice's files should hold.
 * `lostTypes` no longer exist, and values that had them stay text.
 */
export function hashesOfRange(history: History, range: RangeSlice, salt: string, lostTypes: readonly string[]): Sql {
  const shape = batchOf(history, range.last);
  const retypesOf = (id: number): RecordedRetype[] => retypesAfter(history, range.last, id, lostTypes);
  const narrow = (id: number): Sql => retypesOf(id).reduceRight(narrowed, storedValue(id));
  const widen = (id: number, value: Sql): Sql => retypesOf(id).reduce(widened, value);
  const isClosed = sql`closed_by <= event.batch`;
  const showsEnd = sql`${isClosed} or event.change = 'superseded'`;

  const cells = shape.columns.map((column) =>
    hasRole(column, 'valid_to')
      ? sql`(case when ${showsEnd} then ${narrow(column.id)} else ${shape.marker}::${raw(column.type)} end)::text`
      : sql`${narrow(column.id)}::text`,
  );
  cells.push(sql`opened_by::text`);
  if (history.kind === 'snapshot') cells.push(sql`case when ${isClosed} then closed_by::text end`);

  // The range's shape shows neither what narrowing cuts off nor the columns added since, so those are checked separately.
  const unseen = history.last.columns.flatMap((column) => {
    const { id } = column;
    const wasThere = shape.columns.some((old) => old.id === id);
    if (wasThere && retypesOf(id).length === 0) return [];
    const expected = wasThere ? widen(id, narrow(id)) : fillOf(history, column, (value) => widen(id, value));
    const candidates = [
      expected,
      ...(wasThere && retypesOf(id).some(gainsDigits) ? [retypesOf(id).reduce(castPlainly, narrow(id))] : []),
    ];
    const isEqual = anyOf(
      candidates.map(
        (value) => sql`(${value})::text collate "C" is not distinct from ${storedValue(id)}::text collate "C"`,
      ),
    );
    return hasRole(column, 'valid_to') ? sql`case when ${showsEnd} then ${isEqual} else true end` : isEqual;
  });
  const inRange = (batch: string): Sql => sql`${raw(batch)} between ${range.first} and ${range.last}`;
  const isTouched = sql`(${inRange('opened_by')} or ${inRange('closed_by')} or ${inRange('superseded_by')})`;
  // No later batch changes these. A later row may not fit the range's types, so `case` looks at the range first.
  const id = findRole(shape.columns, 'scd_id');
  const identity = (id ? [id] : shape.columns).map((column) => narrow(column.id));
  const sliceOfRow = sql`(hashtext(row(${join(identity)})::text collate "C") & 2147483647) % ${range.slices}`;
  const isWanted = range.slices === 1 ? isTouched : sql`case when ${isTouched} then ${sliceOfRow} = ${range.slice} end`;
  return sql`
    select event.batch::text, event.change,
      case when ${join([sql`true`, ...unseen], ' and ')}
        then ${hashOfCells(salt, sql`array[${join(cells.map((cell) => sql`${cell} collate "C"`))}]`)}
        else '0'
      end
    from (${everyRow(history)}) as stored,
    lateral (
      values
        ('opened', opened_by, superseded_by is null or superseded_by > opened_by),
        ('closed', closed_by, opened_by < closed_by and (superseded_by is null or superseded_by > closed_by)),
        ('superseded', superseded_by, true)
    ) as event (change, batch, happened)
    where ${isWanted} and happened and ${inRange('event.batch')}`;
}

/** A query of the rows that no batch accounts for: what is wrong with them, their batch if any, and their count. */
export function unaccountedRows(history: History, part: RowsWanted = {}): Sql {
  const { columns, marker, number } = history.last;
  const validTo = findRole(columns, 'valid_to');
  const isEnded = validTo
    ? sql`${storedValue(validTo.id)} is distinct from ${marker}::${raw(validTo.type)}`
    : sql`false`;
  const isUnknown = (batch: string): Sql => sql`${raw(batch)} not between 1 and ${number}`;
  return sql`
    select fault, opened_by::text, count(*)::text
    from (
      select opened_by,
        case
          when opened_by is null then 'added'
          when superseded_by = ${number + 1} then 'closed'
          when ${isUnknown('opened_by')} or ${isUnknown('closed_by')} or ${isUnknown('superseded_by')} then 'misnumbered'
          when superseded_by is null and closed_by is null and ${isEnded} then 'closed'
        end as fault
      from (${everyRow(history, part)}) as stored
    ) as judged
    where fault is not null
    group by fault, opened_by
    order by judged.opened_by, fault
    limit ${MOST_UNACCOUNTED}`;
}

function everyRow(history: History, part: RowsWanted = {}): Sql {
  return HistoryTable.of(history).withSupersededRows({
    ...part,
    nameOf: ({ id }) => storedValue(id),
    supersededBy: true,
  });
}

/** A plain `alter … type` makes 0.1::real into 0.10000000149011612, which is the same number. */
function gainsDigits({ from, to, isAdopted }: RecordedRetype): boolean {
  return isAdopted && from === 'real' && to === 'double precision';
}

function castPlainly(value: Sql, retype: RecordedRetype): Sql {
  return gainsDigits(retype) ? sql`${value}::${raw(retype.to)}` : widened(value, retype);
}

/** What a column holds in the rows that were there before it. */
function fillOf({ changes }: History, { id }: HistoryColumn, widen: (value: Sql) => Sql): Sql {
  for (const { operations, columns } of changes) {
    const added = operations.find((operation) => operation.op === 'add' && operation.column === id);
    const type = columns.find((column) => column.id === id)?.type;
    if (added?.op === 'add' && added.fill !== undefined && type) return widen(sql`${added.fill}::${raw(type)}`);
  }
  return sql`null`;
}

function storedValue(id: number): Sql {
  return raw(`column_${id}`);
}
