import { join, raw, type Sql, sql } from '../../database/sql.js';
import { isMoment } from '../../history/conversions.js';
import { closedBy, HistoryTable, openedBy } from '../../history/history-table.js';
import { writeBatch } from '../../history/write-batch.js';
import { named, run, type Step, when } from '../../ledger/steps.js';
import { shapeOn } from '../definition.js';
import type { SnapshotRun } from '../snapshot-run.js';
import { dropErasedRows } from '../source/erased-keys.js';
import { replaceErasedValues } from '../source/erased-values.js';

/** What dbt wrote, before or between our runs, becomes a batch of its own, in the shape that it was found in. */
export function adoptionSteps({ table, claim, erasures, tokens, timezone }: SnapshotRun): Step[] {
  const found = new HistoryTable(claim.table, shapeOn(claim.columns, claim.last ?? table.shape));
  const rows = [
    ...dropErasedRows(found, erasures, timezone),
    ...replaceErasedValues(found, tokens),
    ...adoptRows(found, isOpenEnded(found, table.shape.marker)),
  ];
  return writeBatch(found, { kind: 'adopted', found: claim.operations, rows });
}

/** True of a row that dbt takes for current: its end is NULL, the recorded marker or the configured one. */
export function isOpenEnded(table: HistoryTable, configuredMarker: string | null): Sql {
  const markers = [...new Set([table.shape.marker, configuredMarker])].filter((marker) => marker !== null);
  const { type } = table.column('valid_to');
  const isMarker = markers.map((marker) => sql`(${table.validTo} = ${marker}::${raw(type)}) is true`);
  return sql`(${join([sql`${table.validTo} is null`, ...isMarker], ' or ')})`;
}

/** True of an end so far off that it can only be a marker that the configuration no longer has. */
export function endsInStrayMarker(table: HistoryTable): Sql {
  return isMoment(table.timeType) ? sql`(${table.validTo} > now() + interval '50 years') is true` : sql`false`;
}

/** Numbers the rows that dbt inserted or closed with this batch. */
export function adoptRows(table: HistoryTable, isOpen: Sql): Step[] {
  const { name, batch, validTo, isUnadopted } = table;
  const adoptClosed = sql`
    update ${name} set ${closedBy} = ${batch}
    where ${isUnadopted}
      and ${openedBy} is not null and not ${isOpen}`;
  const restoreMarker = sql`
    update ${name} set ${validTo} = ${table.endOfCurrent}
    where ${isUnadopted}
      and ${openedBy} is not null`;
  const adoptInserted = sql`
    update ${name}
    set ${openedBy} = ${batch},
      ${closedBy} = case when not ${isOpen} then ${batch} end,
      ${validTo} = case when ${isOpen} then ${table.endOfCurrent} else ${validTo} end
    where ${openedBy} is null`;
  return named(
    'adopt the rows that were inserted or closed outside annals',
    when(sql`exists (select from ${name} where ${isUnadopted})`, [
      run(adoptClosed, { batchCounts: ['closed'] }),
      run(restoreMarker),
      run(adoptInserted, { batchCounts: ['opened'] }),
    ]),
  );
}
