import { ident, join, raw, type Sql, sql } from '../../database/sql.js';
import { closedBy, HistoryTable, openedBy } from '../../history/history-table.js';
import { ownColumnsOf } from '../../history/operations.js';
import { type Batch, CLOSED_BY, OPENED_BY, type TableIdentity } from '../../ledger/batches.js';
import { restoreSuperseded } from '../../ledger/restores.js';
import { run, type Step } from '../../ledger/steps.js';
import { uploadedRows } from '../../ledger/uploads.js';
import type { Change } from '../format/layout.js';

/** Applies the uploaded rows of one of a batch's files to a table that has the batch's columns. */
export function changeSteps(table: TableIdentity, batch: Batch, change: Change, upload: string): Step[] {
  const history = new HistoryTable(table, batch);
  const target = history.name;
  const isSnapshot = table.kind === 'snapshot';
  const columns = [...batch.columns, ...ownColumnsOf(table)];
  const rows = sql`${uploadedRows(upload)} as archived`;
  const textAt = (index: number): Sql => sql`(archived.cells->>${index})`;
  const archived = (name: string): Sql => {
    const index = columns.findIndex((column) => column.name === name);
    return sql`${textAt(index)}::${raw(columns[index]?.type ?? 'text')}`;
  };
  const isSameVersion = (): Sql =>
    sql`(stored.${history.scdId}, stored.${openedBy}) = (${archived(history.column('scd_id').name)}, ${archived(OPENED_BY)})`;

  if (change === 'opened') {
    const values = columns.map(({ type }, index) => sql`${textAt(index)}::${raw(type)}`);
    return [
      run(
        sql`insert into ${target} (${join(columns.map(({ name }) => ident(name)))}) select ${join(values)} from ${rows}`,
      ),
    ];
  }
  if (change === 'closed') {
    const end = archived(history.column('valid_to').name);
    return [
      run(sql`
        update ${target} as stored set ${history.validTo} = ${end}, ${closedBy} = ${batch.number}
        from ${rows}
        where ${isSameVersion()}`),
    ];
  }

  const values = {
    openedBy: archived(OPENED_BY),
    closedBy: isSnapshot ? archived(CLOSED_BY) : null,
    cells: batch.columns.map((_, index) => textAt(index)),
  };
  const keep = restoreSuperseded(table.id, batch, values, rows);
  if (isSnapshot) return [keep, run(sql`delete from ${target} as stored using ${rows} where ${isSameVersion()}`)];

  // These rows have no identity, so as many equal ones are deleted as the file has.
  // The test of the first column saves comparing most rows in full.
  const stored = columns.map(({ name }) => sql`stored.${ident(name)}::text collate "C"`);
  const remove = sql`
    with removed as (
      select array[${join(columns.map((_, index) => sql`${textAt(index)} collate "C"`))}] as cells, count(*) as copies
      from ${rows}
      group by 1
    ),
    found as (
      select stored.tableoid as part, stored.ctid as place, removed.copies, row_number() over (partition by removed.cells) as copy
      from ${target} as stored
      join removed on removed.cells = array[${join(stored)}]
      where coalesce(${stored[0] ?? null}, '') in (select coalesce(removed.cells[1], '') from removed)
    )
    delete from ${target} as stored using found where (stored.tableoid, stored.ctid) = (found.part, found.place) and found.copy <= found.copies`;
  return [keep, run(remove)];
}
