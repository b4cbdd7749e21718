import { ident, join, qualified, raw, type Sql, sql } from '../../database/sql.js';
import { ownColumnsOf } from '../../history/operations.js';
import { type Batch, CLOSED_BY, OPENED_BY, type TableIdentity } from '../../ledger/batches.js';
import { run, type Step } from '../../ledger/steps.js';
import { uploadedRows } from '../../ledger/uploads.js';
import type { Change } from '../format/layout.js';

const openedBy = ident(OPENED_BY);
const closedBy = ident(CLOSED_BY);

/** Plays uploaded rows of one of a batch's files onto a table that has the batch's columns. */
export function changeSteps(table: TableIdentity, batch: Batch, change: Change, upload: string): Step[] {
  const target = qualified(table.relation);
  const isSnapshot = table.kind === 'snapshot';
  const columns = [...batch.columns, ...ownColumnsOf(table).map((column) => ({ ...column, role: column.name }))];
  const rows = sql`${uploadedRows(upload)} as archived`;
  const textAt = (index: number): Sql => sql`(archived.cells->>${index})`;
  const withRole = (role: string): { name: Sql; value: Sql } => {
    const index = columns.findIndex((column) => column.role === role);
    const { name = role, type = 'text' } = columns[index] ?? {};
    return { name: ident(name), value: sql`${textAt(index)}::${raw(type)}` };
  };
  const isSameVersion = (): Sql =>
    sql`(stored.${withRole('scd_id').name}, stored.${openedBy}) = (${withRole('scd_id').value}, ${withRole(OPENED_BY).value})`;

  if (change === 'opened') {
    const values = columns.map(({ type }, index) => sql`${textAt(index)}::${raw(type)}`);
    return [
      run(
        sql`insert into ${target} (${join(columns.map(({ name }) => ident(name)))}) select ${join(values)} from ${rows}`,
      ),
    ];
  }
  if (change === 'closed') {
    const validTo = withRole('valid_to');
    return [
      run(sql`
        update ${target} as stored set ${validTo.name} = ${validTo.value}, ${closedBy} = ${batch.number}
        from ${rows}
        where ${isSameVersion()}`),
    ];
  }

  const keep = sql`
    insert into annals.superseded (table_id, batch, opened_by, closed_by, cells)
    select ${table.id}::uuid, ${batch.number}, ${withRole(OPENED_BY).value},
      ${isSnapshot ? withRole(CLOSED_BY).value : null},
      jsonb_object(
        array[${join(batch.columns.map(({ id }) => sql`${String(id)}`))}],
        array[${join(batch.columns.map((_, index) => textAt(index)))}]
      )
    from ${rows}`;
  if (isSnapshot) return [run(keep), run(sql`delete from ${target} as stored using ${rows} where ${isSameVersion()}`)];

  // These rows have no identity, so as many equal ones go as the file has. The first column spares most the comparison.
  const stored = columns.map(({ name }) => sql`stored.${ident(name)}::text collate "C"`);
  const remove = sql`
    with going as (
      select array[${join(columns.map((_, index) => sql`${textAt(index)} collate "C"`))}] as cells, count(*) as copies
      from ${rows}
      group by 1
    ),
    found as (
      select stored.tableoid as part, stored.ctid as place, going.copies, row_number() over (partition by going.cells) as copy
      from ${target} as stored
      join going on going.cells = array[${join(stored)}]
      where coalesce(${stored[0] ?? null}, '') in (select coalesce(going.cells[1], '') from going)
    )
    delete from ${target} as stored using found where (stored.tableoid, stored.ctid) = (found.part, found.place) and found.copy <= found.copies`;
  return [run(keep), run(remove)];
}
